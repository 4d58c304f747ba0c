/* Running a user's command to its end, never through a shell. */
#ifndef CLI_IO_PROCESS_H
#define CLI_IO_PROCESS_H

#include "io/capture.h"

#include <stdatomic.h>
#include <tidegate/base.h>

/* The error's code when the command never ran. */
#define PROCESS_NOT_STARTED TIDEGATE_NOT_FOUND

/* True if it exits with 0. At the timeout, or once `cancelled` is set, its whole process group is
 * killed, as it is if this process dies first. What it prints goes to `output`, which may be NULL.
 */
bool process_run(char *const *argv, int64_t timeout_ms, const atomic_bool *cancelled,
                 struct capture *output, struct tidegate_error *);

#endif
