#include "util/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    /* Reading each one's clock costs a system call. */
    PROCESSES_MAX = 2000
};

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

/* Empty if the file cannot be read. */
struct line {
    char text[64];
};

static struct line first_line(const char *folder, const char *name)
{
    FILE *file = open_in(folder, name);
    struct line line = {""};

    if (file) {
        if (!fgets(line.text, sizeof line.text, file))
            line.text[0] = '\0';
        fclose(file);
    }
    return line;
}

static bool lists_cpu(char *controllers)
{
    for (char *name = strsep(&controllers, ","); name; name = strsep(&controllers, ","))
        if (!strcmp(name, "cpu"))
            return true;
    return false;
}

/* A process that was moved out of its cgroup namespace has a path that starts with "/..". The
 * quotas that it can see are then not its own. */
static bool is_out_of_sight(const char *path)
{
    return !strcmp(path, "/..") || !strncmp(path, "/../", strlen("/../"));
}

/* Each line of the list is ID:CONTROLLERS:PATH. Version 2's names no controller, and counts only if
 * no line of version 1 names the processor. Gives the length of the mount point, or 0. */
static size_t find_own_folder(const char *root, char folder[CGROUP_FOLDER_SIZE])
{
    FILE *list = open_in(root, "proc/self/cgroup");
    char line[PATH_MAX];
    size_t mount_length = 0;
    bool is_v1 = false;

    while (list && !is_v1 && fgets(line, sizeof line, list)) {
        char *path = line;
        char *controllers = strsep(&path, ":") ? strsep(&path, ":") : NULL;

        if (!path)
            continue;
        bool is_v2 = !*controllers;
        is_v1 = lists_cpu(controllers);
        if (!is_v1 && !is_v2)
            continue;
        path[strcspn(path, "\n")] = '\0';
        int length = snprintf(folder, CGROUP_FOLDER_SIZE, "%s/sys/fs/cgroup%s%s", root,
                              is_v1 ? "/cpu" : "", path);
        bool is_usable = length < CGROUP_FOLDER_SIZE && !is_out_of_sight(path);
        mount_length = is_usable ? (size_t)length - strlen(path) : 0;
    }
    if (list)
        fclose(list);
    return mount_length;
}

/* With no quota, version 2 has "max" and version 1 has -1. */
static void read_quota(struct cpu_quota *quota)
{
    struct line both = first_line(quota->folder, "cpu.max");
    struct line allowed = *both.text ? both : first_line(quota->folder, "cpu.cfs_quota_us");
    int64_t time = strtoll(allowed.text, NULL, 10);

    quota->cores = 0;
    if (time <= 0)
        return;
    struct line period = *both.text ? both : first_line(quota->folder, "cpu.cfs_period_us");
    quota->period = strtoll(*both.text ? strchrnul(period.text, ' ') : period.text, NULL, 10);
    if (quota->period > 0)
        quota->cores = (double)time / (double)quota->period;
}

/* Of two equal quotas it takes the outer one, which is shared and so fills first. */
static void keep_tighter_and_go_up(struct cpu_quota *each, struct cpu_quota *tightest)
{
    read_quota(each);
    if (each->cores > 0 && (tightest->cores <= 0 || each->cores <= tightest->cores))
        *tightest = *each;
    *strrchr(each->folder, '/') = '\0';
}

/* Walks from the process's cgroup up to the mount point. That also finds the quota of a container
 * whose own cgroup is mounted there, while /proc gives the machine's path for it. */
struct cpu_quota cgroup_find_quota(const char *root)
{
    struct cpu_quota tightest = {0};
    struct cpu_quota each = {0};
    size_t mount_length = find_own_folder(root, each.folder);

    while (mount_length && strlen(each.folder) >= mount_length)
        keep_tighter_and_go_up(&each, &tightest);
    return tightest;
}

/* No folder above the mount point has a quota's files. */
struct cpu_quota cgroup_find_quota_above(const char *folder)
{
    struct cpu_quota tightest = {0};
    struct cpu_quota each = {0};

    if (snprintf(each.folder, sizeof each.folder, "%s", folder) >= CGROUP_FOLDER_SIZE ||
        access(folder, F_OK))
        return tightest;
    while (*each.folder == '/')
        keep_tighter_and_go_up(&each, &tightest);
    return tightest;
}

/* This misses processes that have ended and those in child cgroups, so it can read low. */
static int64_t sum_process_clocks(const char *folder)
{
    FILE *list = open_in(folder, "cgroup.procs");
    char line[24];
    int64_t total = 0;
    int count = 0;

    if (!list)
        return -1;
    while (fgets(line, sizeof line, list) && ++count <= PROCESSES_MAX) {
        pid_t process = (pid_t)strtol(line, NULL, 10);
        struct timespec time;
        clockid_t clock = 0;

        if (process > 0 && !clock_getcpuclockid(process, &clock) && !clock_gettime(clock, &time))
            total += time.tv_sec * 1000000 + time.tv_nsec / 1000;
    }
    fclose(list);
    return count > 0 && count <= PROCESSES_MAX ? total : -1;
}

/* Version 2 has the usage in cpu.stat. Version 1 has it in the cpuacct controller, and where that
 * is mounted apart from the quota's, the processes' own clocks must do. */
int64_t cgroup_cpu_usage(const char *folder)
{
    static const char key[] = "usage_usec ";
    struct line line = first_line(folder, "cpu.stat");

    if (!strncmp(line.text, key, strlen(key)))
        return strtoll(line.text + strlen(key), NULL, 10);
    line = first_line(folder, "cpuacct.usage");
    return *line.text ? strtoll(line.text, NULL, 10) / 1000 : sum_process_clocks(folder);
}
