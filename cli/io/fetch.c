#include "io/fetch.h"

#include "util/error.h"
#include "util/number.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool fetch_start(struct tidegate_error *error)
{
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           error_false(error, "cannot start libcurl");
}

bool fetch_url_is_valid(const char *url)
{
    CURLU *parsed = curl_url();
    bool valid = (!strncasecmp(url, "http://", 7) || !strncasecmp(url, "https://", 8)) && parsed &&
                 curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;

    curl_url_cleanup(parsed);
    return valid;
}

TIDEGATE_PRINTF(3, 4) static bool set_part(CURLU *url, CURLUPart part, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return false;
    bool is_set = !curl_url_set(url, part, text, 0);
    free(text);
    return is_set;
}

static bool end_path_with(CURLU *url, const char *endpoint)
{
    char *path = NULL;

    if (curl_url_get(url, CURLUPART_PATH, &path, 0))
        return false;
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        path[--length] = '\0';
    bool is_there =
        length >= strlen(endpoint) && !strcmp(path + length - strlen(endpoint), endpoint);
    bool is_set = set_part(url, CURLUPART_PATH, "%s%s", path, is_there ? "" : endpoint);
    curl_free(path);
    return is_set;
}

static bool prepend_parameter(CURLU *url, const char *name, const char *value)
{
    char *others = NULL;
    char *escaped = curl_easy_escape(NULL, value, 0);
    CURLUcode result = curl_url_get(url, CURLUPART_QUERY, &others, 0);
    bool is_set = escaped && (!result || result == CURLUE_NO_QUERY) &&
                  set_part(url, CURLUPART_QUERY, "%s=%s%s%s", name, escaped, others ? "&" : "",
                           others ? others : "");

    curl_free(escaped);
    curl_free(others);
    return is_set;
}

const char *fetch_url_under(struct arena *arena, const char *base, const char *endpoint,
                            const char *name, const char *value)
{
    CURLU *url = curl_url();
    char *text = NULL;
    bool is_built = url && !curl_url_set(url, CURLUPART_URL, base, 0) &&
                    end_path_with(url, endpoint) && prepend_parameter(url, name, value) &&
                    !curl_url_get(url, CURLUPART_URL, &text, 0);
    const char *copy = is_built ? arena_copy(arena, text) : NULL;

    curl_free(text);
    curl_url_cleanup(url);
    return copy;
}

static size_t on_body(const char *bytes, size_t size, size_t count, void *context)
{
    struct capture *body = context;

    if (body)
        capture_append(body, bytes, size * count);
    return body && body->overflowed ? 0 : size * count;
}

static int on_progress(void *cancelled, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return cancelled && atomic_load((const atomic_bool *)cancelled);
}

static void configure(CURL *curl, const struct fetch *fetch)
{
    curl_easy_setopt(curl, CURLOPT_URL, fetch->url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidegate/" TIDEGATE_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)fetch->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, fetch->unix_socket);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, fetch->body);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, fetch->cancelled);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (fetch->post)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, fetch->post);
    if (fetch->bearer_token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, fetch->bearer_token);
    }
    if (fetch->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, fetch->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

bool fetch_run(struct fetch *fetch, struct tidegate_error *error)
{
    CURL *curl = curl_easy_init();
    long cause = 0;

    if (!curl)
        return error_false(error, "out of memory");
    configure(curl, fetch);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &fetch->status);
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    curl_easy_cleanup(curl);

    fetch->timed_out = result == CURLE_OPERATION_TIMEDOUT;
    fetch->nobody_listens = cause == ENOENT || cause == ECONNREFUSED;
    if (fetch->timed_out)
        return error_false(error, "no answer in %s", duration_format(fetch->timeout_ms).text);
    if (fetch->body && fetch->body->overflowed)
        return error_false(error, "the answer is longer than %zu bytes", fetch->body->most);
    errno = (int)cause;
    if (result == CURLE_COULDNT_CONNECT && cause)
        return error_false(error, "cannot connect: %m");
    if (result == CURLE_SSL_CACERT_BADFILE && fetch->ca_file)
        return error_false(error, "cannot read certificates in PEM from %s", fetch->ca_file);
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return error_false(
            error,
            "the server's certificate has expired, names another host, or is not signed by %s",
            fetch->ca_file ? fetch->ca_file : "a CA that this system trusts");
    return result == CURLE_OK || error_false(error, "%s", curl_easy_strerror(result));
}
