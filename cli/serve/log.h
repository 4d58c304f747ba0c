/* The daemon's log on stderr. A thread of its own writes it, so nothing waits for its reader. */
#ifndef CLI_SERVE_LOG_H
#define CLI_SERVE_LOG_H

#include <tidegate/host.h>

/* False, with errno set, if the writer could not start. */
bool serve_log_start(void);

/* Queues one printable line, from any thread. If the queue is full, the line is only counted. */
void serve_log(enum tidegate_log_level, const char *format, ...) TIDEGATE_PRINTF(2, 3);

/* Waits until the lines so far are written, unless the reader is half a second behind. */
void serve_log_flush(void);

uint64_t serve_log_dropped(void);

#endif
