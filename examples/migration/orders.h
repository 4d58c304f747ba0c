/* The table of orders, numbered from 1, and what clients do to it. */
#ifndef MIGRATION_ORDERS_H
#define MIGRATION_ORDERS_H

#include "request.h"
#include "store.h"

/* Replaces the contents with this many made-up, unpaid orders. */
bool orders_fill(struct store *, int64_t rows, struct tidegate_error *);

bool orders_execute(struct store *, const struct request *, struct tidegate_error *);

/* Rolls back every open transaction. */
bool orders_discard_staged(struct store *, struct tidegate_error *);

struct order {
    int64_t id;
    int64_t cents;
    int64_t tips;
    bool is_intact; /* the columns that no client writes are as they were made */
};

/* For the new store. */
bool orders_each(struct store *, void (*visit)(void *context, const struct order *), void *context,
                 struct tidegate_error *);

#endif
