#include "workspace.h"

#include "failure.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

char *workspace_enter(struct tidegate_error *error)
{
    const char *chosen = getenv("TMPDIR");
    const char *parent = chosen && *chosen ? chosen : "/tmp";
    char name[PATH_MAX];

    /* The library refuses a world-writable file, whatever the caller's umask. */
    umask(S_IRWXG | S_IRWXO);
    (void)snprintf(name, sizeof name, "%s/tidegate-demo-XXXXXX", parent);
    char *path = mkdtemp(name) && !chdir(name) ? getcwd(NULL, 0) : NULL;
    if (!path)
        (void)failure(error, "cannot make a temporary folder in %s: %m", parent);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

bool workspace_remove(char *path, struct tidegate_error *error)
{
    bool removed = !nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) ||
                   failure(error, "cannot remove %s: %m", path);

    free(path);
    return removed;
}
