/* What the library's kinds of gate share. */
#ifndef LIB_GATE_GATE_H
#define LIB_GATE_GATE_H

#include "core/instance.h"

#include <tidegate/host/gate.h>

/* Indexes into gate_kind_names. */
enum gate_kind {
    GATE_CUTOVER,
    GATE_REASSIGN,
    GATE_MAINTENANCE,
};

extern const char *const gate_kind_names[];
extern const struct kind cutover_kind;
extern const struct kind maintenance_kind;
extern const struct kind reassign_kind;

/* The first row of each kind's settings. */
#define GATE_KIND_SETTING                                                                          \
    TIDEGATE_SETTING("kind", TIDEGATE_CHOICE, .required = true, .choices = gate_kind_names,        \
                     .help = "What the gate decides.")

/* Gives the binding with the gate locked, or fails with it unlocked. */
int gate_lock(struct tidegate_gate *, enum gate_kind, const struct binding **,
              struct tidegate_error *);

/* Says what the policy did, as in "failed", and returns TIDEGATE_POLICY_FAILED. */
int gate_policy_failed(const struct binding *, const char *fault, struct tidegate_error *);

/* Passes on a policy's refusal of a request. Any other `result` counts as its failure. */
int gate_policy_refused(const struct binding *, int result, const struct tidegate_error *refusal,
                        struct tidegate_error *);

#endif
