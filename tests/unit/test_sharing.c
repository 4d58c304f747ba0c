/* Several processes on one shared memory. The test's own process is one of them. */
#include "support/gates.h"
#include "support/routers.h"
#include "support/test.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TO(backend) ROUTER(A_AND_B "default = \"" backend "\";")
#define WAITING                                                                                    \
    ROUTER("backends = { a = { initial = \"connecting\"; }; }; default = \"a\"; queue_limit = 2;")

enum {
    ZONE_BYTES = 256 << 20,
    RACERS = 4,
};

/* It never reuses a block, and spoils one that is released, so that a later use shows. */
static struct zone {
    pthread_mutex_t lock;
    void *root;
    size_t used;
    long live_blocks;
    long allocations_left; /* negative for no bound */
    _Atomic int ready;
    max_align_t blocks[];
} * zone;

static void lock(void *context)
{
    (void)context;
    int result = pthread_mutex_lock(&zone->lock);
    if (result == EOWNERDEAD)
        result = pthread_mutex_consistent(&zone->lock);
    if (result)
        abort();
}

static void unlock(void *context)
{
    (void)context;
    if (pthread_mutex_unlock(&zone->lock))
        abort();
}

static void expect_locked(void)
{
    if (pthread_mutex_lock(&zone->lock) != EDEADLK)
        abort();
}

static void *allocate(void *context, size_t bytes)
{
    max_align_t *header = zone->blocks + zone->used;

    (void)context;
    expect_locked();
    if (zone->allocations_left == 0)
        return NULL;
    zone->allocations_left--;
    zone->live_blocks++;
    zone->used += 2 + bytes / sizeof *header;
    memcpy(header, &bytes, sizeof bytes);
    return header + 1;
}

static void release(void *context, void *memory)
{
    size_t bytes = 0;

    (void)context;
    expect_locked();
    memcpy(&bytes, (max_align_t *)memory - 1, sizeof bytes);
    memset(memory, 0xdd, bytes);
    zone->live_blocks--;
}

static void share(void)
{
    static struct tidegate_shared_memory memory = {sizeof memory, .lock = lock, .unlock = unlock,
                                                   .allocate = allocate, .release = release};
    pthread_mutexattr_t attributes;

    stop();
    if (zone)
        munmap(zone, ZONE_BYTES);
    zone = mmap(NULL, ZONE_BYTES, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true((intptr_t)zone != -1);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&zone->lock, &attributes);
    zone->allocations_left = -1;
    memory.root = &zone->root;
    host.options.shared_memory = &memory;
}

/* The process ends as a killed one does, with its library open. */
static pid_t begin_process(void (*work)(void))
{
    pid_t child = fork();

    assert_true(child >= 0);
    if (child)
        return child;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    host.library = NULL;
    work();
    _exit(EXIT_SUCCESS);
}

