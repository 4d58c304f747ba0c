/* The address of one node of etcd. */
#ifndef CLI_FLEET_ETCD_URL_H
#define CLI_FLEET_ETCD_URL_H

#include <tidegate/base.h>

enum {
    ETCD_URL_MAX = 400
};

struct etcd_url {
    char text[ETCD_URL_MAX + 1]; /* with a scheme and a port, and no password or final slash */
    bool uses_tls;
    bool is_loopback;
};

/* Reads a URL, or HOST[:PORT], whose scheme `prefers_tls` then chooses. A message does not quote
 * the text, which may hold a password. */
bool etcd_url_parse(const char *typed, size_t length, bool prefers_tls, struct etcd_url *,
                    struct tidegate_error *);

#endif
