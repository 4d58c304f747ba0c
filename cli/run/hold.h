/* Holding every process of a job still, and letting it go. The cgroup's freezer holds those that
 * are in it, and SIGSTOP holds the others. */
#ifndef CLI_RUN_HOLD_H
#define CLI_RUN_HOLD_H

#include "run/freezer.h"
#include "run/process_tree.h"

enum {
    HOLD_LIFELINES_MAX = 128
};

struct hold {
    struct process_tree tree;
    struct freezer freezer;
    pid_t command;     /* the job's first process, or 0 once that has ended */
    pid_t group;       /* the process group in which it started */
    bool has_terminal; /* and so may be sent Ctrl-Z */
    /* Each is told of a process that we may not signal. */
    void (*cannot_stop)(void *context, struct process *);
    void (*cannot_continue)(void *context, const struct process *);
    void *context;

    bool is_held;
    bool has_left_cgroup; /* some process has, so freezing is not enough */
    struct process hidden_command;
    /* They continue the job's other process groups if we die while those are stopped. */
    int lifelines[HOLD_LIFELINES_MAX][2];
    size_t lifeline_count;
};

/* A process that someone else has stopped stays theirs to continue. */
void hold_stop(struct hold *);
void hold_release(struct hold *);

/* Call now and then. Finds the processes that have left the cgroup, that cannot be stopped, or that
 * someone continued while the job is held. */
void hold_patrol(struct hold *);

/* Signals those of the job's processes that are in `group`, and `also` if it is not. */
void hold_signal_group(struct hold *, int number, pid_t also);
void hold_signal_all(struct hold *, int number);

/* Sends each process SIGTERM, continues it whoever stopped it, and removes the cgroup. */
void hold_terminate(struct hold *);

#endif
