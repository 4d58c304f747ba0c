/* The shared memory through which the workers agree. */
#ifndef NGINX_ZONE_H
#define NGINX_ZONE_H

#include "conf.h"

#include <tidegate/host/sharing.h>

enum {
    ZONE_BYTES_MIN = 4 << 20,
    ZONE_BYTES_DEFAULT = 64 << 20,
    ZONE_RESERVE_BYTES_MAX = 4 << 20,
};

/* The zone and its size last through nginx's reloads and binary upgrades, while `path` stays the
 * same. `check` may refuse a new one, under `nginx -t` or where it would replace a running nginx.
 */
ngx_shm_zone_t *zone_add(ngx_conf_t *, const ngx_str_t *path, size_t bytes,
                         bool (*check)(ngx_cycle_t *));

/* For a worker. */
struct tidegate_shared_memory zone_memory(const ngx_shm_zone_t *);

/* Visits a line if the zone is not as nginx.conf asks. */
void zone_each_warning(const ngx_shm_zone_t *, void (*visit)(void *context, const char *),
                       void *context);

/* While true, this worker leaves part of the zone alone. Clients can ask for any number of pins,
 * and new rules and new workers need room too. */
void zone_keep_reserve(bool);

#endif
