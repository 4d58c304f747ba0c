/* Each of the library's own allocations fails in turn. It is linked in, with its calls wrapped. */
#include "support/disk.h"
#include "support/gates.h"
#include "support/no_memory.h"
#include "support/routers.h"
#include "support/runs.h"
#include "support/test.h"

#define FILE_WITH(version, more)                                                                   \
    "state_dir = \"state\"; plugin = \"./" version ".so\"; other = { a = (1, \"b\"); };" CUTOVER(  \
        "plugin = \"" CLASSIC_POLICY                                                               \
        "\";") "monitors = { " more " m = { enabled = true; limit = 100; max_limit = 9999; }; };"

static void start_linked_in(const char *config)
{
    /* The default is found from libtidegate's own file, and here it has none. */
    host.options.policy_dir = ".";
    install_policy("tally_1", "1.so");
    install_policy("tally_2", "2.so");
    start(config);
}

/* `call` must succeed, or fail for want of memory; `check` then learns which. */
static void fail_each_allocation(int (*call)(void), void (*check)(bool succeeded))
{
    long refusals = 0;

    for (long failing = 1, spare = 0; !spare; failing++) {
        start_linked_in(FILE_WITH("1", "leaving = {};"));
        tick("m", 0, 0);
        write_file(CONFIG_FILE, FILE_WITH("2", "coming = { min_limit = 9; max_limit = 1; };"));

        memory_break(failing);
        int result = call();
        spare = !memory_mend();

        if (result && (spare || result != TIDEGATE_NO_MEMORY))
            fail_test("allocation %ld gave %s: %s", failing, tidegate_result_name(result),
                      host.error.message);
        refusals += result != TIDEGATE_OK;
        check(result == TIDEGATE_OK);
    }
    assert_true(refusals > 0);
}

static int reload_file(void)
{
    return tidegate_reload(host.library, &host.error);
}

static void check_swapped(bool swapped)
{
    expect_pace(tick("m", 0, 0), "up", swapped ? 103 : 102);
    assert_int_equal(has_metric("monitor_limit{monitor='coming'}"), swapped);
    assert_int_equal(has_metric("monitor_limit{monitor='leaving'}"), !swapped);
    reload(NULL);
}

TEST(a_reload_happens_whole_or_not_at_all)
{
    fail_each_allocation(reload_file, check_swapped);
}

/* Every kind of instance and of setting, warnings, a group that is skipped and a long text. */
static const char *file_of_everything(int limit)
{
    return text("state_dir = \"state\"; plugin = \"%s\"; other = { a = (%s\"b\"); };"
                "monitors = { m = { limit = %d; shadow = \"./1.so\"; smoothing = \"1s\";"
                "  deadline = \"2030-01-01 00:00 UTC\"; signals = { lag = { busy = 0.5; }; };"
                "  another_policy = { a = 1; }; }; };"
                "gates = { c = { kind = \"cutover\"; }; p = { kind = \"reassign\"; };"
                "  g = { kind = \"maintenance\"; monitor = \"m\"; }; };" ROUTER(
                    A_AND_B "rules = ({ prefix = { x = \"a\"; }; to = \"a\"; },"
                            "{ equals = { x = \"ab\"; }; reject = \"never\"; });"),
                CLASSIC_POLICY, repeated(text("\"%s\",", repeated("x", 4000)), 5), limit);
}

TEST(a_file_of_everything_is_loaded_whole_or_not_at_all_and_holds_no_descriptor)
{
    size_t descriptors = open_descriptors();
    const char *before = file_of_everything(500);
    const char *after = file_of_everything(600);

    start_linked_in(after);
    const char *whole = describe();
    for (long failing = 1, spare = 0; !spare; failing++) {
        write_file(CONFIG_FILE, after);
        memory_break(failing);
        int started = try_start(NULL);
        spare = !memory_mend();
        if (started)
            assert_int_equal(started, TIDEGATE_NO_MEMORY);
        else
            assert_string_equal(describe(), whole);

        start(before);
        write_file(CONFIG_FILE, after);
        memory_break(failing);
        int reloaded = reload_file();
        spare &= !memory_mend();
        assert_true(!reloaded || reloaded == TIDEGATE_NO_MEMORY);
        expect_pace(tick("m", 0, 0), "off", reloaded ? 500 : 600);
        if (!reloaded)
            assert_string_equal(describe(), whole);
    }
    stop();
    assert_int_equal(open_descriptors(), descriptors);
}

