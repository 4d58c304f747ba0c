/* Rewrites a configuration file into text that libconfig reads safely and in full. */
#ifndef LIB_CONFIG_GUARD_H
#define LIB_CONFIG_GUARD_H

#include <tidegate/base.h>

/* Starts the name of a group that the guard added, whose keys belong to the group around it. */
#define GUARD_CHUNK_MARK '*'

/* Keeps every line where it was. Each number becomes its offset in `bytes`, because libconfig
 * wraps and rounds. The caller frees `*guarded`. */
int guard_rewrite(const char *file, const char *bytes, size_t length, char **guarded,
                  struct tidegate_error *);

/* The length of the name or number that starts at `at`. */
size_t guard_token_length(const char *at, const char *end);

#endif
