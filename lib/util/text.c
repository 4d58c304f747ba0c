#include "util/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Returns the length of the character at `at`, or 0 if it is malformed. */
static size_t decode(const char *at, size_t available, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)*at;

    *character = lead;
    if (lead < 0x80)
        return 1;
    size_t length = 2 + (lead >= 0xE0) + (lead >= 0xF0);
    if (lead < 0xC0 || lead > 0xF4 || length > available)
        return 0;
    *character &= 0xFFU >> (length + 1);
    for (size_t next = 1; next < length; next++) {
        if ((at[next] & 0xC0) != 0x80)
            return 0;
        *character = *character << 6 | (at[next] & 0x3F);
    }
    bool surrogate = *character >= 0xD800 && *character <= 0xDFFF;
    return *character < least[length] || *character > 0x10FFFF || surrogate ? 0 : length;
}

bool text_is_valid(const char *bytes, size_t length)
{
    size_t at = 0;

    while (at < length && (signed char)bytes[at] > 0)
        at++;
    while (at < length) {
        uint32_t character = 0;
        size_t taken = decode(bytes + at, length - at, &character);
        if (!taken || !character)
            return false;
        at += taken;
    }
    return true;
}

void text_printable(char *out, size_t room, const char *text)
{
    size_t left = strlen(text);
    size_t written = 0;

    while (left) {
        uint32_t character = 0;
        char escape[sizeof "\\xff"];
        size_t taken = decode(text, left, &character);
        const char *piece = text;
        size_t length = taken;

        if (!taken || character < 0x20 || (character >= 0x7F && character < 0xA0)) {
            snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)*text);
            piece = *text == '\n' ? "\\n" : escape;
            length = strlen(piece);
            taken = 1;
        }
        if (written + length >= room)
            break;
        memcpy(out + written, piece, length);
        written += length;
        text += taken;
        left -= taken;
    }
    out[written] = '\0';
}

size_t text_bom_length(const char *bytes, size_t length)
{
    return length >= 3 && !memcmp(bytes, "\xEF\xBB\xBF", 3) ? 3 : 0;
}

static ssize_t append(void *cookie, const char *bytes, size_t length)
{
    struct text_stream *stream = cookie;

    if (stream->capacity - stream->length <= length) {
        size_t capacity = 2 * stream->capacity + length;
        char *larger = realloc(stream->text, capacity);

        if (!larger)
            return 0;
        stream->text = larger;
        stream->capacity = capacity;
    }
    *(char *)mempcpy(stream->text + stream->length, bytes, length) = '\0';
    stream->length += length;
    return (ssize_t)length;
}

/* Not open_memstream: when glibc's cannot grow, it drops the text and sets no error. */
bool text_stream_open(struct text_stream *stream)
{
    *stream = (struct text_stream){.text = calloc(1, 1), .capacity = 1};
    if (stream->text)
        stream->file = fopencookie(stream, "w", (cookie_io_functions_t){.write = append});
    if (!stream->file)
        free(stream->text);
    return stream->file != NULL;
}

char *text_stream_finish(struct text_stream *stream)
{
    bool failed = ferror(stream->file);

    if (fclose(stream->file) || failed) {
        free(stream->text);
        return NULL;
    }
    return stream->text;
}
