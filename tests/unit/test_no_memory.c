/* Each of the library's own allocations fails in turn. It is linked in, with its calls wrapped. */
#include "support/gates.h"
#include "support/routers.h"
#include "support/runs.h"
#include "support/story.h"

#define FILE_WITH(version, more)                                                                   \
    "state_dir = \"state\"; plugin = \"./" version ".so\"; other = { a = (1, \"b\"); };" CUTOVER(  \
        "plugin = \"" CLASSIC_POLICY                                                               \
        "\";") "monitors = { " more " m = { enabled = true; limit = 100; max_limit = 9999; }; };"

static long allocations_until_failure; /* none fails while it is 0 */

static bool fails_now(void)
{
    return allocations_until_failure && !--allocations_until_failure;
}

#define WRAP(type, name, parameters, arguments)                                                    \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type failing_##name parameters __asm__("__wrap_" #name);                                       \
    type failing_##name parameters                                                                 \
    {                                                                                              \
        return fails_now() ? NULL : real_##name arguments;                                         \
    }

WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *block, size_t size), (block, size))
WRAP(char *, strdup, (const char *original), (original))
WRAP(FILE *, open_memstream, (char **buffer, size_t *length), (buffer, length))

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

        allocations_until_failure = failing;
        int result = call();
        spare = allocations_until_failure;
        allocations_until_failure = 0;

        if (result && (spare || result != TIDEGATE_NO_MEMORY))
            story_fail("allocation %ld gave %s: %s", failing, tidegate_result_name(result),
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

STORY(a_reload_happens_whole_or_not_at_all)
{
    fail_each_allocation(reload_file, check_swapped);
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

STORY(a_start_forgets_no_pause_and_keeps_no_lock)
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
    assert_int_equal(monitor_status(0).limit == 0, paused);
    start(NULL);
    assert_int_equal(monitor_status(0).limit == 0, paused);
}

STORY(a_pause_is_both_stored_and_in_force_or_neither)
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

STORY(a_question_fails_cleanly)
{
    fail_each_allocation(ask_everything, check_still_pacing);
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

STORY(a_commit_is_stored_audited_and_answered_or_none_of_them)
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

STORY(a_start_forgets_no_verdict)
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

STORY(a_router_is_reloaded_whole_or_not_at_all)
{
    for (long failing = 1, spare = 0; !spare; failing++) {
        start_router_linked_in();
        expect_route("queue a", .y = "", .id = "1", .pin = "p");
        write_file(CONFIG_FILE, router_file("c"));

        allocations_until_failure = failing;
        int result = reload_file();
        spare = allocations_until_failure;
        allocations_until_failure = 0;

        assert_true(!result || (!spare && result == TIDEGATE_NO_MEMORY));
        expect_route(result ? "send b" : "send c", .x = "other");
        assert_string_equal(set_backend(0, "a", TIDEGATE_BACKEND_READY), "released 1 a;");
        reload(NULL);
        expect_route("send a", .pin = "p");
    }
}

STORY(a_request_gets_its_place_and_its_pin_or_neither)
{
    for (long failing = 1, spare = 0; !spare; failing++) {
        start_router_linked_in();
        allocations_until_failure = failing;
        int result = try_route((struct route_request){.y = "", .id = "1", .pin = "p"});
        spare = allocations_until_failure;
        allocations_until_failure = 0;

        assert_int_equal(result, spare ? TIDEGATE_OK : TIDEGATE_NO_MEMORY);
        assert_string_equal(answer_text(), spare ? "queue a" : "reject unavailable");
        assert_int_equal(unpin("p"), spare != 0);
        assert_string_equal(set_backend(0, "a", TIDEGATE_BACKEND_READY),
                            spare ? "released 1 a;" : "");
    }
}

STORY(a_caller_opens_or_holds_nothing)
{
    start_router_linked_in();
    for (long failing = 1, spare = 0; !spare; failing++) {
        allocations_until_failure = failing;
        struct tidegate_caller *caller =
            tidegate_caller_open(routing.router, route_attributes, NULL);
        spare = allocations_until_failure;
        allocations_until_failure = 0;
        assert_int_equal(caller != NULL, spare != 0);
        tidegate_caller_close(caller);
    }
}

STORY(a_plain_route_allocates_nothing_even_after_a_reload)
{
    static const struct route_request requests[] = {{.x = "7"}, {.y = "key"}, {.z = ""}};

    start_router_linked_in();
    for (size_t index = 0; index < 2 * COUNT_OF(requests); index++) {
        reload(NULL);
        routing.by_name = index % 2;
        allocations_until_failure = 1;
        int result = try_route(requests[index / 2]);
        long spare = allocations_until_failure;
        allocations_until_failure = 0;
        assert_int_equal(result, TIDEGATE_OK);
        assert_int_equal(spare, 1);
    }
}

STORY(a_step_of_a_run_is_stored_and_answered_or_neither)
{
    const char *id = "a";

    start_linked_in("plugin = \"" CLASSIC_POLICY "\";" MAINTENANCE(""));
    for (enum stage stage = ACCEPTED; stage < STAGE_COUNT; stage++) {
        for (long failing = 1;; failing++) {
            const char *before = text("%s", lookup(id));

            allocations_until_failure = failing;
            bool was_refused = !strcmp(enter(id, stage), "no_memory");
            long spare = allocations_until_failure;
            allocations_until_failure = 0;
            if (!was_refused)
                break;
            assert_int_equal(spare, 0);
            assert_string_equal(lookup(id), before);
        }
        assert_string_equal(lookup(id), stage_answers[stage]);
    }
    for (long failing = 1, spare = 0; !spare; failing++) {
        allocations_until_failure = failing;
        int result = restart();
        spare = allocations_until_failure;
        allocations_until_failure = 0;
        if (result)
            start(NULL);
        assert_string_equal(lookup(id), stage_answers[SETTLED]);
    }
}

int main(void)
{
    const struct CMUnitTest stories[] = {
        TELL(a_reload_happens_whole_or_not_at_all),
        TELL(a_start_forgets_no_pause_and_keeps_no_lock),
        TELL(a_pause_is_both_stored_and_in_force_or_neither),
        TELL(a_question_fails_cleanly),
        TELL(a_commit_is_stored_audited_and_answered_or_none_of_them),
        TELL(a_start_forgets_no_verdict),
        TELL(a_step_of_a_run_is_stored_and_answered_or_neither),
        TELL(a_router_is_reloaded_whole_or_not_at_all),
        TELL(a_request_gets_its_place_and_its_pin_or_neither),
        TELL(a_caller_opens_or_holds_nothing),
        TELL(a_plain_route_allocates_nothing_even_after_a_reload),
    };

    return cmocka_run_group_tests(stories, NULL, NULL);
}
