/* Keeping users' text as text. */
#ifndef LIB_UTIL_TEXT_H
#define LIB_UTIL_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Unlike isdigit, whatever the locale and the sign of a char. */
static inline bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

/* Whether these bytes are well-formed UTF-8 with no NUL. */
bool text_is_valid(const char *bytes, size_t length);

/* Copies as much as fits as one printable line: control characters and stray bytes are escaped. */
void text_printable(char *out, size_t room, const char *text);

/* Returns the length of a leading UTF-8 byte order mark, or 0. */
size_t text_bom_length(const char *bytes, size_t length);

/* A string that is built with stdio. It must not move between open and finish. */
struct text_stream {
    FILE *file;
    char *text;
    size_t length;
    size_t capacity;
};

bool text_stream_open(struct text_stream *);

/* Returns the string for the caller to free, or NULL if any write ran out of memory. */
char *text_stream_finish(struct text_stream *);

#endif
