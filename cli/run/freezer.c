#include "run/freezer.h"

#include "run/process_tree.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <paths.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A process that is ending cannot be moved, and keeps its cgroup until it has ended. */
    REMOVAL_PATIENCE_MS = 10000,
    REMOVAL_RETRY_US = 5000,
    OPEN_FOLDERS_MAX = 8,
};

static FILE *open_control(const char *folder, const char *name, const char *mode)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, mode);
}

static bool write_control(const char *folder, const char *name, int value)
{
    FILE *file = open_control(folder, name, "r+e");

    if (!file)
        return false;
    fprintf(file, "%d\n", value);
    return !fclose(file);
}

/* Returns 0 at the end of the list. A process of another PID namespace is listed as 0. */
static pid_t next_process(FILE *list)
{
    char line[32];
    pid_t id = 0;

    while (!id && fgets(line, sizeof line, list))
        id = (pid_t)strtol(line, NULL, 10);
    return id;
}

/* In a container, our cgroup's path may name some other cgroup, with other limits. */
static bool lists_us(const char *folder)
{
    FILE *list = open_control(folder, "cgroup.procs", "re");

    if (!list)
        return false;
    pid_t id = next_process(list);
    while (id && id != getpid())
        id = next_process(list);
    fclose(list);
    return id != 0;
}

static bool gives_controllers(const char *folder)
{
    FILE *file = open_control(folder, "cgroup.subtree_control", "re");

    if (!file)
        return true;
    int first = fgetc(file);
    fclose(file);
    return first != EOF && first != '\n';
}

static bool find_own_cgroup(char *folder, size_t size)
{
    static const char *const mounts[] = {"/sys/fs/cgroup/unified", "/sys/fs/cgroup", NULL};
    char path[PATH_MAX];

    if (!process_read_line(getpid(), "cgroup", "0::", path, sizeof path))
        return false;
    for (const char *const *mount = mounts; *mount; mount++)
        if ((size_t)snprintf(folder, size, "%s%s", *mount, strcmp(path, "/") ? path : "") < size &&
            lists_us(folder))
            return true;
    return false;
}

bool freezer_choose(struct freezer *freezer, struct tidegate_error *error)
{
    if (!find_own_cgroup(freezer->parent, sizeof freezer->parent))
        return error_false(error, "this process has no version 2 cgroup under /sys/fs/cgroup");
    if (eaccess(freezer->parent, W_OK))
        return error_false(error, "cannot write to %s: %m", freezer->parent);
    if (gives_controllers(freezer->parent))
        return error_false(error, "a cgroup below %s would change the job's share of the machine",
                           freezer->parent);
    /* Another PID namespace may have a process with our id. */
    snprintf(freezer->folder, sizeof freezer->folder, "%s/tidegate-run-%d-%08x", freezer->parent,
             getpid(), (unsigned)monotonic_us());
    return true;
}

bool freezer_make(const struct freezer *freezer, pid_t process, struct tidegate_error *error)
{
    if (mkdir(freezer->folder, 0755))
        return error_false(error, "cannot make a cgroup in %s: %m", freezer->parent);
    if (freezer_set(freezer, false) && write_control(freezer->folder, "cgroup.procs", process))
        return true;
    (void)error_false(error, "cannot use a cgroup in %s: %m", freezer->parent);
    rmdir(freezer->folder);
    return false;
}

bool freezer_set(const struct freezer *freezer, bool is_frozen)
{
    return *freezer->folder && write_control(freezer->folder, "cgroup.freeze", is_frozen);
}

bool freezer_contains(const struct freezer *freezer, pid_t process)
{
    char path[PATH_MAX];

    return *freezer->folder && process_read_line(process, "cgroup", "0::", path, sizeof path) &&
           strstr(path, freezer->folder + strlen(freezer->parent));
}

/* Moves a cgroup's processes up one level. The job may have made cgroups of its own. */
static int dissolve(const char *folder, const struct stat *status, int type, struct FTW *place)
{
    FILE *list = type == FTW_DP ? open_control(folder, "cgroup.procs", "re") : NULL;

    (void)status;
    (void)place;
    if (!list)
        return 0;
    for (pid_t id = next_process(list); id; id = next_process(list))
        write_control(folder, "../cgroup.procs", id);
    fclose(list);
    rmdir(folder);
    return 0;
}

void freezer_remove(const struct freezer *freezer)
{
    int64_t deadline = monotonic_ms() + REMOVAL_PATIENCE_MS;

    while (*freezer->folder && rmdir(freezer->folder) && errno == EBUSY &&
           monotonic_ms() < deadline) {
        nftw(freezer->folder, dissolve, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
        usleep(REMOVAL_RETRY_US);
    }
}

pid_t freezer_start_thawer(const struct freezer *freezer, const int lifeline[2])
{
    char script[] = "read -r _; cd \"$JOB\" && echo 0 >cgroup.freeze || exit\n"
                    "for _ in 1 2 3 4 5; do\n"
                    "    while read -r id; do echo \"$id\" >../cgroup.procs; done <cgroup.procs\n"
                    "    rmdir \"$JOB\" && exit\n"
                    "    sleep 1\n"
                    "done";
    char *argv[] = {"sh", "-c", script, NULL};
    char job[sizeof "JOB=" + sizeof freezer->folder];
    char *environment[] = {job, "PATH=" _PATH_DEFPATH, NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    pid_t id = 0;

    if (!*freezer->folder)
        return 0;
    snprintf(job, sizeof job, "JOB=%s", freezer->folder);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&files);
    if (posix_spawn_file_actions_adddup2(&files, lifeline[0], STDIN_FILENO) ||
        posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, _PATH_DEVNULL, O_WRONLY, 0) ||
        posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO) ||
        posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1) ||
        posix_spawn(&id, _PATH_BSHELL, &files, &attributes, argv, environment))
        id = 0;
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return id;
}
