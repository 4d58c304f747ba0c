/* The shared memory through which the workers agree. */
#ifndef NGINX_ZONE_H
#define NGINX_ZONE_H

#include "module.h"

#include <tidegate/host/sharing.h>

enum {
    ZONE_BYTES_MIN = 4 << 20,
    ZONE_BYTES_DEFAULT = 64 << 20,
    ZONE_RESERVE_BYTES_MAX = 4 << 20,
};

/* nginx keeps the zone through its own reloads, while `path` and `bytes` stay the same. */
ngx_shm_zone_t *zone_add(ngx_conf_t *, const ngx_str_t *path, size_t bytes);

struct tidegate_shared_memory zone_memory(const ngx_shm_zone_t *);

/* While true, this worker leaves part of the zone alone. Clients can ask for any number of pins,
 * and new rules and new workers need room too. */
void zone_keep_reserve(bool);

#endif
