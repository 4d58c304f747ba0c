/* Hosts that decide their cut-overs through one arbiter, which is a table in memory here. */
#include "support/disk.h"
#include "support/gates.h"
#include "support/routers.h"
#include "support/test.h"
#include "util/caps.h"

#define STATE "state_dir = \"state\";"
#define MANUAL CUTOVER("approval = \"manual\";")
#define WAITS_FOR_X                                                                                \
    ROUTER(A_AND_B "default = \"a\"; rules = ({ equals = { x = \"moving\"; }; to = \"b\";"         \
                   "after = { gate = \"g\"; id = \"x\"; }; });")

enum {
    HOST_COUNT = 3,
    TABLE_MAX = 16,
    FAR_BEHIND = 1000000,
};

enum weather {
    CLEAR,
    UNREACHABLE,
    LOSES_ANSWERS,
    DELAYS_WRITES, /* until deliver_delayed */
};

static struct table {
    struct tidegate_cutover_record records[TABLE_MAX];
    size_t count;
    int64_t version;
    long calls;
    enum weather weather;
    struct tidegate_cutover_record delayed;
    void (*before_write)(void); /* runs once */
} table;

static struct tidegate *hosts[HOST_COUNT];

static struct tidegate_cutover_record *row_of(const char *id)
{
    for (size_t index = 0; index < table.count; index++)
        if (!strcmp(table.records[index].id, id))
            return &table.records[index];
    assert_true(table.count < TABLE_MAX);
    struct tidegate_cutover_record *row = &table.records[table.count++];
    *row = (struct tidegate_cutover_record){.size = sizeof *row};
    snprintf(row->id, sizeof row->id, "%s", id);
    return row;
}

static bool swap(struct tidegate_cutover_record *record)
{
    struct tidegate_cutover_record *row = row_of(record->id);
    bool is_current = row->version == record->version;

    if (is_current) {
        *row = *record;
        row->version = ++table.version;
    }
    *record = *row;
    return is_current;
}

static void deliver_delayed(void)
{
    if (*table.delayed.id)
        (void)swap(&table.delayed);
    *table.delayed.id = '\0';
}

static int answer(struct tidegate_error *error)
{
    table.calls++;
    if (table.weather == CLEAR)
        return TIDEGATE_OK;
    *error = (struct tidegate_error){TIDEGATE_BUSY, "no answer"};
    return TIDEGATE_BUSY;
}

static int read_row(void *context, const char *gate, struct tidegate_cutover_record *record,
                    struct tidegate_error *error)
{
    assert_ptr_equal(context, &table);
    assert_string_equal(gate, "g");
    *record = *row_of(record->id);
    return answer(error);
}

static int replace_row(void *context, const char *gate, struct tidegate_cutover_record *record,
                       bool *replaced, struct tidegate_error *error)
{
    void (*before_write)(void) = table.before_write;

    (void)context, (void)gate;
    table.before_write = NULL;
    if (before_write)
        before_write();
    if (table.weather == DELAYS_WRITES)
        table.delayed = *record;
    else if (table.weather != UNREACHABLE)
        *replaced = swap(record);
    return answer(error);
}

static int require_arbiter(void *context, struct tidegate_prepare *prepare)
{
    (void)context;
    tidegate_require_arbiter(prepare);
    return TIDEGATE_OK;
}

static void use(size_t index)
{
    host.library = hosts[index];
    open_router("r");
}

/* Starts that host, or starts it again. */
static void join(size_t index, const char *config)
{
    static const struct tidegate_setting no_keys[] = {{0}};
    static const struct tidegate_host_group group = {sizeof group, "host", no_keys,
                                                     require_arbiter};
    const struct tidegate_arbiter arbiter = {sizeof arbiter, &table, read_row, replace_row};

    host.library = hosts[index];
    host.options.host_group = &group;
    start_router(config);
    hosts[index] = host.library;
    assert_int_equal(tidegate_set_arbiter(host.library, &arbiter, NULL), TIDEGATE_OK);
}

static void join_all(const char *config)
{
    for (size_t index = 0; index < HOST_COUNT; index++)
        join(index, config);
}

