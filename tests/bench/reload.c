/* A reload's cost must grow in line with the number of instances, and no route may wait for it. */
#include "bench.h"

#include "config/guard.h"

#include <libconfig.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    FEW = 1000,
    MANY = 10000,
    ROUNDS = 15,
    GUIDE_NS_EACH = 20000,
    RATIO_MAX = 2 * MANY / FEW, /* linear is 10, and quadratic is 100 */
    PARSES_MAX = 6,
    RELOADS_UNDER_ROUTES = 100,
};

struct reloading {
    struct bench_file file;
    struct tidegate *library;
    char *guarded; /* the text that libconfig is given */
};

static struct reloading reloading_open(int monitors)
{
    struct reloading reloading = {bench_monitors_file(monitors)};
    struct tidegate_error error = {0};
    FILE *file = fopen(reloading.file.path, "a+");
    char *text = NULL;
    size_t room = 0;

    bench_require(file, "opening a temporary file");
    fputs("routers = { r = { backends = { a = {}; }; "
          "rules = ({ prefix = { path = \"/\"; }; to = \"a\"; }); }; };\n",
          file);
    bench_require(!fseek(file, 0, SEEK_SET), "rewinding a file");
    ssize_t length = getdelim(&text, &room, '\0', file);
    bench_require(!fclose(file) && length > 0, "reading a file");
    bench_require(!guard_rewrite("", text, (size_t)length, &reloading.guarded, &error),
                  error.message);
    free(text);
    reloading.library = bench_open(reloading.file.path);
    return reloading;
}

static void reloading_close(struct reloading *reloading)
{
    tidegate_close(reloading->library);
    free(reloading->guarded);
    unlink(reloading->file.path);
}

static void run_reload(void *library)
{
    struct tidegate_error error = {0};

    bench_require(!tidegate_reload(library, &error), error.message);
}

static void run_parse(void *text)
{
    config_t config;

    config_init(&config);
    bench_require(config_read_string(&config, text), "parsing");
    config_destroy(&config);
}

static bool compare_sizes(const struct reloading *few, const struct reloading *many)
{
    const struct benchmark benchmarks[] = {
        {"A reload of 1,000 monitors", run_reload, few->library, 1, FEW * GUIDE_NS_EACH},
        {"libconfig's parse", run_parse, few->guarded, 1},
        {"A reload of 10,000", run_reload, many->library, 1, MANY * GUIDE_NS_EACH},
        {"libconfig's parse", run_parse, many->guarded, 1},
    };
    double ns[4];

    bench_time(benchmarks, 4, ROUNDS, ns);
    bool passed = bench_report(&benchmarks[0], ns[0], &benchmarks[1], ns[1], PARSES_MAX);
    passed &= bench_report(&benchmarks[2], ns[2], &benchmarks[3], ns[3], PARSES_MAX);
    return bench_report(&(struct benchmark){"The same, less the parse"}, ns[2] - ns[3],
                        &(struct benchmark){"That of 1,000"}, ns[0] - ns[1], RATIO_MAX) &&
           passed;
}

struct traffic {
    struct tidegate_caller *caller;
    atomic_bool is_over;
    long sleeps;
    long generations;
    double ns; /* for a route */
};

/* A wait on a lock would show as a sleep, and one in a loop as processor time. */
static void *route_until_over(void *context)
{
    struct traffic *traffic = context;
    struct tidegate_route route = {.size = sizeof route};
    struct rusage before;
    struct rusage after;
    long routes = 0;

    getrusage(RUSAGE_THREAD, &before);
    double began = bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t generation = 0; !atomic_load(&traffic->is_over); routes++) {
        bench_require(!tidegate_route(traffic->caller, &(struct tidegate_text){"/a", 2}, &route) &&
                          route.routing == TIDEGATE_SEND,
                      "routing");
        traffic->generations += route.generation != generation;
        generation = route.generation;
    }
    traffic->ns = (bench_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) / (double)routes;
    getrusage(RUSAGE_THREAD, &after);
    traffic->sleeps = after.ru_nvcsw - before.ru_nvcsw;
    return NULL;
}

static void route_while_reloading(struct traffic *traffic, struct tidegate *reloaded)
{
    pthread_t thread;

    bench_require(!pthread_create(&thread, NULL, route_until_over, traffic), "starting a thread");
    for (int reload = 0; reload < RELOADS_UNDER_ROUTES; reload++)
        run_reload(reloaded);
    atomic_store(&traffic->is_over, true);
    pthread_join(thread, NULL);
}

/* The baseline reloads another library, so that both cores are as busy. */
static bool compare_routes(struct tidegate *library)
{
    static const char *const attributes[] = {"path", NULL};
    struct reloading other = reloading_open(FEW);
    struct tidegate_caller *caller =
        tidegate_caller_open(tidegate_router_open(library, "r"), attributes, NULL);
    struct traffic calm = {caller};
    struct traffic swapped = {caller};

    bench_require(caller, "opening a caller");
    route_while_reloading(&calm, other.library);
    route_while_reloading(&swapped, library);
    reloading_close(&other);
    bench_require(swapped.generations > RELOADS_UNDER_ROUTES / 4, "routes meeting the reloads");
    printf("| Sleeps of a thread that routes through 100 such reloads | %ld |  | With none: %ld |  "
           "| 0%s |\n",
           swapped.sleeps, calm.sleeps, swapped.sleeps ? ": FAILED" : "");
    return bench_report(&(struct benchmark){"A route on that thread"}, swapped.ns,
                        &(struct benchmark){"With none"}, calm.ns, 1.5) &&
           !swapped.sleeps;
}

bool bench_reload(void)
{
    struct reloading few = reloading_open(FEW);
    struct reloading many = reloading_open(MANY);
    bool passed = compare_sizes(&few, &many);

    passed &= compare_routes(few.library);
    reloading_close(&few);
    reloading_close(&many);
    return passed;
}
