/* One operator's control as a value, and its form in etcd. */
#ifndef CLI_FLEET_CONTROL_H
#define CLI_FLEET_CONTROL_H

#include "fleet/etcd.h"

#include <tidegate/host.h>

enum control_kind {
    CONTROL_NONE,
    CONTROL_LIMIT,
    CONTROL_RESUME,
    CONTROL_STATE,
};

/* Zeroed, it is none. */
struct control {
    enum control_kind kind;
    uint32_t state; /* enum tidegate_backend_state */
    int64_t limit;
    int64_t duration; /* 0 lasts until a resume */
    int64_t ends_at;  /* with a duration; on this member's monotonic clock */
    char reason[TIDEGATE_REASON_MAX + 1];
};

/* Its duration starts now. `reason` may be NULL. */
struct control control_of_limit(int64_t limit, int64_t duration, const char *reason);
struct control control_of_resume(const char *reason);

/* A limit that has not ended, or any state. */
bool control_is_in_force(const struct control *);
/* A pause or a close, in force. */
bool control_halts(const struct control *);
/* Whether putting `control` in the place of `other` lets no more work run, now or later. */
bool control_covers(const struct control *control, const struct control *other);
/* The duration to pass on: 0 if it has none, and the whole of one that has only just begun. */
int64_t control_time_left(const struct control *);

/* It lives in the arena, and NULL means no memory. */
const char *control_text(struct arena *, const struct control *);
/* A value that cannot be read counts as a pause, or as a close. */
struct control control_parse(struct arena *, const struct etcd_pair *, bool is_backends);

#endif
