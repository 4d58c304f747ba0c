/* Calls on the maintenance gate named g. Each gives its answer as text that lasts until the next
 * call: a refusal's code, or a record such as "running t1 [o..]". That is the state, the unit
 * handed out or the cursor, and a letter per unit: . pending, o optimized, u unchanged, f failed,
 * and deferred for H hold, R run_bytes, B unit_bytes or C conflict. A run in doubt is
 * "unresolved". */
#ifndef SUPPORT_RUNS_H
#define SUPPORT_RUNS_H

#include <tidegate/host.h>

#define MAINTENANCE(keys)                                                                          \
    "state_dir = \"state\"; gates = { g = { kind = \"maintenance\"; " keys " }; };\n"
#define OUTCOME_LETTERS ".oufHRBC"

struct runs {
    int64_t now;    /* of each call */
    char nonce[64]; /* of the latest record that had one */
};

extern struct runs runs;

/* Starts the host at time 0. */
void start_gate(const char *keys);

const char *run_text(const struct tidegate_run *);

const char *submit_as(struct tidegate_submission);
/* Units are t0, t1 and so on, with a digit in `sizes` for the bytes of each. */
const char *submit(const char *id, const char *resource, const char *sizes);
const char *step_as(struct tidegate_run_event);
const char *begin(const char *id);
const char *report(const char *id, const char *unit, char outcome);
/* On the head h0. */
const char *publish(const char *id);
const char *finish(const char *id, enum tidegate_publication);
const char *cancel(const char *id);
const char *lookup(const char *id);
/* Gives `count` commits from hNEWEST down. Only hCARRIER has the latest nonce. */
const char *resolve(const char *id, const char *resource, int newest, int count, int carrier);

/* A run of one unit on the resource r, by the longest road. */
enum stage {
    ABSENT,
    ACCEPTED,
    WORKING,
    WORKED,
    PUBLISHING,
    IN_DOUBT,
    WALKED,
    SETTLED,
    STAGE_COUNT,
};

extern const char *const stage_answers[STAGE_COUNT];

/* Makes the call that leads to the stage from the one before. */
const char *enter(const char *id, enum stage);
/* Goes through all the stages up to that one. */
void reach(const char *id, enum stage);

#define expect_run assert_string_equal

#endif
