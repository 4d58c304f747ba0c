/* Operators' actions in the store. */
#include "instance.h"
#include "monitor/monitor.h"
#include "store/store.h"
#include "text.h"

#include <string.h>

int monitor_store_action(const struct instance *instance, const struct past_action *action,
                         struct tidegate_error *error)
{
    struct store *store = instance->library->store;

    if (!store)
        return TIDEGATE_OK;
    store_begin(store);
    store_execute(store, "INSERT OR REPLACE INTO monitor_actions VALUES (?, ?, ?, ?, ?, ?, ?)",
                  "titiiit", instance->name, action->sequence,
                  tidegate_monitor_event_name(action->event), action->at, action->limit,
                  action->duration, action->reason);
    store_execute(store, "DELETE FROM monitor_actions WHERE monitor = ? AND sequence <= ?", "ti",
                  instance->name, action->sequence - HISTORY_ACTIONS_MAX);
    return store_end(store, error);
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
    }

    /* The time that the host was down counts towards the expiry. */
    const struct past_action *manual = monitor_manual(state);
    if (manual)
        state->clock = (struct instance_clock){.now = manual->at, .started = true};
    return result;
}
