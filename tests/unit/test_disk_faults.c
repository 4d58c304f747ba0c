/* Each sync and truncation of each kind of stored change fails in turn, and so does a sample of
 * its writes. With TIDEGATE_EVERY_FAULT set, each write does. */
#include "support/disk.h"
#include "support/gates.h"
#include "support/runs.h"
#include "support/test.h"

#define DATABASE "state/tidegate.db"

struct change {
    void (*prepare)(void); /* from a start on an empty store */
    bool (*make)(void);    /* whether it was acknowledged */
    const char *(*look)(void);
};

static struct bytes empty_store;
static long points, refused, recovered, doubted;

static void prepare(const struct change *change)
{
    stop();
    /* ext4 would flush a file that was rewritten in place. */
    assert_int_equal(remove(DATABASE), 0);
    (void)remove(DATABASE "-journal");
    write_bytes(DATABASE, empty_store.data, empty_store.length);
    start(NULL);
    change->prepare();
}

/* What is seen at once, and what after a restart. */
struct sight {
    const char *live;
    const char *restarted;
};

static struct sight look_twice(const struct change *change)
{
    const char *live = text("%s", change->look());

    start(NULL);
    return (struct sight){live, text("%s", change->look())};
}

static bool is_same(struct sight sight, struct sight other)
{
    return !strcmp(sight.live, other.live) && !strcmp(sight.restarted, other.restarted);
}

/* Returns whether the change made that many calls. */
static bool inject(const struct change *change, enum disk_fault fault, long nth, bool persists,
                   struct sight old, struct sight new)
{
    prepare(change);
    disk_break(fault, nth, persists);
    bool made = change->make();
    struct tidegate_error error = host.error;
    const char *while_broken = text("%s", change->look());
    if (!disk_mend())
        return false;
    struct sight seen = look_twice(change);

    points++;
    if (strcmp(while_broken, "store_failed") != 0)
        assert_string_equal(while_broken, made ? new.live : old.live);
    if (made) {
        assert_true(is_same(seen, new));
        recovered++;
        return true;
    }
    assert_int_equal(error.code, TIDEGATE_STORE_FAILED);
    expect_text(error.message, fault == DISK_FULL ? "disk is full" : "disk I/O error");
    expect_text(error.message, DATABASE);
    if (is_same(seen, old)) {
        refused++;
        return true;
    }
    /* Only the last sync comes after the change has taken effect. */
    assert_true(persists && (fault == DISK_BAD_SYNC || fault == DISK_DEAD));
    expect_text(error.message, "a restart may find the change made or not");
    assert_string_equal(while_broken, "store_failed");
    assert_true(is_same(seen, (struct sight){"store_failed", new.restarted}));
    doubted++;
    return true;
}

static long stride_of(enum disk_fault fault)
{
    return fault == DISK_BAD_SYNC || fault == DISK_BAD_TRUNCATE || getenv("TIDEGATE_EVERY_FAULT")
               ? 1
               : 16;
}

static void fail_each_call(const char *config, const struct change *change)
{
    stop();
    (void)remove(DATABASE);
    start(config);
    empty_store = read_bytes(DATABASE);
    prepare(change);
    struct sight old = look_twice(change);
    prepare(change);
    assert_true(change->make());
    struct sight new = look_twice(change);
    assert_false(is_same(old, new));

    for (enum disk_fault fault = 0; fault < DISK_FAULT_COUNT; fault++) {
        /* A dead disk that fails once is one of the others. */
        for (int persists = fault == DISK_DEAD; persists <= 1; persists++) {
            long stride = stride_of(fault);
            long first = random_between(1, stride);
            long nth = first;

            while (inject(change, fault, nth, persists, old, new))
                nth += stride;
            assert_true(nth > first || stride > 1);
        }
    }
    free(empty_store.data);
}

static enum stage stage;

static void reach_stage_before(void)
{
    reach("a", stage - 1);
}

