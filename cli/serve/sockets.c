#include "serve/sockets.h"

#include "util/error.h"
#include "util/number.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define fail(error, ...) (error_format((error), TIDEGATE_BAD_REQUEST, __VA_ARGS__), -1)

enum {
    STREAM = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK
};

bool tcp_address_parse(const char *text, struct tcp_address *address)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    int length = colon ? (int)(colon - text) : 0;
    int brackets = length > 2 && *text == '[' && colon[-1] == ']';
    struct addrinfo *found = NULL;
    char host[NI_MAXHOST];
    int64_t number = 0;

    snprintf(host, sizeof host, "%.*s", length - 2 * brackets, text + brackets);
    if (integer_parse(port, &number) || number < 0 || number > UINT16_MAX ||
        (!brackets && strchr(host, ':')) ||
        getaddrinfo(*host && strcmp(host, "localhost") != 0 ? host : "127.0.0.1", port, &hints,
                    &found))
        return false;
    *address = (struct tcp_address){.length = found->ai_addrlen};
    memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

static struct address_text describe(const struct tcp_address *address)
{
    struct address_text out;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    bool six = address->storage.ss_family == AF_INET6;

    getnameinfo((const struct sockaddr *)&address->storage, address->length, host, sizeof host,
                port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(out.text, sizeof out.text, "%s%s%s:%s", six ? "[" : "", host, six ? "]" : "", port);
    return out;
}

static int close_failed(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

int listen_on_tcp(const struct tcp_address *address, struct address_text *bound,
                  struct tidegate_error *error)
{
    struct tcp_address actual = *address;
    const int on = 1;

    *bound = describe(address);
    int descriptor = socket(address->storage.ss_family, STREAM, 0);
    if (descriptor < 0 || setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
        bind(descriptor, (const struct sockaddr *)&address->storage, address->length) ||
        listen(descriptor, SOMAXCONN) ||
        getsockname(descriptor, (struct sockaddr *)&actual.storage, &actual.length)) {
        (void)fail(error, "cannot listen on %s: %m", bound->text);
        return close_failed(descriptor);
    }
    *bound = describe(&actual);
    return descriptor;
}

static int clear_dead_socket(const struct sockaddr_un *address, struct tidegate_error *error)
{
    struct stat status;

    if (lstat(address->sun_path, &status))
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return fail(error, "%s exists and is not a socket", address->sun_path);
    int probe = socket(AF_UNIX, STREAM, 0);
    bool dead = probe >= 0 && connect(probe, (const struct sockaddr *)address, sizeof *address) &&
                errno == ECONNREFUSED;
    close_failed(probe);
    if (!dead)
        return fail(error, "another daemon is listening on %s", address->sun_path);
    unlink(address->sun_path);
    return 0;
}

bool socket_name_clear(const char *path, struct tidegate_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return !clear_dead_socket(&address, error);
}

int listen_on_unix(const char *path, struct tidegate_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof address.sun_path)
        return fail(error, "the socket's path is longer than %zu bytes: %s",
                    sizeof address.sun_path - 1, path);
    memcpy(address.sun_path, path, strlen(path));
    if (clear_dead_socket(&address, error))
        return -1;

    /* Linux gives the file the descriptor's mode, so it is never open to others. */
    int descriptor = socket(AF_UNIX, STREAM, 0);
    if (descriptor < 0 || fchmod(descriptor, S_IRUSR | S_IWUSR) ||
        bind(descriptor, (const struct sockaddr *)&address, sizeof address) ||
        listen(descriptor, SOMAXCONN)) {
        (void)fail(error, "cannot listen on %s: %m (serve.socket names another place)", path);
        return close_failed(descriptor);
    }
    return descriptor;
}

void notify_ready(void)
{
    static const char ready[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;

    if (!length || length > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    /* An abstract name. */
    if (*path == '@')
        address.sun_path[0] = '\0';
    int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return;
    (void)sendto(descriptor, ready, strlen(ready), 0, (const struct sockaddr *)&address,
                 offsetof(struct sockaddr_un, sun_path) + length);
    close(descriptor);
}
