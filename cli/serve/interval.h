/* A length of time as psql prints it, in any of PostgreSQL's four IntervalStyles. */
#ifndef CLI_SERVE_INTERVAL_H
#define CLI_SERVE_INTERVAL_H

#include <stdbool.h>

/* Reads "1 day 02:03:04.5", "@ 1 min 30 secs ago", "1 2:03:04" or "P1DT2H" as seconds, which may
 * be negative. A month is 30 days and a year 365.25, as in extract(epoch from ...). */
bool interval_parse(const char *text, double *seconds);

#endif
