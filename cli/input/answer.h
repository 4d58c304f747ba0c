/* Reading a host's JSON answer, live or saved. */
#ifndef CLI_INPUT_ANSWER_H
#define CLI_INPUT_ANSWER_H

#include "requests/json_tree.h"

#include <tidegate/host/writer.h>

/* A member of an answer as text; NULL when it is absent or null. */
const char *answer_text(const struct json *object, const char *key);
int64_t answer_integer(const struct json *object, const char *key);
bool answer_flag(const struct json *object, const char *key);

/* Writes a parsed value, under its own key. */
void answer_copy(struct tidegate_writer *, const struct json *);

#endif
