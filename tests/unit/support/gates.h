/* Calls on the gate named g. */
#ifndef SUPPORT_GATES_H
#define SUPPORT_GATES_H

#include <tidegate/host.h>

#define CUTOVER(keys) "gates = { g = { kind = \"cutover\"; " keys " }; };\n"
#define REASSIGN(keys) "gates = { g = { kind = \"reassign\"; " keys " }; };\n"

#define AT(place)                                                                                  \
    {                                                                                              \
        TIDEGATE_AT, .frontier = (place)                                                           \
    }
#define MEMBERS(...)                                                                               \
    {                                                                                              \
        sizeof(int64_t[]){__VA_ARGS__} / sizeof(int64_t),                                          \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* Stands for a target whose frontier is unknown. */
#define NO_LAG INT64_C(-1)

/* These leave a refusal in `host.error`. The id defaults to x. */
int try_cutover(int64_t now, struct tidegate_cutover, struct tidegate_verdict *);
/* With one outgoing replica, and one target that is `lag` behind it. */
int try_lagging(int64_t now, int64_t lag, struct tidegate_cutover, struct tidegate_verdict *);
int try_approve(const char *id, const char *note);
int try_abort(const char *id, const char *note);
int try_reassign(struct tidegate_reassignment, struct tidegate_partition *);

/* These expect success. */
struct tidegate_verdict ask_cutover(int64_t now, struct tidegate_cutover);
struct tidegate_verdict ask_lagging(const char *id, int64_t now, int64_t lag);

/* Of the last verdict. */
const char *explanation(void);

/* A line per entry, each ended by \n: "AT EVENT ID: WHY". */
const char *audit_lines(void);

/* `expected` is the ruling and the reason, as in "hold lagging". */
#define expect_verdict(verdict, expected) expect_verdict_at((verdict), (expected), __LINE__)
void expect_verdict_at(struct tidegate_verdict, const char *expected, int line);

/* How many histories a property test plays: TIDEGATE_HISTORIES, or a few thousand. */
long history_count(void);

#endif
