/* The two things that Jansson does for us: parsing, and escaping strings. */
#ifndef LIB_REQUESTS_JSON_LIBRARY_H
#define LIB_REQUESTS_JSON_LIBRARY_H

#include "requests/json_mask.h"

#include <tidegate/host/requests.h>

/* Parses a masked text and visits it, in the text's order. Strings last as long as `arena`. */
int json_library_parse(struct json_mask *, struct arena *, const struct tidegate_visitor *,
                       void *context, struct tidegate_error *);

/* How an ASCII character other than NUL is written inside a JSON string. */
const char *json_library_escape(char ascii);

#endif
