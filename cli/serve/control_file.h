/* Writing a file that something else reads at any moment. */
#ifndef CLI_SERVE_CONTROL_FILE_H
#define CLI_SERVE_CONTROL_FILE_H

#include <tidegate/base.h>

/* An ordinary file is replaced whole, so a reader never sees it empty. The kernel's files, FIFOs
 * and devices get one write. */
bool control_file_write(const char *path, const char *text, struct tidegate_error *);

#endif
