/* Rules that wait for a cut-over. Each quick test is told through a caller, then by name. */
#include "support/gates.h"
#include "support/routers.h"
#include "support/test.h"
#include "util/caps.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATE "state_dir = \"state\";"
#define AFTER(gate, id) "{ after = { gate = \"" gate "\"; id = \"" id "\"; }; to = \"b\"; }"
#define WAITS_FOR(gate, id) ROUTER(A_AND_B "rules = (" AFTER(gate, id) "); default = \"a\";")
#define MIGRATION STATE CUTOVER("") WAITS_FOR("g", "x")

TEST(a_rule_applies_from_its_own_commit_on)
{
    start_router(MIGRATION);
    expect_no_text(host.log, "warning");
    expect_route("send a", .pin = "p");
    ask_lagging("x", 0, NO_LAG);
    expect_verdict(ask_lagging("other", 0, 0), "commit ready");
    expect_route("send a", .x = "");
    expect_verdict(ask_lagging("x", 0, 0), "commit ready");
    expect_route("send b", .x = "");
    expect_route("send a", .pin = "p");
    reload(MONITOR("") STATE);
    reload(MIGRATION);
    expect_route("send b", .x = "");
    start_router(NULL);
    expect_route("send b", .x = "");
}

TEST(an_abort_never_applies_a_rule)
{
    start_router(MIGRATION);
    ask_lagging("x", 0, NO_LAG);
    assert_int_equal(try_abort("x", NULL), TIDEGATE_OK);
    ask_lagging("x", 0, 0);
    expect_route("send a", .x = "");
    start_router(NULL);
    expect_route("send a", .x = "");
}

TEST(a_rule_that_is_added_after_the_commit_applies_at_once)
{
    start_router(STATE CUTOVER(""));
    ask_lagging("x", 0, 0);
    reload(MIGRATION);
    expect_route("send b", .x = "");
}

TEST(a_watched_verdict_outlasts_the_cap)
{
    /* The cap is the same with no store, and ten thousand synced commits would take too long. */
    host.options.ignore_state_dir = true;
    start_router(MIGRATION);
    ask_lagging("x", 0, 0);
    for (int id = 0; id <= VERDICTS_MAX; id++)
        ask_lagging(text("%d", id), 0, 0);
    reload(NULL);
    expect_route("send b", .x = "");
    assert_int_equal(ask_lagging("0", 0, NO_LAG).ruling, TIDEGATE_CUTOVER_HOLD);
}

TEST(a_peek_reads_commits_beside_the_owner_and_writes_nothing)
{
    struct tidegate_verdict verdict;

    host.options.peek_state_dir = true;
    start_router(MIGRATION);
    expect_route("send a", .x = "");
    assert_int_not_equal(access("state", F_OK), 0);

    host.options.peek_state_dir = false;
    start(NULL);
    ask_lagging("x", 0, 0);
    struct tidegate *owner = host.library;
    host.library = NULL;
    host.options.peek_state_dir = true;
    start_router(NULL);
    expect_route("send b", .x = "");
    assert_int_not_equal(try_lagging(0, 0, (struct tidegate_cutover){.id = "y"}, &verdict),
                         TIDEGATE_OK);
    tidegate_close(owner);
}

/* Refreshes, and gives whether that opened the store. */
static bool refresh_opens_store(void)
{
    int watcher = inotify_init1(IN_NONBLOCK);
    char events[4096];

    assert_true(inotify_add_watch(watcher, "state/tidegate.db", IN_OPEN) >= 0);
    assert_int_equal(tidegate_refresh(host.library, NULL), TIDEGATE_OK);
    bool was_opened = read(watcher, events, sizeof events) > 0;
    close(watcher);
    return was_opened;
}

TEST(a_peek_leaves_a_quiet_store_closed_and_still_sees_the_next_commit)
{
    start(MIGRATION);
    struct tidegate *owner = host.library;
    host.library = NULL;
    host.options.peek_state_dir = true;
    start_router(NULL);
    struct tidegate *peeker = host.library;
    for (int waited = 0; refresh_opens_store(); waited++) {
        assert_in_range(waited, 0, 300);
        usleep(100000);
    }
    expect_route("send a", .x = "");

    host.library = owner;
    ask_lagging("x", 0, 0);
    host.library = peeker;
    assert_true(refresh_opens_store());
    expect_route("send b", .x = "");
    tidegate_close(owner);
}