static int end_test(void **state)
{
    for (size_t index = 0; index < HOST_COUNT; index++) {
        if (hosts[index] != host.library)
            tidegate_close(hosts[index]);
        hosts[index] = NULL;
    }
    table = (struct table){0};
    (void)disk_mend();
    return tear_down_test(state);
}

static int try_learn(int64_t now, struct tidegate_cutover_news news)
{
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");

    news.size = sizeof news;
    int result = tidegate_cutover_learn(gate, now, &news, &host.error);
    tidegate_gate_close(gate);
    return result;
}

/* As a host does a few times a second. */
static void follow(int64_t now)
{
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    const struct tidegate_cutover_record *changed[TABLE_MAX];
    struct tidegate_cutover_news news = {
        .through = table.version, .is_complete = true, .records = changed};

    assert_int_equal(tidegate_cutover_learnt(gate, &news.after, NULL), TIDEGATE_OK);
    news.after = news.after > table.version ? 0 : news.after;
    for (size_t index = 0; index < table.count; index++)
        if (table.records[index].version > news.after)
            changed[news.count++] = &table.records[index];
    assert_int_equal(try_learn(now, news), TIDEGATE_OK);
    assert_int_equal(tidegate_cutover_offer(gate, now, NULL), TIDEGATE_OK);
    tidegate_gate_close(gate);
}

static int try_ask(const char *id, int64_t lag)
{
    struct tidegate_verdict verdict;
    int result = try_lagging(0, lag, (struct tidegate_cutover){.id = id}, &verdict);

    assert_true(!result || verdict.ruling == TIDEGATE_CUTOVER_HOLD);
    return result;
}

TEST(one_host_decides_and_the_others_recall)
{
    join_all(CUTOVER(""));
    use(0);
    assert_false(ask_lagging("x", 5, 0).recalled);
    assert_int_equal(table.calls, 1);
    expect_metric("cutover_verdicts_total{gate='g',verdict='commit',reason='ready'}", 1);
    const char *audit = audit_lines();
    use(1);
    struct tidegate_verdict verdict = ask_lagging("x", 9, FAR_BEHIND);
    expect_verdict(verdict, "commit ready");
    assert_true(verdict.recalled && !verdict.confirmed);
    assert_int_equal(verdict.decided, 5);
    assert_string_equal(audit_lines(), audit);
    expect_metric("cutover_verdicts_total{gate='g',verdict='commit',reason='ready'}", 0);
    use(2);
    assert_int_equal(try_abort("x", NULL), TIDEGATE_CONFLICT);
}

TEST(holds_and_known_verdicts_cost_the_arbiter_nothing)
{
    join(0, CUTOVER(""));
    ask_lagging("ended", 0, 0);
    ask_lagging("x", 0, FAR_BEHIND);
    table.calls = 0;
    for (int now = 0; now < 100; now++) {
        expect_verdict(ask_lagging("x", now, FAR_BEHIND), "hold lagging");
        expect_verdict(ask_lagging("ended", now, 0), "commit ready");
        follow(now);
    }
    assert_int_equal(table.calls, 0);
}

TEST(operators_act_on_any_id_that_some_host_has_seen)
{
    struct tidegate_verdict verdict;

    join_all(MANUAL);
    assert_int_equal(try_abort("x", NULL), TIDEGATE_NOT_FOUND);
    assert_int_equal(try_approve("x", NULL), TIDEGATE_NOT_FOUND);
    assert_int_equal(try_lagging(0, 0, (struct tidegate_cutover){.continues = true}, &verdict),
                     TIDEGATE_NOT_FOUND);
    assert_int_equal(try_lagging(0, 0, (struct tidegate_cutover){.probe = true}, &verdict), 0);
    assert_int_equal(table.version, 0);
    use(0);
    expect_verdict(ask_lagging("x", 0, 0), "hold awaiting_approval");
    ask_lagging("y", 0, 0);
    use(1);
    assert_int_equal(try_approve("x", "go"), TIDEGATE_OK);
    assert_int_equal(try_abort("y", "no"), TIDEGATE_OK);
    use(0);
    expect_verdict(ask_lagging("x", 0, 0), "commit ready");
    expect_verdict(ask_lagging("y", 0, 0), "rollback aborted");
    expect_text(audit_lines(), "approve x: go\n");
    expect_text(audit_lines(), "abort y: no\n");
    use(2);
    assert_int_equal(try_lagging(0, 0, (struct tidegate_cutover){.continues = true}, &verdict), 0);
    expect_verdict(verdict, "commit ready");
}

