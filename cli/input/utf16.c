#include "input/utf16.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct decoder {
    FILE *source;
    iconv_t converter;
    size_t length;
    char bytes[4096];
};

static ssize_t read_decoded(void *context, char *out, size_t room)
{
    struct decoder *decoder = context;
    char *next = decoder->bytes;
    size_t left = room;

    decoder->length +=
        fread(next + decoder->length, 1, sizeof decoder->bytes - decoder->length, decoder->source);
    if (ferror(decoder->source))
        return -1;
    iconv(decoder->converter, &next, &decoder->length, &out, &left);
    memmove(decoder->bytes, next, decoder->length);
    if (left < room || !decoder->length)
        return (ssize_t)(room - left);
    errno = EILSEQ;
    return -1;
}

static int close_decoder(void *context)
{
    struct decoder *decoder = context;

    iconv_close(decoder->converter);
    free(decoder);
    return 0;
}

FILE *utf16_open(FILE *source)
{
    const cookie_io_functions_t functions = {.read = read_decoded, .close = close_decoder};
    struct decoder *decoder = malloc(sizeof *decoder);

    if (!decoder)
        return NULL;
    *decoder = (struct decoder){source, iconv_open("UTF-8", "UTF-16")};
    if ((intptr_t)decoder->converter == -1) {
        free(decoder);
        return NULL;
    }
    FILE *file = fopencookie(decoder, "r", functions);
    if (!file)
        close_decoder(decoder);
    return file;
}
