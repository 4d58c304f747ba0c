#include "lines.h"

#include "error.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

bool lines_open(struct lines *lines, const char *path, struct tidegate_error *error)
{
    bool is_stdin = !strcmp(path, "-");

    *lines = (struct lines){is_stdin ? "stdin" : path, is_stdin ? stdin : fopen(path, "re"), error};
    if (!lines->file)
        return error_false(error, "cannot open %s: %m", path);
    lines->text = malloc(INPUT_LINE_MAX + sizeof "\n");
    return lines->text || error_false(error, "out of memory");
}

void lines_close(struct lines *lines)
{
    if (lines->file && lines->file != stdin)
        fclose(lines->file);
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
        if (length == INPUT_LINE_MAX)
            return lines_fault(lines, lines->number, "the line is over %d bytes", INPUT_LINE_MAX);
        text[length++] = (char)byte;
    }
    if (!byte)
        return lines_fault(lines, lines->number,
                           "a NUL byte: this is UTF-16, compressed or not text; save it as UTF-8");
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
