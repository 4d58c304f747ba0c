/* Checking what a policy says of itself. */
#ifndef LIB_RELOAD_DESCRIPTOR_H
#define LIB_RELOAD_DESCRIPTOR_H

#include <tidegate/policy.h>

/* After this succeeds, the rest of the library trusts the descriptor and the hooks it knows. */
int descriptor_check(const struct tidegate_policy *, struct tidegate_error *);

/* Returns NULL if the policy does not offer it. */
const struct tidegate_hook *descriptor_hook(const struct tidegate_policy *, const char *id);

#endif
