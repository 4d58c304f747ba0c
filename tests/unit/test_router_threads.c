/* Routes while other threads reload, swap, sweep and hold locks. */
#include "support/routers.h"
#include "support/test.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

enum {
    WARM_UP_SWAPS = 200,
    SWAPS = 10000,
    SWAPS_PER_REFUSAL = 10,
    /* `classic` is much the larger, and would make the test slow. */
    SWAPS_PER_CLASSIC = 25,
    WORKERS = 3,
    ROUTES_PER_REST = 25,
    ROUTES_PER_CALLER = 1000,
    IDS = 5000,
    HEAP_SLACK = 4 << 10,
};

#define POLICY_MAPPING "tidegate-policy"

static atomic_bool stopping;
static atomic_uint_least64_t routes;
static atomic_uint_least64_t faults;

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static pthread_t spawn(void *(*work)(void *), void *context)
{
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, work, context), 0);
    return thread;
}

static bool is_classic(uint64_t generation)
{
    return generation % SWAPS_PER_CLASSIC == 0;
}

/* The policy, the backend and its place among the backends all follow from the number. */
static int load(uint64_t generation, const char *ending)
{
    char file[512];
    char plugin[32] = "classic";
    char backend = (char)('a' + generation % 3);
    int length = 0;

    if (!is_classic(generation))
        snprintf(plugin, sizeof plugin, "./%" PRIu64 ".so", generation % 2 + 1);
    length =
        snprintf(file, sizeof file,
                 "plugin = \"%s\"; routers = { r = { backends = { a = {}; b = {}; c = {}; %s };"
                 "%s \"%c\"; %s }; %s };",
                 plugin, generation % 5 ? "" : "a0 = {};",
                 is_classic(generation)
                     ? "rules = ({ equals = { y = \"1\"; }; to = \"a\"; },"
                       "{ equals = { x = \"2\"; }; to = \"a\"; }, { equals = { x = \"1\"; }; to ="
                     : "default =",
                 backend, is_classic(generation) ? "});" : "", ending);
    return tidegate_reload_bytes(host.library, file, (size_t)length, NULL);
}

static bool is_of_one_generation(const struct tidegate_route *route, bool by_name)
{
    uint64_t generation = route->generation;
    const char backend[] = {(char)('a' + generation % 3), '\0'};

    return route->routing == TIDEGATE_SEND && !strcmp(route->backend, backend) &&
           route->backend_index == (by_name ? TIDEGATE_NONE : (int32_t)(generation % 3)) &&
           route->rule == (is_classic(generation) ? 3 : generation % 2 + 1);
}

/* Mostly with no lock, and now and then with a pin or by name. */
static void *keep_routing(void *sent_by_backend)
{
    static const char *const backends[] = {"a", "b", "c", NULL};
    static const struct tidegate_text values[ROUTE_ATTRIBUTES] = {{"1", 1}};
    struct tidegate_caller *caller = NULL;
    struct tidegate_route route = {.size = sizeof route};
    char pin[32];
    const struct tidegate_ticket ticket = {sizeof ticket, TIDEGATE_NOW, NULL, pin};
    uint64_t *sent = sent_by_backend;

    snprintf(pin, sizeof pin, "%p", sent_by_backend);
    for (unsigned round = 0; !stopping; round++) {
        bool by_name = round % 50 == 1;

        if (round % ROUTES_PER_CALLER == 0) {
            tidegate_caller_close(caller);
            caller = tidegate_caller_open(routing.router, route_attributes, backends);
        }
        if (by_name)
            faults += tidegate_router_route(routing.router, 1, route_attributes, values, NULL,
                                            &route, NULL);
        else if (round % 50 == 2)
            faults += tidegate_route_ticket(caller, values, &ticket, &route, NULL) ||
                      tidegate_router_unpin(routing.router, pin, NULL, NULL);
        else
            faults += tidegate_route(caller, values, &route);
        faults += !is_of_one_generation(&route, by_name);
        sent[route.generation % 3]++;
        routes++;
        if (round % ROUTES_PER_REST == 0)
            pause_briefly();
    }
    tidegate_caller_close(caller);
    return NULL;
}

static uint64_t sent_by_workers[WORKERS][3];

