/* Files in the test's folder. */
#ifndef SUPPORT_FILES_H
#define SUPPORT_FILES_H

#include <stddef.h>

struct bytes {
    char *data; /* the caller frees it */
    size_t length;
};

/* These write in place, as cp does. */
void write_bytes(const char *path, const void *data, size_t length);
void write_file(const char *path, const char *content);
void append_file(const char *path, const char *content);

struct bytes read_bytes(const char *path);

/* `forged` is a name from policies/CMakeLists.txt. */
const char *forged_policy_path(const char *forged);
void install_policy(const char *forged, const char *path);

#endif
