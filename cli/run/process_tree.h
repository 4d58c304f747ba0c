/* The descendants of a subreaper, found in /proc. Not every kernel lists a process's children, so
 * this reads the parent of each process on the machine, once. */
#ifndef CLI_RUN_PROCESS_TREE_H
#define CLI_RUN_PROCESS_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t id;
    pid_t parent;
    pid_t group;
    char state; /* as in ps */
    char name[16];
    unsigned long long started; /* tells it from a later process with the same id */

    /* These are the caller's, and start as zero. */
    bool is_in_cgroup;
    bool is_stopped_by_us;
    bool is_awaited;
    int64_t unheld_since;
};

struct process_tree {
    pid_t root; /* while this is 0, whatever is found is no member, and never will be */
    struct process *members; /* each comes after its parent */
    size_t count;
    struct sighting *sightings;
    size_t sighting_count;
    long newest_id; /* the machine's, at the last scan */
};

/* Appends the new members, and says whether there may be yet more because some were found. It
 * leaves those that have ended. */
bool process_tree_scan(struct process_tree *);

/* The same, but it costs little if no process has started since the last such call. */
bool process_tree_scan_if_changed(struct process_tree *);

/* Reads each member again, and drops those that have ended, unless they are `is_stopped_by_us`. */
void process_tree_refresh(struct process_tree *);

struct process *process_tree_find(const struct process_tree *, pid_t id);
void process_tree_free(struct process_tree *);

/* Reads it again. Returns false if it has ended. */
bool process_refresh(struct process *);

/* Whether its id is known to be a later process's now. */
bool process_is_replaced(const struct process *);

/* The signals that wait for it, with signal 1 as the lowest bit. */
unsigned long long process_pending_signals(const struct process *);

/* Copies the rest of the first line of /proc/ID/FILE that starts with `start`. */
bool process_read_line(pid_t id, const char *file, const char *start, char *rest, size_t size);

#endif
