/* The temporary folder, which is the working directory while it exists. */
#ifndef MIGRATION_WORKSPACE_H
#define MIGRATION_WORKSPACE_H

#include <tidegate/base.h>

/* Returns its path, or NULL. */
char *workspace_enter(struct tidegate_error *);

/* Removes the folder and frees `path`. */
bool workspace_remove(char *path, struct tidegate_error *);

#endif
