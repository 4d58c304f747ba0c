/* The runner, over a resource that is only memory. */
#include "support/disk.h"
#include "support/runs.h"
#include "support/test.h"

#include <pthread.h>

enum {
    THREADS = 4
};

static struct resource {
    int head;    /* its commits are h0 to hHEAD */
    int carrier; /* the one with `nonce` */
    char nonce[64];
    int holds, releases, units_worked, publications;

    bool cannot_hold, cannot_read, is_gone, loses_commit, loses_reply, gives_one_a_page;
    uint32_t outcome;
    const char *races; /* a letter for each try; see prepare() */
    void (*while_working)(void);
    void (*while_publishing)(void);
} resource;

static bool hold(void *context, const struct tidegate_submission *submission,
                 struct tidegate_commit_id *head, struct tidegate_error *error)
{
    (void)context, (void)submission;
    snprintf(head->text, sizeof head->text, "h%d", resource.head);
    snprintf(error->message, sizeof error->message, "the lock is taken");
    resource.holds += !resource.cannot_hold;
    return !resource.cannot_hold;
}

static void release(void *context)
{
    (void)context;
    resource.releases++;
}

static uint32_t work(void *context, const struct tidegate_work_unit *unit)
{
    (void)context, (void)unit;
    assert_int_equal(resource.holds, resource.releases + 1);
    resource.units_worked++;
    if (resource.while_working)
        resource.while_working();
    return resource.outcome;
}

static uint32_t commit(void *context, const char *head, const char *nonce)
{
    (void)context;
    assert_int_equal(resource.holds, resource.releases + 1);
    assert_int_equal(strtol(head + 1, NULL, 10), resource.head);
    resource.publications++;
    if (resource.while_publishing)
        resource.while_publishing();
    if (resource.loses_commit)
        return resource.loses_reply ? TIDEGATE_MAYBE_COMMITTED : TIDEGATE_NOT_COMMITTED;
    resource.carrier = ++resource.head;
    snprintf(resource.nonce, sizeof resource.nonce, "%s", nonce);
    return resource.loses_reply ? TIDEGATE_MAYBE_COMMITTED : TIDEGATE_COMMITTED;
}

static bool read_history(void *context, const char *name, const char *from,
                         struct tidegate_page *page, struct tidegate_error *error)
{
    (void)context, (void)name;
    snprintf(error->message, sizeof error->message, "the log is unreadable");
    page->gone = resource.is_gone;
    if (from && strtol(from + 1, NULL, 10) > resource.head)
        return true;
    for (long number = from ? strtol(from + 1, NULL, 10) : resource.head;
         number >= 0 && !page->gone; number--) {
        char id[24];
        char parent[24];

        snprintf(id, sizeof id, "h%ld", number);
        snprintf(parent, sizeof parent, "h%ld", number - 1);
        if (!page->add(page, &(struct tidegate_commit){id, number ? parent : NULL,
                                                       number == resource.carrier ? resource.nonce
                                                                                  : NULL}) ||
            resource.gives_one_a_page)
            break;
    }
    return !resource.cannot_read;
}

static const struct tidegate_maintainer maintainer = {
    sizeof maintainer, NULL, hold, release, work, commit, read_history};

/* For any thread. */
static int try_maintain(const char *id, const struct tidegate_maintainer *calls,
                        struct tidegate_error *error)
{
    static const struct tidegate_work_unit units[] = {{"t0", 1}, {"t1", 1}};
    const struct tidegate_submission submission = {sizeof submission, id, "r", .unit_count = 2,
                                                   .units = units};
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    const struct tidegate_run *run = NULL;
    int result = tidegate_maintain(gate, calls, &submission, &run, error);

    tidegate_run_release(run);
    tidegate_gate_close(gate);
    return result;
}

static const char *maintain(const char *id)
{
    int result = try_maintain(id, &maintainer, &host.error);

    assert_int_equal(resource.holds, resource.releases);
    return result ? tidegate_result_name(result) : lookup(id);
}

static int settle(void)
{
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    int result = tidegate_settle(gate, &maintainer, &host.error);

    tidegate_gate_close(gate);
    return result;
}

