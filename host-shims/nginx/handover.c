#include "handover.h"

#include <tidegate/host/sharing.h>

/* Its value is "LAYOUT DESCRIPTOR ADDRESS NAME". Other releases read it, so that never changes. */
#define VARIABLE "TIDEGATE_ZONE"

enum {
    SEALS = F_SEAL_SHRINK | F_SEAL_GROW,
    LAYOUT_BYTES = 96,
};

struct offer {
    const char *layout; /* ends with a space */
    int descriptor;
    uintptr_t address;
    const char *name;
};

/* All that two programs must agree on. It ends with a space. */
static void write_layout(char text[LAYOUT_BYTES])
{
    ngx_snprintf((u_char *)text, LAYOUT_BYTES, "%uxL-%uz-%uz-%uz-%ui %Z", tidegate_sharing_layout(),
                 sizeof(ngx_slab_pool_t), sizeof(ngx_slab_page_t), sizeof(ngx_slab_stat_t),
                 ngx_pagesize);
}

static bool read_offer(const ngx_cycle_t *cycle, struct offer *offer)
{
    offer->layout = ngx_inherited && ngx_is_init_cycle(cycle->old_cycle) ? getenv(VARIABLE) : NULL;
    char *at = offer->layout ? strchr(offer->layout, ' ') : NULL;

    if (!at)
        return false;
    offer->descriptor = (int)strtol(at, &at, 10);
    offer->address = strtoul(at, &at, 16);
    offer->name = at + 1;

    int seals = fcntl(offer->descriptor, F_GET_SEALS);
    return *at == ' ' && seals >= 0 && (seals & SEALS) == SEALS;
}

static bool map_at(ngx_shm_t *shm, int descriptor, uintptr_t address, size_t bytes)
{
    void *wanted = (void *)address; // NOLINT(performance-no-int-to-ptr)
    void *memory = mmap(wanted, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);

    if (memory != wanted) {
        if ((intptr_t)memory != -1)
            munmap(memory, bytes);
        return false;
    }
    ngx_shm_free(shm);
    shm->addr = memory;
    shm->size = bytes;
    return true;
}

ngx_int_t handover_create(ngx_shm_t *shm)
{
    int descriptor = memfd_create("tidegate-zone", MFD_ALLOW_SEALING);
    bool is_made = descriptor >= 0 && !ftruncate(descriptor, (off_t)shm->size) &&
                   !fcntl(descriptor, F_ADD_SEALS, SEALS);

    /* Far from where the kernel puts things, so that a new binary finds the place free. */
    for (uintptr_t address = (uintptr_t)shm->addr / 2; is_made && address >= ngx_pagesize;
         address /= 2)
        if (map_at(shm, descriptor, address - address % ngx_pagesize, shm->size))
            return descriptor;
    ngx_log_error(NGX_LOG_EMERG, shm->log, ngx_errno, "tidegate: cannot make a zone of %uz bytes",
                  shm->size);
    if (descriptor >= 0)
        close(descriptor);
    return NGX_ERROR;
}

static ngx_int_t refuse_upgrade(const ngx_shm_t *shm, const char *cause)
{
    ngx_log_error(NGX_LOG_EMERG, shm->log, 0,
                  "tidegate: cannot share the running nginx's pins and states, since %s; restart "
                  "nginx instead",
                  cause);
    return NGX_ERROR;
}

ngx_int_t handover_take(const ngx_cycle_t *cycle, ngx_shm_t *shm)
{
    char layout[LAYOUT_BYTES];
    struct offer offer;
    struct stat status;

    if (!read_offer(cycle, &offer) || strlen(offer.name) != shm->name.len ||
        ngx_strncmp(offer.name, shm->name.data, shm->name.len) != 0)
        return NGX_DECLINED;
    write_layout(layout);
    if (strncmp(offer.layout, layout, strlen(layout)) != 0)
        return refuse_upgrade(shm, "it has another release of tidegate, or of nginx's allocator");
    if (fstat(offer.descriptor, &status) ||
        !map_at(shm, offer.descriptor, offer.address, (size_t)status.st_size))
        return refuse_upgrade(shm, "they cannot be mapped at the same address");
    int descriptor = dup(offer.descriptor);
    return descriptor < 0 ? refuse_upgrade(shm, "no descriptor is free") : descriptor;
}

bool handover_offer(ngx_cycle_t *cycle, const ngx_shm_t *shm, int descriptor)
{
    ngx_core_conf_t *core = (ngx_core_conf_t *)ngx_get_conf(cycle->conf_ctx, ngx_core_module);
    char layout[LAYOUT_BYTES];
    u_char *text = ngx_pnalloc(cycle->pool, sizeof VARIABLE "=" + sizeof layout +
                                                2 * (NGX_INT64_LEN + 1) + shm->name.len);
    /* As if by an `env` directive. */
    ngx_str_t *variable = text ? ngx_array_push(&core->env) : NULL;

    if (!variable)
        return false;
    write_layout(layout);
    ngx_sprintf(text, VARIABLE "=%s%d %p %V%Z", layout, descriptor, shm->addr, &shm->name);
    *variable = (ngx_str_t){strlen(VARIABLE), text};
    return true;
}

ngx_int_t handover_end(ngx_cycle_t *cycle)
{
    struct offer offer;

    if (read_offer(cycle, &offer))
        close(offer.descriptor);
    return NGX_OK;
}
