/* Reading a file whose content decides what code the host runs. */
#ifndef LIB_CONFIG_TRUSTED_FILE_H
#define LIB_CONFIG_TRUSTED_FILE_H

#include <tidegate/base.h>

struct file_bytes {
    char *bytes; /* the caller frees it */
    size_t length;
};

/* Never blocks. Refuses a file that any user could have written or replaced. A message does not
 * name the file. */
int trusted_file_read(const char *path, size_t most_bytes, struct file_bytes *,
                      struct tidegate_error *);

#endif
