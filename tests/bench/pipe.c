/* Pipelined ticks through `tidegate pipe`, beside a bare sscanf and fprintf of the same lines. */
#include "bench.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REQUESTS = 50000,
    ROUNDS = 7,
    GUIDE_NS = 5000, /* 200,000 a second */
    RATIO_MAX = 8,
};

struct piping {
    struct bench_file config;
    FILE *requests;
};

/* Returns the reading end of its output. */
static FILE *start_pipe(struct piping *piping, pid_t *child)
{
    char *arguments[] = {TIDEGATE_PROGRAM, "pipe", "-c", piping->config.path, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];

    bench_require(lseek(fileno(piping->requests), 0, SEEK_SET) == 0, "rewinding the requests");
    bench_require(!pipe2(ends, O_CLOEXEC), "making a pipe");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(piping->requests), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    bench_require(!posix_spawn(child, arguments[0], &actions, NULL, arguments, environ),
                  "starting " TIDEGATE_PROGRAM);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return fdopen(ends[0], "r");
}

static void run_pipe(void *context)
{
    pid_t child = 0;
    FILE *answers = start_pipe(context, &child);
    char line[256];
    long limits = 0;
    int status = 0;

    bench_require(answers, "reading the answers");
    while (fgets(line, sizeof line, answers))
        limits += strstr(line, "\"limit\":") != NULL;
    (void)fclose(answers);
    bench_require(waitpid(child, &status, 0) == child && !status && limits == REQUESTS,
                  "every request is answered with a limit");
}

static void run_plain(void *context)
{
    struct piping *piping = context;
    FILE *answers = fopen("/dev/null", "w");
    char line[256];
    char name[32];
    char now[32];
    char signal[32];
    long answered = 0;

    bench_require(answers && !fseek(piping->requests, 0, SEEK_SET), "rewinding the requests");
    while (fgets(line, sizeof line, piping->requests) &&
           sscanf(line, "{\"op\":\"tick\",\"name\":\"%31[^\"]\",\"now\":%31[^,],\"signal\":%31[^}]",
                  name, now, signal) == 3)
        answered += fprintf(answers, "{\"limit\":%lld,\"action\":\"%s\",\"smoothed\":%g}\n",
                            strtoll(now, NULL, 10), name, strtod(signal, NULL)) > 0;
    bench_require(!fclose(answers) && answered == REQUESTS, "every line is scanned");
}

bool bench_pipe(void)
{
    struct piping piping = {bench_monitors_file(1), tmpfile()};
    const struct trial subject = {"pipe request", run_pipe, &piping, REQUESTS, GUIDE_NS};
    const struct trial plain = {"sscanf and fprintf of a line", run_plain, &piping, REQUESTS};

    bench_require(piping.requests, "making a temporary file");
    /* Measured latencies are fractions, which cost more to read and write than whole numbers. */
    for (long tick = 0; tick < REQUESTS; tick++)
        (void)fprintf(piping.requests,
                      "{\"op\":\"tick\",\"name\":\"m0\",\"now\":%ld,\"signal\":%.17g}\n",
                      1700000000000 + tick, bench_signal(tick) + (double)(tick % 997) / 997);
    bench_require(!fflush(piping.requests), "writing the requests");
    bool passed = bench_compare(&subject, &plain, ROUNDS, RATIO_MAX);
    (void)fclose(piping.requests);
    unlink(piping.config.path);
    return passed;
}