static bool is_record(const char *answer)
{
    return strchr(answer, '[') != NULL;
}

static bool enter_stage(void)
{
    return is_record(enter("a", stage));
}

static const char *look_up_run(void)
{
    return lookup("a");
}

TEST(each_step_of_a_run)
{
    for (stage = ACCEPTED; stage < STAGE_COUNT; stage++)
        fail_each_call(MAINTENANCE(""),
                       &(struct change){reach_stage_before, enter_stage, look_up_run});
}

static bool cancel_run(void)
{
    return is_record(cancel("a"));
}

static bool finish_run(void)
{
    return is_record(finish("a", TIDEGATE_COMMITTED));
}

TEST(a_cancel_and_a_finish)
{
    stage = WORKED;
    fail_each_call(MAINTENANCE(""), &(struct change){reach_stage_before, cancel_run, look_up_run});
    stage = IN_DOUBT;
    fail_each_call(MAINTENANCE(""), &(struct change){reach_stage_before, finish_run, look_up_run});
}

static void hold_cutover(void)
{
    ask_lagging("x", 0, NO_LAG);
}

static bool commit_cutover(void)
{
    struct tidegate_verdict verdict;
    int result = try_lagging(0, 0, (struct tidegate_cutover){0}, &verdict);

    assert_int_equal(verdict.ruling, result ? TIDEGATE_CUTOVER_HOLD : TIDEGATE_CUTOVER_COMMIT);
    return !result;
}

static const char *probe_cutover(void)
{
    struct tidegate_verdict verdict;
    int result = try_lagging(0, NO_LAG, (struct tidegate_cutover){.probe = true}, &verdict);

    return result ? tidegate_result_name(result) : tidegate_ruling_name(verdict.ruling);
}

TEST(a_cutovers_verdict)
{
    fail_each_call("state_dir = \"state\";" CUTOVER(""),
                   &(struct change){hold_cutover, commit_cutover, probe_cutover});
}

static void limit_work(void)
{
    set_limit(0, 7, UNTIL_RESUMED, NULL);
}

static bool raise_limit(void)
{
    return !try_set_limit(0, 9, UNTIL_RESUMED, NULL);
}

static const char *look_at_limit(void)
{
    struct tidegate_monitor_status status = monitor_status(0);

    assert_int_equal(status.durable, !status.store_doubt.code);
    return status.durable ? text("%d", (int)status.limit)
                          : tidegate_result_name(status.store_doubt.code);
}

TEST(an_operators_limit)
{
    fail_each_call("state_dir = \"state\";" MONITOR(""),
                   &(struct change){limit_work, raise_limit, look_at_limit});
}

TEST(a_pause_stands_whatever_fails_and_says_whether_it_is_stored)
{
    for (enum disk_fault fault = 0; fault < DISK_FAULT_COUNT; fault++) {
        for (long nth = 1, has_failed = true; has_failed; nth += stride_of(fault)) {
            start("state_dir = \"state\";" MONITOR(""));
            limit_work();
            disk_break(fault, nth, true);
            set_limit(0, 0, UNTIL_RESUMED, NULL);
            struct tidegate_monitor_status status = monitor_status(0);
            has_failed = disk_mend();

            assert_int_equal(status.limit, 0);
            assert_int_equal(status.durable, !strstr(status.why, "will not survive a restart"));
            assert_int_equal(status.durable, !status.store_doubt.code);
            assert_true(status.durable || has_failed);
            start(NULL);
            assert_true(!status.durable || monitor_status(0).limit == 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(each_step_of_a_run),
        RUN_TEST(a_cancel_and_a_finish),
        RUN_TEST(a_cutovers_verdict),
        RUN_TEST(an_operators_limit),
        RUN_TEST(a_pause_stands_whatever_fails_and_says_whether_it_is_stored),
    };

    disk_install();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    printf("%ld faults: %ld refused and undone, %ld made good, %ld in doubt until a restart\n",
           points, refused, recovered, doubted);
    return failures;
}
