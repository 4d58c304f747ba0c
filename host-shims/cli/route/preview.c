/* A rule's text is cut from the settings in effect: one key a line, indented by depth. */
#include "route/preview.h"

#include "choice.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

enum indent {
    ROUTER_KEY = 4,
    RULE = 6,
};

#define EACH_RULE_LINE(line, preview)                                                              \
    for (const char *(line) = (preview)->rules; (line) && indent_of(line) >= RULE;                 \
         (line) = next_line(line))

static size_t indent_of(const char *line)
{
    return strspn(line, " ");
}

static const char *next_line(const char *line)
{
    return strchr(line, '\n') + 1;
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

size_t attribute_find(const struct attribute_names *attributes, const char *name)
{
    size_t index = 0;

    while (index < attributes->count && strcmp(attributes->names[index], name) != 0)
        index++;
    return index;
}

void attribute_add(struct attribute_names *attributes, const char *name)
{
    if (attribute_find(attributes, name) == attributes->count &&
        attributes->count < ATTRIBUTE_NAMES_MAX)
        attributes->names[attributes->count++] = name;
}

static const char *find_rules(const char *settings, const char *name)
{
    char opening[TIDEGATE_NAME_MAX + sizeof "\n   = {\n"];
    const char *line = strstr(settings, "\nrouters = {\n");

    snprintf(opening, sizeof opening, "\n  %s = {\n", name);
    line = line ? strstr(line, opening) : NULL;
    if (!line)
        return NULL;
    for (line += strlen(opening); indent_of(line) >= ROUTER_KEY; line = next_line(line))
        if (starts_with(line, "    rules = ("))
            return next_line(line);
    return NULL;
}

static void note_attribute(void *context, const char *name)
{
    struct preview *preview = context;
    const char *copy = arena_copy(&preview->arena, name);

    if (copy)
        attribute_add(&preview->read, copy);
    preview->lacked_memory |= !copy;
}

char *preview_rule_text(const struct preview *preview, uint32_t number)
{
    struct text_stream stream;
    uint32_t seen = 0;

    if (!number || !preview->rules || !text_stream_open(&stream))
        return NULL;
    EACH_RULE_LINE (line, preview) {
        size_t indent = indent_of(line);
        const char *text = line + indent;

        seen += indent == RULE && *text == '{';
        if (seen == number && indent == RULE)
            fputs(*text == '{' ? "{ " : "}", stream.file);
        else if (seen == number)
            fprintf(stream.file, "%.*s ", (int)strcspn(text, "\n"), text);
    }
    return text_stream_finish(&stream);
}

int preview_open(struct preview *preview, const char *path, const char *name)
{
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = path,
        .log = command_log,
        .peek_state_dir = true,
    };

    *preview = (struct preview){.path = path, .library = command_open(&options)};
    int code = preview->library ? instance_choose(&route_command, preview->library, path, "router",
                                                  name, preview->name)
                                : EXIT_REFUSED;
    if (code)
        return code;
    preview->router = tidegate_router_open(preview->library, preview->name);
    preview->settings = tidegate_describe(preview->library);
    if (preview->settings)
        preview->rules = find_rules(preview->settings, preview->name);
    if (!preview->router || !preview->settings ||
        tidegate_router_each_attribute(preview->router, note_attribute, preview, NULL) ||
        preview->lacked_memory)
        return command_fail(EXIT_REFUSED, "out of memory");
    return EXIT_OK;
}

void preview_close(struct preview *preview)
{
    tidegate_close(preview->library);
    free(preview->settings);
    arena_free(&preview->arena);
}
