/* The library's half of a monitor: what holds whichever policy is loaded. */
#ifndef LIB_MONITOR_MONITOR_H
#define LIB_MONITOR_MONITOR_H

#include "core/clock.h"
#include "core/instance.h"
#include "monitor/clients.h"
#include "monitor/day.h"
#include "monitor/forecast.h"
#include "monitor/history.h"
#include "monitor/membership.h"

enum {
    ACTION_COUNT = TIDEGATE_STOP + 1
};

struct monitor_rules {
    struct tidegate_bounds bounds;
    bool enabled;
    bool observe;
    int64_t static_limit; /* answered while off or observing */
    int64_t start_limit;  /* the same, within bounds */

    int64_t stale_limit;
    struct tidegate_reading force_min_at;
    int64_t deadline; /* Unix milliseconds, or TIDEGATE_NONE */
    struct signal_rules signals;
};

/* One policy's limit, and how it got there. A monitor has one for its policy and one for its
 * shadow. */
struct controller {
    int64_t limit;      /* always within bounds */
    int64_t before;     /* the limit that the last tick found; 0 in a stop */
    bool is_capped;     /* that tick lowered it as `on_stale` says */
    uint32_t action;    /* the rule that last fired, which `observe` does not mask */
    const char *reason; /* in the policy's memory, so a swap clears it */
    bool is_failing;
    uint64_t failures;
};

struct monitor_state {
    struct instance_clock clock;
    struct controller paced;
    int64_t answered; /* to the last tick or operator */
    bool has_answered;
    bool has_ticked;
    bool has_had_signal;
    bool is_stopped;
    /* A signal with a `stop_at` has never been read. Unlike a stop, this keeps `paced.limit`. */
    bool awaits_reading;
    /* Since the last tick, whose reason then no longer explains the limit. */
    bool moved_by_reload;
    bool has_new_rules;
    int64_t signal_at;                /* when any signal last came */
    struct tidegate_reading override; /* the last known, while there is a `force_min_at` */
    int64_t override_at;
    int64_t manual_since;
    struct history history;
    struct day day;
    int64_t stored_through; /* the store has the actions up to this sequence number */
    bool has_unsaved;       /* the call in progress has left it something more to store */
    struct tidegate_error store_fault; /* why it lacks the later ones, if a write was tried */
    uint64_t ticks[ACTION_COUNT];
    struct forecast forecast;
    struct controller shadow;
    struct signal_states signals;
    struct clients clients;
    struct membership member;
};

/* A whole fleet's readings in the form of a host's, and what they point to. */
struct fleet_readings {
    struct tidegate_readings readings;
    struct tidegate_member_readings all;
    struct tidegate_signal signals[TIDEGATE_SIGNALS_MAX + 1];
    struct tidegate_hint hints[TIDEGATE_SIGNALS_MAX + 1];
};

/* A monitor as a gate sees it. */
struct monitor_view {
    const char *hold; /* such as "is paused", while a pause or a stop allows no work; or NULL */
    bool enforces;
    struct tidegate_monitor_facts facts;
};

extern const struct kind monitor_kind;
extern const struct tidegate_setting monitor_settings[];

int monitor_prepare(struct preparation *, struct binding *);
extern const struct tidegate_metric monitor_metrics[];
void monitor_publish(const struct binding *, struct sample_writer *);
int monitor_restore(struct binding *, struct store *);
/* Stores the actions that the store lacks, and then `draft` unless that is NULL. It needs the
 * control lock and the instance's, and lets go of the second during the write: a tick may come in
 * between, and a reload may leave the instance with another binding or with none. */
int monitor_save(struct instance *, const struct past_action *draft, struct tidegate_error *);
bool monitor_catch_up(struct instance *);
void monitor_save_changes(struct instance *);
void monitor_correct_clock(const struct binding *);
void monitor_expire(const struct binding *);
void monitor_adopt_clients(const struct binding *, const struct binding *previous);
bool monitor_has_signal(const struct monitor_rules *, const struct monitor_state *);
/* What holds clients under any policy, or else TIDEGATE_MAY_WORK. */
uint32_t monitor_hold_on_clients(const struct binding *);
/* Gives the clients' budget the limit in force, or 0 while they are held. */
void monitor_limit_clients(const struct binding *);
/* Once a tick: fills in `used` and `remaining` where the host has left them to the clients.
 * `forecast` is NULL unless it follows this `remaining`. */
void monitor_add_client_readings(struct clients *, struct forecast *forecast,
                                 struct tidegate_readings *);
struct tidegate_client_counts monitor_count_clients(const struct monitor_state *);

/* For a member, `given` is NULL to tick on the readings that it already has. */
void monitor_tick(const struct binding *, const struct tidegate_readings *given,
                  struct tidegate_pace *);
/* Records `given`, unless it is NULL, as the member's own, and merges it with the others'. */
const struct tidegate_readings *monitor_fleet_readings(const struct binding *,
                                                       const struct tidegate_readings *given,
                                                       struct fleet_readings *);

/* What the limit stands on between ticks, an operator's limit aside. */
uint32_t monitor_standing_action(const struct monitor_rules *, const struct monitor_state *);
/* `elapsed` may be ahead of the monitor's own clock. */
void monitor_read_facts(const struct binding *, int64_t elapsed, struct tidegate_monitor_facts *);
/* At the asker's time. It takes the monitor's lock, which ranks after a gate's, and changes
 * nothing. */
struct monitor_view monitor_view(struct instance *, const struct instance_clock *asker);

static inline struct monitor_state *monitor_state(const struct binding *binding)
{
    return binding_state(binding);
}

