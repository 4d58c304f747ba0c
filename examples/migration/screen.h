/* Standard output: colour, bars and wrapping on a terminal, plain lines elsewhere. */
#ifndef MIGRATION_SCREEN_H
#define MIGRATION_SCREEN_H

#include <tidegate/base.h>

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_GOOD,
    STYLE_BAD,
    STYLE_NOTE,
    STYLE_HOLD,
    STYLE_LOAD,
    STYLE_LIMIT,
};

/* The terminal's width now, or 0 if there is no terminal. */
int screen_columns(void);

/* One line, wrapped between words on a terminal. */
void screen_say(enum style, const char *format, ...) TIDEGATE_PRINTF(2, 3);

/* A heading, after an empty line. */
void screen_title(const char *title);

/* Takes exactly `width` columns, of which `share` are filled. */
void screen_bar(enum style, double share, int width);

void screen_end_line(void);

#endif
