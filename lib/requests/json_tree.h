/* A parsed JSON text. Numbers stay as typed, so that each field can read its own exactly. */
#ifndef LIB_REQUESTS_JSON_TREE_H
#define LIB_REQUESTS_JSON_TREE_H

#include "util/arena.h"

#include <tidegate/base.h>

enum json_type {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_OBJECT,
    JSON_ARRAY,
};

struct json {
    enum json_type type;
    uint32_t count;   /* of children */
    const char *key;  /* in an object */
    const char *text; /* of a scalar; UTF-8 with no NUL inside */
    struct json *first;
    struct json *next;
};

/* Accepts a NULL parent. */
#define EACH_JSON(child, parent)                                                                   \
    for (const struct json *(child) = (parent) ? (parent)->first : NULL; (child);                  \
         (child) = (child)->next)

/* The tree lives in `arena`. An object may not have a key twice. */
int json_parse(struct arena *, const char *bytes, size_t length, const struct json **root,
               struct tidegate_error *);

/* Returns NULL if `object` is NULL, is no object, or lacks the key. */
const struct json *json_member(const struct json *object, const char *key);

#endif