TEST(a_page_is_whole_or_absent)
{
    char *(*const writers[])(struct tidegate *) = {tidegate_describe, tidegate_metrics_text};

    start_linked_in(file_of_everything(500));
    for (size_t index = 0; index < COUNT_OF(writers); index++) {
        size_t lines = count_lines(keep(writers[index](host.library)));

        for (long failing = 1, spare = 0; !spare; failing++) {
            memory_break(failing);
            char *page = writers[index](host.library);
            spare = !memory_mend();
            assert_int_equal(page ? count_lines(keep(page)) : 0, spare ? lines : 0);
        }
    }
}

static int restart(void)
{
    stop();
    host.library = tidegate_open(&host.options, &host.error);
    return host.error.code;
}

static void check_started_paused(bool started)
{
    if (!host.library)
        return;
    if (!started)
        reload(NULL);
    expect_pace(tick("m", 0, 0), "manual", 0);
}

TEST(a_start_forgets_no_pause_and_keeps_no_lock)
{
    start_linked_in(FILE_WITH("1", ""));
    set_limit(0, 0, UNTIL_RESUMED, NULL);
    fail_each_allocation(restart, check_started_paused);
}

static int pause_work(void)
{
    return try_set_limit(0, 0, UNTIL_RESUMED, "pause");
}

static void check_paused(bool paused)
{
    struct tidegate_monitor_status status = monitor_status(0);

    assert_int_equal(status.limit == 0, paused);
    start(NULL);
    assert_int_equal(monitor_status(0).limit == 0, paused && status.durable);
}

TEST(a_pause_is_in_force_or_refused_and_says_whether_it_is_stored)
{
    fail_each_allocation(pause_work, check_paused);
}

static void ignore_entry(void *context, const struct tidegate_history_entry *entry)
{
    (void)context, (void)entry;
}

static int ask_everything(void)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    int result = tidegate_monitor_history(monitor, 0, ignore_entry, NULL, &host.error);
    char *metrics = tidegate_metrics_text(host.library);
    char *settings = tidegate_describe(host.library);

    if (!metrics || !settings)
        result = TIDEGATE_NO_MEMORY;
    free(metrics);
    free(settings);
    tidegate_monitor_close(monitor);
    return result;
}

static void check_still_pacing(bool answered)
{
    (void)answered;
    expect_pace(tick("m", 0, 0), "up", 102);
}

TEST(a_question_fails_cleanly)
{
    fail_each_allocation(ask_everything, check_still_pacing);
}

static void count_readings(void *count, const struct tidegate_minute *minute)
{
    *(int *)count += minute->signals->max.known;
}

TEST(a_tick_is_answered_without_its_minute_and_the_next_is_kept)
{
    long failing = 1;

    for (bool spare = false; !spare; failing++) {
        struct tidegate_readings readings = {sizeof readings, .signal = {true, 0}};
        struct tidegate_pace pace = {.size = sizeof pace};
        int count = 0;

        start_linked_in(FILE_WITH("1", ""));
        struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
        memory_break(failing);
        int result = tidegate_monitor_tick(monitor, 0, &readings, &pace, NULL);
        spare = !memory_mend();
        assert_int_equal(result, TIDEGATE_OK);
        expect_pace(pace, "up", 101);

        tick("m", 60000, 0);
        memory_break(1);
        result = tidegate_monitor_minutes(monitor, 60000, count_readings, &count, NULL);
        assert_true(memory_mend() && result == TIDEGATE_NO_MEMORY);
        assert_int_equal(tidegate_monitor_minutes(monitor, 60000, count_readings, &count, NULL), 0);
        assert_in_range(count, 1 + spare, 2);
        tidegate_monitor_close(monitor);
    }
    assert_true(failing > 3);
}

static char latest_id[16];

static int hold_and_commit(void)
{
    static int count;
    const struct tidegate_cutover cutover = {.id = latest_id};
    struct tidegate_verdict verdict;

    snprintf(latest_id, sizeof latest_id, "%d", ++count);
    int result = try_lagging(0, NO_LAG, cutover, &verdict);
    result = result ? result : try_approve(latest_id, NULL);
    result = result ? result : try_lagging(0, 0, cutover, &verdict);
    assert_int_equal(verdict.ruling, result ? TIDEGATE_CUTOVER_HOLD : TIDEGATE_CUTOVER_COMMIT);
    return result;
}

