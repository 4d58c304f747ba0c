/* The CPU quota that binds this process, under cgroups v1 or v2. Times are in microseconds. */
#ifndef LIB_UTIL_CGROUP_H
#define LIB_UTIL_CGROUP_H

#include <stdint.h>

enum {
    CGROUP_FOLDER_SIZE = 512
};

struct cpu_quota {
    double cores; /* 0 if there is no quota */
    int64_t period;
    char folder[CGROUP_FOLDER_SIZE];
};

/* The tightest quota of the process's cgroup and those above it. `root` goes before /proc and /sys,
 * and is empty except in tests. */
struct cpu_quota cgroup_find_quota(const char *root);

/* The same for the cgroup in this folder, which is an absolute path. */
struct cpu_quota cgroup_find_quota_above(const char *folder);

/* The processor time that the cgroup has used, or -1. It may fall when a process ends. */
int64_t cgroup_cpu_usage(const char *folder);

#endif
