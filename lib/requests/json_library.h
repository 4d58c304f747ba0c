/* The two things that Jansson does for us: parsing, and escaping strings. */
#ifndef LIB_REQUESTS_JSON_LIBRARY_H
#define LIB_REQUESTS_JSON_LIBRARY_H

#include <tidegate/host/requests.h>

enum {
    JSON_ESCAPE_BYTES_MAX = 1024,
    JSON_ESCAPE_GROWTH = 6, /* one byte can become \u001F */
};

/* Parses one JSON value and visits it, in the text's order. Its numbers must be integers and its
 * depth must be bounded: see json_tree.c. Strings last only until this returns. */
int json_library_parse(const char *bytes, size_t length, const struct tidegate_visitor *,
                       void *context, struct tidegate_error *);

/* Escapes at most JSON_ESCAPE_BYTES_MAX bytes of ASCII, with no quotes around them. `out` has room
 * for JSON_ESCAPE_GROWTH times as many, and two more. Returns the length, or 0 for no memory. */
size_t json_library_escape(char *out, const char *ascii, size_t length);

#endif