static inline bool monitor_enforces(const struct monitor_rules *rules)
{
    return rules->enabled && !rules->observe;
}

/* The operator's limit that is in force, or NULL. */
static inline const struct past_action *monitor_manual(const struct monitor_state *state)
{
    const struct past_action *action = state->history.newest_action;

    return action && action->event == TIDEGATE_EVENT_SET_LIMIT ? action : NULL;
}

static inline bool monitor_manual_has_run_out(const struct monitor_state *state, int64_t elapsed)
{
    const struct past_action *manual = monitor_manual(state);

    return manual && manual->duration && elapsed - state->manual_since >= manual->duration;
}

static inline void monitor_advance(const struct binding *binding, int64_t now)
{
    struct monitor_state *state = monitor_state(binding);
    int64_t before = state->clock.now;
    bool has_budget = shared_budget_has_started(&state->clients.budget);

    /* Whatever last moved the limit did so at the clock's present time. */
    if (has_budget)
        monitor_limit_clients(binding);
    clock_advance(&state->clock, binding->instance->library, now);
    if (has_budget)
        shared_budget_advance(&state->clients.budget, state->clock.elapsed);
    /* The system's clock costs as much to read as the rest of a tick. */
    if (!state->clock.host_keeps_time && state->clock.now != before)
        monitor_correct_clock(binding);
    if (monitor_manual_has_run_out(state, state->clock.elapsed))
        monitor_expire(binding);
    if (id_count(&state->clients.by_name))
        clients_forget_silent(&state->clients, state->clock.elapsed);
}

/* A question with no `now` must not start the clock, or a host that keeps its own time would see
 * a restored limit expire by the wall's. */
static inline bool monitor_has_a_clock(const struct binding *binding)
{
    return monitor_state(binding)->has_answered ||
           binding->instance->library->options.uses_library_clock;
}

static inline const struct binding *monitor_lock_to_read(struct instance *instance, int64_t now)
{
    const struct binding *binding = instance_lock(instance);

    if (binding && (now >= 0 || monitor_has_a_clock(binding)))
        monitor_advance(binding, now);
    return binding;
}

/* As instance_unlock, for a call that has advanced the clock. */
static inline void monitor_unlock(struct instance *instance)
{
    bool has_unsaved = instance->binding && monitor_state(instance->binding)->has_unsaved;

    if (has_unsaved)
        monitor_state(instance->binding)->has_unsaved = false;
    instance_unlock(instance);
    if (has_unsaved)
        monitor_save_changes(instance);
}

static inline const struct signal_state *monitor_governing(const struct monitor_state *state)
{
    return &state->signals.members[state->signals.governing];
}

/* How long ago the signal that governs was last measured. */
static inline int64_t monitor_silence(const struct monitor_state *state)
{
    return state->clock.elapsed - monitor_governing(state)->measured_at;
}

static inline bool monitor_is_stale(const struct monitor_rules *rules,
                                    const struct monitor_state *state)
{
    return state->has_ticked && monitor_silence(state) > 0 &&
           monitor_silence(state) >= rules->signals.stale_after;
}

static inline bool monitor_allows_no_work(const struct monitor_state *state)
{
    return state->is_stopped || state->awaits_reading;
}

/* What the monitor would answer if it enforced that controller's limit. */
static inline int64_t monitor_would(const struct monitor_rules *rules,
                                    const struct monitor_state *state,
                                    const struct controller *controller)
{
    if (!rules->enabled)
        return rules->static_limit;
    return monitor_allows_no_work(state) ? 0 : controller->limit;
}

/* The limit in force when no operator has set one. */
static inline int64_t monitor_own_limit(const struct monitor_rules *rules,
                                        const struct monitor_state *state)
{
    return rules->observe ? rules->static_limit : monitor_would(rules, state, &state->paced);
}

static inline int64_t monitor_limit(const struct monitor_rules *rules,
                                    const struct monitor_state *state)
{
    const struct past_action *manual = monitor_manual(state);

    return manual ? manual->limit : monitor_own_limit(rules, state);
}

static inline bool monitor_is_member(const struct binding *binding)
{
    return atomic_load_explicit(&binding->instance->library->is_member, memory_order_relaxed);
}

/* The part of the limit in force that this process may use: all of it, outside a fleet. */
static inline int64_t monitor_share(const struct binding *binding)
{
    const struct monitor_rules *rules = binding->rules;
    const struct monitor_state *state = monitor_state(binding);
    const struct membership *member = &state->member;
    int64_t limit = monitor_limit(rules, state);

    if (!monitor_is_member(binding))
        return limit;
    int64_t share = membership_share(member, limit, rules->bounds.min_limit, state->clock.elapsed);
    if (!membership_is_blind(member) || !monitor_enforces(rules) || monitor_manual(state))
        return share;
    /* The others' readings say nothing of whether this member's own is past its `stop_at`, or has
     * room for what they leave. */
    if (member->lacks_first_reading)
        return 0;
    return MIN(share, MAX(member->sighted_share, MAX(member->heard.floor, 1)));
}

/* A stop that the monitor's merged readings may no longer show. */
static inline bool monitor_has_members_stop(const struct monitor_rules *rules,
                                            const struct monitor_state *state)
{
    return state->member.heard.is_stopped ||
           signals_have_stopped(&rules->signals, &state->member.signals);
}

static inline int64_t within_bounds(const struct tidegate_bounds *bounds, int64_t limit)
{
    if (limit < bounds->min_limit)
        return bounds->min_limit;
    return limit > bounds->max_limit ? bounds->max_limit : limit;
}

#endif
