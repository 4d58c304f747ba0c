/* A named monitor, gate or router. A host's handle points to an instance, which lasts through
 * reloads. Each accepted file is a generation, and gives each instance that it defines a
 * binding: the policy and settings that are then in force. */
#ifndef LIB_CORE_INSTANCE_H
#define LIB_CORE_INSTANCE_H

#include "core/binding.h"
#include "core/library.h"

struct instance {
    struct tidegate *library;
    enum section section;
    const char *name;
    size_t references; /* handles and bindings; guarded by the library's lock */
    size_t position;   /* among the last bindings built for it; guarded by the reload lock */

    pthread_mutex_t lock;    /* guards the rest, and the binding's memory */
    struct binding *binding; /* NULL while the file does not define this name */
    struct binding *staged;  /* takes over once generation `staged_for` is in force */
    uint64_t staged_for;     /* 0 when nothing is staged */
    int64_t last_limit;      /* what a dropped monitor goes on answering */
    void *section_state;     /* as its section declares */
};

static inline struct instance *instance_cast(void *handle, enum section section)
{
    struct instance *instance = handle;

    debug_assert(!instance || instance->section == section);
    return instance;
}

/* The instance behind a host's handle, whose type says which section it must be of. */
// clang-format off
#define instance_of(handle) instance_cast((handle), _Generic((handle), \
        struct tidegate_monitor *: SECTION_MONITORS, \
        struct tidegate_gate *: SECTION_GATES, \
        struct tidegate_router *: SECTION_ROUTERS))
// clang-format on

/* Finds or makes it, and gives one reference. NULL means no memory. */
struct instance *instance_open(struct tidegate *, enum section, const char *name);
void instance_retain(struct instance *);
void instance_close(struct instance *);
void instances_free(struct tidegate *);

/* `binding` is NULL to drop the instance. */
void instance_stage(struct instance *, struct binding *, uint64_t generation);
void instance_adopt_staged(struct instance *);

/* Explains why there is no binding. */
int instance_not_found(const struct instance *, struct tidegate_error *);

/* Returns the binding in force, or NULL. Whoever first takes the lock after a reload's one
 * atomic store finishes the swap, so every instance changes at the same instant. */
static inline struct binding *instance_lock(struct instance *instance)
{
    pthread_mutex_lock(&instance->lock);
    if (instance->staged_for && atomic_load(&instance->library->in_force) >= instance->staged_for)
        instance_adopt_staged(instance);
    return instance->binding;
}

static inline void instance_unlock(struct instance *instance)
{
    assert_locked(&instance->lock);
    pthread_mutex_unlock(&instance->lock);
}

#endif
