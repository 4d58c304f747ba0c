/* How `serve` hands a limit to a job that knows nothing of tidegate. */
#ifndef CLI_SERVE_ACTUATOR_H
#define CLI_SERVE_ACTUATOR_H

#include <stdatomic.h>
#include <tidegate/settings.h>

/* The member of a list of actuators. */
extern const struct tidegate_setting actuator_element;

struct actuator {
    const struct tidegate_value *const *keys;
    const char *target;   /* the file or the program */
    const char *on_pause; /* NULL when it never passes the limit */
    int64_t timeout_ms;
    int64_t repeat_ms;
    bool shows_paused;
};

/* What an actuator tells its job. A member that its template does not show is zero. */
struct order {
    int64_t limit;
    bool paused;
};

int actuator_prepare(struct tidegate_prepare *, const struct tidegate_value *settings,
                     struct actuator *);

/* Points a prepared actuator at a copy of its settings. */
void actuator_bind(struct actuator *, const struct tidegate_value *settings);

/* The line that it writes, before it is filled in. NULL if it runs a command. */
const char *actuator_file_template(const struct actuator *);

/* Whether both write one file or run one command, so that either undoes the other. */
bool actuator_is_like(const struct actuator *, const struct actuator *);

/* Whether the order leaves the job at a standstill. */
bool actuator_halts(const struct actuator *, struct order);

/* False when the actuator is to leave things as they are. */
bool actuator_order(const struct actuator *, int64_t limit, int64_t min_limit, struct order *);

/* Blocks, so it runs on a thread of its own. */
bool actuator_apply(const struct actuator *, struct order, const atomic_bool *cancelled,
                    struct tidegate_error *);

#endif
