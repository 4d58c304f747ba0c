/* tidegate_describe spells every value in one way, with one key or list item to a line. Each line
 * is hashed with its place in the tree, and the hashes are added up, so their order is lost. */
#include "fleet/digest.h"

#include <endian.h>
#include <inttypes.h>
#include <sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum place {
    AT_TOP,
    IN_SERVE,
    IN_SERVE_MONITORS,
    IN_LIBRARY,
    IGNORED,
};

static uint64_t hash_of(uint64_t parent, uint64_t position, const char *text, size_t length)
{
    const uint64_t place[] = {htole64(parent), htole64(position)};
    uint8_t bytes[SHA256_DIGEST_LENGTH];
    uint64_t hash = 0;
    SHA2_CTX context;

    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)place, sizeof place);
    SHA256Update(&context, (const uint8_t *)text, length);
    SHA256Final(bytes, &context);
    memcpy(&hash, bytes, sizeof hash);
    return le64toh(hash);
}

static bool starts_with(const char *line, const char *start)
{
    return !strncmp(line, start, strlen(start));
}

static enum place place_of(const char *line, enum place parent)
{
    switch (parent) {
    case AT_TOP:
        if (starts_with(line, "serve = "))
            return IN_SERVE;
        return starts_with(line, "state_dir = ") ? IGNORED : IN_LIBRARY;
    case IN_SERVE:
        return starts_with(line, "monitors = ") ? IN_SERVE_MONITORS : IGNORED;
    case IN_SERVE_MONITORS:
        return starts_with(line, "token_file = \"") || starts_with(line, "ca_file = \"") ? IGNORED
                                                                                         : parent;
    default:
        return parent;
    }
}

/* Not the policy's path or its file's digest, which differ between machines and architectures. */
static uint64_t hash_of_comment(const char *line)
{
    const char *end = starts_with(line, "# policy ") ? strstr(line, ", from ") : NULL;

    return end ? hash_of(0, 0, line, (size_t)(end - line)) : 0;
}

static size_t length_without_comment(const char *line)
{
    static const char comment[] = "  # default";
    size_t length = strlen(line);
    size_t shorter = length - strlen(comment);

    return length > strlen(comment) && !strcmp(line + shorter, comment) ? shorter : length;
}

/* Takes lines from `rest` up to the end of the group or list that is open. */
static uint64_t sum_of_items(char **rest, uint64_t parent, enum place within, bool is_list)
{
    uint64_t sum = 0;

    for (uint64_t position = 1; *rest; position++) {
        const char *line = strsep(rest, "\n");

        line += strspn(line, " ");
        if (!*line || *line == '}' || *line == ')')
            break;
        if (*line == '#') {
            sum += hash_of_comment(line);
            continue;
        }
        size_t length = length_without_comment(line);
        char last = line[length - 1];
        enum place place = place_of(line, within);
        uint64_t hash = hash_of(parent, is_list ? position : 0, line, length);

        if (place != IGNORED && place != IN_SERVE && within != IN_SERVE)
            sum += hash;
        if (last == '{' || last == '(')
            sum += sum_of_items(rest, hash, place, last == '(');
    }
    return sum;
}

struct digest digest_of_settings(struct tidegate *library)
{
    struct digest digest = {""};
    char *text = tidegate_describe(library);
    char *rest = text;

    if (text)
        snprintf(digest.text, sizeof digest.text, "%016" PRIx64,
                 sum_of_items(&rest, 0, AT_TOP, false));
    free(text);
    return digest;
}
