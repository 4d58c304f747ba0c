/* Prepares a JSON text for Jansson, which gets a masked copy of it. */
#ifndef LIB_REQUESTS_JSON_MASK_H
#define LIB_REQUESTS_JSON_MASK_H

#include "util/arena.h"

#include <tidegate/base.h>

enum {
    JSON_DEPTH_MAX = 32,
    JSON_VALUES_MAX = 2000000,
};

struct json_mask {
    const char *original;
    size_t original_length;
    /* Here a number is null, and a leaf that repeats the previous leaf is 0. A leaf is an object or
     * array with no other inside. */
    char *text;
    size_t length;
    /* The original's numbers in order, with a NUL after each. A true null is an empty entry. */
    char *numbers;
};

/* Refuses a text that is empty, too deep or has too many values. The mask lives in `arena`. */
int json_mask(struct json_mask *, struct arena *, const char *bytes, size_t length,
              struct tidegate_error *);

/* Where a position in the masked text is in the original. It takes as long as json_mask. */
size_t json_mask_locate(struct json_mask *, size_t position);

/* The length of the number in JSON's notation that starts `text`, or 0 if it is malformed. */
size_t json_number_length(const char *text);

#endif
