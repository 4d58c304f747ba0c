/* Reloads that the library starts by itself. */
#ifndef LIB_RELOAD_RELOAD_H
#define LIB_RELOAD_RELOAD_H

#include "core/library.h"

/* Takes up the file that another process has accepted, and reads it only if none has. */
int reload_at_open(struct tidegate *, struct tidegate_error *);

/* Tries a refused file again. The same refusal is neither counted nor logged twice. */
int reload_again(struct tidegate *);

/* When to repeat an attempt that began then and has just failed. Both are monotonic milliseconds.
 */
int64_t retry_time(int64_t began);

#endif