static void end_process(pid_t child)
{
    int status = -1;

    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void elsewhere(void (*work)(void))
{
    end_process(begin_process(work));
}

static void race(void (*work)(void))
{
    pid_t children[RACERS];

    zone->ready = 0;
    for (size_t index = 0; index < RACERS; index++)
        children[index] = begin_process(work);
    for (size_t index = 0; index < RACERS; index++)
        end_process(children[index]);
}

static void await_racers(void)
{
    for (zone->ready++; zone->ready < RACERS;)
        sched_yield();
}

static void follow(void)
{
    assert_int_equal(tidegate_follow(host.library, NULL), TIDEGATE_OK);
}

static void reload_to_b(void)
{
    start_router(NULL);
    reload(TO("b"));
}

TEST(a_reload_is_followed_with_no_file)
{
    share();
    start_router(TO("a"));
    elsewhere(reload_to_b);
    unlink(CONFIG_FILE);
    expect_route("send a", .x = "");
    follow();
    expect_route("send b", .x = "");
    assert_int_equal(current_status().generation, 2);
}

static void expect_own_policy(void)
{
    start(NULL);
    assert_string_equal(current_status().plugin, "classic");
    assert_int_equal(try_reload(NULL), TIDEGATE_BAD_CONFIG);
}

TEST(a_new_process_needs_neither_the_file_nor_the_policy_and_its_refusal_is_shared)
{
    struct bytes policy = read_bytes(CLASSIC_POLICY);

    share();
    write_bytes("own.so", policy.data, policy.length);
    free(policy.data);
    start("plugin = \"./own.so\";" TO("a"));
    unlink("own.so");
    write_file(CONFIG_FILE, "nonsense = 1;");
    elsewhere(expect_own_policy);
    assert_int_equal(current_status().failed_reloads, 1);
    expect_text(current_status().last_reload.message, "nonsense");
}

static void open_together(void)
{
    await_racers();
    start(NULL);
    assert_int_equal(current_status().generation, 1);
}

static void reload_together(void)
{
    start(NULL);
    await_racers();
    for (int round = 0; round < 10; round++)
        assert_int_equal(try_reload(NULL), TIDEGATE_OK);
}

TEST(racing_processes_agree_on_each_generation)
{
    share();
    write_file(CONFIG_FILE, TO("a"));
    race(open_together);
    race(reload_together);
    start(NULL);
    assert_int_equal(current_status().generation, 1 + RACERS * 10);
}

static int overtake(void *context, struct tidegate_prepare *prepare)
{
    static bool has_overtaken;

    (void)context, (void)prepare;
    if (host.library && !has_overtaken) {
        has_overtaken = true;
        elsewhere(reload_to_b);
    }
    return TIDEGATE_OK;
}

TEST(a_slow_reload_does_not_bring_back_an_older_file)
{
    static const struct tidegate_setting none[] = {{0}};
    static const struct tidegate_host_group group = {sizeof group, "host", none, overtake};

    share();
    host.options.host_group = &group;
    start_router(TO("a"));
    assert_int_equal(try_reload(NULL), TIDEGATE_OK);
    follow();
    expect_route("send b", .x = "");
}

static void refresh_until_changed(void)
{
    start_router(NULL);
    await_racers();
    while (current_status().generation == 1) {
        assert_int_equal(tidegate_refresh(host.library, NULL), TIDEGATE_OK);
        usleep(1000);
    }
    expect_route("send b", .x = "");
}

TEST(one_process_reloads_a_changed_file)
{
    share();
    start(TO("a"));
    write_file(CONFIG_FILE, TO("b") "\n");
    race(refresh_until_changed);
    follow();
    assert_int_equal(current_status().generation, 2);
}

static void route_and_pin(void)
{
    start_router(NULL);
    await_racers();
    for (int round = 0; round < 500; round++) {
        const char *own = text("%d %d", getpid(), round);

        expect_route("send a", .x = "");
        expect_route("send a", .pin = own);
        assert_true(round == 0 || unpin(own));
    }
    expect_route("send a", .pin = "common");
}

TEST(counts_and_pins_add_up_and_outlast_their_processes)
{
    share();
    start_router(TO("a"));
    race(route_and_pin);
    assert_int_equal(backend_status("a").sent, RACERS * 1001);
    assert_int_equal(backend_status("a").pins, RACERS + 1);
    reload(TO("b"));
    start_router(NULL);
    expect_route("send a", .pin = "common");
}

static void queue_and_mark_ready(void)
{
    start_router(NULL);
    expect_route("queue a", .id = "theirs");
    assert_int_equal(backend_status("a").queue_depth, 3);
    assert_int_equal(tidegate_router_set_backend(routing.router, 0, "a", TIDEGATE_BACKEND_READY,
                                                 NULL, NULL, NULL),
                     TIDEGATE_OK);
}

TEST(a_queue_is_one_process_s_and_a_state_is_everyone_s)
{
    share();
    start_router(WAITING);
    expect_route("queue a", .id = "1");
    expect_route("queue a", .id = "2");
    elsewhere(queue_and_mark_ready);
    assert_int_equal(backend_status("a").queue_depth, 2);
    assert_string_equal(sweep(0), "released 1 a;released 2 a;");
}

static void mark_failed(void)
{
    start_router(NULL);
    set_backend(0, "a", TIDEGATE_BACKEND_FAILED);
    expect_route("send b", .x = "");
}

TEST(a_policy_sees_the_state_that_another_process_set)
{
    share();
    install_policy("fallback", "fallback.so");
    start_router(A_THEN_B(""));
    expect_route("send a", .x = "");
    elsewhere(mark_failed);
    expect_route("send b", .x = "");
}

TEST(a_withdrawn_id_frees_its_place_and_never_comes_back)
{
    share();
    start_router(WAITING);
    expect_route("queue a", .id = "1", .pin = "p");
    expect_route("queue a", .id = "2");
    assert_true(tidegate_router_withdraw(routing.router, "1"));
    assert_false(tidegate_router_withdraw(routing.router, "1"));
    assert_int_equal(backend_status("a").queue_depth, 1);
    expect_route("queue a", .id = "3");
    assert_string_equal(set_backend(0, "a", TIDEGATE_BACKEND_READY), "released 2 a;released 3 a;");
    assert_true(unpin("p"));
}

TEST(reloads_and_restarts_take_no_more_of_the_memory)
{
    share();
    start_router(TO("a"));
    elsewhere(reload_to_b);
    long blocks = zone->live_blocks;
    for (int round = 0; round < 5; round++) {
        elsewhere(reload_to_b);
        start_router(NULL);
        reload(TO("a"));
    }
    assert_int_equal(zone->live_blocks, blocks);
}

TEST(a_reload_that_finds_the_memory_full_changes_nothing)
{
    int result = TIDEGATE_NO_MEMORY;

    for (long allowed = 0; result; allowed++) {
        share();
        start_router(TO("a"));
        zone->allocations_left = allowed;
        result = try_reload("routers = { other = { backends = { c = {}; }; };"
                            "r = { backends = { d = {}; }; default = \"d\"; }; };");
        assert_true(result == TIDEGATE_NO_MEMORY || (result == TIDEGATE_OK && allowed > 0));
        expect_route(result ? "send a" : "send d", .x = "");
        zone->allocations_left = -1;
        start_router(NULL);
        expect_route(result ? "send a" : "send d", .x = "");
    }
}

static void close_a(void)
{
    start_router(NULL);
    await_racers();
    assert_int_equal(try_close_backend("a"), TIDEGATE_OK);
}

static void restart_all(void)
{
    share();
    host.options.peek_state_dir = true;
    start_router("state_dir = \"state\";" TO("a"));
}

TEST(a_close_by_any_process_survives_them_all)
{
    restart_all();
    assert_int_equal(access("state", F_OK), -1);
    race(close_a);
    assert_int_equal(access("state/tidegate.db", F_OK), -1);
    restart_all();
    expect_route("reject a closed", .x = "1");
    set_backend(0, "a", TIDEGATE_BACKEND_READY);
    restart_all();
    expect_route("send a", .x = "1");
}

#define AFTER(id)                                                                                  \
    "state_dir = \"state\"; gates = { g = { kind = \"cutover\"; }; };" ROUTER(                     \
        A_AND_B "rules = ({ after = { gate = \"g\"; id = \"" id "\"; }; to = \"b\"; });"           \
                "default = \"a\";")

static void commit_as_owner(void)
{
    host.options.shared_memory = NULL;
    host.options.peek_state_dir = host.options.routes_only = false;
    start(NULL);
    expect_verdict(ask_lagging("x", 0, 0), "commit ready");
}

static void refresh_once(void)
{
    start(NULL);
    assert_int_equal(tidegate_refresh(host.library, NULL), TIDEGATE_OK);
}

TEST(what_one_process_learns_of_the_store_holds_for_all)
{
    host.options.peek_state_dir = host.options.routes_only = true;
    assert_null(tidegate_open(&host.options, &host.error));
    expect_text(host.error.message, "routes_only needs");
    share();
    start_router(AFTER("x"));
    elsewhere(commit_as_owner);
    assert_int_equal(rename("state/tidegate.db", "kept.db"), 0);
    write_file("state/tidegate.db", "This is no database, though it is long enough to start one.");
    elsewhere(refresh_once);
    expect_text(current_status().last_peek.message, "is damaged");
    expect_route("send a", .x = "1");

    assert_int_equal(rename("kept.db", "state/tidegate.db"), 0);
    elsewhere(refresh_once);
    assert_int_equal(current_status().last_peek.code, TIDEGATE_OK);
    expect_route("send b", .x = "1");

    write_file("state/tidegate.db", "");
    start_router(NULL);
    reload(NULL);
    assert_int_equal(try_reload(AFTER("y")), TIDEGATE_STORE_FAILED);
    expect_route("send b", .x = "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_reload_is_followed_with_no_file),
        RUN_TEST(a_new_process_needs_neither_the_file_nor_the_policy_and_its_refusal_is_shared),
        RUN_TEST(racing_processes_agree_on_each_generation),
        RUN_TEST(a_slow_reload_does_not_bring_back_an_older_file),
        RUN_TEST(one_process_reloads_a_changed_file),
        RUN_TEST(counts_and_pins_add_up_and_outlast_their_processes),
        RUN_TEST(a_queue_is_one_process_s_and_a_state_is_everyone_s),
        RUN_TEST(a_policy_sees_the_state_that_another_process_set),
        RUN_TEST(a_withdrawn_id_frees_its_place_and_never_comes_back),
        RUN_TEST(reloads_and_restarts_take_no_more_of_the_memory),
        RUN_TEST(a_reload_that_finds_the_memory_full_changes_nothing),
        RUN_TEST(a_close_by_any_process_survives_them_all),
        RUN_TEST(what_one_process_learns_of_the_store_holds_for_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
