#include "bench.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

void bench_require(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "%s: failed: %s\n", program_invocation_short_name, what);
    exit(2);
}

double bench_clock_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

static double processor_ns(void)
{
    struct rusage children;

    getrusage(RUSAGE_CHILDREN, &children);
    return bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
           1e9 * (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
           1e3 * (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec);
}

static double time_round(const struct benchmark *benchmark)
{
    double began = processor_ns();

    benchmark->run(benchmark->context);
    return (processor_ns() - began) / (double)benchmark->operations;
}

void bench_time(const struct benchmark *benchmarks, size_t count, int rounds, double *ns)
{
    for (size_t index = 0; index < count; index++)
        ns[index] = INFINITY;
    for (int round = 0; round < rounds; round++)
        for (size_t index = 0; index < count; index++)
            ns[index] = fmin(ns[index], time_round(&benchmarks[index]));
}

static void print_duration(double ns)
{
    double scale = ns >= 1e6 ? 1e6 : ns >= 1e3 ? 1e3 : 1;

    printf("%.3g %s", ns / scale, scale == 1e6 ? "ms" : scale == 1e3 ? "µs" : "ns");
}

void bench_heading(void)
{
    puts("| what | cost | guide | baseline | ratio | bound |\n|---|---|---|---|---|---|");
}

bool bench_report(const struct benchmark *subject, double subject_ns,
                  const struct benchmark *baseline, double baseline_ns, double ratio_max)
{
    double ratio = subject_ns / baseline_ns;

    printf("| %s | ", subject->name);
    print_duration(subject_ns);
    printf(" | ");
    if (subject->guide_ns > 0) {
        print_duration(subject->guide_ns);
        printf("%s", subject_ns > subject->guide_ns ? ", missed" : "");
    }
    printf(" | %s: ", baseline->name);
    print_duration(baseline_ns);
    printf(" | %.2f | %.4g%s |\n", ratio, round(ratio_max * 100) / 100,
           ratio <= ratio_max ? "" : ": FAILED");
    return ratio <= ratio_max;
}

bool bench_compare(const struct benchmark *subject, const struct benchmark *baseline, int rounds,
                   double ratio_max)
{
    double ns[2];

    bench_time((struct benchmark[]){*subject, *baseline}, 2, rounds, ns);
    return bench_report(subject, ns[0], baseline, ns[1], ratio_max);
}

static void *do_nothing(void *argument)
{
    return argument;
}

void bench_become_threaded(void)
{
    pthread_t thread;

    bench_require(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL),
                  "starting a thread");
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
    struct bench_file file = bench_file_of("plugin = \"classic\"; monitors = {\n");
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
