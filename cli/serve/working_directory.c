#include "serve/working_directory.h"

#include "serve/log.h"
#include "serve/sockets.h"
#include "util/error.h"
#include "util/path.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Whether `path` is one file, seen from that folder and from the working directory. */
static bool is_same_from(int folder, const char *path)
{
    struct stat there;
    struct stat here;

    return !fstatat(folder, path, &there, 0) && !stat(path, &here) && there.st_dev == here.st_dev &&
           there.st_ino == here.st_ino;
}

bool working_directory_enter(const char *config_path, struct tidegate_error *error)
{
    char *folder = path_beside(config_path, ".");
    bool entered = folder && chdir(folder) == 0;

    if (!entered)
        error_format(error, TIDEGATE_BAD_CONFIG, "cannot enter the configuration's folder: %m");
    free(folder);
    return entered;
}

/* A second name keeps both the old path and the open connections working. */
static bool link_socket(int old_folder, const char *socket, struct tidegate_error *error)
{
    if (is_same_from(old_folder, socket))
        return true;
    if (!socket_name_clear(socket, error))
        return false;
    return !linkat(old_folder, socket, AT_FDCWD, socket, 0) ||
           error_false(error, "cannot link %s: %m", socket);
}

bool working_directory_follow(const char *config_path, const char *socket)
{
    int old_folder = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct tidegate_error error;
    bool has_entered = working_directory_enter(config_path, &error);
    bool has_moved = has_entered && !is_same_from(old_folder, ".");

    if (!has_entered)
        serve_log(TIDEGATE_LOG_ERROR, "%s", error.message);
    if (has_moved && !link_socket(old_folder, socket, &error))
        serve_log(TIDEGATE_LOG_WARNING,
                  "the socket stays in the old folder (give serve.socket an absolute path): %s",
                  error.message);
    if (old_folder >= 0)
        close(old_folder);
    return has_moved;
}
