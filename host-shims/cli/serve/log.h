#ifndef SERVE_LOG_H
#define SERVE_LOG_H

#include <tidegate/host.h>

/* One printable line on stderr, from any thread. */
void serve_log(enum tidegate_log_level, const char *format, ...) TIDEGATE_PRINTF(2, 3);

#endif