static void start_with(const char *keys)
{
    resource = (struct resource){.outcome = TIDEGATE_UNIT_OPTIMIZED};
    start_gate(keys);
}

TEST(each_ending_lets_the_writers_in_once)
{
    start_with("");
    expect_run(maintain("a"), "succeeded [oo]");
    expect_run(maintain("a"), "succeeded [oo]");
    resource.loses_commit = true;
    expect_run(maintain("b"), "failed [oo]");
    resource.outcome = TIDEGATE_UNIT_UNCHANGED;
    expect_run(maintain("c"), "succeeded [uu]");
    resource.outcome = TIDEGATE_UNIT_FAILED;
    expect_run(maintain("d"), "failed [ff]");
    resource.outcome = 99;
    expect_run(maintain("e"), "bad_request");
    expect_run(lookup("e"), "cancelled [..]");
    resource.cannot_hold = true;
    expect_run(maintain("f"), "host_failed");
    expect_text(host.error.message, "the lock is taken");
    expect_run(lookup("f"), "cancelled [..]");
    assert_int_equal(resource.holds, 5);
    assert_int_equal(resource.publications, 2);
}

TEST(history_settles_a_lost_reply)
{
    start_with("walk_limit = 100;");
    resource.loses_reply = true;
    expect_run(maintain("a"), "succeeded [oo]");
    resource.cannot_read = true;
    expect_run(maintain("b"), "unresolved [oo]");
    assert_int_equal(settle(), TIDEGATE_HOST_FAILED);
    expect_text(host.error.message, "the log is unreadable");
    resource.cannot_read = false;
    resource.head += 700;
    start(NULL);
    assert_int_equal(settle(), TIDEGATE_OK);
    expect_run(lookup("b"), "succeeded [oo]");

    resource.loses_commit = true;
    expect_run(maintain("c"), "unresolved [oo]");
    resource.head++;
    expect_run(maintain("c"), "failed [oo]");
    expect_run(maintain("d"), "unresolved [oo]");
    resource.is_gone = true;
    expect_run(maintain("d"), "unsettled [oo]");
    assert_int_equal(resource.publications, 4);
}

TEST(a_walk_stops_after_4096_pages_and_the_next_goes_on)
{
    start_with("");
    resource.loses_reply = resource.cannot_read = resource.gives_one_a_page = true;
    expect_run(maintain("a"), "unresolved [oo]");
    resource.cannot_read = false;
    resource.head = 4097;
    assert_int_equal(settle(), TIDEGATE_OK);
    expect_run(lookup("a"), "unresolved h1 [oo]");
    assert_int_equal(settle(), TIDEGATE_OK);
    expect_run(lookup("a"), "succeeded [oo]");
}

TEST(a_history_that_was_rewritten_under_the_cursor_is_walked_again_from_its_head)
{
    start_with("");
    reach("a", IN_DOUBT);
    expect_run(resolve("a", "r", 9, 1, 0), "unresolved h8 [o]");
    resource.head = resource.carrier = 1;
    snprintf(resource.nonce, sizeof resource.nonce, "%s", runs.nonce);
    assert_int_equal(settle(), TIDEGATE_OK);
    expect_run(lookup("a"), "succeeded [o]");
}

static void cancel_meanwhile(void)
{
    cancel("a");
}

static void be_abandoned(void)
{
    runs.now += 1000;
    expect_run(submit(text("%d", (int)runs.now), "other", ""), "accepted []");
    cancel(text("%d", (int)runs.now));
}

TEST(a_run_that_is_taken_away_midway_is_still_recorded_truly)
{
    start_with("abandon_after = \"1s\";");
    reach("clock", SETTLED);
    resource.while_working = cancel_meanwhile;
    expect_run(maintain("a"), "cancelled [..]");
    resource.while_working = be_abandoned;
    expect_run(maintain("b"), "interrupted [..]");
    assert_int_equal(resource.units_worked, 2);
    assert_int_equal(resource.publications, 0);
    resource.while_working = NULL;
    resource.while_publishing = be_abandoned;
    expect_run(maintain("c"), "succeeded [oo]");
}

