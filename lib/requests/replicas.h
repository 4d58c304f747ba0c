/* Reading a cut-over's replicas, whose collections are named, into the columns of the C call. */
#ifndef LIB_REQUESTS_REPLICAS_H
#define LIB_REQUESTS_REPLICAS_H

#include "requests/fields.h"

#include <tidegate/cutover.h>

enum {
    POSITIONS_MAX = 2000000 /* replicas times collections */
};

/* A fault sticks in `error`, as with fields. What is read lives in `arena`. */
void replicas_read(const struct json *array, struct arena *, struct tidegate_cutover *,
                   struct tidegate_error *);

#endif
