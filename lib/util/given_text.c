#include "util/given_text.h"

#include "util/error.h"
#include "util/text.h"

#include <string.h>

int given_text_check(const char *text, const char *what, size_t most, struct tidegate_error *error)
{
    size_t length = strnlen(text, most + 1);

    if (length > most)
        return error_set(error, TIDEGATE_TOO_LARGE, "%s is at most %zu bytes", what, most);
    if (!text_is_valid(text, length))
        return error_set(error, TIDEGATE_BAD_REQUEST, "%s is not UTF-8", what);
    return TIDEGATE_OK;
}

int given_name_check(const char *name, const char *what, size_t most, struct tidegate_error *error)
{
    if (!name || !*name)
        return error_set(error, TIDEGATE_BAD_REQUEST, "%s is empty", what);
    return given_text_check(name, what, most, error);
}
