#include "monitor/history.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 16
};

const char *tidegate_monitor_event_name(uint32_t event)
{
    static const char *const names[] = {
        [TIDEGATE_EVENT_TICK] = "tick",
        [TIDEGATE_EVENT_SET_LIMIT] = "set_limit",
        [TIDEGATE_EVENT_RESUME] = "resume",
        [TIDEGATE_EVENT_EXPIRE] = "expire",
    };

    return event <= TIDEGATE_EVENT_EXPIRE ? names[event] : "unknown";
}

static double pack(struct tidegate_reading reading)
{
    return reading.known ? reading.value : -1;
}

static struct tidegate_reading unpack(double value)
{
    return (struct tidegate_reading){value >= 0, value >= 0 ? value : 0};
}

/* Capacities are powers of two. */
static struct past_tick *slot(const struct history *history, uint64_t number)
{
    return &history->ticks[number & (history->capacity - 1)];
}

void history_add_tick(struct history *history, int64_t at, const struct tidegate_readings *readings,
                      const struct tidegate_pace *pace)
{
    if (history->tick_count == history->capacity && history->capacity < HISTORY_TICKS_MAX) {
        size_t capacity = history->capacity ? 2 * history->capacity : FIRST_CAPACITY;
        struct past_tick *ticks = realloc(history->ticks, capacity * sizeof *ticks);
        if (ticks) {
            history->ticks = ticks;
            history->capacity = capacity;
        }
    }
    if (!history->capacity)
        return;
    *slot(history, history->tick_count++) = (struct past_tick){
        .at = at,
        .limit = pace->limit,
        .would = pace->would,
        .signal = pack(readings->signal),
        .override = pack(readings->override),
        .used = pack(readings->used),
        .demand = pack(readings->demand),
        .remaining = pack(readings->remaining),
        .quota_use = pack(readings->quota_use),
        .shadow = pace->shadow,
        .smoothed = pack(pace->smoothed),
        .action = pace->action,
    };
}

static size_t signals_size(size_t count)
{
    return sizeof(struct past_signals) + HISTORY_TICKS_MAX * count * sizeof(double);
}

void history_add_signals(struct history *history, const struct signal_rules *rules,
                         const struct signal_states *states)
{
    size_t first = rules->members[0].name ? 0 : 1;
    size_t count = rules->count - first;
    uint64_t tick = history->tick_count - 1;

    if (!history->signals && history->capacity) {
        history->signals = calloc(1, signals_size(count));
        for (size_t index = 0; history->signals && index < count; index++) {
            history->signals->first_tick = tick;
            stpcpy(history->signals->names[history->signals->count++],
                   rules->members[first + index].name);
        }
    }
    if (!history->signals)
        return;
    history->signals->governing[tick % HISTORY_TICKS_MAX] =
        (uint8_t)(states->governing + 1 - first);
    for (size_t index = 0; index < count; index++)
        history->signals->values[tick % HISTORY_TICKS_MAX * count + index] =
            pack(states->members[first + index].raw);
}

void history_forget_signals(struct history *history)
{
    free(history->signals);
    history->signals = NULL;
}

static size_t read_signals(const struct past_signals *past, uint64_t tick,
                           struct tidegate_signal *signals)
{
    size_t count = past && tick >= past->first_tick ? past->count : 0;

    for (size_t index = 0; index < count; index++)
        signals[index] = (struct tidegate_signal){
            past->names[index], unpack(past->values[tick % HISTORY_TICKS_MAX * count + index])};
    return count;
}

static const char *read_governing(const struct past_signals *past, uint64_t tick)
{
    size_t place = past->governing[tick % HISTORY_TICKS_MAX];

    return place ? past->names[place - 1] : MAIN_SIGNAL;
}

struct past_action *history_draft_action(const struct history *history, uint32_t event, int64_t at,
                                         const char *reason)
{
    size_t reason_size = strlen(reason) + 1;
    struct past_action *action = malloc(sizeof *action + reason_size);

    if (!action)
        return NULL;
    *action = (struct past_action){
        .sequence = history->newest_action ? history->newest_action->sequence + 1 : 1,
        .ticks_before = history->tick_count,
        .event = event,
        .at = at,
    };
    memcpy(action->reason, reason, reason_size);
    return action;
}