static void check_committed(bool committed)
{
    for (int round = 0; round < 2; round++) {
        assert_int_equal(strstr(audit_lines(), text("commit %s:", latest_id)) != NULL, committed);
        assert_int_equal(ask_lagging(latest_id, 0, NO_LAG).ruling == TIDEGATE_CUTOVER_COMMIT,
                         committed);
        start(NULL);
    }
}

TEST(a_commit_is_stored_audited_and_answered_or_none_of_them)
{
    fail_each_allocation(hold_and_commit, check_committed);
}

static void check_still_committed(bool started)
{
    if (!host.library)
        return;
    if (!started)
        reload(NULL);
    expect_verdict(ask_lagging("x", 0, NO_LAG), "commit ready");
    assert_int_equal(count_lines(audit_lines()), 1);
}

TEST(a_start_forgets_no_verdict)
{
    start_linked_in(FILE_WITH("1", ""));
    ask_lagging("x", 0, 0);
    fail_each_allocation(restart, check_still_committed);
}

static const char *router_file(const char *to)
{
    return text("state_dir = \"state\"; plugin = \"%s\";" CUTOVER("")
                    ROUTER("backends = { a = { initial = \"connecting\"; }; %s = {}; };"
                           "rules = (%s { after = { gate = \"g\"; id = \"x\"; }; to = \"a\"; },"
                           "{ split = { a = 1; }; by = \"y\"; }); default = \"%s\";"),
                CLASSIC_POLICY, to,
                numbered("{ equals = { x = \"", "\"; }; reject = \"no\"; },", 20), to);
}

static void start_router_linked_in(void)
{
    host.options.policy_dir = ".";
    start_router(router_file("b"));
}

TEST(a_router_is_reloaded_whole_or_not_at_all)
{
    for (long failing = 1, spare = 0; !spare; failing++) {
        start_router_linked_in();
        expect_route("queue a", .y = "1", .id = "1", .pin = "p");
        write_file(CONFIG_FILE, router_file("c"));

        memory_break(failing);
        int result = reload_file();
        spare = !memory_mend();

        assert_true(!result || (!spare && result == TIDEGATE_NO_MEMORY));
        expect_route(result ? "send b" : "send c", .x = "other");
        assert_string_equal(set_backend(0, "a", TIDEGATE_BACKEND_READY), "released 1 a;");
        reload(NULL);
        expect_route("send a", .pin = "p");
    }
}

TEST(a_request_gets_its_place_and_its_pin_or_neither)
{
    for (long failing = 1, spare = 0; !spare; failing++) {
        start_router_linked_in();
        memory_break(failing);
        int result = try_route((struct route_request){.y = "1", .id = "1", .pin = "p"});
        spare = !memory_mend();

        assert_int_equal(result, spare ? TIDEGATE_OK : TIDEGATE_NO_MEMORY);
        assert_string_equal(answer_text(), spare ? "queue a" : "reject unavailable");
        assert_int_equal(unpin("p"), spare != 0);
        assert_string_equal(set_backend(0, "a", TIDEGATE_BACKEND_READY),
                            spare ? "released 1 a;" : "");
    }
}

TEST(a_caller_opens_or_holds_nothing)
{
    start_router_linked_in();
    for (long failing = 1, spare = 0; !spare; failing++) {
        memory_break(failing);
        struct tidegate_caller *caller =
            tidegate_caller_open(routing.router, route_attributes, NULL);
        spare = !memory_mend();
        assert_int_equal(caller != NULL, spare != 0);
        tidegate_caller_close(caller);
    }
}

TEST(a_plain_route_allocates_nothing_even_after_a_reload)
{
    static const struct route_request requests[] = {{.x = "7"}, {.y = "key"}, {.z = "1"}};

    start_router_linked_in();
    for (size_t index = 0; index < 2 * COUNT_OF(requests); index++) {
        reload(NULL);
        routing.by_name = index % 2;
        memory_break(1);
        int result = try_route(requests[index / 2]);
        bool spare = !memory_mend();
        assert_int_equal(result, TIDEGATE_OK);
        assert_true(spare);
    }
}

TEST(a_step_of_a_run_is_stored_and_answered_or_neither)
{
    const char *id = "a";

    start_linked_in("plugin = \"" CLASSIC_POLICY "\";" MAINTENANCE(""));
    for (enum stage stage = ACCEPTED; stage < STAGE_COUNT; stage++) {
        for (long failing = 1;; failing++) {
            const char *before = text("%s", lookup(id));

            memory_break(failing);
            bool was_refused = !strcmp(enter(id, stage), "no_memory");
            bool spare = !memory_mend();
            if (!was_refused)
                break;
            assert_false(spare);
            assert_string_equal(lookup(id), before);
        }
        assert_string_equal(lookup(id), stage_answers[stage]);
    }
    for (long failing = 1, spare = 0; !spare; failing++) {
        memory_break(failing);
        int result = restart();
        spare = !memory_mend();
        if (result)
            start(NULL);
        assert_string_equal(lookup(id), stage_answers[SETTLED]);
    }
}

