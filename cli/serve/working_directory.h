/* The daemon's working directory is its file's folder, so that every relative path in the group, a
 * command's too, is relative to the file. */
#ifndef CLI_SERVE_WORKING_DIRECTORY_H
#define CLI_SERVE_WORKING_DIRECTORY_H

#include <tidegate/base.h>

bool working_directory_enter(const char *config_path, struct tidegate_error *);

/* Enters it again if its name now leads elsewhere, as when a deploy has swapped a link, and returns
 * whether it did. The listening socket gets its name there too. A failure is logged. */
bool working_directory_follow(const char *config_path, const char *socket);

#endif
