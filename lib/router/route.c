/* Routes under the router's lock: by name, with a pin, or with an id to queue. */
#include "router/answer.h"
#include "util/error.h"
#include "util/given_text.h"

static const struct tidegate_ticket plain_ticket = {sizeof plain_ticket, TIDEGATE_NOW};

static int ticket_check(const struct tidegate_ticket *ticket, struct tidegate_error *error)
{
    if (!sized_is_understood(ticket))
        return library_refuse_size("tidegate_ticket", error);
    int result = ticket->id ? given_name_check(ticket->id, "the id", TIDEGATE_ID_MAX, error) : 0;
    if (!result && ticket->pin)
        result = given_name_check(ticket->pin, "the pin", TIDEGATE_ID_MAX, error);
    return result;
}

int route_begin(const struct tidegate_ticket **ticket, struct tidegate_route *route,
                struct tidegate_error *error)
{
    if (!sized_is_whole(route))
        return library_refuse_size("tidegate_route", error);
    answer_unavailable(route);
    *ticket = *ticket ? *ticket : &plain_ticket;
    return ticket_check(*ticket, error);
}

static void answer_for(const struct router_rules *rules, const char *backend,
                       struct tidegate_route *route)
{
    answer_begin(route, rules->generation);
    route->backend_index = destination_find(rules, backend);
    stpcpy(route->backend, backend);
}

/* Takes the place in the queue and the pin that the answer needs, both or neither. */
static int admit(struct router_state *state, const struct router_rules *rules, const char *id,
                 const char *new_pin, struct tidegate_route *route)
{
    struct backend *backend = rules->destinations[route->backend_index].backend;
    bool queues = route->routing == TIDEGATE_QUEUE && id;

    /* Two for one, so that a host that never sweeps sheds idle pins faster than it makes them. */
    if (new_pin)
        (void)pins_expire(state, rules, 2);
    if (queues && (int64_t)id_count(&state->queue) >= rules->queue_limit)
        answer_reject(route, TIDEGATE_REJECTED_QUEUE_FULL);
    if (route->routing != TIDEGATE_REJECT && new_pin &&
        (int64_t)id_count(&state->table->pins) >= rules->pin_limit)
        answer_reject(route, TIDEGATE_REJECTED_PINS_FULL);
    if (route->routing != TIDEGATE_REJECT) {
        if (new_pin &&
            !backend_table_pin(state->heap, state->table, new_pin, backend, pins_time(state)))
            return TIDEGATE_NO_MEMORY;
        if (queues && !queue_add(state, id, backend)) {
            if (new_pin)
                backend_table_unpin(state->heap, state->table, new_pin);
            return TIDEGATE_NO_MEMORY;
        }
    }
    if (route->routing == TIDEGATE_SEND)
        backend->sent_offset++;
    else
        count_unsent(backend, route);
    return TIDEGATE_OK;
}

int route_locked(const struct binding *binding, const struct tidegate_text *values,
                 const struct tidegate_ticket *ticket, struct tidegate_route *route,
                 struct tidegate_error *error)
{
    assert_locked(&binding->instance->lock);
    const struct router_rules *rules = router_rules(binding);
    struct router_state *state = router_state(binding->instance);
    const struct waiter *waiter = ticket->id ? id_find(&state->queue, ticket->id) : NULL;

    clock_advance(&state->clock, binding->instance->library, ticket->now);
    const struct pin *pin = ticket->pin ? pins_use(state, rules, ticket->pin) : NULL;
    /* Any other answer would have the host act on it twice: now, and when it comes back. */
    if (waiter) {
        answer_for(rules, waiter->backend_name, route);
        answer_accept(route, TIDEGATE_QUEUE);
        return TIDEGATE_OK;
    }
    if (pin) {
        answer_for(rules, pin->backend->name, route);
    } else {
        struct route_call call = route_call_of(rules, values);
        struct tidegate_choice choice;
        int result = ask_policy(&call, &choice);

        route->backend_index = answer_choice(rules, result, &choice, route);
    }

    if (route->backend_index != TIDEGATE_NONE) {
        answer_by_state(&rules->destinations[route->backend_index], route);
        if (!admit(state, rules, ticket->id, pin ? NULL : ticket->pin, route))
            return TIDEGATE_OK;
        answer_unavailable(route);
        return error_no_memory(error);
    }
    if (pin) {
        answer_reject(route, TIDEGATE_REJECTED_BACKEND_REMOVED);
        count_unsent(pin->backend, route);
    } else {
        state->table->rejected[route->rejection]++;
    }
    return TIDEGATE_OK;
}

static void gather(const struct router_rules *rules, size_t count, const char *const *names,
                   const struct tidegate_text *given, struct tidegate_text *values)
{
    for (size_t attribute = 0; attribute < rules->attribute_count; attribute++) {
        size_t position = 0;

        while (position < count && strcmp(names[position], rules->attributes[attribute]) != 0)
            position++;
        values[attribute] =
            position < count ? attribute_value(given[position]) : (struct tidegate_text){0};
    }
}

int tidegate_router_route(struct tidegate_router *router, size_t count, const char *const *names,
                          const struct tidegate_text *given, const struct tidegate_ticket *ticket,
                          struct tidegate_route *route, struct tidegate_error *error)
{
    struct instance *instance = instance_of(router);
    struct tidegate_text values[TIDEGATE_ATTRIBUTES_MAX];

    int result = route_begin(&ticket, route, error);
    if (result)
        return result;

    const struct binding *binding = router_lock(instance);
    if (binding) {
        gather(router_rules(binding), count, names, given, values);
        result = route_locked(binding, values, ticket, route, error);
    }
    router_unlock(instance);
    route->backend_index = TIDEGATE_NONE;
    return binding ? result : instance_not_found(instance, error);
}

int tidegate_router_unpin(struct tidegate_router *router, const char *pin, bool *was_pinned,
                          struct tidegate_error *error)
{
    struct instance *instance = instance_of(router);
    int result = given_name_check(pin, "the pin", TIDEGATE_ID_MAX, error);

    if (result)
        return result;
    bool is_defined = router_lock(instance) != NULL;
    bool found =
        backend_table_unpin(router_state(instance)->heap, router_state(instance)->table, pin);
    router_unlock(instance);
    if (was_pinned)
        *was_pinned = found;
    return is_defined ? TIDEGATE_OK : instance_not_found(instance, error);
}
