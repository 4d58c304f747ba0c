#include "fleet/etcd_url.h"

#include "util/error.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define CLIENT_PORT "2379"

static bool has_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    bool has = !curl_url_get(url, part, &text, 0);

    curl_free(text);
    return has;
}

/* libcurl never asks DNS about "localhost". */
static bool is_loopback(CURLU *url)
{
    char *host = NULL;
    struct in_addr address;
    bool is = !curl_url_get(url, CURLUPART_HOST, &host, 0) &&
              (!strcasecmp(host, "localhost") || !strcmp(host, "[::1]") ||
               (inet_pton(AF_INET, host, &address) == 1 &&
                ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET));

    curl_free(host);
    return is;
}

static bool cut_ending(char *text, const char *ending)
{
    char *start = strrchr(text, *ending);
    bool ends = start && !strcmp(start, ending);

    if (ends)
        *start = '\0';
    return ends;
}

static bool read_url(CURLU *url, const char *text, bool is_bare, struct etcd_url *node,
                     struct tidegate_error *error)
{
    char *whole = NULL;

    node->uses_tls = !strncasecmp(text, "https://", strlen("https://"));
    if (strchr(text, '@'))
        return error_false(error, "cannot hold a login; use the keys user and password_file");
    if ((!node->uses_tls && strncasecmp(text, "http://", strlen("http://")) != 0) ||
        strpbrk(text, "?#=;") || curl_url_set(url, CURLUPART_URL, text, 0) ||
        (is_bare && !has_part(url, CURLUPART_PORT) &&
         curl_url_set(url, CURLUPART_PORT, CLIENT_PORT, 0)) ||
        curl_url_get(url, CURLUPART_URL, &whole, CURLU_DEFAULT_PORT))
        return error_false(error, "must be a URL such as \"https://etcd1:" CLIENT_PORT "\"");
    int length = snprintf(node->text, sizeof node->text, "%s", whole);
    curl_free(whole);
    while (cut_ending(node->text, "/"))
        continue;
    cut_ending(node->text, "/v3");
    node->is_loopback = is_loopback(url);
    return length <= ETCD_URL_MAX || error_false(error, "is longer than %d bytes", ETCD_URL_MAX);
}

bool etcd_url_parse(const char *typed, size_t length, bool prefers_tls, struct etcd_url *node,
                    struct tidegate_error *error)
{
    char text[sizeof "https://" + ETCD_URL_MAX];
    bool is_bare = !memmem(typed, length, ":/", 2);
    const char *scheme = prefers_tls ? "https://" : "http://";

    if (length > ETCD_URL_MAX)
        return error_false(error, "is longer than %d bytes", ETCD_URL_MAX);
    snprintf(text, sizeof text, "%s%.*s", is_bare ? scheme : "", (int)length, typed);
    CURLU *url = curl_url();
    bool is_read =
        url ? read_url(url, text, is_bare, node, error) : error_false(error, "out of memory");
    curl_url_cleanup(url);
    return is_read;
}
