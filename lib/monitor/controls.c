/* An operator's controls: setting a limit, resuming, and the expiry of a limit.
 *
 * A write to the store happens under the library's control lock, with the monitor's own lock free,
 * so that no tick waits for the disk. A pause takes effect first and is stored afterwards.
 * Any other action may let work run, so it is stored first, and changes nothing if that fails. */
#include "core/instance.h"
#include "monitor/monitor.h"
#include "store/store.h"
#include "util/error.h"
#include "util/given_text.h"
#include "util/number.h"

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
    binding->instance->last_limit = monitor_share(binding);
}

static struct past_action *draft_end(const struct binding *binding, uint32_t event,
                                     const char *reason)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);
    const struct controller resumed = {within_bounds(&rules->bounds, monitor_manual(state)->limit)};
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
    install(binding, action, manual->limit);
    /* If this is never stored, a restart still finds that the time has passed. */
    monitor_state(binding)->has_unsaved = true;
}

bool monitor_catch_up(struct instance *instance)
{
    int result = TIDEGATE_OK;

    pthread_mutex_lock(&instance->library->control_lock);
    const struct binding *binding = monitor_lock_to_read(instance, TIDEGATE_NOW);
    if (binding && monitor_has_a_clock(binding))
        monitor_correct_clock(binding);
    if (binding)
        result = monitor_save(instance, NULL, NULL);
    instance_unlock(instance);
    pthread_mutex_unlock(&instance->library->control_lock);
    return !result;
}

void monitor_save_changes(struct instance *instance)
{
    struct tidegate *library = instance->library;

    if (library->store && (atomic_load(&library->has_upkeep) || !monitor_catch_up(instance)))
        library_save_soon(library);
}

/* Takes both locks, and brings the clock to `now`. */
static const struct binding *begin_control(struct instance *instance, int64_t now)
{
    pthread_mutex_lock(&instance->library->control_lock);
    const struct binding *binding = instance_lock(instance);

    if (binding) {
        monitor_advance(binding, now);
        monitor_correct_clock(binding);
    }
    return binding;
}

static void end_control(struct instance *instance)
{
    pthread_mutex_unlock(&instance->library->control_lock);
    monitor_unlock(instance);
}

/* For an action that may let work run, which a restart must not undo. */
static int store_and_install(struct instance *instance, struct past_action *action,
                             int64_t manual_limit, struct tidegate_error *error)
{
    struct monitor_state *state = monitor_state(instance->binding);
    int64_t drafted_at = state->clock.elapsed;
    int result = action ? monitor_save(instance, action, error) : error_no_memory(error);

    if (result || !instance->binding) {
        free(action);
        return result;
    }
    /* If the limit that it replaces expired during the write, both are stored again. */
    const struct past_action *newest = state->history.newest_action;
    if (newest && newest->sequence >= action->sequence)
        action->sequence = newest->sequence + 1;
    else
        state->stored_through = action->sequence;
    action->ticks_before = state->history.tick_count;
    install(instance->binding, action, manual_limit);
    state->manual_since = drafted_at;
    return TIDEGATE_OK;
}

/* A pause is in force before its write, and stands even if that fails. */
static void install_and_store(struct instance *instance, struct past_action *pause,
                              struct tidegate_error *unsaved)
{
    install(instance->binding, pause, 0);
    if (monitor_save(instance, NULL, unsaved))
        library_save_soon(instance->library);
}

static int set_limit(const struct binding *binding, const struct tidegate_manual_limit *manual,
                     const char *reason, struct tidegate_error *unsaved,
                     struct tidegate_error *error)
{
    const struct store *store = binding->instance->library->store;
    struct monitor_state *state = monitor_state(binding);
    struct past_action *action =
        history_draft_action(&state->history, TIDEGATE_EVENT_SET_LIMIT, state->clock.now, reason);

    if (!action)
        return error_no_memory(error);
    action->limit = manual->limit;
    action->duration = manual->duration;
    /* A tool that only opens the store paces nothing, so a pause there is useless unless stored. */
    if (manual->limit || (store && store->is_peek))
        return store_and_install(binding->instance, action, manual->limit, error);
    install_and_store(binding->instance, action, unsaved);
    return TIDEGATE_OK;
}

int tidegate_monitor_set_limit(struct tidegate_monitor *monitor, int64_t now,
                               const struct tidegate_manual_limit *manual,
                               struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);

    if (!sized_is_understood(manual))
        return library_refuse_size("tidegate_manual_limit", error);
    if (manual->limit < 0 || manual->duration < 0)
        return error_set(error, TIDEGATE_BAD_REQUEST, "a limit or duration is negative");
    const char *reason = manual->reason ? manual->reason : "";
    int result = given_text_check(reason, "a reason", TIDEGATE_REASON_MAX, error);
    if (result)
        return result;

    struct tidegate_error unsaved = {0};
    const struct binding *binding = begin_control(instance, now);
    result = binding ? set_limit(binding, manual, reason, &unsaved, error)
                     : instance_not_found(instance, error);
    end_control(instance);
    if (!result)
        library_log(instance->library, TIDEGATE_LOG_INFO,
                    "monitor %s: an operator set the limit to %" PRId64 " %s%s%s%s", instance->name,
                    manual->limit, manual->duration ? "for " : "until resumed",
                    manual->duration ? duration_format(manual->duration).text : "",
                    *reason ? ": " : "", reason);
    if (unsaved.code)
        library_log(instance->library, TIDEGATE_LOG_WARNING,
                    "monitor %s: the pause will not survive a restart: %s", instance->name,
                    unsaved.message);
    return result;
}

int tidegate_monitor_resume(struct tidegate_monitor *monitor, int64_t now, const char *reason,
                            struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);
    bool resumed = false;

    reason = reason ? reason : "";
    int result = given_text_check(reason, "a reason", TIDEGATE_REASON_MAX, error);
    if (result)
        return result;

    const struct binding *binding = begin_control(instance, now);
    if (binding) {
        const struct past_action *manual = monitor_manual(monitor_state(binding));
        if (manual)
            result = store_and_install(instance, draft_end(binding, TIDEGATE_EVENT_RESUME, reason),
                                       manual->limit, error);
        resumed = manual && !result;
    } else {
        result = instance_not_found(instance, error);
    }
    end_control(instance);
    if (resumed)
        library_log(instance->library, TIDEGATE_LOG_INFO, "monitor %s: an operator resumed it%s%s",
                    instance->name, *reason ? ": " : "", reason);
    return result;
}
