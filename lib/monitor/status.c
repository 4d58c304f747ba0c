/* Answering "why is the limit what it is?" */
#include "core/instance.h"
#include "monitor/monitor.h"
#include "store/store.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    QUOTED_REASON_MAX = 300
};

static void explain_manual(const struct tidegate_monitor_status *status, char *out, size_t room)
{
    char reason[QUOTED_REASON_MAX];

    text_printable(reason, sizeof reason, status->reason);
    snprintf(out, room, "%s by an operator %s%s%s%s%s", status->limit ? "set" : "paused",
             status->remaining ? "for another " : "until resumed",
             status->remaining ? duration_round(status->remaining).text : "",
             status->store_doubt.code ? " (not stored, so it will not survive a restart)" : "",
             *reason ? ": " : "", reason);
}

/* What the last tick did to the limit, whichever way its rule pointed. */
static const char *movement(const struct monitor_rules *rules, const struct controller *controller)
{
    if (controller->action == TIDEGATE_UP && controller->limit == rules->bounds.max_limit)
        return "at the ceiling";
    if (controller->action != TIDEGATE_UP && controller->limit == rules->bounds.min_limit &&
        (controller->action == TIDEGATE_DOWN || !controller->before))
        return "at the floor";
    if (controller->limit == controller->before)
        return controller->action == TIDEGATE_UNAVAILABLE ? "holding" : "steady";
    if (!controller->before && controller->action != TIDEGATE_UP)
        return "starting";
    return controller->limit > controller->before ? "rising" : "falling";
}

static void explain_missing(const struct monitor_rules *rules, const struct monitor_state *state,
                            char *out, size_t room)
{
    const char *name = rules->signals.members[state->signals.governing].name;
    bool is_overdue = monitor_silence(state) >= rules->signals.stale_after;
    char lack[TIDEGATE_NAME_MAX + 64];

    snprintf(lack, sizeof lack, "no signal%s%s for %s", name ? " " : "", name ? name : "",
             duration_round(monitor_silence(state)).text);
    if (!is_overdue)
        snprintf(out, room, "%s: %s", movement(rules, &state->paced), lack);
    else if (state->paced.limit <= rules->stale_limit)
        snprintf(out, room, "%s, so at most %" PRId64 " (on_stale)", lack, rules->stale_limit);
    else
        snprintf(out, room, "%s; the next tick applies on_stale", lack);
}

/* The number is the one that the policy went by, and rounding never takes it across `busy`. */
static void explain_decision(const struct monitor_rules *rules, const struct monitor_state *state,
                             char *out, size_t room)
{
    const struct signal_rule *rule = &rules->signals.members[state->signals.governing];
    const struct signal_state *signal = monitor_governing(state);
    double value = rules->signals.worst_is_raw ? signal->raw.value : signal->smoothed.value;
    bool is_close = !strcmp(real_round(value).text, real_round(rule->busy).text);

    snprintf(out, room, "%s: %.200s (%s %s%s, busy %s)", movement(rules, &state->paced),
             state->paced.reason ? state->paced.reason : "the policy's last decision",
             signal_name(rule), value == signal->raw.value ? "" : "averages ",
             (is_close ? real_format(value) : real_round(value)).text,
             real_format(rule->busy).text);
}

static void explain_pacing(const struct monitor_rules *rules, const struct monitor_state *state,
                           char *out, size_t room)
{
    const struct signal_rule *signal = &rules->signals.members[state->signals.governing];
    bool is_known = monitor_governing(state)->raw.known;

    if (state->is_stopped && !monitor_governing(state)->has_stopped)
        snprintf(out, room, "stopped: a signal of a member of the fleet reached stop_at");
    else if (state->is_stopped)
        snprintf(out, room, "stopped: %s reached stop_at (%s)%s", signal_name(signal),
                 real_format(signal->stop_at.value).text, is_known ? "" : ", and is now missing");
    else if (state->awaits_reading)
        snprintf(out, room, "stopped: %s has a stop_at (%s), and has not been read yet",
                 signal_name(signal), real_format(signal->stop_at.value).text);
    else if (state->paced.action == TIDEGATE_MANUAL)
        snprintf(out, room, "going on from an operator's limit; no tick since");
    else if (!state->has_ticked)
        snprintf(out, room, "at its start; no tick yet");
    else if (state->moved_by_reload)
        snprintf(out, room, "set by a reload; no tick since");
    else if (state->has_new_rules)
        snprintf(out, room, "kept through a reload; no tick since");
    else if (state->paced.action == TIDEGATE_FORCE_MIN)
        snprintf(out, room, "at the floor: the override reached force_min_at (%s)",
                 real_format(rules->force_min_at.value).text);
    else if (!is_known || monitor_is_stale(rules, state))
        explain_missing(rules, state, out, room);
    else if (state->member.is_stale && state->paced.limit <= rules->stale_limit)
        snprintf(out, room,
                 "a member of the fleet has no signal, so at most %" PRId64 " (on_stale)",
                 rules->stale_limit);
    else if (state->paced.action == TIDEGATE_UNAVAILABLE)
        snprintf(out, room, "%s: the policy failed or gave an impossible answer",
                 movement(rules, &state->paced));
    else
        explain_decision(rules, state, out, room);
}

static void explain(const struct monitor_rules *rules, const struct monitor_state *state,
                    struct tidegate_monitor_status *status)
{
    char why[sizeof status->why] = "off (enabled = false): the static limit applies";
    size_t length = 0;

