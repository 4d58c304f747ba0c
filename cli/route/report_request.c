/* Which rule one request hits. */
#include "command.h"
#include "output/table.h"
#include "route/reports.h"
#include "util/spelling.h"

#include <stdlib.h>
#include <string.h>

struct given {
    struct attribute_names attributes;
    struct tidegate_text values[ATTRIBUTE_NAMES_MAX];
};

static int read_pairs(const struct command *command, char **pairs, struct given *given)
{
    for (; *pairs; pairs++) {
        char *equals = strchr(*pairs, '=');

        if (!equals || equals == *pairs)
            return command_misused(command, "\"%s\" is not NAME=VALUE", *pairs);
        *equals = '\0';
        size_t index = attribute_find(&given->attributes, *pairs);
        if (index < given->attributes.count)
            return command_misused(command, "the attribute %s is given twice", *pairs);
        given->values[index] = (struct tidegate_text){equals + 1, strlen(equals + 1)};
        attribute_add(&given->attributes, *pairs);
    }
    return EXIT_OK;
}

static void hint_at_unread(const struct preview *preview, const char *name)
{
    struct spelling spelling = {.typed = name};

    for (size_t index = 0; index < preview->read.count; index++)
        spelling_consider(&spelling, preview->read.names[index]);
    command_fail(EXIT_OK, "no rule of %s reads the attribute \"%s\"%s%s", preview->name, name,
                 spelling.nearest ? "; the nearest that one does is " : "",
                 spelling.nearest ? spelling.nearest : "");
}

static void print_route(const struct preview *preview, const struct tidegate_route *route,
                        const char *rule)
{
    if (route->rule)
        print_line("rule %u, %s:%u: %s", route->rule, preview->path, route->line, rule ? rule : "");
    else if (route->line)
        print_line("no rule matches, so the default applies, %s:%u", preview->path, route->line);
    else if (*route->backend)
        print_line("the policy chose, and names no rule");
    else
        print_line("no rule matches, and there is no default");

    if (route->routing == TIDEGATE_SEND)
        print_line("send to %s", route->backend);
    else if (route->routing == TIDEGATE_QUEUE)
        print_line("queue for %s, until a host marks it ready", route->backend);
    else
        print_line("reject%s%s: %s", *route->backend ? " for " : "", route->backend, route->reason);
}

static void reply_explanation(const struct tidegate_route *route, const char *rule,
                              struct tidegate_writer *out)
{
    tidegate_write_text(out, "verdict", tidegate_routing_name(route->routing));
    tidegate_write_text(out, "backend", *route->backend ? route->backend : NULL);
    tidegate_write_text(out, "reason", *route->reason ? route->reason : NULL);
    tidegate_write_optional(out, "rule", route->rule ? (int64_t)route->rule : TIDEGATE_NONE);
    tidegate_write_optional(out, "line", route->line ? (int64_t)route->line : TIDEGATE_NONE);
    tidegate_write_text(out, "text", rule);
}

int report_request(const struct preview *preview, char **pairs, struct tidegate_writer *out)
{
    struct tidegate_route route = {.size = sizeof route};
    struct tidegate_error error;
    struct given given = {0};
    int code = read_pairs(preview->command, pairs, &given);

    if (code)
        return code;
    if (tidegate_router_route(preview->router, given.attributes.count, given.attributes.names,
                              given.values, NULL, &route, &error))
        return command_fail(EXIT_REFUSED, "%s", error.message);
    for (const char *const *name = given.attributes.names; *name; name++)
        if (attribute_find(&preview->read, *name) == preview->read.count)
            hint_at_unread(preview, *name);

    char *rule = tidegate_router_rule_text(preview->router, route.rule);
    if (out)
        reply_explanation(&route, rule, out);
    else
        print_route(preview, &route, rule);
    free(rule);
    return EXIT_OK;
}