TEST(a_paused_monitor_holds_no_writer_and_the_same_id_starts_later)
{
    start_with("");
    reload(MAINTENANCE("monitor = \"m\";") MONITOR(""));
    set_limit(0, 0, UNTIL_RESUMED, NULL);
    expect_run(maintain("a"), "busy");
    assert_int_equal(resource.holds, 0);
    resume(0, NULL);
    expect_run(maintain("a"), "succeeded [oo]");
}

TEST(a_store_that_fails_midway_does_not_keep_the_slot)
{
    start_with("");
    for (long nth = 1, has_failed = 1; has_failed; nth++) {
        const char *id = text("%ld", nth);

        resource = (struct resource){.outcome = TIDEGATE_UNIT_OPTIMIZED};
        disk_break(DISK_FULL, nth, true);
        const char *answer = maintain(id);
        has_failed = disk_mend();
        expect_run(answer, has_failed ? "store_failed" : "succeeded [oo]");
        expect_metric("maintenance_holding_seconds{gate='g'}", 0);

        answer = maintain(id);
        expect_text(answer, resource.head ? "succeeded" : "interrupted");
        assert_in_range(resource.units_worked, 0, 2);
        assert_in_range(resource.publications, 0, 1);
    }
}

/* A writer commits before each try. Then: 0 or 1, it changes that unit; e, it beats prepare; l, it
 * beats publish; m, it does and the reply is lost; x, prepare fails; w, the try wins. */
static bool prepare(void *context, struct tidegate_draft *draft, struct tidegate_error *error)
{
    static const int64_t units[] = {0, 1};
    char race = *resource.races++;

    (void)context;
    assert_true(race);
    resource.head++;
    resource.loses_commit = race != 'w';
    resource.loses_reply = race == 'm';
    if (race == '0' || race == '1') {
        draft->conflicts = &units[race - '0'];
        draft->conflict_count = 1;
    }
    if (race != 'e')
        snprintf(draft->head.text, sizeof draft->head.text, "h%d", resource.head);
    snprintf(error->message, sizeof error->message, "the disk is full");
    return race != 'x';
}

static const char *race(const char *id, const char *races)
{
    struct tidegate_maintainer calls = maintainer;

    calls.prepare = prepare;
    resource.races = races;
    int result = try_maintain(id, &calls, &host.error);
    assert_string_equal(resource.races, "");
    assert_int_equal(resource.holds, resource.releases);
    return result ? tidegate_result_name(result) : lookup(id);
}

TEST(a_run_that_loses_to_a_writer_retries_without_working_again)
{
    start_with("max_retries = 3;");
    expect_run(race("a", "ellw"), "succeeded [oo]");
    assert_string_equal(runs.nonce, resource.nonce);
    assert_int_equal(resource.units_worked, 2);
    assert_int_equal(resource.publications, 3);
    expect_run(race("b", "lell"), "failed [oo]");
    expect_run(race("c", "l1w"), "succeeded [oC]");
    expect_run(race("d", "10"), "failed [CC]");
    expect_run(race("e", "lx"), "host_failed");
    expect_text(host.error.message, "the disk is full");
    expect_run(race("f", "11"), "bad_request");
    expect_run(race("g", "lm"), "unresolved [oo]");
    start(NULL);
    expect_run(lookup("c"), "succeeded [oC]");
    expect_run(lookup("e"), "cancelled [oo]");
    expect_run(lookup("f"), "cancelled [oC]");
}

TEST(no_policy_can_make_a_run_retry_for_ever)
{
    char races[1 + 1000 + 1] = {0};

    memset(races, 'e', sizeof races - 1);
    start_with("max_retries = 1000000;");
    expect_run(race("a", races), "busy");
    expect_text(host.error.message, "1000 retries");
    expect_run(lookup("a"), "cancelled [oo]");
}

static void lose_and_settle(void)
{
    struct tidegate_maintainer calls = maintainer;
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");

    calls.prepare = prepare;
    resource.head += resource.loses_commit;
    assert_int_equal(tidegate_settle(gate, &calls, NULL), TIDEGATE_OK);
    tidegate_gate_close(gate);
}

