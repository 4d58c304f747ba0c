#include "router/answer.h"

#include "util/names.h"

static const char *const rejection_names[REJECTION_COUNT] = {
    "",       "no_route", "rule",   "policy_failed", "unavailable", "disabled",
    "failed", "closing",  "closed", "queue_full",    "pins_full",   "backend_removed",
};

const char *tidegate_rejection_name(uint32_t rejection)
{
    return NAME_IN(rejection_names, rejection);
}

const char *tidegate_routing_name(uint32_t routing)
{
    static const char *const names[] = {"reject", "send", "queue"};

    return NAME_IN(names, routing);
}

static bool reached(const struct tidegate_route_call *call, int32_t milestone)
{
    const struct router_rules *rules = ((const struct route_call *)call)->rules;

    if ((uint32_t)milestone >= rules->milestone_count)
        return false;
    /* The call is the library's own memory, and constant only to the policy. */
    if (rules->is_arbitrated && !atomic_load(&rules->milestones[milestone]->is_known))
        ((struct route_call *)call)->lacks_news = true;
    return atomic_load(rules->reached[milestone]);
}

static uint32_t backend_state(const struct tidegate_route_call *call, int32_t backend)
{
    const struct router_rules *rules = ((const struct route_call *)call)->rules;

    if ((uint32_t)backend >= rules->destination_count || !rules->destinations[backend].enabled)
        return TIDEGATE_BACKEND_CLOSED;
    return atomic_load(&rules->destinations[backend].backend->state);
}

struct route_call route_call_of(const struct router_rules *rules,
                                const struct tidegate_text *values)
{
    return (struct route_call){
        {sizeof(struct tidegate_route_call), rules->config, values, reached, backend_state}, rules};
}

void answer_begin(struct tidegate_route *route, uint64_t generation)
{
    route->backend_index = TIDEGATE_NONE;
    route->rule = route->line = 0;
    route->generation = generation;
    *route->backend = '\0';
}

void answer_accept(struct tidegate_route *route, enum tidegate_routing routing)
{
    route->routing = routing;
    route->rejection = TIDEGATE_NOT_REJECTED;
    *route->reason = '\0';
}

void answer_reject(struct tidegate_route *route, enum tidegate_rejection rejection)
{
    route->routing = TIDEGATE_REJECT;
    route->rejection = rejection;
    stpcpy(route->reason, rejection_names[rejection]);
}

void answer_unavailable(struct tidegate_route *route)
{
    answer_begin(route, 0);
    answer_reject(route, TIDEGATE_REJECTED_UNAVAILABLE);
}

int32_t answer_choice(const struct router_rules *rules, int result,
                      const struct tidegate_choice *choice, struct tidegate_route *route)
{
    answer_begin(route, rules->generation);
    route->rule = choice->rule;
    route->line = choice->line;
    if (!result && (uint32_t)choice->backend < rules->destination_count)
        return choice->backend;

    bool rejects = !result && choice->backend == TIDEGATE_NONE;
    if (rejects && (uint32_t)choice->rejection < rules->rejection_count) {
        answer_reject(route, TIDEGATE_REJECTED_BY_RULE);
        stpcpy(route->reason, rules->rejections[choice->rejection]);
    } else if (result == LACKS_NEWS) {
        answer_reject(route, TIDEGATE_REJECTED_UNAVAILABLE);
    } else {
        answer_reject(route, rejects && choice->rejection == TIDEGATE_NONE
                                 ? TIDEGATE_REJECTED_NO_ROUTE
                                 : TIDEGATE_REJECTED_POLICY_FAILED);
    }
    return TIDEGATE_NONE;
}

static void answer_in_state(const struct destination *destination, uint32_t state,
                            struct tidegate_route *route)
{
    stpcpy(route->backend, destination->name);
    if (!destination->enabled)
        answer_reject(route, TIDEGATE_REJECTED_DISABLED);
    else if (state == TIDEGATE_BACKEND_READY)
        answer_accept(route, TIDEGATE_SEND);
    else if (state < TIDEGATE_BACKEND_FAILED)
        answer_accept(route, TIDEGATE_QUEUE);
    else
        answer_reject(route, TIDEGATE_REJECTED_FAILED + state - TIDEGATE_BACKEND_FAILED);
}

void answer_by_state(const struct destination *destination, struct tidegate_route *route)
{
    answer_in_state(destination, atomic_load(&destination->backend->state), route);
}

void count_unsent(struct backend *backend, const struct tidegate_route *route)
{
    count_atomically(route->routing == TIDEGATE_QUEUE ? &backend->queued
                                                      : &backend->rejected[route->rejection]);
}

static struct cached_answer precompute(const struct router_rules *rules,
                                       struct tidegate_choice choice)
{
    static const _Atomic uint32_t always = TIDEGATE_BACKEND_READY;
    static const _Atomic uint32_t never = TIDEGATE_BACKEND_CLOSED;
    struct cached_answer cached = {.state = &always};
    struct tidegate_route route;
    int32_t index = answer_choice(rules, TIDEGATE_OK, &choice, &route);

    if (index == TIDEGATE_NONE) {
        cached.counter = route.rejection;
    } else {
        const struct destination *destination = &rules->destinations[index];
        answer_in_state(destination, TIDEGATE_BACKEND_READY, &route);
        cached.counter = REJECTION_COUNT + destination->backend->slot;
        cached.destination = (uint32_t)index + 1;
        cached.state = destination->enabled ? &destination->backend->state : &never;
    }
    cached.routing = route.routing;
    cached.rejection = route.rejection;
    if (!memccpy(cached.backend, route.backend, 0, SHORT_TEXT) ||
        !memccpy(cached.reason, route.reason, 0, SHORT_TEXT))
        cached.state = &never;
    return cached;
}

bool answers_precompute(struct arena *arena, struct router_rules *rules)
{
    struct cached_answer *cached =
        arena_array(arena, rules->destination_count + 1 + rules->rejection_count, sizeof *cached);

    rules->cached = cached;
    for (int32_t index = 0; cached && index < (int32_t)rules->destination_count; index++)
        *cached++ = precompute(rules, (struct tidegate_choice){index, TIDEGATE_NONE});
    for (int32_t index = TIDEGATE_NONE; cached && index < (int32_t)rules->rejection_count; index++)
        *cached++ = precompute(rules, (struct tidegate_choice){TIDEGATE_NONE, index});
    return cached != NULL;
}
