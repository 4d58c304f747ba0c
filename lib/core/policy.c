#include "core/policy.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

struct policy *policy_retain(struct policy *policy)
{
    atomic_fetch_add(&policy->references, 1);
    return policy;
}

/* A daemon may close every descriptor as it detaches, and then use the number for itself. */
static bool still_holds_memory_file(const struct policy *policy)
{
    struct stat status;

    return !fstat(policy->memory_file, &status) &&
           status.st_dev == policy->memory_file_status.st_dev &&
           status.st_ino == policy->memory_file_status.st_ino;
}

void policy_release(struct policy *policy)
{
    if (atomic_fetch_sub(&policy->references, 1) > 1)
        return;
    if (policy->handle)
        dlclose(policy->handle);
    if (still_holds_memory_file(policy))
        close(policy->memory_file);
    free(policy);
}

void policy_set_free(struct policy_set *set)
{
    while (set->count) {
        struct named_policy *member = &set->members[--set->count];
        policy_release(member->policy);
        free(member->path);
    }
}
