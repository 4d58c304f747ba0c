/* Pins that end by themselves, once no request has used them for `pin_timeout`. */
#include "core/generation.h"
#include "router/router.h"
#include "util/monotonic.h"

enum {
    /* Routes get the lock between batches, and the host gets its thread back after this many. */
    UPKEEP_BATCHES_MAX = 64
};

int64_t pins_time(const struct router_state *state)
{
    /* Each process has its own `elapsed`. */
    return state->heap ? nanoseconds_on(CLOCK_MONOTONIC_COARSE) / 1000000 : state->clock.elapsed;
}

static bool expire_if_idle(const struct router_state *state, const struct router_rules *rules,
                           struct pin *pin, int64_t time)
{
    if (!pin || !rules->pin_timeout || time - pin->used_at < rules->pin_timeout)
        return false;
    backend_table_end_pin(state->heap, state->table, pin);
    state->table->expired_pins++;
    return true;
}

const struct pin *pins_use(const struct router_state *state, const struct router_rules *rules,
                           const char *name)
{
    struct pin *pin = id_find(&state->table->pins, name);

    if (!pin)
        return NULL;
    int64_t time = pins_time(state);
    if (expire_if_idle(state, rules, pin, time))
        return NULL;
    /* Reordering touches two other pins, so it is done only when it is of use. */
    if (rules->pin_timeout && pin->used_at != time)
        id_make_newest(&state->table->pins, pin);
    pin->used_at = time;
    return pin;
}

bool pins_expire(const struct router_state *state, const struct router_rules *rules, size_t most)
{
    if (!rules->pin_timeout)
        return false;
    int64_t time = pins_time(state);
    while (most && expire_if_idle(state, rules, (struct pin *)state->table->pins.oldest, time))
        most--;
    return most == 0;
}

static bool expire_batch(struct instance *instance)
{
    struct router_state *state = router_state(instance);
    const struct binding *binding = router_lock(instance);
    bool has_more = false;

    if (binding && id_count(&state->table->pins)) {
        clock_advance(&state->clock, instance->library, TIDEGATE_NOW);
        has_more = pins_expire(state, router_rules(binding), PINS_BATCH);
    }
    router_unlock(instance);
    return has_more;
}

void pins_upkeep(struct tidegate *library)
{
    struct generation *generation = generation_acquire(library);

    for (size_t index = 0; generation && index < generation->binding_count; index++) {
        const struct binding *binding = &generation->bindings[index];

        if (!is_router(binding) || !router_rules(binding)->pin_timeout)
            continue;
        for (int batch = 0; batch < UPKEEP_BATCHES_MAX; batch++)
            if (!expire_batch(binding->instance))
                break;
    }
    generation_release(generation);
}
