/* The policy ABI. A policy is a shared object that exports one descriptor, `tidegate_policy`.
 *
 * A policy only decides. It does no I/O, reads no clock, starts no thread and has no mutable
 * globals or thread-local storage: it may be unloaded between any two calls.
 *
 * <tidegate/base.h> explains each callback's thread tag. */
#ifndef TIDEGATE_POLICY_H
#define TIDEGATE_POLICY_H

#include <tidegate/metric.h>
#include <tidegate/policy/cutover.h>
#include <tidegate/policy/maintenance.h>
#include <tidegate/policy/monitor.h>
#include <tidegate/policy/reassign.h>
#include <tidegate/policy/router.h>
#include <tidegate/settings.h>

#define TIDEGATE_SCRATCH_MAX 65536

/* One kind of decision that the policy offers. Constant, and owned by the policy. */
struct tidegate_hook {
    uint32_t size;
    /* Names the type of `calls` and its version, such as TIDEGATE_MONITOR_HOOK. A library
     * passes over an id that it does not know. */
    const char *id;
    const void *calls;
    /* The keys that an instance takes besides the library's own. May be NULL. */
    const struct tidegate_setting *settings;
    /* Each instance gets one double per row. A value outlives a swap when the next version has
     * a metric of the same name and type. May be NULL. */
    const struct tidegate_metric *metrics;
    /* Each instance gets a zeroed block of this size, aligned as by malloc, that must hold no
     * pointer. It outlives a swap when the policy's name, the layout tag and the size all stay
     * the same, and starts again from zeros otherwise. Change the tag when the meaning changes. */
    const char *scratch_layout;
    size_t scratch_size;
};

/* Constant, and read on the thread that reloads. Anything malformed refuses the load. */
struct tidegate_policy {
    /* These three keep their place in every version of the ABI. */
    uint32_t size;
    uint16_t abi_major;
    uint16_t abi_minor;
    const char *name;                         /* lower-case letters, digits and underscores */
    const char *version;                      /* shown to operators, and never compared */
    const struct tidegate_hook *const *hooks; /* ends with NULL */
};

/* Starts a descriptor's initialiser. */
#define TIDEGATE_POLICY_ABI                                                                        \
    .size = sizeof(struct tidegate_policy), .abi_major = TIDEGATE_ABI_MAJOR,                       \
    .abi_minor = TIDEGATE_ABI_MINOR

TIDEGATE_API const struct tidegate_policy tidegate_policy;

#endif
