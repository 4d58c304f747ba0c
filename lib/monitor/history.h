/* A monitor's recent ticks and operators' actions. They are kept apart, so that a busy monitor
 * does not forget who paused it. A zeroed history is empty. */
#ifndef LIB_MONITOR_HISTORY_H
#define LIB_MONITOR_HISTORY_H

#include "monitor/signals.h"

#include <tidegate/host/controls.h>

enum {
    HISTORY_TICKS_MAX = 1024,
    HISTORY_ACTIONS_MAX = 64,
};

/* A missing reading is negative. */
struct past_tick {
    int64_t at;
    int64_t limit;
    int64_t would;
    double signal;
    double override;
    double used;
    double demand;
    double remaining;
    double quota_use;
    int64_t shadow;
    double smoothed;
    uint32_t action;
};

struct past_action {
    struct past_action *older;
    int64_t sequence;
    uint64_t ticks_before;
    uint32_t event;
    int64_t at;
    int64_t limit;
    int64_t duration;
    char reason[];
};

/* The readings of further signals, for monitors that have any. */
struct past_signals {
    uint64_t first_tick;
    size_t count;
    char names[TIDEGATE_SIGNALS_MAX][TIDEGATE_NAME_MAX + 1];
    uint8_t governing[HISTORY_TICKS_MAX]; /* a place in `names` from 1, or 0 for the main signal */
    double values[];                      /* `count` for each slot of a full ring */
};

struct history {
    struct past_tick *ticks; /* a ring, which grows until it first wraps */
    size_t capacity;
    uint64_t tick_count;
    struct past_action *newest_action;
    struct past_signals *signals;
};

/* When memory runs out, the ring just stays shorter. */
void history_add_tick(struct history *, int64_t at, const struct tidegate_readings *,
                      const struct tidegate_pace *);

/* Adds them to the tick that was just added. */
void history_add_signals(struct history *, const struct signal_rules *,
                         const struct signal_states *);
void history_forget_signals(struct history *);

/* Makes the history's next action, for the caller to add or free. NULL means no memory. */
struct past_action *history_draft_action(const struct history *, uint32_t event, int64_t at,
                                         const char *reason);
void history_add_action(struct history *, struct past_action *);

/* `copy` needs freeing even if memory runs out, which gives false. The second copies only the
 * actions that come after that sequence number. */
bool history_copy(const struct history *, struct history *copy);
bool history_copy_actions(const struct history *, int64_t after, struct history *copy);
void history_visit(const struct history *,
                   void (*visit)(void *context, const struct tidegate_history_entry *),
                   void *context);
void history_free(struct history *);

#endif
