/* A plain route through a caller, with swap safety and counters on. */
#include "route.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    ROUNDS = 40,
    FEW_RULES = 8,
    MANY_RULES = 10000,
    TEXT_MAX = 48,
    /* A host has just parsed a request, so it is in the cache. */
    MIXED_REQUESTS = 10 * (FEW_RULES + 1),
};

#define BACKENDS "backends = { v4 = {}; v5 = {}; blue = {}; green = {}; }; default = \"v4\";"

static const char mixed_rules[] =
    "routers = { r = { " BACKENDS " rules = (\n"
    "  { equals = { scalable = \"true\"; }; prefix = { url = \"http://\"; };\n"
    "    reject = \"v5 needs a binary URL\"; },\n"
    "  { equals = { scalable = \"true\"; }; to = \"v5\"; },\n"
    "  { prefix = { topic = \"segment://\"; }; to = \"v5\"; },\n"
    "  { equals = { tenant = \"internal-audit\"; }; to = \"v4\"; },\n"
    "  { prefix = { topic = \"persistent://billing/\"; url = \"pulsar+ssl://\"; };\n"
    "    to = \"green\"; },\n"
    "  { equals = { tenant = \"suspended\"; }; reject = \"this tenant is suspended\"; },\n"
    "  { prefix = { topic = \"non-persistent://\"; }; to = \"v4\"; },\n"
    "  { prefix = { tenant = \"trial-\"; }; split = { blue = 90; green = 10; }; by = \"tenant\"; "
    "}\n"
    "); }; };";

/* One for each rule, and a miss. A number follows any text that ends in a dash. */
static const char *const mixed_requests[FEW_RULES + 1][ATTRIBUTE_COUNT] = {
    {"true", "http://broker-", "persistent://public/default/orders-", "acme-"},
    {"true", "pulsar://broker-", "persistent://public/default/orders-", "acme-"},
    {"false", "pulsar://broker-", "segment://public/default/orders-", "acme-"},
    {"false", "pulsar://broker-", "persistent://public/default/orders-", "internal-audit"},
    {"false", "pulsar+ssl://broker-", "persistent://billing/eu/invoices-", "acme-"},
    {"false", "http://broker-", "persistent://public/default/orders-", "suspended"},
    {"false", "pulsar://broker-", "non-persistent://public/default/clicks-", "acme-"},
    {"false", "pulsar://broker-", "persistent://public/default/orders-", "trial-"},
    {"false", "pulsar://broker-", "persistent://public/default/orders-", "acme-"},
};

struct traffic {
    const struct request *order[REQUEST_COUNT];
    struct request requests[REQUEST_COUNT];
    char texts[REQUEST_COUNT][TEXT_MAX];
};

static struct tidegate_text text_of(const char *text)
{
    return (struct tidegate_text){text, strlen(text)};
}

static struct traffic *mixed_traffic(void)
{
    struct traffic *traffic = calloc(1, sizeof *traffic);
    unsigned seed = 1;

    bench_require(traffic, "allocating requests");
    for (size_t index = 0; index < REQUEST_COUNT; index++)
        traffic->order[index] = &traffic->requests[rand_r(&seed) % MIXED_REQUESTS];
    for (size_t index = 0; index < MIXED_REQUESTS; index++) {
        struct request *request = &traffic->requests[index];

        for (size_t attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++) {
            const char *stem = mixed_requests[index % (FEW_RULES + 1)][attribute];
            char *text = traffic->texts[index * ATTRIBUTE_COUNT + attribute];

            snprintf(text, TEXT_MAX, "%s%d", stem, rand_r(&seed) % 100000);
            request->values[attribute] = text_of(stem[strlen(stem) - 1] == '-' ? text : stem);
        }
    }
    return traffic;
}

static void route_by_caller(void *context)
{
    static const char *const attributes[] = {"scalable", "url", "topic", "tenant", NULL};
    static const char *const backends[] = {"v4", "v5", "blue", "green", NULL};
    struct routing_job *job = context;
    struct tidegate_caller *caller = tidegate_caller_open(job->router, attributes, backends);
    struct tidegate_route route = {.size = sizeof route};
    long endings[ENDING_COUNT] = {0};

    bench_require(caller, "opening a caller");
    for (size_t index = 0; index < REQUEST_COUNT; index++) {
        (void)tidegate_route(caller, job->requests[index]->values, &route);
        endings[MIN((uint32_t)route.backend_index, REJECTED)]++;
    }
    memcpy(job->endings, endings, sizeof endings);
    tidegate_caller_close(caller);
}

static void *route_for_a_while(void *job)
{
    for (int round = 0; round < ROUNDS; round++)
        route_by_caller(job);
    return NULL;
}

static void route_on_one_thread(void *job)
{
    route_for_a_while(job);
}

static void route_on_two_threads(void *job)
{
    struct routing_job other = *(struct routing_job *)job;
    pthread_t thread;

    bench_require(!pthread_create(&thread, NULL, route_for_a_while, &other), "starting a thread");
    route_for_a_while(job);
    pthread_join(thread, NULL);
}

