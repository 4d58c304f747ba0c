#include "router/closed_backends.h"

#include "router/router.h"
#include "store/copies.h"
#include "util/error.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum {
    TURN_ATTEMPTS = 400,
    TURN_WAIT_US = 5000,
};

/* Gives NULL if there is none and `may_create` is false. */
static int open_shared(const char *state_dir, bool may_create, struct store **store,
                       struct tidegate_error *error)
{
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s/shared", state_dir);
    if (!may_create && access(folder, F_OK) && errno == ENOENT)
        return TIDEGATE_OK;
    for (int attempt = 1;; attempt++) {
        struct tidegate_error fault;
        int result = store_open(folder, store, &fault);

        if (result != TIDEGATE_BUSY || attempt == TURN_ATTEMPTS)
            return result ? error_set(error, TIDEGATE_STORE_FAILED, "%s", fault.message) : result;
        usleep(TURN_WAIT_US);
    }
}

static bool has_new_backend(const struct binding *binding)
{
    const struct router_rules *rules = is_router(binding) ? router_rules(binding) : NULL;

    for (size_t index = 0; rules && index < rules->destination_count; index++)
        if (rules->destinations[index].is_new)
            return true;
    return false;
}

bool closed_backends_are_needed(const struct generation *generation)
{
    for (size_t index = 0; index < generation->binding_count; index++)
        if (has_new_backend(&generation->bindings[index]))
            return true;
    return false;
}

static void restore_router(const struct binding *binding, struct store *store)
{
    const struct router_rules *rules = router_rules(binding);

    for (sqlite3_stmt *rows =
             store_query(store, "SELECT backend FROM closed_backends WHERE router = ?", "t",
                         binding->instance->name);
         store_row(store, rows);) {
        int32_t index = destination_find(rules, store_text(rows, 0));

        if (index == TIDEGATE_NONE || !rules->destinations[index].is_new)
            continue;
        atomic_store(&rules->destinations[index].backend->is_stored, true);
        atomic_store(&rules->destinations[index].backend->state, TIDEGATE_BACKEND_CLOSED);
    }
}

void closed_backends_restore(const struct generation *generation, struct store *store)
{
    for (size_t index = 0; index < generation->binding_count; index++)
        if (has_new_backend(&generation->bindings[index]))
            restore_router(&generation->bindings[index], store);
}

int closed_backends_restore_shared(const struct generation *generation,
                                   struct tidegate_error *error)
{
    struct store *store = NULL;
    int result = closed_backends_are_needed(generation)
                     ? open_shared(generation->state_dir, false, &store, error)
                     : TIDEGATE_OK;

    if (!store)
        return result;
    store_begin(store);
    closed_backends_restore(generation, store);
    result = store_end(store, error);
    store_close(store);
    return result;
}

/* Until end_change, no other thread or process changes a record. Leaves NULL with no store. */
static int begin_change(struct tidegate *library, bool may_create, struct store **store,
                        struct tidegate_error *error)
{
    struct generation *generation = generation_acquire(library);
    int result = TIDEGATE_OK;

    pthread_mutex_lock(&library->control_lock);
    if (generation && !library->options.shared_memory)
        *store = library->store;
    else if (generation && generation->state_dir)
        result = open_shared(generation->state_dir, may_create, store, error);
    generation_release(generation);
    return result;
}

static void end_change(struct tidegate *library, struct store *store)
{
    if (library->options.shared_memory)
        store_close(store);
    pthread_mutex_unlock(&library->control_lock);
}

/* Returns what the mark was. */
static bool mark_stored(struct instance *instance, const char *name, bool is_stored)
{
    assert_locked(&instance->library->control_lock);
    router_lock(instance);
    struct backend *backend = id_find(&router_state(instance)->table->backends, name);
    bool was_stored = backend && atomic_exchange(&backend->is_stored, is_stored);
    router_unlock(instance);
    return was_stored;
}

static int write_record(struct store *store, const char *sql, const struct instance *instance,
                        const char *backend, struct tidegate_error *error)
{
    assert_locked(&instance->library->control_lock);
    store_begin(store);
    store_execute(store, sql, "tt", instance->name, backend);
    copies_unmark_backend(store, instance->name, backend);
    return store_end(store, error);
}

/* So that the backend can take another state. With no lock held. */
static int remove_record(struct instance *instance, const char *backend,
                         struct tidegate_error *error)
{
    struct store *store = NULL;
    int result = begin_change(instance->library, false, &store, error);

    /* The record that a peek restored is its owner's to remove. */
    if (store && !store->is_peek)
        result = write_record(store, "DELETE FROM closed_backends WHERE router = ? AND backend = ?",
                              instance, backend, error);
    if (!result)
        mark_stored(instance, backend, false);
    end_change(instance->library, store);
    return result;
}

/* A backend that is stored as closed must lose that record before it takes another state, or a
 * restart would close it again. The record is removed with the router unlocked, so an operator
 * may close the backend again meanwhile; hence the loop. */
int tidegate_router_set_backend(struct tidegate_router *router, int64_t now, const char *backend,
                                uint32_t state, tidegate_release_visitor *visit, void *context,
                                struct tidegate_error *error)
{
    if (!backend || !tidegate_backend_state_name(state))
        return error_set(error, TIDEGATE_BAD_REQUEST, "the backend is NULL, or its state unknown");
    for (;;) {
        int result = queue_sweep(instance_of(router), now, backend, state, visit, context, error);

        if (result != STORED_AS_CLOSED)
            return result;
        result = remove_record(instance_of(router), backend, error);
        if (result)
            return result;
    }
}

int tidegate_router_close_backend(struct tidegate_router *router, int64_t now, const char *backend,
                                  struct tidegate_error *error)
{
    struct instance *instance = instance_of(router);
    struct tidegate_error unsaved = {0};
    struct store *store = NULL;

    if (!backend)
        return error_set(error, TIDEGATE_BAD_REQUEST, "the backend is NULL");
    (void)begin_change(instance->library, true, &store, &unsaved);
    /* Marked first, so that a call that sets another state meanwhile waits for this one. */
    bool was_stored = store && mark_stored(instance, backend, true);
    int result = tidegate_router_set_backend(router, now, backend, TIDEGATE_BACKEND_CLOSED, NULL,
                                             NULL, error);
    if (store && !result)
        (void)write_record(store, "INSERT OR IGNORE INTO closed_backends VALUES (?, ?)", instance,
                           backend, &unsaved);
    if (store && (result || (unsaved.code && !atomic_load(&store->doubted_commit))))
        mark_stored(instance, backend, was_stored);
    end_change(instance->library, store);

    if (result || !unsaved.code)
        return result;
    error_prefix(&unsaved,
                 "the backend %s is closed, but that will not survive a restart: ", backend);
    library_log(instance->library, TIDEGATE_LOG_WARNING, "router %s: %s", instance->name,
                unsaved.message);
    return error_set(error, TIDEGATE_STORE_FAILED, "%s", unsaved.message);
}
