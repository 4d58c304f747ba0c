/* <tidegate/host/members.h>: a host's calls on a monitor that is a member of a fleet. */
#include "monitor/monitor.h"
#include "plugin/monitor/division.h"
#include "util/error.h"

#include <string.h>

enum {
    /* Between the ticks of a member that the host does not tick. */
    OWN_TICK_MS = 1000
};

void tidegate_join_fleet(struct tidegate *library)
{
    atomic_store(&library->is_member, true);
}

static int check_is_member(struct instance *instance, struct tidegate_error *error)
{
    if (atomic_load(&instance->library->is_member))
        return TIDEGATE_OK;
    return error_set(error, TIDEGATE_CONFLICT, "the library has not joined a fleet");
}

static struct tidegate_member_report report_of(const struct binding *binding)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);
    struct membership *member = &state->member;
    int64_t elapsed = state->clock.elapsed;

    return (struct tidegate_member_report){
        .size = sizeof(struct tidegate_member_report),
        .has_stopped =
            monitor_enforces(rules) && signals_have_stopped(&rules->signals, &member->signals),
        .readings = membership_readings(member, &rules->signals, elapsed),
        .claim = membership_claim(member, elapsed),
        .limit = monitor_limit(rules, state),
        .paced = state->paced.limit,
        .min_limit = rules->bounds.min_limit,
        .share = monitor_share(binding),
        .share_lasts = MAX(member->share_until - elapsed, 0),
        .floor = member->heard.floor,
    };
}

int tidegate_member_report(struct tidegate_monitor *monitor, int64_t now,
                           struct tidegate_member_report *report, struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);

    if (!sized_is_whole(report))
        return library_refuse_size("tidegate_member_report", error);
    if (check_is_member(instance, error))
        return TIDEGATE_CONFLICT;
    const struct binding *binding = monitor_lock_to_read(instance, now);
    if (binding) {
        const struct tidegate_member_report whole = report_of(binding);

        sized_give(report, &whole);
    }
    monitor_unlock(instance);
    return binding ? TIDEGATE_OK : instance_not_found(instance, error);
}

static bool needs_tick(const struct membership *member, int64_t elapsed)
{
    return !member->heard.reads_signals && elapsed - member->ticked_at >= OWN_TICK_MS &&
           (!member->has_had_signal || elapsed >= membership_readings_due(member));
}

static void update(const struct binding *binding, const struct tidegate_membership *given)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);
    int64_t lasts = MAX(given->ends_at, 0) - (state->clock.now - state->clock.correction);

    membership_hear(&state->member, given, saturating_add(state->clock.elapsed, MAX(lasts, 0)));
    /* Only a tick lifts a stop, or leaves the floor that an override has forced. */
    state->is_stopped |= given->is_stopped;
    if (given->paced != TIDEGATE_NONE && !monitor_manual(state) &&
        state->paced.action != TIDEGATE_FORCE_MIN) {
        state->paced.limit = state->shadow.limit = within_bounds(&rules->bounds, given->paced);
        state->answered = monitor_limit(rules, state);
        state->has_answered = true;
    }
    if (needs_tick(&state->member, state->clock.elapsed))
        monitor_tick(binding, NULL, &(struct tidegate_pace){0});
}

int tidegate_member_update(struct tidegate_monitor *monitor, int64_t now,
                           const struct tidegate_membership *membership,
                           struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);

    if (!sized_is_understood(membership))
        return library_refuse_size("tidegate_membership", error);
    if (membership->share != TIDEGATE_NONE &&
        (membership->share < 0 || membership->floor < 0 || membership->limit < 0))
        return error_set(error, TIDEGATE_BAD_REQUEST, "a share, floor or limit is negative");
    if (check_is_member(instance, error))
        return TIDEGATE_CONFLICT;
    const struct binding *binding = instance_lock(instance);
    if (binding) {
        monitor_advance(binding, now);
        update(binding, membership);
    }
    monitor_unlock(instance);
    return binding ? TIDEGATE_OK : instance_not_found(instance, error);
}

static bool are_within(const int64_t *shares, size_t count, int64_t limit)
{
    for (size_t index = 0; index < count; index++) {
        if (shares[index] < 0 || shares[index] > limit)
            return false;
        limit -= shares[index];
    }
    return true;
}

static int divide(const struct binding *binding, struct tidegate_division *division,
                  int64_t *shares, struct tidegate_error *error)
{
    const struct tidegate_monitor_calls *calls = binding->hook->calls;
    struct monitor_state *state = monitor_state(binding);

    division->config = binding->config;
    division->now = state->clock.elapsed;
    division->scratch = binding_scratch(binding);
    division->metrics = binding->metrics;
    memset(shares, 0, division->count * sizeof *shares);
    if ((SIZED_GET(calls, divide) ? calls->divide : divide_by_demand)(division, shares) ==
            TIDEGATE_OK &&
        are_within(shares, division->count, division->limit))
        return TIDEGATE_OK;
    state->paced.failures++;
    return error_set(error, TIDEGATE_POLICY_FAILED,
                     "the policy %s failed to divide the limit of %s, or gave out more than it",
                     binding->policy->descriptor->name, binding->instance->name);
}

int tidegate_monitor_divide(struct tidegate_monitor *monitor, int64_t now, int64_t limit,
                            const struct tidegate_claim *claims, size_t count, int64_t *shares,
                            struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);
    struct tidegate_division division = {
        .size = sizeof division, .limit = limit, .count = count, .claims = claims};

    if (limit < 0 || !count)
        return error_set(error, TIDEGATE_BAD_REQUEST, "the limit is negative, or has no members");
    for (const struct tidegate_claim *claim = claims; claim < claims + count; claim++)
        if (!reading_usable((struct tidegate_reading){true, claim->granted}).known ||
            reading_usable(claim->used).known != claim->used.known)
            return error_set(error, TIDEGATE_BAD_REQUEST, "a claim is negative or not finite");
    const struct binding *binding = monitor_lock_to_read(instance, now);
    int result =
        binding ? divide(binding, &division, shares, error) : instance_not_found(instance, error);

    monitor_unlock(instance);
    return result;
}
