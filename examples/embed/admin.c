#include "admin.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>

static void answer(struct tidegate_dispatcher *dispatcher, FILE *client)
{
    char line[1024];
    char op[32];
    char body[8192];
    size_t length = 0;
    bool is_post = fgets(line, sizeof line, client) && sscanf(line, "POST /v1/%31s", op) == 1;

    while (fgets(line, sizeof line, client) && *line != '\r')
        if (!strncasecmp(line, "Content-Length:", 15))
            length = strtoul(line + 15, NULL, 10);
    if (!is_post || length > sizeof body || fread(body, 1, length, client) != length) {
        dprintf(fileno(client), "HTTP/1.0 400 \r\n\r\nPOST at most 8 KiB of JSON to /v1/OP\n");
        return;
    }
    (void)tidegate_dispatch_json(dispatcher, op, body, length, NULL);
    struct tidegate_response response = tidegate_answer_json(dispatcher);
    dprintf(fileno(client), "HTTP/1.0 %u \r\nContent-Length: %zu\r\n\r\n%s",
            tidegate_http_status(response.code), response.length, response.text);
}

void admin_serve_one(struct tidegate *library, int listener, int wait_ms)
{
    const struct tidegate_dispatcher_options options = {.size = sizeof options, .keeps_time = true};
    const struct timeval patience = {.tv_sec = 2};
    struct pollfd waiting = {.fd = listener, .events = POLLIN};
    FILE *client =
        poll(&waiting, 1, wait_ms) > 0 ? fdopen(accept(listener, NULL, NULL), "r") : NULL;

    if (!client)
        return;
    setsockopt(fileno(client), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fileno(client), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    struct tidegate_dispatcher *dispatcher = tidegate_dispatcher_open(library, &options, NULL);
    if (dispatcher)
        answer(dispatcher, client);
    tidegate_dispatcher_close(dispatcher);
    (void)fclose(client);
}
