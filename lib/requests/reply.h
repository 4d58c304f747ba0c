/* Writing an answer. A NULL key adds an item to an array. */
#ifndef LIB_REQUESTS_REPLY_H
#define LIB_REQUESTS_REPLY_H

#include "requests/json_tree.h"

#include <tidegate/monitor.h>
#include <yajl/yajl_gen.h>

void reply_null(yajl_gen, const char *key);
void reply_boolean(yajl_gen, const char *key, bool value);
void reply_integer(yajl_gen, const char *key, int64_t value);
/* Null for TIDEGATE_NONE. */
void reply_unless_none(yajl_gen, const char *key, int64_t value);
/* Null when `text` is NULL, or the reading is missing. */
void reply_text(yajl_gen, const char *key, const char *text);
void reply_reading(yajl_gen, const char *key, struct tidegate_reading);
/* A parsed value, under its own key. */
void reply_copy(yajl_gen, const struct json *);

/* End these with yajl_gen_map_close and yajl_gen_array_close. */
void reply_object(yajl_gen, const char *key);
void reply_array(yajl_gen, const char *key);

/* All that has been written, until the next write. */
const char *reply_so_far(yajl_gen);

#endif
