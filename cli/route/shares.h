/* Counting where requests go, under one file or two. Memory grows with the files' backends and
 * reasons, never with the requests. */
#ifndef CLI_ROUTE_SHARES_H
#define CLI_ROUTE_SHARES_H

#include "util/id_table.h"

#include <tidegate/host.h>
#include <tidegate/host/writer.h>

/* Zeroed, it is empty. */
struct shares {
    int64_t requests;
    int64_t moved;
    bool compares;
    struct id_table outcomes;
    struct id_table moves;
};

/* `other` is the second file's answer, or NULL. False means no memory. */
bool shares_add(struct shares *, const struct tidegate_route *, const struct tidegate_route *other);

/* Puts the largest first. Call it once, after the last request. False means no memory. */
bool shares_sort(struct shares *);

void shares_print(const struct shares *);

/* Adds fields to the object that `out` is in. */
void shares_reply(const struct shares *, struct tidegate_writer *out);

void shares_free(struct shares *);

#endif
