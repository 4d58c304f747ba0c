/* One file's router, opened only to look at it: no host or store is affected. */
#ifndef CLI_ROUTE_PREVIEW_H
#define CLI_ROUTE_PREVIEW_H

#include "command.h"
#include "util/arena.h"

enum {
    /* Those of two files fit. */
    ATTRIBUTE_NAMES_MAX = 2 * TIDEGATE_ATTRIBUTES_MAX
};

struct attribute_names {
    size_t count;
    const char *names[ATTRIBUTE_NAMES_MAX + 1]; /* ends with NULL */
};

struct preview {
    const struct command *command; /* for messages about usage */
    const char *path;
    char name[TIDEGATE_NAME_MAX + 1];
    struct tidegate *library;
    struct tidegate_router *router;
    struct attribute_names read; /* by its rules */
    struct arena arena;
    bool lacked_memory;
};

/* `name` may be NULL if the file has one router. Prints any failure, and returns an exit code.
 * Close it even then. */
int preview_open(struct preview *, const struct command *, const char *path, const char *name);

/* Accepts a zeroed one. */
void preview_close(struct preview *);

/* Gives `count` if it is not there. */
size_t attribute_find(const struct attribute_names *, const char *name);

/* Keeps the pointer, unless the name is there already. */
void attribute_add(struct attribute_names *, const char *name);

#endif
