/* A move from start to end, and the requests that a reassign gate refuses. */
#include "support/gates.h"
#include "support/test.h"

#define START(...) ((struct tidegate_reassignment){.target = MEMBERS(__VA_ARGS__)})
#define PROGRESS(id, place)                                                                        \
    ((struct tidegate_reassignment){                                                               \
        .event = TIDEGATE_REASSIGN_PROGRESS, .replica = (id), .offset = (place)})
#define expect_members(members, ...)                                                               \
    expect_same(&(members), &(struct tidegate_members)MEMBERS(__VA_ARGS__))

static const struct tidegate_partition switched = {
    sizeof switched,      TIDEGATE_SWITCHED, .high_watermark = TIDEGATE_NONE,
    .seal = 100,          .min_isr = 2,      .replicas = MEMBERS(0, 1),
    .isr = MEMBERS(0, 1),
};

static void expect_same(const struct tidegate_members *actual,
                        const struct tidegate_members *expected)
{
    assert_int_equal(actual->count, expected->count);
    assert_memory_equal(actual->ids, expected->ids, expected->count * sizeof *expected->ids);
}

static void expect_refused(struct tidegate_reassignment event,
                           const struct tidegate_partition *given, int code, const char *cause)
{
    struct tidegate_partition partition = *given;

    assert_int_equal(try_reassign(event, &partition), code);
    expect_text(host.error.message, cause);
    assert_memory_equal(&partition, given, sizeof partition);
}

TEST(a_new_replica_is_admitted_and_handed_off_only_at_the_seal)
{
    struct tidegate_partition partition = switched;

    start(REASSIGN(""));
    assert_int_equal(try_reassign(START(2, 1), &partition), TIDEGATE_OK);
    assert_int_equal(try_reassign(PROGRESS(2, 99), &partition), TIDEGATE_OK);
    expect_members(partition.replicas, 2, 1, 0);
    expect_members(partition.hand_off, 0, 1);
    expect_refused(START(3), &partition, TIDEGATE_CONFLICT, "another target");
    assert_int_equal(try_reassign(PROGRESS(2, 100), &partition), TIDEGATE_OK);
    expect_members(partition.replicas, 2, 1);
    expect_members(partition.hand_off, 1, 2);
    assert_int_equal(partition.leader, 2);
    expect_metric("reassign_events_total{gate='g',event='progress',status='settled'}", 1);
    expect_metric("reassign_events_total{gate='g',event='start',status='refused'}", 1);
}

TEST(a_bad_event_or_partition_is_refused_by_its_cause)
{
    struct tidegate_partition partition = switched;
    struct tidegate_reassignment crowd = {0};

    start(REASSIGN(""));
    expect_refused(crowd, &switched, TIDEGATE_BAD_REQUEST, "the target is empty");
    expect_refused(START(2, 2), &switched, TIDEGATE_BAD_REQUEST, "2 twice");
    expect_refused(START(-1), &switched, TIDEGATE_BAD_REQUEST, "negative");
    expect_refused(PROGRESS(7, 100), &switched, TIDEGATE_BAD_REQUEST, "7 is not a replica");
    expect_refused((struct tidegate_reassignment){.event = 9}, &switched, TIDEGATE_BAD_REQUEST,
                   "unknown");
    for (int64_t id = 0; id < TIDEGATE_MEMBERS_MAX; id++)
        crowd.target.ids[crowd.target.count++] = id + 1;
    expect_refused(crowd, &switched, TIDEGATE_TOO_LARGE, "more than 64");

    partition.seal = TIDEGATE_NONE;
    expect_refused(PROGRESS(1, 100), &partition, TIDEGATE_BAD_REQUEST, "seal is missing");
    partition.storage = TIDEGATE_CLASSIC;
    expect_refused(PROGRESS(1, 100), &partition, TIDEGATE_BAD_REQUEST, "high_watermark is missing");
    partition.isr.ids[1] = 7;
    expect_refused(START(0), &partition, TIDEGATE_BAD_REQUEST, "isr names 7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_new_replica_is_admitted_and_handed_off_only_at_the_seal),
        RUN_TEST(a_bad_event_or_partition_is_refused_by_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
