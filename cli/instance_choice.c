#include "instance_choice.h"

#include "util/spelling.h"

#include <stdio.h>
#include <string.h>

struct search {
    struct spelling spelling;
    char *chosen;
    size_t count;
    bool found;
};

static void consider(void *context, const char *name)
{
    struct search *search = context;

    search->count++;
    if (search->found)
        return;
    spelling_consider(&search->spelling, name);
    search->found = !strcmp(name, search->spelling.typed);
    if (search->found || search->spelling.nearest == name) {
        snprintf(search->chosen, TIDEGATE_NAME_MAX + 1, "%s", name);
        search->spelling.nearest = search->chosen;
    }
}

int instance_choose(const struct command *command, struct tidegate *library, const char *path,
                    const char *noun, const char *name, char chosen[TIDEGATE_NAME_MAX + 1])
{
    struct search search = {{.typed = name ? name : ""}, chosen};
    char section[16];

    *chosen = '\0';
    snprintf(section, sizeof section, "%ss", noun);
    tidegate_each_instance(library, section, consider, &search);
    if (!search.count)
        return command_fail(EXIT_NOT_FOUND, "%s has no %s", path, noun);
    if (!name && search.count > 1)
        return command_misused(command, "%s has %zu %s, so name one, such as %s", path,
                               search.count, section, chosen);
    if (name && !search.found)
        return command_fail(EXIT_NOT_FOUND, "%s has no %s \"%.200s\"; the nearest is %s", path,
                            noun, name, chosen);
    return EXIT_OK;
}