static void abort_x(void)
{
    assert_int_equal(try_abort("x", NULL), TIDEGATE_OK);
}

/* The abort is on the same gate and thread, so it also shows that no lock is held. */
TEST(an_abort_that_overtakes_a_commit_stands)
{
    join(0, CUTOVER("") WAITS_FOR_X);
    ask_lagging("x", 0, FAR_BEHIND);
    table.before_write = abort_x;
    expect_verdict(ask_lagging("x", 0, 0), "rollback aborted");
    expect_route("send a", .x = "moving");
}

TEST(with_no_arbiter_in_reach_a_host_only_holds_and_repeats)
{
    join(0, CUTOVER(""));
    ask_lagging("ended", 0, 0);
    ask_lagging("x", 0, FAR_BEHIND);
    table.weather = UNREACHABLE;
    assert_int_equal(try_ask("x", 0), TIDEGATE_BUSY);
    assert_string_equal(host.error.message, "no answer");
    assert_int_equal(try_ask("new", FAR_BEHIND), TIDEGATE_BUSY);
    assert_int_equal(try_abort("x", NULL), TIDEGATE_BUSY);
    assert_int_equal(try_abort("new", NULL), TIDEGATE_BUSY);
    assert_int_equal(try_approve("x", NULL), TIDEGATE_BUSY);
    expect_verdict(ask_lagging("x", 0, FAR_BEHIND), "hold lagging");
    expect_verdict(ask_lagging("ended", 0, 0), "commit ready");
    assert_int_equal(tidegate_set_arbiter(host.library, NULL, NULL), TIDEGATE_OK);
    assert_int_equal(try_ask("x", 0), TIDEGATE_BUSY);
    expect_text(host.error.message, "no arbiter");
}

TEST(a_route_that_depends_on_news_waits_for_it)
{
    for (int by_name = 0; by_name < 2; by_name++) {
        routing.by_name = by_name;
        table = (struct table){0};
        join_all(CUTOVER("") WAITS_FOR_X);
        use(0);
        expect_route("reject unavailable", .x = "moving");
        expect_route("send a", .x = "other");
        assert_int_equal(try_learn(0, (struct tidegate_cutover_news){0}), TIDEGATE_OK);
        expect_route("reject unavailable", .x = "moving", .pin = "p");
        follow(0);
        expect_route("send a", .x = "moving");
        use(1);
        ask_lagging("x", 0, 0);
        expect_route("send b", .x = "moving");
        use(0);
        follow(0);
        expect_route("send b", .x = "moving", .pin = "p");
        reload(MONITOR(""));
        reload(CUTOVER("") WAITS_FOR_X);
        expect_route("reject unavailable", .x = "moving");
        assert_int_equal(try_learn(0, (struct tidegate_cutover_news){.after = 1, .through = 2}),
                         TIDEGATE_CONFLICT);
        follow(0);
        expect_route("send b", .x = "moving");
    }
    routing.by_name = false;
}

static int try_look_up(void)
{
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    int result = tidegate_cutover_look_up(gate, 0, NULL);

    tidegate_gate_close(gate);
    return result;
}

TEST(a_route_need_not_wait_for_the_whole_history)
{
    join_all(CUTOVER("") WAITS_FOR_X);
    table.weather = UNREACHABLE;
    assert_int_equal(try_look_up(), TIDEGATE_BUSY);
    expect_route("reject unavailable", .x = "moving");
    table.weather = CLEAR;
    assert_int_equal(try_look_up(), TIDEGATE_OK);
    expect_route("send a", .x = "moving");
    follow(0);
    table.calls = 0;
    assert_int_equal(try_look_up(), TIDEGATE_OK);
    assert_int_equal(table.calls, 0);
    ask_lagging("x", 0, 0);
    use(0);
    assert_int_equal(try_look_up(), TIDEGATE_OK);
    expect_route("send b", .x = "moving");
}

