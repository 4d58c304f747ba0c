/* Loading a policy from a private copy, so that nothing done to its file can reach the host. */
#ifndef LIB_RELOAD_LOADER_H
#define LIB_RELOAD_LOADER_H

#include "config/trusted_file.h"

#include <sha2.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <tidegate/policy.h>

struct policy {
    atomic_size_t references;
    const struct tidegate_policy *descriptor;
    char sha256[SHA256_DIGEST_STRING_LENGTH];
    void *handle;
    int memory_file; /* open while loaded: its number is the loader's name for the code */
    size_t length;   /* of that file */
    struct stat memory_file_status;
};

/* Gives one reference. A message does not name the file. */
int policy_load(const struct file_bytes *, const char *sha256, struct policy **,
                struct tidegate_error *);

struct policy *policy_retain(struct policy *);
void policy_release(struct policy *);

#endif
