#include "serve/command_line.h"

#include <string.h>

const struct tidegate_setting text_element = TIDEGATE_SETTING("text", TIDEGATE_TEXT);

int command_line_check(struct tidegate_prepare *prepare, const struct tidegate_value *list)
{
    if (!list->count || !*list->items[0]->text)
        return prepare->refuse(prepare, list, "needs a program: [\"program\", \"argument\"]");
    if (list->count > COMMAND_WORDS_MAX)
        return prepare->refuse(prepare, list, "has more than %d words", COMMAND_WORDS_MAX);
    if (list->count == 1 && strchr(list->items[0]->text, ' '))
        prepare->warn(prepare, list, "no shell splits this; give each argument as its own string");
    return TIDEGATE_OK;
}
