/* bench_calls [FEATURE...]: exits with 1 if a ratio is out of bounds, and 2 if it cannot run. */
#include "bench.h"

#include <pthread.h>
#include <string.h>

static const struct feature {
    const char *name;
    bool (*run)(void);
} features[] = {
    {"tick", bench_tick},
    {"route", bench_route},
    {"pipe", bench_pipe},
    {"reload", bench_reload},
    {0},
};

static const struct feature *find_feature(const char *name)
{
    for (const struct feature *feature = features; feature->name; feature++)
        if (!strcmp(feature->name, name))
            return feature;
    return NULL;
}

static int refuse(const char *name)
{
    (void)fprintf(stderr, "bench_calls: no feature is named %s. Choose from:", name);
    for (const struct feature *feature = features; feature->name; feature++)
        (void)fprintf(stderr, " %s", feature->name);
    (void)fputc('\n', stderr);
    return 2;
}

static void *do_nothing(void *argument)
{
    return argument;
}

/* Until a process has started a thread, glibc's locks skip their atomic instructions. */
static void become_threaded(void)
{
    pthread_t thread;

    bench_require(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL),
                  "starting a thread");
}

int main(int argc, char **argv)
{
    bool passed = true;

    for (int index = 1; index < argc; index++)
        if (!find_feature(argv[index]))
            return refuse(argv[index]);
    become_threaded();
    for (int index = 1; index < argc; index++)
        passed &= find_feature(argv[index])->run();
    for (const struct feature *feature = features; argc == 1 && feature->name; feature++)
        passed &= feature->run();
    return passed ? 0 : 1;
}
