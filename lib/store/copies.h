/* The marks of <tidegate/host/copies.h>. The first mark makes their table, so a store that has
 * never been in a fleet lacks it. A monitor's mark names one action, and so says nothing of the
 * next. */
#ifndef LIB_STORE_COPIES_H
#define LIB_STORE_COPIES_H

#include "store/store.h"

/* Each runs inside a transaction. `backend` is NULL for a monitor. */
void copies_mark(struct store *, const char *name, const char *backend);
void copies_unmark_backend(struct store *, const char *router, const char *backend);
uint32_t copies_find(struct store *, const char *name, const char *backend);

#endif
