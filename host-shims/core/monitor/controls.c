/* An operator's hand on a monitor. */
#include "error.h"
#include "given_text.h"
#include "instance.h"
#include "monitor/monitor.h"
#include "number.h"

#include <inttypes.h>
#include <stdlib.h>

static void install(const struct binding *binding, struct past_action *action, int64_t manual_limit)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);

    history_add_action(&state->history, action);
    state->paced.limit = within_bounds(&rules->bounds, manual_limit);
    state->shadow.limit = state->paced.limit;
    state->answered = action->limit;
    state->has_answered = true;
    state->paced.action = TIDEGATE_MANUAL;
    state->manual_since = state->clock.elapsed;
    binding->instance->last_limit = action->limit;
}

static struct past_action *draft_end(const struct binding *binding, uint32_t event,
                                     const char *reason)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);
    const struct course resumed = {within_bounds(&rules->bounds, monitor_manual(state)->limit)};
    struct past_action *action =
        history_draft_action(&state->history, event, state->clock.now, reason);

    if (action)
        action->limit =
            rules->observe ? rules->static_limit : monitor_would(rules, state, &resumed);
    return action;
}

void monitor_expire(const struct binding *binding)
{
    const struct past_action *manual = monitor_manual(monitor_state(binding));
    struct past_action *action = draft_end(binding, TIDEGATE_EVENT_EXPIRE, manual->reason);

    /* With no memory, the next call tries again. */
    if (!action)
        return;
    /* If this is not stored, a restart still finds that the time has passed. */
    (void)monitor_store_action(binding->instance, action, NULL);
    install(binding, action, manual->limit);
}

static int store_and_install(const struct binding *binding, struct past_action *action,
                             int64_t manual_limit, struct tidegate_error *error)
{
    int result =
        action ? monitor_store_action(binding->instance, action, error) : error_no_memory(error);

    if (result)
        free(action);
    else
        install(binding, action, manual_limit);
    return result;
}

static int set_limit(const struct binding *binding, int64_t now,
                     const struct tidegate_manual_limit *manual, const char *reason,
                     struct tidegate_error *error)
{
    struct monitor_state *state = monitor_state(binding);

    monitor_advance(binding, now);
    struct past_action *action =
        history_draft_action(&state->history, TIDEGATE_EVENT_SET_LIMIT, state->clock.now, reason);
    if (action) {
        action->limit = manual->limit;
        action->duration = manual->duration;
    }
    return store_and_install(binding, action, manual->limit, error);
}

int tidegate_monitor_set_limit(struct tidegate_monitor *monitor, int64_t now,
                               const struct tidegate_manual_limit *manual,
                               struct tidegate_error *error)
{
    struct instance *instance = (struct instance *)monitor;

    if (!sized_is_understood(manual))
        return library_refuse_size("tidegate_manual_limit", error);
    if (manual->limit < 0 || manual->duration < 0)
        return error_set(error, TIDEGATE_BAD_REQUEST, "a limit or duration is negative");
    const char *reason = manual->reason ? manual->reason : "";
    int result = given_text_check(reason, "a reason", TIDEGATE_REASON_MAX, error);
    if (result)
        return result;

    const struct binding *binding = instance_lock(instance);
    result = binding ? set_limit(binding, now, manual, reason, error)
                     : instance_not_found(instance, error);
    instance_unlock(instance);
    if (!result)
        library_log(instance->library, TIDEGATE_LOG_INFO,
                    "monitor %s: an operator set the limit to %" PRId64 " %s%s%s%s", instance->name,
                    manual->limit, manual->duration ? "for " : "until resumed",
                    manual->duration ? duration_format(manual->duration).text : "",
                    *reason ? ": " : "", reason);
    return result;
}

int tidegate_monitor_resume(struct tidegate_monitor *monitor, int64_t now, const char *reason,
                            struct tidegate_error *error)
{
    struct instance *instance = (struct instance *)monitor;
    bool resumed = false;

    reason = reason ? reason : "";
    int result = given_text_check(reason, "a reason", TIDEGATE_REASON_MAX, error);
    if (result)
        return result;

    const struct binding *binding = instance_lock(instance);
    if (binding) {
        monitor_advance(binding, now);
        const struct past_action *manual = monitor_manual(monitor_state(binding));
        if (manual)
            result = store_and_install(binding, draft_end(binding, TIDEGATE_EVENT_RESUME, reason),
                                       manual->limit, error);
        resumed = manual && !result;
    } else {
        result = instance_not_found(instance, error);
    }
    instance_unlock(instance);
    if (resumed)
        library_log(instance->library, TIDEGATE_LOG_INFO, "monitor %s: an operator resumed it%s%s",
                    instance->name, *reason ? ": " : "", reason);
    return result;
}