TEST(a_deadline_runs_from_the_first_sight_and_no_clock_brings_it_forward)
{
    join_all(CUTOVER("timeout = \"10s\"; on_timeout = \"commit\";"));
    use(1);
    follow(60000); /* its clock is a minute ahead */
    use(0);
    ask_lagging("x", 0, FAR_BEHIND);
    use(1);
    expect_verdict(ask_lagging("x", 69999, FAR_BEHIND), "hold lagging");
    use(2);
    expect_verdict(ask_lagging("x", 9999, FAR_BEHIND), "hold lagging");
    expect_verdict(ask_lagging("x", 10000, FAR_BEHIND), "commit timeout");
}

TEST(a_call_that_is_not_ready_on_any_host_starts_the_settling_again)
{
    join_all(CUTOVER("settle = \"10s\";"));
    use(0);
    expect_verdict(ask_lagging("x", 0, 0), "hold settling");
    use(1);
    expect_verdict(ask_lagging("x", 5000, FAR_BEHIND), "hold lagging");
    use(0);
    expect_verdict(ask_lagging("x", 10000, 0), "hold settling");
    expect_verdict(ask_lagging("x", 19999, 0), "hold settling");
    expect_verdict(ask_lagging("x", 20000, 0), "commit ready");
}

static struct tidegate_verdict ask_at(int64_t outgoing, int64_t target)
{
    const struct tidegate_position positions[] = {AT(outgoing), AT(target)};
    const struct tidegate_replica replicas[] = {{"old", TIDEGATE_OUTGOING, 0, &positions[0]},
                                                {"new", TIDEGATE_TARGET, 0, &positions[1]}};

    return ask_cutover(0, (struct tidegate_cutover){
                              .replica_count = 2, .replicas = replicas, .collection_count = 1});
}

TEST(a_target_that_diverged_on_one_host_has_on_all)
{
    join_all(CUTOVER("unit = \"bytes\"; allowed_lag = 10;"));
    use(0);
    expect_verdict(ask_at(100, 500), "hold diverged");
    use(1);
    expect_verdict(ask_at(505, 500), "hold diverged");
    expect_verdict(ask_at(505, 504), "commit ready");
}

TEST(verdicts_from_before_are_offered_and_a_conflict_changes_neither_side)
{
    start(STATE CUTOVER(""));
    ask_lagging("x", 1, 0);
    ask_lagging("mine", 2, 0);
    ask_lagging("open", 3, FAR_BEHIND);
    stop();
    join(0, CUTOVER(""));
    ask_lagging("x", 4, FAR_BEHIND);
    abort_x();
    join(1, STATE CUTOVER(""));
    follow(5);
    expect_text(host.log, "error: gate g: the cut-over \"x\" has two verdicts: commit (ready) in "
                          "this host's store, and rollback (aborted) on the other hosts");
    expect_text(audit_lines(), "5 conflict x: ");
    assert_int_equal(try_ask("x", 0), TIDEGATE_CONFLICT);
    assert_int_equal(try_approve("x", NULL), TIDEGATE_CONFLICT);
    use(0);
    expect_verdict(ask_lagging("x", 6, 0), "rollback aborted");
    assert_int_equal(ask_lagging("mine", 6, FAR_BEHIND).decided, 2);
    assert_int_equal(try_abort("open", NULL), TIDEGATE_OK);

    use(1);
    hosts[1] = NULL;
    host.options.host_group = NULL;
    start(STATE CUTOVER(""));
    expect_verdict(ask_lagging("x", 7, 0), "commit ready");
}

TEST(news_holds_when_the_disk_is_full_and_is_stored_later)
{
    join(0, CUTOVER(""));
    ask_lagging("x", 0, 0);
    join(1, STATE CUTOVER("") WAITS_FOR_X);
    disk_break(DISK_FULL, 1, true);
    follow(0);
    expect_route("send b", .x = "moving");
    assert_true(disk_mend());
    (void)tidegate_upkeep(host.library);
    table.weather = UNREACHABLE;
    join(1, NULL);
    expect_route("send b", .x = "moving");
    expect_verdict(ask_lagging("x", 0, 0), "commit ready");
}

