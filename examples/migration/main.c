#include "demo.h"
#include "failure.h"
#include "interrupt.h"
#include "workspace.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2,
    SHORTEST = 2,
    USUAL = 44,
    LONGEST = 300,
};

struct choices {
    double seconds;
    bool wants_help;
};

static void print_help(void)
{
    printf("Usage: tidegate-demo [--seconds N]\n\n"
           "Moves a table between two SQLite stores while clients read and write it. A rehearsal\n"
           "compares two policies with fixed limits, takes an edited file, refuses a broken one\n"
           "and swaps the policy. The migration then copies, waits for the gate, reroutes the\n"
           "clients, and checks that every acknowledged write is there.\n\n"
           "  --seconds N  Rough time under load, from %d to %d. Default: %d.\n"
           "  -h, --help   Print this.\n\n"
           "It works in a folder under TMPDIR, which it removes. NO_COLOR turns colour off.\n"
           "Exits with 0, with 1 if it or one of its checks fails, or with 2 on bad usage.\n",
           SHORTEST, LONGEST, USUAL);
}

static bool read_seconds(const char *text, double *seconds)
{
    char *end = NULL;

    *seconds = strtod(text, &end);
    return !*end && *seconds >= SHORTEST && *seconds <= LONGEST;
}

static bool parse(int argc, char **argv, struct choices *choices, struct tidegate_error *error)
{
    static const struct option options[] = {
        {"seconds", required_argument, NULL, 's'}, {"help", no_argument, NULL, 'h'}, {0}};

    for (;;) {
        const char *word = argv[optind];
        int option = getopt_long(argc, argv, "+:h", options, NULL);
        if (option == -1)
            return optind >= argc || failure(error, "unexpected argument \"%s\"", argv[optind]);
        if (option == '?')
            return failure(error, "unknown option \"%s\"", word);
        if (option == ':')
            return failure(error, "--seconds needs a number");
        if (option == 'h')
            choices->wants_help = true;
        else if (!read_seconds(optarg, &choices->seconds))
            return failure(error, "--seconds must be a number from %d to %d, not \"%s\"", SHORTEST,
                           LONGEST, optarg);
    }
}

static bool run_in_workspace(double seconds, struct tidegate_error *error)
{
    interrupt_catch();
    char *folder = workspace_enter(error);
    if (!folder)
        return false;
    bool succeeded = demo_run(seconds, error);
    if (!workspace_remove(folder, error))
        return false;
    interrupt_deliver();
    return succeeded;
}

/* The message may quote an argument or TMPDIR, so control characters are escaped. */
static int complain(int code, const char *message)
{
    (void)fputs("tidegate-demo: ", stderr);
    for (const unsigned char *byte = (const unsigned char *)message; *byte; byte++)
        (void)fprintf(stderr, iscntrl(*byte) ? "\\x%02x" : "%c", *byte);
    (void)fputs(code == EXIT_USAGE ? " (see --help)\n" : "\n", stderr);
    return code;
}

int main(int argc, char **argv)
{
    struct choices choices = {.seconds = USUAL};
    struct tidegate_error error = {0};

    if (!parse(argc, argv, &choices, &error))
        return complain(EXIT_USAGE, error.message);
    if (choices.wants_help)
        print_help();
    else if (!run_in_workspace(choices.seconds, &error))
        return complain(EXIT_FAILURE, error.message);
    if (fflush(stdout) || ferror(stdout))
        return complain(EXIT_FAILURE, "cannot write the output");
    return EXIT_SUCCESS;
}
