/* A daemon's monitor, whose limit this job shares with the monitor's other clients. */
#ifndef CLI_RUN_FOLLOWED_MONITOR_H
#define CLI_RUN_FOLLOWED_MONITOR_H

#include "client/daemon.h"
#include "run/pacing_state.h"

/* Start it as zeros. Work is in the job's unit, and times are in microseconds. */
struct followed_monitor {
    struct pacing_state *state;
    const char *name;
    char client[TIDEGATE_ID_MAX + 1];
    struct daemon daemon; /* only one thread at a time asks */

    /* The lock of the pacing state guards the rest. */
    double price;      /* of a unit of work, in the monitor's unit */
    double granted;    /* by the last answer */
    double left;       /* of that */
    double unreported; /* work that the daemon has yet to hear of */
    int64_t answered_at;
    int64_t not_before;
    bool is_wanted; /* the job needs another grant */
};

/* Both return an exit code. Close it even after a failure, once its thread has ended. */
int followed_monitor_open(struct followed_monitor *, struct pacing_state *,
                          const struct arguments *);
int followed_monitor_start(struct followed_monitor *);
void followed_monitor_close(struct followed_monitor *);

/* Both need the lock. The first cuts the pacer's turn down to what the daemon has granted. */
struct tidegate_turn followed_monitor_allow(struct followed_monitor *, struct tidegate_turn,
                                            int64_t now);
void followed_monitor_charge(struct followed_monitor *, double done);

#endif