/* A resource whose one commit carries the nonce, though its host cannot tell. */
static struct {
    int holds;
    int publications;
    char nonce[64];
} resource;

static bool hold(void *context, const struct tidegate_submission *submission,
                 struct tidegate_commit_id *head, struct tidegate_error *error)
{
    (void)context, (void)submission, (void)error;
    *head = (struct tidegate_commit_id){"h0"};
    return ++resource.holds;
}

static void release(void *context)
{
    (void)context;
    resource.holds--;
}

static uint32_t optimize(void *context, const struct tidegate_work_unit *unit)
{
    (void)context, (void)unit;
    return TIDEGATE_UNIT_OPTIMIZED;
}

static uint32_t commit_in_doubt(void *context, const char *head, const char *nonce)
{
    (void)context, (void)head;
    resource.publications++;
    snprintf(resource.nonce, sizeof resource.nonce, "%s", nonce);
    return TIDEGATE_MAYBE_COMMITTED;
}

static bool read_history(void *context, const char *name, const char *from,
                         struct tidegate_page *page, struct tidegate_error *error)
{
    (void)context, (void)name, (void)from, (void)error;
    page->add(page, &(struct tidegate_commit){"h1", "h0", resource.nonce});
    return true;
}

static int maintain(const char *id)
{
    static const struct tidegate_maintainer maintainer = {
        sizeof maintainer, NULL, hold, release, optimize, commit_in_doubt, read_history};
    static const struct tidegate_work_unit unit = {"t0", 1};
    const struct tidegate_submission submission = {sizeof submission, id, "r", .unit_count = 1,
                                                   .units = &unit};
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    const struct tidegate_run *run = NULL;
    int result = tidegate_maintain(gate, &maintainer, &submission, &run, &host.error);

    tidegate_run_release(run);
    tidegate_gate_close(gate);
    return result;
}

TEST(the_runner_lets_the_writers_in_and_its_record_says_whether_it_published)
{
    start_linked_in("plugin = \"" CLASSIC_POLICY "\";" MAINTENANCE(""));
    for (long failing = 1, spare = 0; !spare; failing++) {
        const char *id = text("%ld", failing);

        resource.publications = 0;
        memory_break(failing);
        int result = maintain(id);
        spare = !memory_mend();
        assert_true(!result || (!spare && result == TIDEGATE_NO_MEMORY));
        assert_int_equal(resource.holds, 0);

        /* The first call ends a run that was left, and the second settles it. */
        assert_int_equal(maintain(id), TIDEGATE_OK);
        assert_int_equal(maintain(id), TIDEGATE_OK);
        assert_int_equal(resource.publications, !strcmp(lookup(id), "succeeded [o]"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_reload_happens_whole_or_not_at_all),
        RUN_TEST(a_file_of_everything_is_loaded_whole_or_not_at_all_and_holds_no_descriptor),
        RUN_TEST(a_page_is_whole_or_absent),
        RUN_TEST(a_start_forgets_no_pause_and_keeps_no_lock),
        RUN_TEST(a_pause_is_in_force_or_refused_and_says_whether_it_is_stored),
        RUN_TEST(a_question_fails_cleanly),
        RUN_TEST(a_tick_is_answered_without_its_minute_and_the_next_is_kept),
        RUN_TEST(a_commit_is_stored_audited_and_answered_or_none_of_them),
        RUN_TEST(a_start_forgets_no_verdict),
        RUN_TEST(a_step_of_a_run_is_stored_and_answered_or_neither),
        RUN_TEST(the_runner_lets_the_writers_in_and_its_record_says_whether_it_published),
        RUN_TEST(a_router_is_reloaded_whole_or_not_at_all),
        RUN_TEST(a_request_gets_its_place_and_its_pin_or_neither),
        RUN_TEST(a_caller_opens_or_holds_nothing),
        RUN_TEST(a_plain_route_allocates_nothing_even_after_a_reload),
    };

    disk_install();
    return cmocka_run_group_tests(tests, NULL, memory_report);
}