static struct tidegate *open_rules(const char *text, struct routing_job *job)
{
    struct bench_file file = bench_file_of(text);
    struct tidegate *library = bench_open(file.path);

    unlink(file.path);
    job->router = tidegate_router_open(library, "r");
    bench_require(job->router, "opening a router");
    return library;
}

/* The splits hash differently, so only their total can agree. */
static bool compare_with(const struct benchmark *ours, const char *name, void (*run)(void *),
                         void *router, double ratio_max)
{
    const struct routing_job *our_job = ours->context;
    struct routing_job job = {our_job->requests, router};
    bool passed =
        bench_compare(ours, &(struct benchmark){name, run, &job, REQUEST_COUNT}, ROUNDS, ratio_max);

    bench_require(job.endings[V4] == our_job->endings[V4] &&
                      job.endings[V5] == our_job->endings[V5] &&
                      job.endings[REJECTED] == our_job->endings[REJECTED],
                  "the baseline and tidegate agreeing");
    return passed;
}

static bool bench_mixed_rules(void)
{
    struct traffic *traffic = mixed_traffic();
    struct routing_job job = {traffic->order};
    struct tidegate *library = open_rules(mixed_rules, &job);
    const struct benchmark ours = {"A route, by 8 mixed rules", route_by_caller, &job,
                                   REQUEST_COUNT};
    void *lua = lua_router_open();

    bool passed = compare_with(&ours, "A LuaJIT hook that is given strings", route_in_lua_by_stack,
                               lua, 1 / 3.0);
    passed &= compare_with(&ours, "One that reads memory by FFI", route_in_lua_by_ffi, lua, 1);
    passed &= compare_with(&ours, "Naive C", route_naively, NULL, 1);
    passed &= bench_compare(
        &(struct benchmark){"The same on each of two threads", route_on_two_threads, &job,
                            2L * ROUNDS * REQUEST_COUNT},
        &(struct benchmark){"One thread", route_on_one_thread, &job, (long)ROUNDS * REQUEST_COUNT},
        5, 1.5);
    lua_router_close(lua);
    tidegate_close(library);
    free(traffic);
    return passed;
}

struct scaled {
    struct traffic traffic;
    struct routing_job job;
    struct tidegate *library;
};

/* Names of 3 to 8 digits, none of which starts another. */
static void name_tenant(char *out, unsigned rule, const char *ending)
{
    snprintf(out, TEXT_MAX, "persistent://t%u%.*s/%s", rule + 100, (int)(rule * 7 % 4), "xyz",
             ending);
}

/* Hits are spread evenly over the rules, and one request in nine misses. */
static struct scaled *scaled_open(const char *condition, unsigned rule_count)
{
    struct scaled *scaled = calloc(1, sizeof *scaled);
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    unsigned seed = 1;

    bench_require(scaled && file, "allocating requests");
    fputs("routers = { r = { " BACKENDS " rules = (", file);
    for (unsigned rule = 0; rule < rule_count; rule++) {
        char name[TEXT_MAX];
        name_tenant(name, rule, "");
        fprintf(file, "%s{ %s = { topic = \"%s\"; }; to = \"v5\"; }\n", rule ? "," : "", condition,
                name);
    }
    fputs("); }; };", file);
    bench_require(!fclose(file), "writing rules");
    for (size_t index = 0; index < REQUEST_COUNT; index++) {
        name_tenant(scaled->traffic.texts[index], (unsigned)rand_r(&seed) % (rule_count * 9 / 8),
                    *condition == 'p' ? "orders" : "");
        scaled->traffic.requests[index].values[TOPIC] = text_of(scaled->traffic.texts[index]);
        scaled->traffic.order[index] = &scaled->traffic.requests[index];
    }
    scaled->job.requests = scaled->traffic.order;
    scaled->library = open_rules(text, &scaled->job);
    free(text);
    return scaled;
}

static void scaled_close(struct scaled *scaled)
{
    long hits = scaled->job.endings[V5];

    bench_require(labs(hits - 8L * REQUEST_COUNT / 9) < REQUEST_COUNT / 100,
                  "eight in nine hitting");
    tidegate_close(scaled->library);
    free(scaled);
}

static bool bench_scaling(const char *condition, const char *many_name, const char *few_name)
{
    struct scaled *many = scaled_open(condition, MANY_RULES);
    struct scaled *few = scaled_open(condition, FEW_RULES);
    bool passed = bench_compare(
        &(struct benchmark){many_name, route_by_caller, &many->job, REQUEST_COUNT},
        &(struct benchmark){few_name, route_by_caller, &few->job, REQUEST_COUNT}, ROUNDS, 3);

    scaled_close(many);
    scaled_close(few);
    return passed;
}

bool bench_route(void)
{
    bool passed = bench_mixed_rules();

    passed &= bench_scaling("equals", "A route, by 10,000 equality rules", "8 of them");
    return bench_scaling("prefix", "A route, by 10,000 prefix rules", "8 of them") && passed;
}
