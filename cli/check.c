#include "command.h"
#include "serve/settings.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    CONFIG
};

static int check_serve_group(void *config_path, struct tidegate_prepare *prepare)
{
    struct serve_plan plan;
    int result = serve_plan_prepare(prepare, config_path, NULL, &plan);

    serve_plan_free(&plan);
    return result;
}

static int run_check(const struct arguments *arguments)
{
    static const struct tidegate_host_group group = {sizeof group, SERVE_GROUP, serve_settings,
                                                     check_serve_group};
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = arguments->options[CONFIG],
        .host_group = &group,
        .log = command_log,
        .context = (void *)arguments->options[CONFIG],
        .ignore_state_dir = true,
    };
    struct tidegate *library = command_open(&options);

    if (!library)
        return EXIT_REFUSED;
    char *settings = tidegate_describe(library);
    tidegate_close(library);
    if (!settings)
        return command_fail(EXIT_REFUSED, "out of memory");
    fputs(settings, stdout);
    free(settings);
    return EXIT_OK;
}

const struct command check_command = {
    .name = "check",
    .summary = "Load a file and its policies, and print the settings in effect.",
    .details = "It changes nothing, so it is safe beside a running host. Exits with 0 if a host\n"
               "would accept the file, or with 1 and the reason on stderr.\n",
    .options = {[CONFIG] = CONFIG_OPTION},
    .run = run_check,
};
