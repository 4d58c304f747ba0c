/* Enough of a file's status to tell that it has changed. */
#ifndef LIB_UTIL_FILE_STAMP_H
#define LIB_UTIL_FILE_STAMP_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

struct file_stamp {
    int64_t device;
    int64_t inode;
    int64_t size;
    int64_t changed_seconds;
    int64_t changed_nanoseconds;
};

/* Zeros for a file that is not there. */
static inline struct file_stamp file_stamp_of(const char *path)
{
    struct stat status;

    if (stat(path, &status))
        return (struct file_stamp){0};
    return (struct file_stamp){(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

static inline bool file_stamps_equal(const struct file_stamp *stamp, const struct file_stamp *other)
{
    return !memcmp(stamp, other, sizeof *stamp);
}

#endif
