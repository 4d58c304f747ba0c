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