    if (status->action == TIDEGATE_OBSERVE)
        length = (size_t)snprintf(why, sizeof why,
                                  "observing only; pacing would give %" PRId64 ", ", status->would);
    if (status->action == TIDEGATE_MANUAL)
        explain_manual(status, why, sizeof why);
    else if (status->action != TIDEGATE_OFF)
        explain_pacing(rules, state, why + length, sizeof why - length);
    text_printable(status->why, sizeof status->why, why);
}

/* Why a member has less than its share would be, before what is said of the fleet's limit. */
static void explain_share(const struct binding *binding, struct tidegate_monitor_status *status)
{
    const struct monitor_state *state = monitor_state(binding);
    char why[sizeof status->why];

    if (!status->limit || state->clock.elapsed < state->member.share_until)
        return;
    snprintf(why, sizeof why, "%s; the fleet's limit: %.400s",
             state->member.has_had_share ? "cut off, so this member has its part of the floor"
                                         : "this member has no share yet",
             status->why);
    text_printable(status->why, sizeof status->why, why);
}

static void copy_text(char *out, size_t room, const char *text)
{
    size_t length = strnlen(text, room - 1);

    memcpy(out, text, length);
    out[length] = '\0';
}

static void read_status(const struct binding *binding, struct tidegate_monitor_status *status)
{
    const struct monitor_rules *rules = binding->rules;
    const struct monitor_state *state = monitor_state(binding);
    const struct past_action *manual = monitor_manual(state);

    *status = (struct tidegate_monitor_status){
        .size = sizeof *status,
        .action = manual ? TIDEGATE_MANUAL : monitor_standing_action(rules, state),
        .limit = monitor_limit(rules, state),
        .would = monitor_would(rules, state, &state->paced),
        .min_limit = rules->bounds.min_limit,
        .max_limit = rules->bounds.max_limit,
        .busy = rules->signals.members[state->signals.governing].busy,
        .signal = monitor_governing(state)->raw,
        .smoothed = monitor_governing(state)->smoothed,
        .stale = monitor_is_stale(rules, state),
        .durable = binding->instance->library->store != NULL,
        .signal_count = rules->signals.count,
        .governing = state->signals.governing,
        .work_remaining = state->forecast.remaining,
        .finish = forecast_finish(&state->forecast, &state->clock),
        .deadline = rules->deadline,
        .deadline_at_risk = forecast_misses(&state->forecast, &state->clock, rules->deadline),
        .shadow = TIDEGATE_NONE,
        .stale_after = rules->signals.stale_after,
    };
    if (manual && state->store_fault.code) {
        status->durable = false;
        status->store_doubt = state->store_fault;
    }
    if (manual && manual->duration)
        status->remaining = manual->duration - (state->clock.elapsed - state->manual_since);
    copy_text(status->reason, sizeof status->reason, manual ? manual->reason : "");
    copy_text(status->plugin, sizeof status->plugin, binding->policy->descriptor->name);
    copy_text(status->version, sizeof status->version, binding->policy->descriptor->version);
    for (size_t index = 0; index < rules->signals.count; index++) {
        const struct signal_rule *rule = &rules->signals.members[index];
        struct tidegate_signal_status *signal = &status->signals[index];

        copy_text(signal->name, sizeof signal->name, signal_name(rule));
        signal->busy = rule->busy;
        signal->stop_at = rule->stop_at;
        signal->raw = state->signals.members[index].raw;
        signal->smoothed = state->signals.members[index].smoothed;
        status->is_backlog[index] = rule->is_backlog;
    }
    if (binding->shadow) {
        const struct tidegate_policy *shadow = binding->shadow->policy->descriptor;

        status->shadow = monitor_would(rules, state, &state->shadow);
        status->shadow_action = state->shadow.action;
        copy_text(status->shadow_plugin, sizeof status->shadow_plugin, shadow->name);
        copy_text(status->shadow_version, sizeof status->shadow_version, shadow->version);
    }
    explain(rules, state, status);
    if (monitor_is_member(binding))
        explain_share(binding, status);
}

int tidegate_monitor_status(struct tidegate_monitor *monitor, int64_t now,
                            struct tidegate_monitor_status *status, struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);

    if (!sized_is_whole(status))
        return library_refuse_size("tidegate_monitor_status", error);
    const struct binding *binding = monitor_lock_to_read(instance, now);
    struct store *store = binding ? instance->library->store : NULL;
    struct tidegate_monitor_status whole;
    if (binding)
        read_status(binding, &whole);
    monitor_unlock(instance);
    if (!binding)
        return instance_not_found(instance, error);
    /* The limit still stands, so this is no failure. Ticks must not wait for the disk. */
    if (store_try_confirm(store, &whole.store_doubt))
        whole.durable = false;
    sized_give(status, &whole);
    return TIDEGATE_OK;
}

int tidegate_monitor_history(struct tidegate_monitor *monitor, int64_t now,
                             void (*visit)(void *context, const struct tidegate_history_entry *),
                             void *context, struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);
    struct history copy = {0};

    const struct binding *binding = monitor_lock_to_read(instance, now);
    bool copied = binding && history_copy(&monitor_state(binding)->history, &copy);
    monitor_unlock(instance);
    if (copied)
        history_visit(&copy, visit, context);
    history_free(&copy);
    if (!binding)
        return instance_not_found(instance, error);
    return copied ? TIDEGATE_OK : error_no_memory(error);
}
