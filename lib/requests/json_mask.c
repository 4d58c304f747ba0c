/* One pass over the text does three things. It checks no grammar, and never turns bad JSON into
 * good, so Jansson alone decides what is JSON.
 *
 * It counts values and depth, so that an oversized text is refused before Jansson allocates.
 *
 * It sets each number aside, because Jansson would round 9007199254740993.0, refuse 1e999 and
 * consult the host's locale. The mask is null, for which Jansson allocates nothing.
 *
 * It drops each leaf whose masked text is that of the previous leaf. A large cut-over is mostly
 * {"frontier":N} again and again, and each would cost Jansson a hash table. */
#include "requests/json_mask.h"

#include "util/error.h"
#include "util/text.h"

#include <string.h>
#include <sys/param.h>

#define DIGITS "0123456789"
#define NUMBER_MASK "null"
/* The space keeps it from joining what follows into one number. */
#define REPEAT_MASK "0 "
/* No JSON has this outside a string. */
#define INVALID '?'

enum {
    NUMBER_MASK_BYTES = sizeof NUMBER_MASK - 1,
    REPEAT_MASK_BYTES = sizeof REPEAT_MASK - 1,
};

size_t json_number_length(const char *text)
{
    const char *at = text + (*text == '-');
    size_t digits = *at == '0' ? 1 : strspn(at, DIGITS);

    at += digits;
    if (digits && *at == '.') {
        digits = strspn(++at, DIGITS);
        at += digits;
    }
    if (digits && (*at == 'e' || *at == 'E')) {
        at += 1 + (at[1] == '-' || at[1] == '+');
        digits = strspn(at, DIGITS);
        at += digits;
    }
    return digits && !(*at && strchr(DIGITS ".eE+-", *at)) ? (size_t)(at - text) : 0;
}

struct pass {
    const char *in; /* ends with a NUL, at `end` */
    const char *end;
    char *out;
    char *numbers;
    long values;
    long depth;
    bool may_be_key; /* a string has come since the last colon */
    char *open_leaf; /* the last opening bracket, until any closing one */
    const char *last_leaf;
    size_t last_leaf_length;
};

static void copy_string(struct pass *pass)
{
    const char *at = pass->in + 1;

    for (; at < pass->end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < pass->end;
    at += at < pass->end;
    pass->out = mempcpy(pass->out, pass->in, (size_t)(at - pass->in));
    pass->in = at;
}

static void set_aside(struct pass *pass, size_t kept, size_t taken)
{
    memmove(pass->numbers, pass->in, kept);
    pass->numbers += kept;
    *pass->numbers++ = '\0';
    pass->in += taken;
    pass->out = mempcpy(pass->out, NUMBER_MASK, NUMBER_MASK_BYTES);
}

static void mask_number(struct pass *pass)
{
    size_t length = json_number_length(pass->in);

    if (length) {
        set_aside(pass, length, length);
    } else {
        *pass->out++ = INVALID;
        pass->in += strspn(pass->in, DIGITS ".eE+-");
    }
}

static void close_leaf(struct pass *pass)
{
    size_t length = (size_t)(pass->out - pass->open_leaf);

    if (pass->last_leaf && length == pass->last_leaf_length &&
        !memcmp(pass->open_leaf, pass->last_leaf, length)) {
        pass->out = mempcpy(pass->open_leaf, REPEAT_MASK, REPEAT_MASK_BYTES);
    } else {
        pass->last_leaf = pass->open_leaf;
        pass->last_leaf_length = length;
    }
    pass->open_leaf = NULL;
}

static void copy_byte(struct pass *pass)
{
    char byte = *pass->in++;

    /* Jansson would blame a string for such a byte, or pass over a NUL. */
    *pass->out++ = (char)((signed char)byte > 0 ? byte : INVALID);
    if (byte == '{' || byte == '[') {
        pass->open_leaf = pass->out - 1;
        pass->depth++;
        pass->values++;
    } else if (byte == '}' || byte == ']') {
        pass->depth--;
        if (pass->open_leaf)
            close_leaf(pass);
    } else if (byte == ':') {
        pass->values -= pass->may_be_key;
        pass->may_be_key = false;
    } else if (byte == 't' || byte == 'f') {
        pass->values++; /* true and false have one of these each */
    }
}

static void step(struct pass *pass)
{
    if (*pass->in == '"') {
        copy_string(pass);
        pass->may_be_key = true;
        pass->values++;
    } else if (*pass->in == '-' || is_digit(*pass->in)) {
        mask_number(pass);
        pass->values++;
    } else if (*pass->in == 'n' && !strncmp(pass->in, NUMBER_MASK, NUMBER_MASK_BYTES)) {
        set_aside(pass, 0, NUMBER_MASK_BYTES);
        pass->values++;
    } else {
        copy_byte(pass);
    }
}

/* Also finds where `position` in the masked text came from. Since a repeat moves the output back,
 * that is in the last step that starts at or before it. */
static int run_pass(struct json_mask *mask, size_t *position, struct tidegate_error *error)
{
    /* The numbers overwrite this copy of the original, which is read ahead of them. One byte's lead
     * is enough, because another byte separates any two numbers. */
    char *copy = mask->numbers + 1;
    struct pass pass = {copy, copy + mask->original_length, mask->text, mask->numbers};
    const size_t wanted = *position;

    *(char *)mempcpy(copy, mask->original, mask->original_length) = '\0';
    memset(copy, ' ', text_bom_length(copy, mask->original_length));
    if (strspn(copy, " \t\r\n\v\f") == mask->original_length)
        return error_set(error, TIDEGATE_BAD_REQUEST, "not JSON: it is empty");
    for (;; step(&pass)) {
        mask->length = (size_t)(pass.out - mask->text);
        if (mask->length <= wanted)
            *position = (size_t)(pass.in - copy) + wanted - mask->length;
        if (pass.depth > JSON_DEPTH_MAX)
            return error_set(error, TIDEGATE_BAD_REQUEST, "JSON nests more than %d deep",
                             JSON_DEPTH_MAX);
        if (pass.values > JSON_VALUES_MAX)
            return error_set(error, TIDEGATE_TOO_LARGE, "more than %d JSON values",
                             JSON_VALUES_MAX);
        if (pass.in == pass.end)
            return TIDEGATE_OK;
    }
}

int json_mask(struct json_mask *mask, struct arena *arena, const char *bytes, size_t length,
              struct tidegate_error *error)
{
    size_t most_numbers = MIN(length / 2, JSON_VALUES_MAX) + 1;
    size_t position = 0;

    *mask = (struct json_mask){
        .original = bytes,
        .original_length = length,
        .text = arena_reserve(arena, length + most_numbers * (NUMBER_MASK_BYTES - 1)),
        .numbers = arena_reserve(arena, length + 2),
    };
    return mask->text && mask->numbers ? run_pass(mask, &position, error) : error_no_memory(error);
}

size_t json_mask_locate(struct json_mask *mask, size_t position)
{
    (void)run_pass(mask, &position, NULL);
    return position;
}
