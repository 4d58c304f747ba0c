/* `tidegate route`. */
#include "command.h"
#include "route/reports.h"

#include <stdio.h>
#include <string.h>

enum {
    CONFIG,
    SAMPLE,
    COMPARE,
    JSON,
};

static int report(const struct arguments *arguments, const struct preview *preview, char **pairs,
                  struct tidegate_writer *out)
{
    const char *const *options = arguments->options;
    struct preview other = {0};

    if (!options[SAMPLE])
        return report_request(preview, pairs, out);
    int code = options[COMPARE]
                   ? preview_open(&other, arguments->command, options[COMPARE], preview->name)
                   : EXIT_OK;
    if (!code)
        code = report_sample(preview, options[COMPARE] ? &other : NULL, options[SAMPLE], out);
    preview_close(&other);
    return code;
}

static int report_as_json(const struct arguments *arguments, const struct preview *preview,
                          char **pairs)
{
    struct tidegate_writer *out = tidegate_writer_open();

    if (!out)
        return command_fail(EXIT_REFUSED, "out of memory");
    tidegate_write_text(out, "router", preview->name);
    int code = report(arguments, preview, pairs, out);
    if (!code)
        code = command_print_json(out);
    tidegate_writer_close(out);
    return code;
}

static int run_route(const struct arguments *arguments)
{
    const char *const *options = arguments->options;
    char **pairs = arguments->operands;
    const char *name = *pairs && !strchr(*pairs, '=') ? *pairs++ : NULL;
    struct preview preview;

    if (options[COMPARE] && !options[SAMPLE])
        return command_misused(arguments->command, "--compare needs --sample");
    if (options[SAMPLE] && *pairs)
        return command_misused(arguments->command, "give either NAME=VALUE or --sample");
    int code = preview_open(&preview, arguments->command, options[CONFIG], name);
    if (!code)
        code = options[JSON] ? report_as_json(arguments, &preview, pairs)
                             : report(arguments, &preview, pairs, NULL);
    preview_close(&preview);
    return code;
}

const struct command route_command = {
    .name = "route",
    .operands = "[ROUTER] [NAME=VALUE...]",
    .most_operands = ATTRIBUTE_NAMES_MAX,
    .summary = "Explain where a request would go, or a sample of them.",
    .details =
        "It changes nothing, so it is safe beside a running host. It follows the commits in the\n"
        "store, but does not see a host's pins or backend states. A rejection exits with 0 too.\n\n"
        "A sample is CSV with a header of attribute names, or JSON lines: each an object of\n"
        "attributes, or a whole route request.\n",
    .options =
        {
            [CONFIG] = CONFIG_OPTION,
            [SAMPLE] = {"sample", 0, "FILE", "count where these requests go; - is stdin"},
            [COMPARE] = {"compare", 0, "FILE", "and what this other configuration would move"},
            [JSON] = {"json", 0, NULL, "print JSON"},
        },
    .run = run_route,
};
