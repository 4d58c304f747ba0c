/* Loading a policy from a private copy, so that nothing done to its file can reach the host. */
#ifndef LIB_RELOAD_LOADER_H
#define LIB_RELOAD_LOADER_H

#include "config/trusted_file.h"
#include "core/policy.h"

/* Gives one reference. A message does not name the file. */
int policy_load(const struct file_bytes *, const char *sha256, struct policy **,
                struct tidegate_error *);

#endif
