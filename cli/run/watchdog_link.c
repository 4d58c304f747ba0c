#include "run/watchdog_link.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    ROOM_PATIENCE_MS = 50
};

void watchdog_send(const struct watchdog *watchdog, struct message message)
{
    send(watchdog->socket, &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* A Unix socket is writable only while three quarters of its buffer are free. */
bool watchdog_await_room(const struct watchdog *watchdog)
{
    return poll(&(struct pollfd){watchdog->socket, POLLOUT}, 1, ROOM_PATIENCE_MS) > 0;
}

bool watchdog_receive(const struct watchdog *watchdog, struct message *message)
{
    ssize_t length = 0;

    /* The reset says that some of ours went unread, and comes before what was sent to us. */
    do
        length = recv(watchdog->socket, message, sizeof *message, 0);
    while (length < 0 && (errno == EINTR || errno == ECONNRESET));
    return length == sizeof *message;
}
