/* One monitor as `serve` runs it: its sources, its actuators, and how each is doing. */
#ifndef CLI_SERVE_JOB_H
#define CLI_SERVE_JOB_H

#include "serve/actuator.h"
#include "serve/cgroup_usage.h"
#include "serve/source.h"
#include "util/arena.h"

#include <tidegate/host/controls.h>

enum {
    JOBS_MAX = 256,
    JOB_ACTUATORS_MAX = 8,
};

enum role {
    ROLE_SIGNAL,
    ROLE_OVERRIDE,
    ROLE_USED,
    ROLE_DEMAND,
    ROLE_REMAINING,
    ROLE_QUOTA_USE,
    ROLE_COUNT,
    /* Further signals follow the roles. */
    JOB_SOURCES_MAX = ROLE_COUNT + TIDEGATE_SIGNALS_MAX,
};

/* What every source and actuator keeps about its attempts. Times are monotonic milliseconds. */
struct task {
    struct job *job;
    const char *label;
    bool running; /* its thread has not returned */
    bool awaited; /* and has not outlasted `deadline` */
    int64_t deadline;
    uint64_t failures;
    struct tidegate_error fault; /* of the last attempt */
};

struct job_source {
    struct task task;   /* no `job` when this role has no source */
    const char *signal; /* the monitor's name for it; NULL for a reading that is no signal */
    struct source source;
    struct source_terms terms; /* for its next read */
    struct tidegate_reading reading;
    bool is_lower_bound;   /* `reading` is */
    bool gave_lower_bound; /* the last tick's reading was */
    enum idleness idleness;
    bool awaits_demand; /* this round's read gave NaN, and is not yet recorded in `task` */
    bool is_repeated;   /* this round has not read it */
    bool is_timed;
    int64_t measured_at;
    int64_t next_read; /* until then, ticks repeat a known reading */
};

struct job_actuator {
    struct task task;
    struct actuator actuator;
    bool has_tried;
    struct order tried;
    int64_t due; /* when `tried` is to be applied again */
    int64_t backoff;
    uint64_t runs;
    bool may_have_halted; /* since it was told to, no other order has been applied */
    /* The highest limit that it has tried since it last succeeded, or 0 for a pause. */
    int64_t highest_in_force;
    /* Once its job has retired. */
    bool release_waits;
    int release_attempts;
};

/* An operator's, as the job last saw it. */
struct manual_limit {
    bool is_set;
    int64_t limit;
    int64_t ends_at; /* 0 if it lasts until a resume */
    char reason[TIDEGATE_REASON_MAX + 1];
};

/* The scheduler's lock guards all that changes, once the scheduler has the job. */
struct job {
    struct job *next;
    struct scheduler *scheduler;
    size_t references; /* the list's, and one per running task */
    atomic_bool cancelled;

    struct arena arena;
    const struct tidegate_value *settings; /* a copy, since tasks outlive a generation */
    const char *name;
    int64_t interval_ms;

    bool collecting;
    int64_t round_began;
    int64_t next_round;
    int64_t next_refresh; /* when the limit may have moved with no tick */
    /* In a fleet, these two are the member's parts. */
    int64_t limit;
    int64_t min_limit; /* 0 until the monitor has been read */
    bool is_stopped;   /* by a signal or for lack of a share, not by an operator */
    struct manual_limit manual;
    bool warned_of_timeout;
    bool warned_of_names;
    bool warned_of_static_limit;

    bool reads_signals;  /* otherwise its ticks come through the API */
    bool infers_used;    /* the file gives no source for it */
    size_t cgroup_count; /* any are read in that source's place */
    struct cgroup_usage cgroups[JOB_ACTUATORS_MAX];
    size_t source_count;
    struct job_source sources[JOB_SOURCES_MAX];
    size_t actuator_count;
    struct job_actuator actuators[JOB_ACTUATORS_MAX];
};

/* The member of the map of jobs. */
extern const struct tidegate_setting job_element;

/* Gives a list in the file's order, for the caller to release even on failure. */
int jobs_prepare(struct tidegate_prepare *, const struct tidegate_value *map, struct job **);

bool job_is_same(const struct job *, const struct job *);
/* Whether the old job's name is gone, and the successor reads the same signals. */
bool job_is_renamed(const struct job *old, const struct job *successor, struct job *new_list);
/* The index of the job's first actuator that is like this one, or -1. */
int job_actuator_like(const struct job *, const struct actuator *);
struct job *job_named(struct job *list, const char *name);

/* Whether the file names this source. */
bool job_source_is_written(const struct job_source *);

/* The monitor's signal that the source feeds, or NULL. */
const struct tidegate_signal_status *job_source_signal(const struct job_source *,
                                                       const struct tidegate_monitor_status *);

/* Tells the job's sources the monitor's levels. */
void job_set_terms(struct job *, const struct tidegate_monitor_status *);

/* From their next read, no series that has vanished keeps a stop. */
void job_forget_lost_series(struct job *);

/* What the job's limit asks of the actuator. False when it is to leave things as they are. */
bool job_order(const struct job_actuator *, struct order *);

/* Whether the actuator has yet to apply what the job's limit asks of it. */
bool job_actuator_is_behind(const struct job_actuator *);

void job_release(struct job *);
/* Cancels and releases each. */
void jobs_release(struct job *list);

#endif
