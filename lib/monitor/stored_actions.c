/* Operators' actions in the store. */
#include "core/instance.h"
#include "monitor/monitor.h"
#include "store/store.h"
#include "util/error.h"
#include "util/text.h"

#include <string.h>

static void write_action(struct store *store, const char *monitor, const struct past_action *action)
{
    store_execute(store, "INSERT OR REPLACE INTO monitor_actions VALUES (?, ?, ?, ?, ?, ?, ?)",
                  "titiiit", monitor, action->sequence, tidegate_monitor_event_name(action->event),
                  action->at, action->limit, action->duration, action->reason);
}

static int write_actions(const struct instance *instance, const struct past_action *unsaved,
                         const struct past_action *draft, struct tidegate_error *error)
{
    struct store *store = instance->library->store;
    const struct past_action *newest = draft ? draft : unsaved;

    if (!newest)
        return TIDEGATE_OK;
    store_begin(store);
    for (const struct past_action *action = unsaved; action; action = action->older)
        write_action(store, instance->name, action);
    if (draft)
        write_action(store, instance->name, draft);
    store_execute(store, "DELETE FROM monitor_actions WHERE monitor = ? AND sequence <= ?", "ti",
                  instance->name, newest->sequence - HISTORY_ACTIONS_MAX);
    return store_end(store, error);
}

int monitor_save(struct instance *instance, const struct past_action *draft,
                 struct tidegate_error *error)
{
    struct monitor_state *state = monitor_state(instance->binding);
    int64_t correction = state->clock.correction;
    struct tidegate_error fault = {0};
    struct history unsaved = {0};

    if (!instance->library->store)
        return TIDEGATE_OK;
    bool copied = history_copy_actions(&state->history, state->stored_through, &unsaved);
    instance_unlock(instance);
    int result = copied ? write_actions(instance, unsaved.newest_action, draft, &fault)
                        : error_no_memory(&fault);
    if (instance_lock(instance) && (unsaved.newest_action || !copied)) {
        state->store_fault = fault;
        /* A step of the clock in between has made the copy's time wrong. */
        if (!result && unsaved.newest_action && state->clock.correction == correction)
            state->stored_through = unsaved.newest_action->sequence;
    }
    history_free(&unsaved);
    if (result && error)
        *error = fault;
    return result;
}

void monitor_correct_clock(const struct binding *binding)
{
    struct monitor_state *state = monitor_state(binding);
    const struct past_action *manual = monitor_manual(state);
    int64_t step = clock_correct(&state->clock, binding->instance->library);

    /* A restart must find as much time left as the running timer has. */
    if (!step || !manual || !manual->duration)
        return;
    state->history.newest_action->at =
        MAX(state->clock.now - (state->clock.elapsed - state->manual_since), 0);
    state->stored_through = MIN(state->stored_through, manual->sequence - 1);
    state->has_unsaved = true;
}

/* Returns TIDEGATE_EVENT_TICK, which is never stored, for a name that is no action's. */
static uint32_t action_named(const char *name)
{
    uint32_t event = TIDEGATE_EVENT_EXPIRE;

    while (event != TIDEGATE_EVENT_TICK && strcmp(tidegate_monitor_event_name(event), name) != 0)
        event--;
    return event;
}

enum column {
    SEQUENCE,
    EVENT,
    AT,
    LIMIT_AFTER,
    DURATION,
    REASON,
};

/* SQLite would read text as 0, and a limit of 0 is a pause. */
static bool is_readable(sqlite3_stmt *row)
{
    for (enum column column = SEQUENCE; column <= REASON; column++)
        if (sqlite3_column_type(row, (int)column) !=
            (column == EVENT || column == REASON ? SQLITE_TEXT : SQLITE_INTEGER))
            return false;
    const char *reason = store_text(row, REASON);
    int64_t sequence = sqlite3_column_int64(row, SEQUENCE);

    return sequence > 0 && sequence < INT64_MAX / 2 &&
           action_named(store_text(row, EVENT)) != TIDEGATE_EVENT_TICK &&
           strlen(reason) <= TIDEGATE_REASON_MAX && text_is_valid(reason, strlen(reason));
}

int monitor_restore(struct binding *binding, struct store *store)
{
    struct monitor_state *state = monitor_state(binding);
    sqlite3_stmt *rows = store_query(store,
                                     "SELECT sequence, event, at, limit_after, duration, reason "
                                     "FROM monitor_actions WHERE monitor = ? ORDER BY sequence",
                                     "t", binding->instance->name);
    int result = TIDEGATE_OK;

    while (store_row(store, rows)) {
        if (!is_readable(rows)) {
            store_reject(store, "a monitor's action is unreadable");
            continue;
        }
        struct past_action *action =
            history_draft_action(&state->history, action_named(store_text(rows, EVENT)),
                                 sqlite3_column_int64(rows, AT), store_text(rows, REASON));
        if (!action) {
            result = TIDEGATE_NO_MEMORY;
            continue;
        }
        action->sequence = sqlite3_column_int64(rows, SEQUENCE);
        action->limit = sqlite3_column_int64(rows, LIMIT_AFTER);
        action->duration = sqlite3_column_int64(rows, DURATION);
        history_add_action(&state->history, action);
        state->stored_through = action->sequence;
    }

    /* The time that the host was down counts towards the expiry. */
    const struct past_action *manual = monitor_manual(state);
    if (manual)
        state->clock =
            (struct instance_clock){.now = manual->at,
                                    .correction = clock_step(binding->instance->library, 0),
                                    .started = true};
    return result;
}