TEST(settling_leaves_a_live_run_to_retry)
{
    start_with("");
    resource.while_publishing = lose_and_settle;
    expect_run(race("a", "lw"), "succeeded [oo]");
    expect_run(race("b", "m"), "failed [oo]");
}

static const char *retry(const char *id, size_t count, const int64_t *conflicts)
{
    return step_as((struct tidegate_run_event){
        .op = TIDEGATE_RUN_RETRY, .id = id, .conflict_count = count, .conflicts = conflicts});
}

TEST(a_retry_needs_finished_work_and_no_doubt_and_gets_a_new_nonce)
{
    static const char *const answers[STAGE_COUNT] = {
        "not_found",   "conflict", "conflict", "running [o]",
        "running [o]", "conflict", "conflict", "conflict",
    };

    for (enum stage stage = ABSENT; stage < STAGE_COUNT; stage++) {
        const char *id = text("%d", stage);

        start_with("");
        reach(id, stage);
        expect_run(retry(id, 0, NULL), answers[stage]);
    }
    reach("a", PUBLISHING);
    const struct runs first = runs;
    expect_run(retry("a", 1, NULL), "bad_request");
    expect_run(retry("a", 1, (int64_t[]){-1}), "bad_request");
    expect_run(retry("a", 1, (int64_t[]){1}), "bad_request");
    expect_run(retry("a", 2, (int64_t[]){0, 0}), "bad_request");
    expect_run(retry("a", 0, NULL), "running [o]");
    expect_run(publish("a"), "publishing [o]");
    assert_string_not_equal(runs.nonce, first.nonce);
    expect_run(retry("a", 0, NULL), "running [o]");
    start(NULL);
    expect_run(lookup("a"), "interrupted [o]");
}

static bool read_nothing(void *context, const char *name, const char *from,
                         struct tidegate_page *page, struct tidegate_error *error)
{
    (void)context, (void)name, (void)from, (void)page, (void)error;
    return true;
}

static void *maintain_in_thread(void *id)
{
    struct tidegate_maintainer calls = maintainer;

    /* The resource has no lock, so that only the gate keeps the threads apart. */
    calls.read_history = read_nothing;
    return try_maintain(id, &calls, NULL) ? id : NULL;
}

TEST(threads_with_one_id_run_the_work_once)
{
    start_with("");
    for (int round = 1; round <= 30; round++) {
        pthread_t threads[THREADS];
        char id[16];

        snprintf(id, sizeof id, "%d", round);
        for (size_t index = 0; index < THREADS; index++)
            assert_int_equal(pthread_create(&threads[index], NULL, maintain_in_thread, id), 0);
        reload(NULL);
        for (size_t index = 0; index < THREADS; index++) {
            void *failure = NULL;
            pthread_join(threads[index], &failure);
            assert_null(failure);
        }
        expect_run(lookup(id), "succeeded [oo]");
        assert_int_equal(resource.units_worked, 2 * round);
        assert_int_equal(resource.publications, round);
        assert_int_equal(resource.releases, round);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(each_ending_lets_the_writers_in_once),
        RUN_TEST(history_settles_a_lost_reply),
        RUN_TEST(a_history_that_was_rewritten_under_the_cursor_is_walked_again_from_its_head),
        RUN_TEST(a_walk_stops_after_4096_pages_and_the_next_goes_on),
        RUN_TEST(a_run_that_is_taken_away_midway_is_still_recorded_truly),
        RUN_TEST(a_paused_monitor_holds_no_writer_and_the_same_id_starts_later),
        RUN_TEST(a_store_that_fails_midway_does_not_keep_the_slot),
        RUN_TEST(a_run_that_loses_to_a_writer_retries_without_working_again),
        RUN_TEST(no_policy_can_make_a_run_retry_for_ever),
        RUN_TEST(settling_leaves_a_live_run_to_retry),
        RUN_TEST(a_retry_needs_finished_work_and_no_doubt_and_gets_a_new_nonce),
        RUN_TEST(threads_with_one_id_run_the_work_once),
    };

    disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
