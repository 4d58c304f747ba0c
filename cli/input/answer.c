#include "input/answer.h"

#include "util/number.h"

#include <string.h>

const char *answer_text(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);

    return member && member->type != JSON_NULL ? member->text : NULL;
}

int64_t answer_integer(const struct json *object, const char *key)
{
    const char *text = answer_text(object, key);
    int64_t integer = 0;

    return text && integer_parse(text, &integer) == NUMBER_OK ? integer : 0;
}

bool answer_flag(const struct json *object, const char *key)
{
    const char *text = answer_text(object, key);

    return text && !strcmp(text, "true");
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth. */
void answer_copy(struct tidegate_writer *out, const struct json *value)
{
    if (value->type == JSON_OBJECT || value->type == JSON_ARRAY) {
        (value->type == JSON_OBJECT ? tidegate_write_object : tidegate_write_array)(out,
                                                                                    value->key);
        EACH_JSON (child, value)
            answer_copy(out, child);
        tidegate_write_end(out);
    } else if (value->type == JSON_NUMBER) {
        tidegate_write_number(out, value->key, value->text);
    } else if (value->type == JSON_BOOLEAN) {
        tidegate_write_boolean(out, value->key, *value->text == 't');
    } else {
        tidegate_write_text(out, value->key, value->type == JSON_NULL ? NULL : value->text);
    }
}
