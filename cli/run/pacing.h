/* What `run` and `throttle` share: their options become a monitor in this process, or a client of
 * a daemon's monitor, and either hands out turns.
 *
 * Call these from one thread. Only pacing_start() starts threads, and they block every signal. A
 * `--command` source is a child of this process, so do not ignore SIGCHLD or wait for "any child".
 * Every descriptor is close-on-exec. A forked child must not call any of this. */
#ifndef CLI_RUN_PACING_H
#define CLI_RUN_PACING_H

#include "run/pacing_options.h"

#include <tidegate/host/pacer.h>

struct pacing;

/* Checks the options. Starts nothing and reads no source. Returns an exit code, with the reason
 * already on stderr; only after EXIT_OK is there a `pacing` to close. */
int pacing_open(const struct arguments *, enum pacing_unit, struct pacing **);

/* Starts threads, and blocks until the first reading or the daemon's first answer, which the
 * source's timeout bounds. Returns an exit code, as above: start no job unless it is EXIT_OK.
 * After a calm reading the limit is the ceiling, and after a busy one the floor. */
int pacing_start(struct pacing *);

/* Neither blocks. A turn is a `batch` of work to do now, or else the microseconds to `wait` before
 * asking again, at most PACING_LONGEST_WAIT. In time a batch is 2 to 10 ms, and at full speed
 * there is never a wait, so a job that is given batch after batch need not be stopped between them.
 * Report what was really done, be it more or less than the batch. */
struct tidegate_turn pacing_ask(struct pacing *);
void pacing_report(struct pacing *, double done);

/* The progress line, which a thread redraws on stderr while that is a terminal and this process is
 * in its foreground. Elsewhere, only losing and regaining the source or the daemon is logged.
 * Hiding erases the line: do so before printing, or before this process stops itself. */
void pacing_show_progress(struct pacing *, bool is_shown);

/* Erases the line, ends the threads and any read in progress, and frees it. Takes NULL. */
void pacing_close(struct pacing *);

#endif