TEST(a_verdict_that_any_hosts_rule_names_outlasts_the_cap)
{
    struct tidegate_cutover_record record = {sizeof record, TIDEGATE_CUTOVER_COMMIT,
                                             TIDEGATE_CUTOVER_READY};
    const struct tidegate_cutover_record *records[] = {&record};

    join(0, CUTOVER(""));
    ask_lagging("x", 0, 0);
    ask_lagging("y", 0, 0);
    const struct tidegate_cutover_record before = *row_of("x");
    join(1, CUTOVER("") WAITS_FOR_X);
    follow(0);
    assert_true(row_of("x")->kept && !row_of("y")->kept);
    assert_string_equal(row_of("x")->why, before.why);
    use(0);
    follow(0);
    for (int id = 0; id < VERDICTS_MAX; id++) {
        snprintf(record.id, sizeof record.id, "%d", id);
        record.version = ++table.version;
        assert_int_equal(
            try_learn(0, (struct tidegate_cutover_news){0, table.version - 1, table.version, true,
                                                        1, records}),
            TIDEGATE_OK);
    }
    table.weather = UNREACHABLE;
    assert_int_equal(try_ask("x", 0), TIDEGATE_OK);
    assert_int_equal(try_ask("y", 0), TIDEGATE_BUSY);
}

TEST(an_arbiter_that_lost_its_table_is_given_it_again)
{
    join(0, CUTOVER(""));
    ask_lagging("x", 0, FAR_BEHIND);
    abort_x();
    follow(0);
    table = (struct table){0};
    follow(0);
    join(1, CUTOVER(""));
    expect_verdict(ask_lagging("x", 0, 0), "rollback aborted");
}

TEST(an_open_id_that_the_arbiter_forgot_is_not_continued)
{
    struct tidegate_verdict verdict;

    join(0, CUTOVER(""));
    ask_lagging("x", 0, FAR_BEHIND);
    row_of("x")->version = 0;
    assert_int_equal(try_lagging(0, 0, (struct tidegate_cutover){.continues = true}, &verdict),
                     TIDEGATE_NOT_FOUND);
}

TEST(a_stored_open_id_ends_only_once_the_arbiter_is_known_not_to_have_forgotten_it)
{
    start(STATE CUTOVER(""));
    ask_lagging("x", 0, FAR_BEHIND);
    stop();
    join(0, STATE CUTOVER(""));
    expect_verdict(ask_lagging("x", 0, FAR_BEHIND), "hold lagging");
    assert_int_equal(try_ask("x", 0), TIDEGATE_BUSY);
    assert_int_equal(try_approve("x", NULL), TIDEGATE_BUSY);
    assert_int_equal(try_abort("x", NULL), TIDEGATE_BUSY);
    assert_int_equal(table.version, 0);
    follow(0);
    expect_verdict(ask_lagging("x", 0, 0), "commit ready");
}

TEST(a_hosts_mistakes_are_refused)
{
    struct tidegate_arbiter arbiter = {.size = sizeof arbiter, .read = read_row};

    start(CUTOVER(""));
    assert_int_equal(tidegate_set_arbiter(host.library, &arbiter, NULL), TIDEGATE_BAD_REQUEST);
    arbiter = (struct tidegate_arbiter){8, &table, read_row, replace_row};
    assert_int_equal(tidegate_set_arbiter(host.library, &arbiter, NULL), TIDEGATE_BAD_REQUEST);
    assert_int_equal(try_learn(0, (struct tidegate_cutover_news){0}), TIDEGATE_BAD_REQUEST);
    stop();

    join(0, CUTOVER(""));
    row_of("x")->version = ++table.version;
    row_of("x")->ruling = TIDEGATE_CUTOVER_COMMIT; /* with a hold's reason */
    follow(0);
    expect_text(host.log, "the shared record of \"x\" is unreadable");
    assert_int_equal(try_ask("x", 0), TIDEGATE_HOST_FAILED);
    assert_int_equal(try_ask("y", 0), TIDEGATE_OK);
}

