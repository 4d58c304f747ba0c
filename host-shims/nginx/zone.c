#include "zone.h"

static bool keeps_reserve;

static ngx_int_t start_zone(ngx_shm_zone_t *zone, void *previous)
{
    ngx_slab_pool_t *slab = (ngx_slab_pool_t *)zone->shm.addr;

    (void)previous;
    slab->log_nomem = 0;
    return NGX_OK;
}

ngx_shm_zone_t *zone_add(ngx_conf_t *cf, const ngx_str_t *path, size_t bytes)
{
    ngx_str_t name = {.data = ngx_pnalloc(cf->pool, sizeof "tidegate:" + path->len)};

    if (!name.data)
        return NULL;
    name.len = (size_t)(ngx_sprintf(name.data, "tidegate:%V", path) - name.data);
    ngx_shm_zone_t *zone = ngx_shared_memory_add(cf, &name, bytes, &ngx_http_tidegate_module);
    if (zone)
        zone->init = start_zone;
    return zone;
}

/* The master frees this lock when a worker dies with it. */
static void lock(void *slab)
{
    ngx_shmtx_lock(&((ngx_slab_pool_t *)slab)->mutex);
}

static void unlock(void *slab)
{
    ngx_shmtx_unlock(&((ngx_slab_pool_t *)slab)->mutex);
}

void zone_keep_reserve(bool keeps)
{
    keeps_reserve = keeps;
}

static bool is_into_reserve(const ngx_slab_pool_t *slab, size_t bytes)
{
    size_t reserve = ngx_min((size_t)(slab->end - slab->start) / 4, ZONE_RESERVE_BYTES_MAX);

    /* Only pins are small. A request with an old pin may need a large block, in order to wait. */
    return slab->pfree * ngx_pagesize < (bytes < ngx_pagesize ? reserve : reserve / 2);
}

static void *allocate(void *context, size_t bytes)
{
    ngx_slab_pool_t *slab = context;
    ngx_uint_t free_pages = slab->pfree;
    /* A slab aligns a block to its size. */
    void *memory = ngx_slab_calloc_locked(slab, ngx_max(bytes, _Alignof(max_align_t)));

    if (keeps_reserve && slab->pfree < free_pages && is_into_reserve(slab, bytes)) {
        ngx_slab_free_locked(slab, memory);
        memory = NULL;
    }
    if (!memory)
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "tidegate: the zone has no room for %uz bytes; end some pins, or raise "
                      "zone= in tidegate_config",
                      bytes);
    return memory;
}

static void release(void *slab, void *memory)
{
    if (memory)
        ngx_slab_free_locked(slab, memory);
}

struct tidegate_shared_memory zone_memory(const ngx_shm_zone_t *zone)
{
    ngx_slab_pool_t *slab = (ngx_slab_pool_t *)zone->shm.addr;

    return (struct tidegate_shared_memory){
        .size = sizeof(struct tidegate_shared_memory),
        .context = slab,
        .root = &slab->data,
        .lock = lock,
        .unlock = unlock,
        .allocate = allocate,
        .release = release,
    };
}
