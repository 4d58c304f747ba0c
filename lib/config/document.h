/* A configuration file as a tree, before any key has a meaning. */
#ifndef LIB_CONFIG_DOCUMENT_H
#define LIB_CONFIG_DOCUMENT_H

#include "util/arena.h"

#include <tidegate/base.h>

enum node_kind {
    NODE_BOOLEAN,
    NODE_BARE, /* a number or an unquoted word, as typed */
    NODE_TEXT,
    NODE_GROUP,
    NODE_LIST,
};

struct node {
    enum node_kind kind;
    unsigned line;
    const char *name; /* NULL in a list */
    const char *text; /* of a scalar; a boolean is "true" or "false" */
    size_t count;
    struct node *children;
};

/* `file` names the bytes in messages. The tree lives in `arena`. */
int document_parse(struct arena *, const char *file, const char *bytes, size_t length,
                   struct node *root, struct tidegate_error *);

/* Returns NULL if `group` is NULL or has no such key. */
const struct node *node_member(const struct node *group, const char *name);

#endif
