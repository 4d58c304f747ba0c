/* What every benchmark shares. To add one, write a file, declare it here and list it in main.c. */
#ifndef BENCH_H
#define BENCH_H

#include <stdio.h>
#include <tidegate/host.h>
#include <time.h>

/* Each returns whether its ratios are within their bounds. */
bool bench_tick(void);
bool bench_route(void);
bool bench_pipe(void);
bool bench_reload(void);
bool bench_giving_up(void);

struct benchmark {
    const char *name;
    void (*run)(void *context); /* one round */
    void *context;
    long operations; /* in one round */
    double guide_ns; /* for one operation; shown, never enforced; 0 for none */
};

/* Gives the cost of an operation in each benchmark's best round. The rounds alternate and count
 * processor time, that of ended children included, so that other work bears on all alike. */
void bench_time(const struct benchmark *benchmarks, size_t count, int rounds, double *ns);

/* Starts a table in Markdown. */
void bench_heading(void);

/* Prints a row of it, and returns whether `subject` costs at most `ratio_max` times `baseline`. */
bool bench_report(const struct benchmark *subject, double subject_ns,
                  const struct benchmark *baseline, double baseline_ns, double ratio_max);

/* Times both, and reports. */
bool bench_compare(const struct benchmark *subject, const struct benchmark *baseline, int rounds,
                   double ratio_max);

double bench_clock_ns(clockid_t);

/* Until a process has started a thread, glibc's locks skip their atomic instructions. */
void bench_become_threaded(void);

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
