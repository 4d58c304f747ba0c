/* The file that keeps holds through a restart. lag.c says what a hold is. The library's store
 * cannot keep them, since a server need not have a `state_dir`. */
#ifndef POSTGRES_HOLD_FILE_H
#define POSTGRES_HOLD_FILE_H

#include "standbys.h"

#include <nodes/pg_list.h>
#include <tidegate/base.h>

#define HOLD_FILE "tidegate.holds"

/* Stored as it is, so a change here needs a new version of the file. */
struct hold {
    char monitor[TIDEGATE_NAME_MAX + 1];
    struct standby standby; /* as it was last seen */
    int same_name_count;    /* how many with its name were connected then, itself included */
    bool is_unknown;        /* it has no standby, and stands for those of a damaged file */
};

/* Gives NULL and sets the list, or else gives what is wrong with the file. No file is no holds. */
const char *hold_file_read(List **holds);

/* Replaces the file atomically, and waits for the disk. On failure, errno says why. */
bool hold_file_write(const List *holds);

#endif
