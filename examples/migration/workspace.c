#include "workspace.h"

#include "failure.h"
#include "util/path.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char *name_template(const char *parent)
{
    char *relative = NULL;

    if (asprintf(&relative, "%s/tidegate-demo-XXXXXX", parent) < 0)
        return NULL;
    char *absolute = path_absolute(relative);
    free(relative);
    return absolute;
}

char *workspace_enter(struct tidegate_error *error)
{
    const char *chosen = getenv("TMPDIR");
    const char *parent = chosen && *chosen ? chosen : "/tmp";
    char *path = name_template(parent);

    /* The library refuses a world-writable file, whatever the caller's umask. */
    umask(S_IRWXG | S_IRWXO);
    if (path && mkdtemp(path) && !chdir(path))
        return path;
    (void)failure(error, "cannot make a temporary folder in %s: %m", parent);
    free(path);
    return NULL;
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
