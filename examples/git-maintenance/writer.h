/* A writer that takes the lock. */
#ifndef WRITER_H
#define WRITER_H

#include "branch.h"

/* Commits each line of stdin to the end of the log `name`. For each it prints the commit, and the
 * milliseconds that it waited for the lock. */
bool append_lines(struct branch *, const char *name);

#endif
