#include "config/trusted_file.h"

#include "util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define refuse(error, ...) error_set((error), TIDEGATE_BAD_CONFIG, __VA_ARGS__)

/* On a read-only mount, such as a Kubernetes ConfigMap, the mode grants nothing. */
static bool is_world_writable(const char *path, const struct stat *status)
{
    struct statvfs mount;

    return (status->st_mode & S_IWOTH) && (statvfs(path, &mount) || !(mount.f_flag & ST_RDONLY));
}

/* In a sticky folder, such as /tmp, only its owner can replace a file. */
static int check_folder_of(char *path, struct tidegate_error *error)
{
    const char *folder = dirname(path);
    struct stat status;

    if (stat(folder, &status))
        return refuse(error, "cannot examine its folder: %m");
    if (is_world_writable(folder, &status) && !(status.st_mode & S_ISVTX))
        return refuse(error, "its folder %s is world-writable (chmod o-w)", folder);
    return TIDEGATE_OK;
}

/* Through a link, both the link and its target could be replaced. */
static int check_folders(const char *path, struct tidegate_error *error)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path);
    int result = check_folder_of(copy, error);
    if (result)
        return result;
    if (!realpath(path, copy))
        return refuse(error, "cannot resolve its path: %m");
    return check_folder_of(copy, error);
}

static int read_whole(int descriptor, const struct stat *before, struct file_bytes *file,
                      struct tidegate_error *error)
{
    size_t expected = (size_t)before->st_size;
    struct stat after;

    file->bytes = malloc(expected + 1);
    if (!file->bytes)
        return error_no_memory(error);
    while (file->length < expected) {
        ssize_t got = read(descriptor, file->bytes + file->length, expected - file->length);
        if (got < 0 && errno != EINTR)
            return refuse(error, "cannot read it: %m");
        if (got == 0)
            break;
        file->length += got > 0 ? (size_t)got : 0;
    }
    if (fstat(descriptor, &after) || file->length != expected || after.st_size != before->st_size ||
        after.st_mtim.tv_sec != before->st_mtim.tv_sec ||
        after.st_mtim.tv_nsec != before->st_mtim.tv_nsec)
        return refuse(error, "it changed while it was being read; reload once it is complete");
    return TIDEGATE_OK;
}

static int read_checked(int descriptor, const char *path, size_t most_bytes,
                        struct file_bytes *file, struct tidegate_error *error)
{
    struct stat status;

    if (fstat(descriptor, &status))
        return refuse(error, "cannot examine it: %m");
    if (!S_ISREG(status.st_mode))
        return refuse(error, "it is %s",
                      S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if (is_world_writable(path, &status))
        return refuse(error, "it is world-writable (chmod o-w)");
    if ((size_t)status.st_size > most_bytes)
        return refuse(error, "it is larger than %zu MiB", most_bytes >> 20);
    int result = check_folders(path, error);
    return result ? result : read_whole(descriptor, &status, file, error);
}

int trusted_file_read(const char *path, size_t most_bytes, struct file_bytes *file,
                      struct tidegate_error *error)
{
    /* Opening a FIFO would block without O_NONBLOCK. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    *file = (struct file_bytes){0};
    if (descriptor < 0)
        return refuse(error, "cannot open it: %m");
    int result = read_checked(descriptor, path, most_bytes, file, error);
    close(descriptor);
    if (result) {
        free(file->bytes);
        *file = (struct file_bytes){0};
    }
    return result;
}
