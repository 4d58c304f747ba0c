#include "util/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *join(const char *folder, size_t folder_length, const char *path)
{
    char *joined = NULL;

    while (!strncmp(path, "./", 2))
        path += 2;
    return asprintf(&joined, "%.*s/%s", (int)folder_length, folder, path) < 0 ? NULL : joined;
}

char *path_beside(const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');

    return *path == '/' || !slash ? strdup(path) : join(file, (size_t)(slash - file), path);
}

char *path_absolute(const char *path)
{
    if (*path == '/')
        return strdup(path);
    char *folder = getcwd(NULL, 0);
    char *absolute = folder ? join(folder, strlen(folder), path) : NULL;
    free(folder);
    return absolute;
}
