/* The sockets that `serve` listens on. */
#ifndef CLI_SERVE_SOCKETS_H
#define CLI_SERVE_SOCKETS_H

#include <netdb.h>
#include <tidegate/base.h>

struct tcp_address {
    struct sockaddr_storage storage;
    socklen_t length;
};

/* "HOST:PORT" or "[HOST]:PORT", with a numeric host or localhost. A bare port is on loopback. */
bool tcp_address_parse(const char *text, struct tcp_address *);

struct address_text {
    char text[NI_MAXHOST + NI_MAXSERV + 4];
};

/* These return a listening descriptor, or -1. */
int listen_on_tcp(const struct tcp_address *, struct address_text *bound, struct tidegate_error *);
/* Only its owner can connect. It takes over a socket that a dead daemon left, and nothing else. */
int listen_on_unix(const char *path, struct tidegate_error *);

/* Frees that name if a dead daemon left a socket there. False if anything else has it. */
bool socket_name_clear(const char *path, struct tidegate_error *);

/* Tells systemd, if it asked, that the daemon listens. */
void notify_ready(void);

#endif
