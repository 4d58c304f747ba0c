/* A command in the configuration: a list of a program and its arguments. */
#ifndef CLI_SERVE_COMMAND_LINE_H
#define CLI_SERVE_COMMAND_LINE_H

#include <tidegate/settings.h>

enum {
    COMMAND_WORDS_MAX = 64
};

/* The member of a list or map of text. */
extern const struct tidegate_setting text_element;

int command_line_check(struct tidegate_prepare *, const struct tidegate_value *list);

#endif
