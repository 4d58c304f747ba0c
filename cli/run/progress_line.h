/* What `run` and `throttle` say on stderr while they work: one updating line on a terminal, and
 * anywhere a line when the source or the daemon is lost, and when it is back. */
#ifndef CLI_RUN_PROGRESS_LINE_H
#define CLI_RUN_PROGRESS_LINE_H

#include "run/pacing_state.h"

struct progress_line {
    struct pacing_state *state;
    bool is_wanted;
    atomic_bool is_hidden;
    pthread_mutex_t lock; /* held while the terminal is written to */
    bool is_drawn;
};

void progress_line_open(struct progress_line *, struct pacing_state *, bool is_quiet);

/* Starts its thread, and returns an exit code. */
int progress_line_start(struct progress_line *);

void progress_line_show(struct progress_line *, bool is_shown);

#endif
