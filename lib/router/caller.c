/* Routes with no lock. A caller keeps its own view of the rules in force, and is a reader of that
 * generation only for the length of a call. */
#include "core/retirement.h"
#include "router/answer.h"
#include "util/error.h"

#include <sys/param.h>

enum {
    /* Two cache lines, because processors fetch them in pairs. */
    PRIVATE_ALIGNMENT = 128
};

struct source {
    uint32_t attribute; /* the rules' index */
    uint32_t position;  /* the host's */
};

struct tidegate_caller {
    alignas(PRIVATE_ALIGNMENT) struct reader reader;
    struct tidegate *library;
    struct counter_shard *shard;
    struct tidegate_choice choice;

    /* The view. `call.rules` is NULL if that generation lacks the router. */
    uint64_t generation;
    struct route_call call;
    size_t source_count;
    struct source sources[TIDEGATE_ATTRIBUTES_MAX];
    struct tidegate_text values[TIDEGATE_ATTRIBUTES_MAX];
    int32_t backend_indexes[TIDEGATE_BACKENDS_MAX + 1]; /* by destination, counted from 1 */

    struct instance *instance;
    const char *const *attributes;
    const char *const *backends;
};

struct tidegate_caller *tidegate_caller_open(struct tidegate_router *router,
                                             const char *const *attributes,
                                             const char *const *backends)
{
    struct instance *instance = instance_of(router);
    struct tidegate_caller *caller = aligned_alloc(PRIVATE_ALIGNMENT, sizeof *caller);

    if (!caller)
        return NULL;
    *caller = (struct tidegate_caller){
        .library = instance->library,
        .instance = instance,
        .attributes = attributes,
        .backends = backends,
    };
    router_lock(instance);
    caller->shard =
        backend_table_take_shard(router_state(instance)->heap, router_state(instance)->table);
    router_unlock(instance);
    if (!caller->shard) {
        free(caller);
        return NULL;
    }
    instance_retain(instance);
    reader_join(caller->library, &caller->reader);
    return caller;
}

void tidegate_caller_close(struct tidegate_caller *caller)
{
    if (!caller)
        return;
    reader_leave(caller->library, &caller->reader);
    router_lock(caller->instance);
    caller->shard->owner = 0;
    router_unlock(caller->instance);
    instance_close(caller->instance);
    free(caller);
}

void callers_free(struct tidegate *library)
{
    for (struct reader *reader = LIST_FIRST(&library->readers), *next = NULL; reader;
         reader = next) {
        next = LIST_NEXT(reader, listed);
        tidegate_caller_close((struct tidegate_caller *)reader);
    }
}

static void view_rules(struct tidegate_caller *caller, const struct router_rules *rules)
{
    caller->generation = rules->generation;
    caller->call = route_call_of(rules, caller->values);
    caller->source_count = 0;
    for (uint32_t attribute = 0; attribute < rules->attribute_count; attribute++) {
        uint32_t position = 0;

        while (caller->attributes[position] &&
               strcmp(caller->attributes[position], rules->attributes[attribute]) != 0)
            position++;
        if (caller->attributes[position])
            caller->sources[caller->source_count++] = (struct source){attribute, position};
        caller->values[attribute] = (struct tidegate_text){0};
    }
    for (uint32_t index = 0; index <= rules->destination_count; index++)
        caller->backend_indexes[index] = TIDEGATE_NONE;
    for (int32_t position = 0; caller->backends && caller->backends[position]; position++) {
        int32_t index = destination_find(rules, caller->backends[position]);
        if (index != TIDEGATE_NONE)
            caller->backend_indexes[index + 1] = position;
    }
}

__attribute__((cold, noinline)) static void view_latest(struct tidegate_caller *caller)
{
    const struct generation *generation = atomic_load(&caller->library->serving);

    caller->generation = generation->number;
    caller->call.rules = NULL;
    for (size_t index = generation->binding_count; index-- > 0 && !caller->call.rules;)
        if (generation->bindings[index].instance == caller->instance)
            view_rules(caller, router_rules(&generation->bindings[index]));
}

static inline void gather(struct tidegate_caller *caller, const struct tidegate_text *given)
{
    for (size_t index = 0; index < caller->source_count; index++)
        caller->values[caller->sources[index].attribute] =
            attribute_value(given[caller->sources[index].position]);
}

