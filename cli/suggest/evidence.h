/* The minutes that a suggestion is made from, whether a monitor or a recording gave them. */
#ifndef CLI_SUGGEST_EVIDENCE_H
#define CLI_SUGGEST_EVIDENCE_H

#include "monitor/minute.h"

struct evidence_signal {
    char name[TIDEGATE_NAME_MAX + 1];
    struct tidegate_reading busy; /* in the file, where that is known */
    struct tidegate_reading stop_at;
};

struct evidence_minute {
    int64_t at;
    struct minute summary;
    struct spread signals[TIDEGATE_SIGNALS_MAX + 1];
};

/* Zeroed, it is empty. */
struct evidence {
    size_t signal_count;
    struct evidence_signal signals[TIDEGATE_SIGNALS_MAX + 1];
    size_t minute_count;
    size_t capacity;
    struct evidence_minute *minutes; /* oldest first */
};

/* False means no memory. */
bool evidence_add(struct evidence *, const struct evidence_minute *);
void evidence_free(struct evidence *);

#endif
