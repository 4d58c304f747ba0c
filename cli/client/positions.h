/* The replicas' positions, as a user's command prints them. */
#ifndef CLI_CLIENT_POSITIONS_H
#define CLI_CLIENT_POSITIONS_H

#include "requests/json_tree.h"

#include <stdatomic.h>
#include <tidegate/host/writer.h>

/* Start zeroed, and free `arena` at the end. */
struct positions {
    struct arena arena;
    const struct json *replicas;
    bool throttled;
    int64_t asked_at; /* on the monotonic clock, before the command started */
};

/* Checks only the outer form. The gate judges the replicas. */
bool positions_read(struct positions *, char *const *command, int64_t timeout_ms,
                    const atomic_bool *cancelled, struct tidegate_error *);

/* Adds them to a cut-over request, each older by the time since `asked_at`. */
void positions_write(const struct positions *, struct tidegate_writer *request);

/* Adds the same replicas as unread. Pass positions that the gate has accepted, or zeroed ones. */
void positions_write_unknown(const struct positions *, struct tidegate_writer *request);

#endif