static void swap_under_load(int swaps)
{
    pthread_t threads[WORKERS];

    stopping = false;
    for (size_t index = 0; index < WORKERS; index++)
        threads[index] = spawn(keep_routing, sent_by_workers[index]);
    for (int swap = 0; swap < swaps; swap++) {
        uint64_t next = current_status().generation + 1;
        uint64_t routes_before = routes;

        if (swap % SWAPS_PER_REFUSAL == 0)
            faults += load(next + 1, "late = { backends = {}; };") == TIDEGATE_OK;
        faults += load(next, "") != TIDEGATE_OK;
        /* However threads are scheduled, routes and swaps interleave. */
        while (swap % SWAPS_PER_REFUSAL == 0 && routes == routes_before)
            pause_briefly();
    }
    stopping = true;
    for (size_t index = 0; index < WORKERS; index++)
        pthread_join(threads[index], NULL);
}

static void start_signposts(void)
{
    install_policy("signpost_1", "1.so");
    install_policy("signpost_2", "2.so");
    assert_int_equal(try_start(""), TIDEGATE_BAD_CONFIG);
    assert_int_equal(load(1, ""), TIDEGATE_OK);
    open_router("r");
}

TEST(ten_thousand_swaps_tear_no_answer_and_lose_no_count)
{
    start_signposts();
    /* A closed caller's counts stay for the next one, so make room for all of them first. */
    struct tidegate_caller *callers[WORKERS];
    for (size_t index = 0; index < WORKERS; index++)
        callers[index] = tidegate_caller_open(routing.router, route_attributes, NULL);
    for (size_t index = 0; index < WORKERS; index++)
        tidegate_caller_close(callers[index]);

    swap_under_load(WARM_UP_SWAPS);
    size_t mappings = mappings_of(POLICY_MAPPING);
    size_t descriptors = open_descriptors();
    size_t heap = heap_in_use();
    swap_under_load(SWAPS);
    size_t heap_after = heap_in_use();
    print_message("%" PRIu64 " routes; the heap went from %zu bytes to %zu\n", (uint64_t)routes,
                  heap, heap_after);

    assert_int_equal(faults, 0);
    assert_int_equal(current_status().generation, 1 + WARM_UP_SWAPS + SWAPS);
    assert_in_range(heap_after, 0, heap + HEAP_SLACK);
    assert_int_equal(mappings_of(POLICY_MAPPING), mappings);
    assert_int_equal(open_descriptors(), descriptors);
    for (int backend = 0; backend < 3; backend++) {
        uint64_t sent = 0;

        for (size_t worker = 0; worker < WORKERS; worker++)
            sent += sent_by_workers[worker][backend];
        assert_int_equal(backend_status(text("%c", 'a' + backend)).sent, sent);
    }
}

TEST(an_idle_caller_keeps_no_policy_loaded)
{
    start_signposts();
    size_t mappings = mappings_of(POLICY_MAPPING);

    expect_route("send b", .x = "");
    assert_int_equal(load(2, ""), TIDEGATE_OK);
    assert_int_equal(mappings_of(POLICY_MAPPING), mappings);
    expect_route("send c", .x = "");
}

static sem_t entered;
static sem_t may_leave;
static atomic_bool blocks_once;

static void block_if_asked(void)
{
    if (!atomic_exchange(&blocks_once, false))
        return;
    sem_post(&entered);
    sem_wait(&may_leave);
}

static int prepare_blocking(struct tidegate_prepare *prepare, struct tidegate_router_setup *setup)
{
    (void)prepare, (void)setup;
    block_if_asked();
    return TIDEGATE_OK;
}

static int route_blocking(const struct tidegate_route_call *call, struct tidegate_choice *choice)
{
    (void)call;
    block_if_asked();
    choice->backend = 0;
    return TIDEGATE_OK;
}

/* Returns once `work` is stuck inside the policy. */
static pthread_t start_and_block(void *(*work)(void *))
{
    static const struct tidegate_router_calls calls = {sizeof calls, prepare_blocking,
                                                       route_blocking};

    install_router_puppet(&calls);
    start_router(PUPPET ROUTER(A_AND_B));
    sem_init(&entered, 0, 0);
    sem_init(&may_leave, 0, 0);
    blocks_once = true;
    pthread_t thread = spawn(work, NULL);
    sem_wait(&entered);
    return thread;
}

static void unblock(pthread_t thread)
{
    sem_post(&may_leave);
    pthread_join(thread, NULL);
    assert_int_equal(faults, 0);
}

static void *reload_once(void *unused)
{
    faults += tidegate_reload(host.library, NULL);
    return unused;
}

static void *route_once_by_name(void *unused)
{
    struct tidegate_route route = {.size = sizeof route};

    faults += tidegate_router_route(routing.router, 0, NULL, NULL, NULL, &route, NULL);
    return unused;
}

