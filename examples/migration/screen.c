#include "screen.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    USUAL_COLUMNS = 80,
    LINE_ROOM = 2048,
};

/* NULL when unset or empty, which mean the same. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

int screen_columns(void)
{
    const char *type = variable("TERM");
    struct winsize size;

    if (!type || !strcmp(type, "dumb") || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
        return 0;
    return size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

static bool speaks_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *locale = variable(names[i]);
        if (locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

static void set_style(enum style style)
{
    static const int codes[] = {
        [STYLE_PLAIN] = 0, [STYLE_HEADING] = 1, [STYLE_GOOD] = 32, [STYLE_BAD] = 31,
        [STYLE_NOTE] = 33, [STYLE_HOLD] = 35,   [STYLE_LOAD] = 34, [STYLE_LIMIT] = 36,
    };

    if (screen_columns() && !variable("NO_COLOR"))
        printf("\033[%dm", codes[style]);
}

static void print_wrapped(const char *text, size_t columns)
{
    while (columns && strlen(text) > columns) {
        const char *space = memrchr(text, ' ', columns + 1);
        if (!space)
            space = strchr(text, ' ');
        if (!space)
            break;
        printf("%.*s\n", (int)(space - text), text);
        text = space + 1;
    }
    printf("%s", text);
}

void screen_say(enum style style, const char *format, ...)
{
    char line[LINE_ROOM];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    set_style(style);
    print_wrapped(line, (size_t)screen_columns());
    set_style(STYLE_PLAIN);
    screen_end_line();
}

void screen_title(const char *title)
{
    screen_end_line();
    screen_say(STYLE_HEADING, "%s", title);
}

void screen_bar(enum style style, double share, int width)
{
    static const char *const blocks[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    static const char *const letters[] = {" ", ".", ".", ".", ":", ":", ":", ":", "#"};
    const char *const *cells = speaks_utf8() ? blocks : letters;
    double eighths = ceil(share * width * 8);

    set_style(style);
    for (int column = 0; column < width; column++)
        printf("%s", cells[(int)fmax(0, fmin(8, eighths - column * 8))]);
    set_style(STYLE_PLAIN);
}

void screen_end_line(void)
{
    putchar('\n');
    (void)fflush(stdout);
}
