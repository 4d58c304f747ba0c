#include "bench.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>

void bench_require(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "%s: failed: %s\n", program_invocation_short_name, what);
    exit(2);
}

static double processor_ns(void)
{
    struct timespec own;
    struct rusage children;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own);
    getrusage(RUSAGE_CHILDREN, &children);
    return 1e9 * (double)(own.tv_sec + children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
           1e3 * (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) +
           (double)own.tv_nsec;
}

static double time_round(const struct trial *trial)
{
    double began = processor_ns();

    trial->run(trial->context);
    return (processor_ns() - began) / (double)trial->operations;
}

static void print_trial(const struct trial *trial, double ns)
{
    bool is_long = ns >= 1e4;
    double scale = is_long ? 1e6 : 1;
    const char *unit = is_long ? "ms" : "ns";

    printf("%-42s %8.*f %s %11.0f a second", trial->name, is_long ? 3 : 1, ns / scale, unit,
           1e9 / ns);
    if (trial->guide_ns > 0)
        printf("  (%s the guide of %g %s)", ns <= trial->guide_ns ? "within" : "over",
               trial->guide_ns / scale, unit);
    putchar('\n');
}

bool bench_compare(const struct trial *subject, const struct trial *baseline, int rounds,
                   double ratio_max)
{
    double subject_ns = INFINITY;
    double baseline_ns = INFINITY;

    for (int round = 0; round < rounds; round++) {
        double subject_round = time_round(subject);
        double baseline_round = time_round(baseline);
        subject_ns = MIN(subject_ns, subject_round);
        baseline_ns = MIN(baseline_ns, baseline_round);
    }
    double ratio = subject_ns / baseline_ns;
    print_trial(subject, subject_ns);
    print_trial(baseline, baseline_ns);
    printf("ratio %.2f, at most %.3g: %s\n\n", ratio, ratio_max,
           ratio <= ratio_max ? "ok" : "FAILED");
    return ratio <= ratio_max;
}

struct bench_file bench_file_of(const char *content)
{
    struct bench_file file = {P_tmpdir "/tidegate-bench-XXXXXX"};
    FILE *stream = fdopen(mkstemp(file.path), "w");

    bench_require(stream && fputs(content, stream) >= 0 && !fclose(stream),
                  "writing a temporary file");
    return file;
}

struct bench_file bench_monitors_file(int count)
{
    struct bench_file file = bench_file_of("monitors = {\n");
    FILE *stream = fopen(file.path, "a");

    bench_require(stream, "opening a temporary file");
    for (int index = 0; index < count; index++)
        (void)fprintf(stream, "  m%d = { enabled = true; busy = 50; healthy = 1; };\n", index);
    bench_require(fputs("};\n", stream) >= 0 && !fclose(stream), "writing a file");
    return file;
}

struct tidegate *bench_open(const char *config_path)
{
    const struct tidegate_options options = {.size = sizeof options, .config_path = config_path};
    struct tidegate_error error = {0};
    struct tidegate *library = tidegate_open(&options, &error);

    bench_require(library && !error.code, error.message);
    return library;
}
