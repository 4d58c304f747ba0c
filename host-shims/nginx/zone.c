#include "zone.h"

#include "handover.h"
#include "log_limit.h"
#include "util/error.h"

/* What one configuration keeps about the zone. */
struct zone_state {
    ngx_cycle_t *cycle;
    size_t wanted_bytes;
    bool (*check)(ngx_cycle_t *);
    int descriptor; /* negative until the zone has started */
};

static bool keeps_reserve;
static size_t refused_bytes;

static void close_descriptor(void *data)
{
    const struct zone_state *state = data;

    if (state->descriptor >= 0)
        close(state->descriptor);
}

/* As nginx does for the memory that it maps itself. */
static bool start_slab(const ngx_shm_t *shm)
{
    ngx_slab_pool_t *slab = (ngx_slab_pool_t *)shm->addr;

    *slab = (ngx_slab_pool_t){.addr = shm->addr, .end = shm->addr + shm->size, .min_shift = 3};
    if (ngx_shmtx_create(&slab->mutex, &slab->lock, NULL) != NGX_OK)
        return false;
    ngx_slab_init(slab);
    slab->log_nomem = 0;
    return true;
}

static bool start_empty(struct zone_state *state, ngx_shm_t *shm)
{
    bool is_reload = !ngx_is_init_cycle(state->cycle->old_cycle);

    state->descriptor = (int)handover_create(shm);
    if (state->descriptor < 0 || !start_slab(shm))
        return false;
    if ((ngx_test_config || ngx_inherited || is_reload) && !state->check(state->cycle))
        return false;
    if (ngx_inherited && !is_reload)
        ngx_log_error(NGX_LOG_ERR, shm->log, 0,
                      "tidegate: the old nginx handed over no zone for this file, so pins and "
                      "backend states start afresh");
    return true;
}

/* nginx calls this in the master for each configuration. `previous` is the last one's zone_state
 * on a reload that keeps the zone. Otherwise the zone comes from an old master, or starts empty. */
static ngx_int_t start_zone(ngx_shm_zone_t *zone, void *previous)
{
    struct zone_state *state = zone->data;

    if (!previous) {
        state->descriptor = (int)handover_take(state->cycle, &zone->shm);
        if (state->descriptor == NGX_DECLINED && !start_empty(state, &zone->shm))
            return NGX_ERROR;
    } else if ((state->descriptor = dup(((struct zone_state *)previous)->descriptor)) < 0) {
        ngx_log_error(NGX_LOG_EMERG, zone->shm.log, ngx_errno, "tidegate: cannot keep the zone");
    }
    return state->descriptor >= 0 && handover_offer(state->cycle, &zone->shm, state->descriptor)
               ? NGX_OK
               : NGX_ERROR;
}

/* Gives 0 if that cycle has no such zone. */
static size_t size_in(const ngx_cycle_t *cycle, const ngx_str_t *name)
{
    for (const ngx_list_part_t *part = &cycle->shared_memory.part; part; part = part->next)
        for (ngx_uint_t index = 0; index < part->nelts; index++) {
            const ngx_shm_t *shm = &((ngx_shm_zone_t *)part->elts)[index].shm;

            if (shm->name.len == name->len && !ngx_strncmp(shm->name.data, name->data, name->len))
                return shm->size;
        }
    return 0;
}

ngx_shm_zone_t *zone_add(ngx_conf_t *cf, const ngx_str_t *path, size_t bytes,
                         bool (*check)(ngx_cycle_t *))
{
    ngx_str_t name = {.data = ngx_pnalloc(cf->pool, sizeof "tidegate:" + path->len)};
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(cf->pool, sizeof(struct zone_state));

    if (!name.data || !cleanup)
        return NULL;
    *(struct zone_state *)cleanup->data = (struct zone_state){cf->cycle, bytes, check, -1};
    cleanup->handler = close_descriptor;
    name.len = (size_t)(ngx_sprintf(name.data, "tidegate:%V", path) - name.data);

    /* Given another size, nginx would make an empty zone. */
    size_t running = size_in(cf->cycle->old_cycle, &name);
    ngx_shm_zone_t *zone = ngx_shared_memory_add(cf, &name, running ? running : bytes, conf_module);
    if (zone) {
        zone->init = start_zone;
        zone->data = cleanup->data;
    }
    return zone;
}

void zone_each_warning(const ngx_shm_zone_t *zone, void (*visit)(void *context, const char *),
                       void *context)
{
    struct tidegate_error line;

    if (zone->shm.size == ((struct zone_state *)zone->data)->wanted_bytes)
        return;
    error_format(&line, TIDEGATE_CONFLICT,
                 "the zone stays at %zuk until nginx restarts, to keep its pins and states",
                 zone->shm.size >> 10);
    visit(context, line.message);
}

/* The master frees this lock when a worker dies with it. */
static void lock(void *slab)
{
    ngx_shmtx_lock(&((ngx_slab_pool_t *)slab)->mutex);
}

static void unlock(void *slab)
{
    static struct log_limit limit;

    ngx_shmtx_unlock(&((ngx_slab_pool_t *)slab)->mutex);
    /* Only now, so that other workers do not wait for the log. */
    if (refused_bytes && log_limit_count(&limit))
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "tidegate: the zone has no room for %uz bytes; end some pins, shorten "
                      "pin_timeout, or raise zone= in tidegate_config and restart",
                      refused_bytes);
    refused_bytes = 0;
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

/* The slab does not say in advance whether a block needs a new page. So a block that took one from
 * the reserve is given back, and one that fitted in a page already in use is kept. */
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
        refused_bytes = bytes;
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

    /* Only a new master may inherit it, and no program that another module runs. */
    (void)fcntl(((struct zone_state *)zone->data)->descriptor, F_SETFD, FD_CLOEXEC);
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
