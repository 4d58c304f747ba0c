#include "route/preview.h"

#include "fleet/outsider.h"
#include "instance_choice.h"

#include <string.h>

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

static void note_attribute(void *context, const char *name)
{
    struct preview *preview = context;
    const char *copy = arena_copy(&preview->arena, name);

    if (copy)
        attribute_add(&preview->read, copy);
    preview->lacked_memory |= !copy;
}

/* Or its `after` rules would wait for news of the fleet. This fails for the other kinds of gate. */
static void settle_for_store(void *library, const char *name)
{
    const struct tidegate_cutover_news none = {sizeof none, .is_complete = true};
    struct tidegate_gate *gate = tidegate_gate_open(library, name);

    if (gate && !tidegate_cutover_learn(gate, TIDEGATE_NOW, &none, NULL))
        command_fail(EXIT_OK, "gate %s: of the fleet's commits, this sees only those in state_dir",
                     name);
    tidegate_gate_close(gate);
}

int preview_open(struct preview *preview, const struct command *command, const char *path,
                 const char *name)
{
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = path,
        .log = command_log,
        .host_group = outsider_group(path),
        .peek_state_dir = true,
    };

    *preview =
        (struct preview){.command = command, .path = path, .library = command_open(&options)};
    int code = preview->library
                   ? instance_choose(command, preview->library, path, "router", name, preview->name)
                   : EXIT_REFUSED;
    if (code)
        return code;
    if (options.host_group)
        tidegate_each_instance(preview->library, "gates", settle_for_store, preview->library);
    preview->router = tidegate_router_open(preview->library, preview->name);
    if (!preview->router ||
        tidegate_router_each_attribute(preview->router, note_attribute, preview, NULL) ||
        preview->lacked_memory)
        return command_fail(EXIT_REFUSED, "out of memory");
    return EXIT_OK;
}

void preview_close(struct preview *preview)
{
    tidegate_close(preview->library);
    arena_free(&preview->arena);
}
