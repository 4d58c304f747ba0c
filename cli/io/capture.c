#include "io/capture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void capture_append(struct capture *capture, const char *bytes, size_t length)
{
    if (capture->overflowed)
        return;
    capture->overflowed = length > capture->most - capture->length;
    length = MIN(length, capture->most - capture->length);

    size_t needed = capture->length + length + 1;
    if (needed > capture->capacity) {
        size_t capacity = MIN(MAX(needed, 2 * capture->capacity), capture->most + 1);
        char *grown = realloc(capture->bytes, capacity);
        if (!grown) {
            capture->overflowed = true;
            return;
        }
        capture->bytes = grown;
        capture->capacity = capacity;
    }
    memcpy(capture->bytes + capture->length, bytes, length);
    capture->length += length;
    capture->bytes[capture->length] = '\0';
}

const char *capture_text(const struct capture *capture)
{
    return capture->bytes ? capture->bytes : "";
}
