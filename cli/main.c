#include "command.h"
#include "util/spelling.h"

#include <stdio.h>
#include <string.h>

static const struct command *const commands[] = {
    &check_command,     &pipe_command,   &serve_command,     &status_command,
    &history_command,   &pause_command,  &set_limit_command, &resume_command,
    &reload_command,    &wait_command,   &approve_command,   &abort_command,
    &audit_command,     &ops_command,    &route_command,     &backend_command,
    &unpin_command,     &replay_command, &simulate_command,  &suggest_command,
    &reference_command, &run_command,    &throttle_command,  NULL,
};

static int print_usage(FILE *out, int code)
{
    fputs("Usage: tidegate COMMAND [OPTIONS]\n\n"
          "Runs tidegate's policies for scripts and operators.\n\nCommands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\n`tidegate COMMAND --help` describes one, and `tidegate --version` this release.\n"
          "\nExit codes: 0 done, 1 refused, 2 wrong usage, 3 no daemon answers, 4 no such name,\n"
          "5 done, but something needs attention. From wait: 10 forced commit, 11 rollback.\n",
          out);
    return code;
}

static int run(int argc, char **argv)
{
    if (argc < 2)
        return print_usage(stderr, EXIT_USAGE);
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
        return print_usage(stdout, EXIT_OK);
    if (!strcmp(argv[1], "--version") || (argc == 3 && !strcmp(argv[2], "--version"))) {
        printf("tidegate %s\n", tidegate_version());
        return EXIT_OK;
    }

    struct spelling spelling = {.typed = argv[1]};
    for (const struct command *const *command = commands; *command; command++) {
        if (!strcmp((*command)->name, argv[1]))
            return command_main(*command, argc - 1, argv + 1);
        spelling_consider(&spelling, (*command)->name);
    }
    return command_fail(EXIT_USAGE, "unknown command \"%s\"; the nearest is %s (see --help)",
                        argv[1], spelling.nearest);
}

int main(int argc, char **argv)
{
    int code = run(argc, argv);

    if (fflush(stdout) || ferror(stdout))
        return command_fail(code ? code : EXIT_REFUSED, "cannot write the output: %m");
    return code;
}
