/* What every benchmark shares. To add one, write a file, declare it here and list it in main.c. */
#ifndef BENCH_H
#define BENCH_H

#include <stdio.h>
#include <tidegate/host.h>

/* Each returns whether its ratios are within their bounds. */
bool bench_tick(void);
bool bench_route(void);
bool bench_pipe(void);
bool bench_reload(void);
bool bench_giving_up(void);
bool bench_gate_calls(void);

struct trial {
    const char *name;
    void (*run)(void *context); /* one round */
    void *context;
    long operations; /* in one round */
    double guide_ns; /* for one operation; shown, never enforced; 0 for none */
};

/* Prints the best round of each, and returns whether an operation of `subject` costs at most
 * `ratio_max` times one of `baseline`. The rounds alternate and count processor time, that of
 * ended children included, so that other work on the machine bears on both alike. */
bool bench_compare(const struct trial *subject, const struct trial *baseline, int rounds,
                   double ratio_max);

/* Exits with 2 unless `holds`: the timing of a call that failed means nothing. */
void bench_require(bool holds, const char *what);

struct bench_file {
    char path[64];
};

/* Writes a temporary file. The caller unlinks it. */
struct bench_file bench_file_of(const char *content);

/* Writes a file of `count` enabled monitors, m0 and on. The caller unlinks it. */
struct bench_file bench_monitors_file(int count);

struct tidegate *bench_open(const char *config_path);

/* Feeds a file of requests to `tidegate pipe`, and counts the answers that hold `wanted`. */
long bench_pipe_answers(const char *config_path, FILE *requests, const char *wanted);

/* Goes through healthy, middling and busy levels, so that every rule fires. */
static inline int bench_signal(long tick)
{
    static const int levels[] = {0, 0, 0, 0, 20, 20, 20, 80};

    return levels[tick & 7];
}

#endif
