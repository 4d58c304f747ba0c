#include "serve/control_file.h"

#include "input/small_file.h"
#include "util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    NEW_FILE_MODE = 0644
};

/* Keeps the errno of the first call that failed. */
static bool write_and_close(int descriptor, const char *text)
{
    errno = ENOSPC;
    bool written = write(descriptor, text, strlen(text)) == (ssize_t)strlen(text);
    int cause = errno;

    if (close(descriptor) && written)
        return false;
    errno = cause;
    return written;
}

/* `before` is NULL for a new file. */
static bool replace(const char *path, const struct stat *before, const char *text,
                    struct tidegate_error *error)
{
    char real[PATH_MAX];
    char draft[PATH_MAX + sizeof ".XXXXXX"];

    /* A link is written through, not replaced. */
    path = realpath(path, real) ? real : path;
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return before ? error_false(error, "cannot write in the folder of %s: %m", path)
                      : error_false(error, "%s does not exist, and cannot be made: %m", path);
    fchmod(descriptor, before ? before->st_mode & ACCESSPERMS : NEW_FILE_MODE);
    /* Only root can give a file away; anyone else keeps at least the group. */
    if (before && fchown(descriptor, before->st_uid, before->st_gid))
        (void)!fchown(descriptor, (uid_t)-1, before->st_gid);
    if (write_and_close(descriptor, text) && rename(draft, path) == 0)
        return true;
    (void)error_false(error, "cannot write %s: %m", path);
    unlink(draft);
    return false;
}

bool control_file_write(const char *path, const char *text, struct tidegate_error *error)
{
    int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;

    if (descriptor < 0)
        return errno == ENOENT ? replace(path, NULL, text, error)
                               : error_false(error, "cannot open %s: %m", path);
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        !file_is_virtual(descriptor)) {
        close(descriptor);
        return replace(path, &status, text, error);
    }
    /* The kernel's files ignore this. A FUSE file may look like one, and would keep its old tail.
     */
    (void)!ftruncate(descriptor, 0);
    return write_and_close(descriptor, text) ||
           error_false(error, "%s refused \"%.*s\": %m", path, (int)strcspn(text, "\n"), text);
}