static void free_actions(struct past_action **from)
{
    while (*from) {
        struct past_action *action = *from;
        *from = action->older;
        free(action);
    }
}

void history_add_action(struct history *history, struct past_action *action)
{
    struct past_action **beyond = &history->newest_action;

    action->older = history->newest_action;
    history->newest_action = action;
    for (int kept = 0; *beyond && kept < HISTORY_ACTIONS_MAX; kept++)
        beyond = &(*beyond)->older;
    free_actions(beyond);
}

bool history_copy(const struct history *history, struct history *copy)
{
    *copy = (struct history){.capacity = history->capacity, .tick_count = history->tick_count};
    if (history->capacity) {
        copy->ticks = malloc(history->capacity * sizeof *copy->ticks);
        if (!copy->ticks)
            return false;
        memcpy(copy->ticks, history->ticks, history->capacity * sizeof *copy->ticks);
    }
    if (history->signals) {
        copy->signals = malloc(signals_size(history->signals->count));
        if (!copy->signals)
            return false;
        memcpy(copy->signals, history->signals, signals_size(history->signals->count));
    }
    return history_copy_actions(history, 0, copy);
}

bool history_copy_actions(const struct history *history, int64_t after, struct history *copy)
{
    struct past_action **end = &copy->newest_action;

    for (const struct past_action *action = history->newest_action;
         action && action->sequence > after; action = action->older) {
        *end = history_draft_action(history, action->event, action->at, action->reason);
        if (!*end)
            return false;
        **end = *action;
        (*end)->older = NULL;
        end = &(*end)->older;
    }
    return true;
}

struct walk {
    const struct history *history;
    uint64_t next_tick;
    void (*visit)(void *context, const struct tidegate_history_entry *);
    void *context;
};

static void visit_ticks_before(struct walk *walk, uint64_t end)
{
    for (; walk->next_tick < end; walk->next_tick++) {
        const struct past_tick *tick = slot(walk->history, walk->next_tick);
        struct tidegate_signal signals[TIDEGATE_SIGNALS_MAX];
        const struct tidegate_readings readings = {
            .size = sizeof readings,
            .signal = unpack(tick->signal),
            .override = unpack(tick->override),
            .used = unpack(tick->used),
            .demand = unpack(tick->demand),
            .remaining = unpack(tick->remaining),
            .signal_count = read_signals(walk->history->signals, walk->next_tick, signals),
            .signals = signals,
            .quota_use = unpack(tick->quota_use),
        };
        const struct tidegate_pace pace = {sizeof pace, tick->action,           tick->limit,
                                           tick->would, unpack(tick->smoothed), tick->shadow};
        const struct tidegate_history_entry entry = {
            .size = sizeof entry,
            .event = TIDEGATE_EVENT_TICK,
            .at = tick->at,
            .limit = tick->limit,
            .readings = &readings,
            .pace = &pace,
            .governing = readings.signal_count
                             ? read_governing(walk->history->signals, walk->next_tick)
                             : NULL,
        };

        walk->visit(walk->context, &entry);
    }
}

static void visit_up_to(struct walk *walk, const struct past_action *action)
{
    if (!action)
        return;
    const struct tidegate_history_entry entry = {
        .size = sizeof entry,
        .event = action->event,
        .at = action->at,
        .limit = action->limit,
        .duration = action->duration,
        .reason = action->reason,
    };

    visit_up_to(walk, action->older);
    visit_ticks_before(walk, action->ticks_before);
    walk->visit(walk->context, &entry);
}

void history_visit(const struct history *history,
                   void (*visit)(void *context, const struct tidegate_history_entry *),
                   void *context)
{
    struct walk walk = {history, 0, visit, context};

    if (history->tick_count > history->capacity)
        walk.next_tick = history->tick_count - history->capacity;
    visit_up_to(&walk, history->newest_action);
    visit_ticks_before(&walk, history->tick_count);
}

void history_free(struct history *history)
{
    free(history->ticks);
    free(history->signals);
    free_actions(&history->newest_action);
}
