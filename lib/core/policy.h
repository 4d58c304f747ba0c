/* A loaded policy, and the set of them that one generation uses. reload/loader.c makes them. */
#ifndef LIB_CORE_POLICY_H
#define LIB_CORE_POLICY_H

#include "util/caps.h"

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

struct named_policy {
    const char *plugin; /* as the file spells it */
    char *path;
    struct policy *policy;
};

struct policy_set {
    size_t count;
    struct named_policy members[POLICIES_MAX];
};

struct policy *policy_retain(struct policy *);
void policy_release(struct policy *);
void policy_set_free(struct policy_set *);

#endif
