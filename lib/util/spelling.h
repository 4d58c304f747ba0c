/* Finding the name that a user meant. */
#ifndef LIB_UTIL_SPELLING_H
#define LIB_UTIL_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

/* Start with only `typed` set. */
struct spelling {
    const char *typed;
    const char *nearest; /* NULL until a name has been considered */
    size_t distance;
};

void spelling_consider(struct spelling *, const char *known);

/* Whether the typed name is more likely a slip than another word. */
bool spelling_is_near_miss(const struct spelling *);

#endif
