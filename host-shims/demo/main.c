#include "failure.h"
#include "interrupt.h"
#include "number.h"
#include "story.h"
#include "workspace.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2,
    SHORTEST = 2,
    USUAL = 30,
    LONGEST = 300,
};

struct request {
    double seconds;
    bool wants_help;
};

static void print_help(void)
{
    printf("Usage: tidegate-demo [--seconds N]\n\n"
           "Runs a SQLite daemon whose backfill is paced by its queries' latency. On the way it\n"
           "takes an edited file, refuses a broken one and swaps its policy. It then repeats the\n"
           "load under two fixed limits, and compares.\n\n"
           "  --seconds N  Time under load, from %d to %d. Default: %d.\n"
           "  -h, --help   Print this.\n\n"
           "It works in a folder under TMPDIR, which it removes. NO_COLOR turns colour off.\n"
           "Exits with 0, with 1 if it or one of its checks fails, or with 2 on bad usage.\n",
           SHORTEST, LONGEST, USUAL);
}

static bool parse(int argc, char **argv, struct request *request, struct tidegate_error *error)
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
            request->wants_help = true;
        else if (real_parse(optarg, &request->seconds) != NUMBER_OK ||
                 request->seconds < SHORTEST || request->seconds > LONGEST)
            return failure(error, "--seconds must be a number from %d to %d, not \"%s\"", SHORTEST,
                           LONGEST, optarg);
    }
}

static bool play_in_workspace(double seconds, struct tidegate_error *error)
{
    interrupt_catch();
    char *folder = workspace_enter(error);
    if (!folder)
        return false;
    bool played = story_play(seconds, error);
    if (!workspace_remove(folder, error))
        return false;
    interrupt_deliver();
    return played;
}

static int complain(int code, const char *message)
{
    (void)fprintf(stderr, "tidegate-demo: %s%s\n", message,
                  code == EXIT_USAGE ? " (see --help)" : "");
    return code;
}

int main(int argc, char **argv)
{
    struct request request = {.seconds = USUAL};
    struct tidegate_error error = {0};

    if (!parse(argc, argv, &request, &error))
        return complain(EXIT_USAGE, error.message);
    if (request.wants_help)
        print_help();
    else if (!play_in_workspace(request.seconds, &error))
        return complain(EXIT_FAILURE, error.message);
    if (fflush(stdout) || ferror(stdout))
        return complain(EXIT_FAILURE, "cannot write the output");
    return EXIT_SUCCESS;
}
