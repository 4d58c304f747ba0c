/* bench_calls [--rows-only] [FEATURE...]: exits with 1 if a ratio is out of bounds, and 2 if it
 * cannot run. */
#include "bench.h"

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

int main(int argc, char **argv)
{
    bool continues_table = argc > 1 && !strcmp(argv[1], "--rows-only");
    bool passed = true;

    argc -= continues_table;
    argv += continues_table;
    for (int index = 1; index < argc; index++)
        if (!find_feature(argv[index]))
            return refuse(argv[index]);
    bench_become_threaded();
    if (!continues_table)
        bench_heading();
    for (int index = 1; index < argc; index++)
        passed &= find_feature(argv[index])->run();
    for (const struct feature *feature = features; argc == 1 && feature->name; feature++)
        passed &= feature->run();
    return passed ? 0 : 1;
}
