/* Pipelined ticks through `tidegate pipe`, beside a bare sscanf and fprintf of the same lines. */
#include "bench.h"

#include <stdlib.h>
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

static void run_pipe(void *context)
{
    struct piping *piping = context;

    bench_require(bench_pipe_answers(piping->config.path, piping->requests, "\"limit\":") ==
                      REQUESTS,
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
    const struct benchmark subject = {"A pipelined tick through `pipe`", run_pipe, &piping,
                                      REQUESTS, GUIDE_NS};
    const struct benchmark plain = {"`sscanf` and `fprintf` of each line", run_plain, &piping,
                                    REQUESTS};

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