TEST(a_refresh_sees_another_hosts_commit_and_logs_a_damaged_store_once)
{
    struct tidegate_options options = host.options;

    host.options.peek_state_dir = true;
    start_router(MIGRATION);
    struct tidegate *peeker = host.library;
    assert_int_equal(tidegate_refresh(peeker, NULL), TIDEGATE_OK);
    assert_int_equal(mkdir("state", S_IRWXU), 0);
    write_file("state/tidegate.db", "This is no database, though it is long enough to start one.");
    tidegate_refresh(peeker, NULL);
    expect_text(host.log, "`after` rules see no new commit");
    *host.log = '\0';
    tidegate_refresh(peeker, NULL);
    assert_string_equal(host.log, "");
    assert_int_equal(remove("state/tidegate.db"), 0);

    host.library = tidegate_open(&options, &host.error);
    ask_lagging("x", 0, NO_LAG);
    tidegate_refresh(peeker, NULL);
    expect_route("send a", .x = "");
    expect_verdict(ask_lagging("x", 0, 0), "commit ready");
    tidegate_refresh(peeker, NULL);
    expect_route("send b", .x = "");
    tidegate_close(peeker);
}

TEST(a_rule_needs_a_cutover_gate_and_a_store)
{
    start(MONITOR(""));
    expect_refusal(CUTOVER("") WAITS_FOR("g", "x"), "needs state_dir");
    start_router(MIGRATION);
    expect_refusal(STATE CUTOVER("") WAITS_FOR("h", "x"), "no cut-over gate \"h\"");
    expect_refusal(STATE WAITS_FOR("g", "x"), "no cut-over gate \"g\"");
    expect_refusal(STATE REASSIGN("") WAITS_FOR("g", "x"), "no cut-over gate \"g\"");
    expect_refusal(STATE CUTOVER("") WAITS_FOR("g", ""), "the id");
    ask_lagging("x", 0, 0);
    expect_route("send b", .x = "");
}

static const char *waiting_for(size_t distinct, size_t repeats)
{
    return text(STATE CUTOVER("") ROUTER(A_AND_B "rules = (%s %s { to = \"a\"; });"),
                numbered("{ after = { gate = \"g\"; id = \"", "\"; }; to = \"b\"; },", distinct),
                repeated(AFTER("g", "0") ",", repeats));
}

TEST(only_distinct_cutovers_count_towards_the_cap_or_take_room)
{
    size_t before = heap_in_use();

    start_router(waiting_for(TIDEGATE_MILESTONES_MAX, 2000));
    assert_in_range(heap_in_use(), 0, before + (16 << 20));
    expect_text(host.log, "can never match");
    expect_refusal(waiting_for(TIDEGATE_MILESTONES_MAX + 1, 0), "at most 1024 cut-overs");
    ask_lagging("1023", 0, 0);
    expect_route("send b", .x = "");
    assert_int_equal(routing.answer.rule, TIDEGATE_MILESTONES_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_rule_applies_from_its_own_commit_on),
        RUN_TEST(an_abort_never_applies_a_rule),
        RUN_TEST(a_rule_that_is_added_after_the_commit_applies_at_once),
        RUN_TEST(a_watched_verdict_outlasts_the_cap),
        RUN_TEST(a_peek_reads_commits_beside_the_owner_and_writes_nothing),
        RUN_TEST(a_refresh_sees_another_hosts_commit_and_logs_a_damaged_store_once),
        RUN_TEST(a_rule_needs_a_cutover_gate_and_a_store),
        RUN_TEST(only_distinct_cutovers_count_towards_the_cap_or_take_room),
    };
    const struct CMUnitTest slow_stories[] = {
        RUN_TEST(a_peek_leaves_a_quiet_store_closed_and_still_sees_the_next_commit),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    failed += cmocka_run_group_tests(slow_stories, NULL, NULL);
    return failed + cmocka_run_group_tests(tests, route_by_name, NULL);
}
