#include "input/lines.h"

#include "input/utf16.h"
#include "util/error.h"
#include "util/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool lines_open(struct lines *lines, const char *path, size_t length_max,
                struct tidegate_error *error)
{
    bool is_stdin = !strcmp(path, "-");
    FILE *source = is_stdin ? stdin : fopen(path, "re");

    *lines = (struct lines){is_stdin ? "stdin" : path, source, NULL, length_max, error};
    if (!source)
        return error_false(error, "cannot open %s: %m", path);

    /* UTF-16's byte order mark starts with one of these, and UTF-8 has neither. */
    int first = ungetc(getc(source), source);
    lines->file = first == 0xFE || first == 0xFF ? utf16_open(source) : source;
    if (!lines->file || ferror(source))
        return error_false(error, "cannot read %s: %m", lines->name);
    lines->text = malloc(length_max + sizeof "\n");
    return lines->text || error_false(error, "out of memory");
}

void lines_close(struct lines *lines)
{
    if (lines->file && lines->file != lines->source)
        fclose(lines->file);
    if (lines->source && lines->source != stdin)
        fclose(lines->source);
    free(lines->text);
}

bool lines_fault(struct lines *lines, size_t line, const char *format, ...)
{
    va_list arguments;

    if (lines->error->code)
        return false;
    va_start(arguments, format);
    error_format_list(lines->error, TIDEGATE_BAD_REQUEST, format, arguments);
    va_end(arguments);
    error_prefix(lines->error, "%s:%zu: ", lines->name, line);
    return false;
}

static bool read_line(struct lines *lines)
{
    FILE *file = lines->file;
    char *text = lines->text;
    size_t length = 0;
    int byte = 0;

    while ((byte = getc_unlocked(file)) > 0 && byte != '\n' && byte != '\r') {
        if (length == lines->length_max)
            return lines_fault(lines, lines->number, "the line is over %zu bytes",
                               lines->length_max);
        text[length++] = (char)byte;
    }
    if (!byte)
        return lines_fault(lines, lines->number,
                           "a NUL byte: this is compressed, not text, or UTF-16 with no BOM; "
                           "save it as UTF-8");
    if (byte == EOF && ferror(file) && errno == EILSEQ)
        return lines_fault(lines, lines->number, "the UTF-16 is broken or cut short");
    if (byte == EOF && ferror(file))
        return error_false(lines->error, "cannot read %s: %m", lines->name);
    if (byte == EOF && !length)
        return false;
    if (byte == '\r' && (byte = getc_unlocked(file)) != '\n')
        ungetc(byte, file);

    /* On any line, because files get joined. */
    size_t bom = text_bom_length(text, length);
    if (bom)
        memmove(text, text + bom, length -= bom);
    lines->length = (size_t)(stpcpy(text + length, "\n") - text);
    return true;
}

bool lines_next(struct lines *lines)
{
    if (lines->error->code)
        return false;
    if (lines->is_held) {
        lines->is_held = false;
        return true;
    }
    lines->number++;
    return read_line(lines);
}

bool lines_is_blank(const struct lines *lines)
{
    return lines->text[strspn(lines->text, " \t")] == '\n';
}

bool lines_next_filled(struct lines *lines)
{
    while (lines_next(lines))
        if (!lines_is_blank(lines))
            return true;
    return false;
}