/* Under `leaves_queueing`, a request that must queue is not counted. */
__attribute__((noinline)) static void answer_uncached(struct tidegate_caller *caller, int result,
                                                      bool leaves_queueing,
                                                      struct tidegate_route *route)
{
    int32_t index = answer_choice(caller->call.rules, result, &caller->choice, route);

    if (index == TIDEGATE_NONE) {
        count_single_writer(&caller->shard->counts[route->rejection]);
        return;
    }
    const struct destination *destination = &caller->call.rules->destinations[index];
    route->backend_index = caller->backend_indexes[index + 1];
    answer_by_state(destination, route);
    if (route->routing == TIDEGATE_SEND)
        count_single_writer(&caller->shard->counts[REJECTION_COUNT + destination->backend->slot]);
    else if (route->routing == TIDEGATE_REJECT || !leaves_queueing)
        count_unsent(destination->backend, route);
}

static inline bool answer_from_cache(struct tidegate_caller *caller, struct tidegate_route *route)
{
    const struct router_rules *rules = caller->call.rules;
    uint32_t backend = (uint32_t)caller->choice.backend;
    uint32_t rejection = (uint32_t)caller->choice.rejection + 1;

    if (backend + 1 > rules->destination_count || rejection > rules->rejection_count)
        return false;
    /* TIDEGATE_NONE is the largest value here. */
    const struct cached_answer *cached =
        &rules->cached[MIN(backend, rules->destination_count + rejection)];
    if (atomic_load(cached->state) != TIDEGATE_BACKEND_READY)
        return false;
    route->routing = cached->routing;
    route->rejection = cached->rejection;
    route->backend_index = caller->backend_indexes[cached->destination];
    route->rule = caller->choice.rule;
    route->line = caller->choice.line;
    route->generation = rules->generation;
    memcpy(route->backend, cached->backend, SHORT_TEXT);
    memcpy(route->reason, cached->reason, SHORT_TEXT);
    count_single_writer(&caller->shard->counts[cached->counter]);
    return true;
}

/* The claim comes before the load of `in_force`, so the generation in the caller's view, or the
 * newer one that replaces it, cannot be freed during the call. One answer therefore comes wholly
 * from one generation. */
__attribute__((always_inline)) static inline int route_unlocked(struct tidegate_caller *caller,
                                                                const struct tidegate_text *given,
                                                                bool leaves_queueing,
                                                                struct tidegate_route *route)
{
    int result = TIDEGATE_OK;

    reader_begin(&caller->reader, caller->generation);
    if (atomic_load(&caller->library->in_force) != caller->generation)
        view_latest(caller);
    if (caller->call.rules) {
        gather(caller, given);
        int decided = ask_policy(&caller->call, &caller->choice);
        if (decided || !answer_from_cache(caller, route))
            answer_uncached(caller, decided, leaves_queueing, route);
    } else {
        answer_unavailable(route);
        result = TIDEGATE_NOT_FOUND;
    }
    reader_end(&caller->reader);
    return result;
}

int tidegate_route(struct tidegate_caller *caller, const struct tidegate_text *values,
                   struct tidegate_route *route)
{
    if (!sized_is_whole(route))
        return TIDEGATE_BAD_REQUEST;
    return route_unlocked(caller, values, false, route);
}

int tidegate_route_ticket(struct tidegate_caller *caller, const struct tidegate_text *values,
                          const struct tidegate_ticket *ticket, struct tidegate_route *route,
                          struct tidegate_error *error)
{
    struct instance *instance = caller->instance;

    int result = route_begin(&ticket, route, error);
    if (result)
        return result;
    if (!ticket->pin && !atomic_load(&router_state(instance)->has_waiters) &&
        route_unlocked(caller, values, true, route) == TIDEGATE_OK &&
        route->routing != TIDEGATE_QUEUE)
        return TIDEGATE_OK;

    const struct binding *binding = router_lock(instance);
    if (binding) {
        const struct router_rules *rules = router_rules(binding);
        if (rules->generation != caller->generation)
            view_rules(caller, rules);
        gather(caller, values);
        result = route_locked(binding, caller->values, ticket, route, error);
    }
    router_unlock(instance);
    if (!binding)
        answer_unavailable(route);
    if (route->backend_index != TIDEGATE_NONE)
        route->backend_index = caller->backend_indexes[route->backend_index + 1];
    return binding ? result : instance_not_found(instance, error);
}
