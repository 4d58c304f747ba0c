/* A gate's commits, rollbacks, approvals and aborts. */
#ifndef LIB_GATE_CUTOVER_AUDIT_H
#define LIB_GATE_CUTOVER_AUDIT_H

#include "store/store.h"

#include <tidegate/host/cutover.h>

struct audit_entry {
    struct audit_entry *next;
    struct tidegate_audit_entry shown;
};

/* The latest entries. Zeroed, it is empty. */
struct audit {
    struct audit_entry *oldest;
    struct audit_entry *newest;
    size_t count;
};

/* One allocation, for free() unless it is added. NULL means no memory. */
struct audit_entry *audit_draft(int64_t at, const char *id, const char *event, const char *why);
void audit_add(struct audit *, struct audit_entry *);
void audit_free(struct audit *);

/* Inside a transaction. */
void audit_store(struct store *, const char *gate, int64_t sequence, const struct audit_entry *);
int audit_restore(struct audit *, struct store *, const char *gate);

#endif
