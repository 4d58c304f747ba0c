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

/* When a kept connection breaks, libcurl sends the request again, though the server may have
 * carried it out. Only the caller knows whether that is safe. */
/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the signature */
static int before_sending(void *context, char *peer, char *own, int peer_port, int own_port)
{
    struct fetch *fetch = context;
    bool is_repeat = fetch->was_sent && fetch->connection;

    (void)peer, (void)own, (void)peer_port, (void)own_port;
    fetch->was_sent = true;
    return is_repeat ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static void configure(CURL *curl, struct fetch *fetch)
{
    curl_easy_setopt(curl, CURLOPT_URL, fetch->url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidegate/" TIDEGATE_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)fetch->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)fetch->connect_timeout_ms);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, fetch);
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
    if (fetch->cert_file) {
        curl_easy_setopt(curl, CURLOPT_SSLCERT, fetch->cert_file);
        curl_easy_setopt(curl, CURLOPT_SSLKEY, fetch->key_file);
        /* Or OpenSSL would ask at the terminal for an encrypted key's passphrase. */
        curl_easy_setopt(curl, CURLOPT_KEYPASSWD, "");
    }
    if (fetch->connection) {
        curl_easy_setopt(curl, CURLOPT_MAXCONNECTS, 1L);
        /* One request at a time gains nothing from HTTP/2. */
        curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    }
}

static bool list_headers(const char *const *lines, struct curl_slist **list)
{
    for (; lines && *lines; lines++) {
        struct curl_slist *longer = curl_slist_append(*list, *lines);

        if (!longer)
            return false;
        *list = longer;
    }
    return true;
}

/* `detail` is libcurl's own account, which alone says what a TLS alert was about. */
static bool explain_tls(const struct fetch *fetch, CURLcode result, const char *detail,
                        struct tidegate_error *error)
{
    const char *alert = strstr(detail, " alert ");

    if (result == CURLE_SSL_CACERT_BADFILE && fetch->ca_file)
        return error_false(error, "cannot read certificates in PEM from %s", fetch->ca_file);
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return error_false(
            error,
            "the server's certificate has expired, names another host, or is not signed by %s",
            fetch->ca_file ? fetch->ca_file : "a CA that this system trusts");
    if (fetch->cert_file && (result == CURLE_SSL_CERTPROBLEM || strstr(detail, "private key")))
        return error_false(error, "%s and %s are not a certificate and its unencrypted key",
                           fetch->cert_file, fetch->key_file);
    if (alert && (strstr(alert, "certificate") || strstr(alert, "unknown ca")))
        return fetch->cert_file ? error_false(error, "the server refused the client certificate %s",
                                              fetch->cert_file)
                                : error_false(error, "the server wants a client certificate");
    if (result == CURLE_SSL_CONNECT_ERROR && !alert)
        return error_false(error, "the server did not answer in TLS; it may want http://");
    return error_false(error, "%s", curl_easy_strerror(result));
}

static bool perform(CURL *curl, struct fetch *fetch, struct curl_slist *headers,
                    struct tidegate_error *error)
{
    char detail[CURL_ERROR_SIZE] = "";
    long cause = 0;
    long new_connections = 0;

    configure(curl, fetch);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &fetch->status);
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    curl_easy_getinfo(curl, CURLINFO_NUM_CONNECTS, &new_connections);
    /* The handle may outlast what its options point to. */
    curl_easy_reset(curl);

    fetch->timed_out = result == CURLE_OPERATION_TIMEDOUT;
    fetch->nobody_listens = cause == ENOENT || cause == ECONNREFUSED;
    if (fetch->timed_out && !fetch->was_sent && fetch->connect_timeout_ms)
        return error_false(error, "cannot connect in %s",
                           duration_format(fetch->connect_timeout_ms).text);
    if (fetch->timed_out)
        return error_false(error, "no answer in %s", duration_format(fetch->timeout_ms).text);
    if (fetch->body && fetch->body->overflowed)
        return error_false(error, "the answer is longer than %zu bytes", fetch->body->most);
    errno = (int)cause;
    if (result == CURLE_COULDNT_CONNECT && cause)
        return error_false(error, "cannot connect: %m");
    if (result == CURLE_ABORTED_BY_CALLBACK && fetch->connection)
        return error_false(error, "the connection broke before the answer");
    /* In TLS 1.3 the refusal comes after the handshake, and the reset that follows may hide it. */
    if ((result == CURLE_SEND_ERROR || result == CURLE_RECV_ERROR) && fetch->cert_file &&
        new_connections && !fetch->status && !strstr(detail, " alert "))
        return error_false(error,
                           "the server hung up; it may have refused the client certificate %s",
                           fetch->cert_file);
    return result == CURLE_OK || explain_tls(fetch, result, detail, error);
}

bool fetch_run(struct fetch *fetch, struct tidegate_error *error)
{
    struct fetch_connection once = {0};
    struct fetch_connection *connection = fetch->connection ? fetch->connection : &once;
    struct curl_slist *headers = NULL;

    fetch->was_sent = false;
    if (!connection->curl)
        connection->curl = curl_easy_init();
    bool answered = connection->curl && list_headers(fetch->headers, &headers)
                        ? perform(connection->curl, fetch, headers, error)
                        : error_false(error, "out of memory");

    /* A new handle reads the certificates and looks up the name again. */
    if (!answered || !fetch->connection)
        fetch_disconnect(connection);
    curl_slist_free_all(headers);
    return answered;
}

void fetch_disconnect(struct fetch_connection *connection)
{
    curl_easy_cleanup(connection->curl);
    connection->curl = NULL;
}