/* Gives the ruling that a random call on a random host has acknowledged. */
static uint32_t take_a_step(const char *id, bool *was_approved)
{
    struct tidegate_verdict verdict = {0};

    host.library = hosts[random_between(0, HOST_COUNT - 1)];
    table.weather = one_in(2) ? CLEAR : (enum weather)random_between(CLEAR, DELAYS_WRITES);
    if (one_in(6))
        deliver_delayed();
    if (one_in(6) && table.weather == CLEAR)
        follow(0);
    if (one_in(8))
        return try_abort(id, NULL) ? TIDEGATE_CUTOVER_HOLD : TIDEGATE_CUTOVER_ROLLBACK;
    if (one_in(4)) {
        *was_approved = true;
        (void)try_approve(id, NULL);
    } else {
        (void)try_lagging(0, one_in(2) ? 0 : FAR_BEHIND, (struct tidegate_cutover){.id = id},
                          &verdict);
    }
    return verdict.ruling;
}

TEST(no_history_gives_an_id_two_verdicts)
{
    long endings[TIDEGATE_CUTOVER_ROLLBACK + 1] = {0};

    join_all(MANUAL);
    for (long history = 0; history < history_count(); history++) {
        const char *id = text("%ld", history);
        uint32_t ending = TIDEGATE_CUTOVER_HOLD;
        bool was_approved = false;

        table.count = 0;
        *table.delayed.id = '\0';
        for (int step = 0; step < 30; step++) {
            uint32_t ruling = take_a_step(id, &was_approved);

            if (ruling == TIDEGATE_CUTOVER_HOLD)
                continue;
            if ((ending && ruling != ending) || ruling != row_of(id)->ruling ||
                (ruling == TIDEGATE_CUTOVER_COMMIT && !was_approved))
                fail_test("history %ld has a wrong %s", history, tidegate_ruling_name(ruling));
            ending = ruling;
        }
        endings[ending]++;
    }
    assert_true(endings[TIDEGATE_CUTOVER_COMMIT] > 100 && endings[TIDEGATE_CUTOVER_ROLLBACK] > 100);
}

#define RUN_HOSTS(name) cmocka_unit_test_setup_teardown(name, set_up_test, end_test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_HOSTS(one_host_decides_and_the_others_recall),
        RUN_HOSTS(holds_and_known_verdicts_cost_the_arbiter_nothing),
        RUN_HOSTS(operators_act_on_any_id_that_some_host_has_seen),
        RUN_HOSTS(an_abort_that_overtakes_a_commit_stands),
        RUN_HOSTS(with_no_arbiter_in_reach_a_host_only_holds_and_repeats),
        RUN_HOSTS(a_route_that_depends_on_news_waits_for_it),
        RUN_HOSTS(a_route_need_not_wait_for_the_whole_history),
        RUN_HOSTS(a_deadline_runs_from_the_first_sight_and_no_clock_brings_it_forward),
        RUN_HOSTS(a_call_that_is_not_ready_on_any_host_starts_the_settling_again),
        RUN_HOSTS(a_target_that_diverged_on_one_host_has_on_all),
        RUN_HOSTS(verdicts_from_before_are_offered_and_a_conflict_changes_neither_side),
        RUN_HOSTS(news_holds_when_the_disk_is_full_and_is_stored_later),
        RUN_HOSTS(a_verdict_that_any_hosts_rule_names_outlasts_the_cap),
        RUN_HOSTS(an_arbiter_that_lost_its_table_is_given_it_again),
        RUN_HOSTS(an_open_id_that_the_arbiter_forgot_is_not_continued),
        RUN_HOSTS(a_stored_open_id_ends_only_once_the_arbiter_is_known_not_to_have_forgotten_it),
        RUN_HOSTS(a_hosts_mistakes_are_refused),
        RUN_HOSTS(no_history_gives_an_id_two_verdicts),
    };

    disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