static void *route_once(void *unused)
{
    const struct tidegate_text values[ROUTE_ATTRIBUTES] = {{0}};
    struct tidegate_route route = {.size = sizeof route};

    faults += tidegate_route(routing.caller, values, &route) || route.generation != 1 ||
              route.routing != TIDEGATE_SEND || strcmp(route.backend, "a") != 0;
    return unused;
}

TEST(a_plain_route_waits_for_neither_a_reload_nor_the_lock)
{
    void *(*const holders[])(void *) = {reload_once, route_once_by_name};

    for (size_t index = 0; index < COUNT_OF(holders); index++) {
        pthread_t holder = start_and_block(holders[index]);

        expect_route("send a", .x = "");
        expect_route("send a", .id = "1");
        unblock(holder);
    }
}

TEST(a_route_in_flight_keeps_its_policy_and_holds_up_no_reload)
{
    install_policy("signpost_1", "1.so");
    pthread_t router = start_and_block(route_once);
    size_t mappings = mappings_of(POLICY_MAPPING);

    reload("plugin = \"./1.so\";" ROUTER("backends = { b = {}; }; default = \"b\";"));
    size_t with_both = mappings_of(POLICY_MAPPING);
    assert_true(with_both > mappings);
    unblock(router);
    sweep(0);
    assert_int_equal(mappings_of(POLICY_MAPPING), with_both - mappings);
}

TEST(a_route_in_flight_never_meets_a_stranger_in_its_backends_slot)
{
    pthread_t router = start_and_block(route_once);

    for (int round = 0; round < 4; round++)
        reload(text(ROUTER("backends = { %s };"),
                    numbered(text("n%d_", round), " = { initial = \"failed\"; };", 500)));
    /* Every slot has been used by now, and none may be taken over. */
    const char *more =
        text(ROUTER("backends = { %s };"), numbered("m", " = { initial = \"failed\"; };", 500));
    int result = try_reload(more);
    unblock(router);
    assert_int_equal(result, TIDEGATE_BAD_CONFIG);
    expect_text(host.error.message, "calls in flight");
    reload(more);
}

/* Counts the ways in which each id has ended. */
static atomic_int endings[IDS];

static void note_ending(void *context, const char *id, const char *backend,
                        enum tidegate_release release)
{
    (void)context, (void)backend, (void)release;
    endings[strtol(id, NULL, 10)]++;
}

static void *keep_queueing(void *unused)
{
    const struct tidegate_text values[ROUTE_ATTRIBUTES] = {{0}};
    struct tidegate_route route = {.size = sizeof route};
    char id[16];
    const struct tidegate_ticket ticket = {sizeof ticket, 0, id};

    for (int number = 0; number < IDS; number++) {
        snprintf(id, sizeof id, "%d", number);
        faults += tidegate_route_ticket(routing.caller, values, &ticket, &route, NULL);
        endings[number] += route.routing != TIDEGATE_QUEUE;
        if (number % ROUTES_PER_REST == 0)
            pause_briefly();
    }
    stopping = true;
    return unused;
}

TEST(each_id_ends_once_while_states_and_files_change)
{
    start_router(ROUTER("backends = { a = { initial = \"connecting\"; }; }; default = \"a\";"));
    expect_route("queue a", .x = "");
    stopping = false;
    pthread_t queuer = spawn(keep_queueing, NULL);
    while (!stopping) {
        if (one_in(500))
            reload(one_in(3) ? ROUTER("backends = { a = { enabled = false; }; }; default = \"a\";")
                             : ROUTER(A_AND_B "default = \"a\";"));
        faults += tidegate_router_set_backend(routing.router, 0, "a",
                                              (uint32_t)random_between(0, TIDEGATE_BACKEND_FAILED),
                                              note_ending, NULL, NULL);
    }
    pthread_join(queuer, NULL);
    faults += tidegate_router_sweep(routing.router, INT32_MAX, note_ending, NULL, NULL);
    assert_int_equal(faults, 0);
    for (int number = 0; number < IDS; number++)
        assert_int_equal(endings[number], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(ten_thousand_swaps_tear_no_answer_and_lose_no_count),
        RUN_TEST(an_idle_caller_keeps_no_policy_loaded),
        RUN_TEST(a_plain_route_waits_for_neither_a_reload_nor_the_lock),
        RUN_TEST(a_route_in_flight_keeps_its_policy_and_holds_up_no_reload),
        RUN_TEST(a_route_in_flight_never_meets_a_stranger_in_its_backends_slot),
        RUN_TEST(each_id_ends_once_while_states_and_files_change),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
