#include "reload/loader.h"

#include "reload/descriptor.h"
#include "reload/elf_check.h"
#include "util/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define refuse(error, ...) error_set((error), TIDEGATE_BAD_CONFIG, __VA_ARGS__)

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

static const char descriptor_symbol[] = "tidegate_policy";

static int copy_to_memory_file(struct policy *policy, const struct file_bytes *file,
                               struct tidegate_error *error)
{
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;

    /* Kernels from 6.3 may need MFD_EXEC, and earlier ones reject it. */
    policy->memory_file = memfd_create("tidegate-policy", flags | MFD_EXEC);
    if (policy->memory_file < 0 && errno == EINVAL)
        policy->memory_file = memfd_create("tidegate-policy", flags);
    if (policy->memory_file < 0)
        return refuse(error, "cannot make a private copy of it: memfd_create: %m");
    if (fstat(policy->memory_file, &policy->memory_file_status))
        return refuse(error, "cannot examine a private copy of it: %m");

    policy->length = file->length;
    for (size_t written = 0; written < file->length;) {
        ssize_t put = write(policy->memory_file, file->bytes + written, file->length - written);
        if (put < 0 && errno != EINTR)
            return refuse(error, "cannot make a private copy of it: %m");
        written += put > 0 ? (size_t)put : 0;
    }
    if (fcntl(policy->memory_file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE))
        return refuse(error, "cannot seal a private copy of it: %m");
    return TIDEGATE_OK;
}

/* dlopen answers a name that it knows with the old code. A library that cannot be unloaded keeps
 * its name after its descriptor is closed, so move to a number whose name is free. */
static int open_under_fresh_name(struct policy *policy, struct tidegate_error *error)
{
    char name[sizeof "/proc/self/fd/" + 12];

    for (;;) {
        snprintf(name, sizeof name, "/proc/self/fd/%d", policy->memory_file);
        void *known = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
        if (!known)
            break;
        dlclose(known);
        int higher = fcntl(policy->memory_file, F_DUPFD_CLOEXEC, policy->memory_file + 1);
        if (higher < 0)
            return refuse(error, "cannot find a free descriptor to load it by: %m");
        close(policy->memory_file);
        policy->memory_file = higher;
    }
    policy->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!policy->handle)
        return refuse(error, "the dynamic loader refused it: %s", dlerror());
    policy->descriptor = dlsym(policy->handle, descriptor_symbol);
    if (!policy->descriptor)
        return refuse(error, "it is damaged: the loader cannot find %s in it", descriptor_symbol);
    return TIDEGATE_OK;
}

/* Loads a policy from bytes that have already been read and hashed.
 *
 * dlopen on the file's own path would give the old code after a rename, and the host would crash
 * if the file were overwritten or only half copied. So the bytes are checked as ELF, copied to a
 * sealed memory file and loaded from there: the code that runs is the code that was hashed, and
 * nothing can change it. The descriptor is checked last, and is trusted from then on. */
int policy_load(const struct file_bytes *file, const char *sha256, struct policy **loaded,
                struct tidegate_error *error)
{
    if (elf_check(file->bytes, file->length, descriptor_symbol, error))
        return TIDEGATE_BAD_CONFIG;

    struct policy *policy = calloc(1, sizeof *policy);
    if (!policy)
        return error_no_memory(error);
    atomic_init(&policy->references, 1);
    snprintf(policy->sha256, sizeof policy->sha256, "%s", sha256);

    if (copy_to_memory_file(policy, file, error) || open_under_fresh_name(policy, error) ||
        descriptor_check(policy->descriptor, error)) {
        policy_release(policy);
        return TIDEGATE_BAD_CONFIG;
    }
    *loaded = policy;
    return TIDEGATE_OK;
}
