/* The time that a process's main thread has spent ready to run, but throttled or with no core. */
#ifndef LIB_UTIL_CORE_WAIT_H
#define LIB_UTIL_CORE_WAIT_H

#include <stdint.h>

/* Times are in microseconds. */
struct core_wait {
    int descriptor; /* -1 if the kernel does not say, and then every wait is 0 */
    int64_t taken_at;
    int64_t so_far;
};

struct core_wait core_wait_open(void);
void core_wait_close(struct core_wait *);

/* The wait since the last take. That is a system call, so within `spacing` of the last one it gives
 * 0 and leaves the wait for the next. */
int64_t core_wait_take(struct core_wait *, int64_t now, int64_t spacing);

#endif
