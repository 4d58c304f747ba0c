/* What a cut-over gate remembers, through operators' actions, swaps, restarts and its caps. */
#include "support/gates.h"
#include "support/test.h"
#include "util/caps.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#define DURABLE "state_dir = \"state\";\n"

enum {
    FAR = 1000000
};

/* Bytes that differ make it another policy to the loader. */
static void swap_to_a_copy_of_classic(const char *config)
{
    struct bytes classic = read_bytes(CLASSIC_POLICY);

    write_bytes("copy.so", classic.data, classic.length);
    free(classic.data);
    append_file("copy.so", "x");
    reload(text("plugin = \"./copy.so\";\n%s", config));
}

static void end_one_each_way(void)
{
    ask_lagging("late", 0, FAR);
    ask_lagging("forced", 0, FAR);
    ask_lagging("stopped", 0, FAR);
    ask_lagging("done", 5, 7);
    try_abort("stopped", "wrong size");
    ask_lagging("late", 1000, FAR);
    reload(DURABLE CUTOVER("timeout = \"1s\"; on_timeout = \"commit\";"));
    ask_lagging("forced", 1001, FAR);
}

static void expect_ending(const char *id, int64_t decided)
{
    const struct tidegate_replica other = {"another", TIDEGATE_TARGET};
    const struct tidegate_cutover elsewhere = {.id = id, .replica_count = 1, .replicas = &other};
    struct tidegate_verdict verdict = ask_lagging(id, 0, 0);

    assert_true(verdict.recalled);
    assert_int_equal(verdict.decided, decided);
    assert_int_equal(try_cutover(0, elsewhere, &verdict), TIDEGATE_CONFLICT);
    expect_verdict(verdict, "hold unknown");
}

static void expect_each_ending(void)
{
    expect_ending("done", 5);
    expect_ending("stopped", 5);
    expect_ending("late", 1000);
    expect_ending("forced", 1001);
    expect_verdict(ask_lagging("done", 0, FAR), "commit ready");
    assert_int_equal(ask_lagging("done", 0, FAR).lag, 7);
    expect_verdict(ask_lagging("stopped", 0, 0), "rollback aborted");
    expect_verdict(ask_lagging("late", 0, 0), "rollback timeout");
    assert_true(ask_lagging("forced", 0, 0).forced);
    assert_int_equal(count_lines(audit_lines()), 4);
    expect_text(audit_lines(), "5 commit done: new is ready, 7 ms behind");
    expect_text(audit_lines(), "\n5 abort stopped: wrong size\n1000 rollback late: the deadline");
}

TEST(a_verdict_survives_a_reload_a_swap_a_removal_and_a_restart)
{
    start(DURABLE CUTOVER("timeout = \"1s\";"));
    end_one_each_way();
    expect_each_ending();
    swap_to_a_copy_of_classic(DURABLE CUTOVER(""));
    expect_each_ending();
    reload(DURABLE MONITOR(""));
    reload(DURABLE CUTOVER(""));
    expect_each_ending();
    start(NULL);
    expect_each_ending();
}

TEST(a_verdict_survives_a_kill)
{
    int status = 0;
    pid_t child = fork();

    if (!child) {
        start(DURABLE CUTOVER("timeout = \"1s\";"));
        end_one_each_way();
        (void)raise(SIGKILL);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    start(NULL);
    expect_each_ending();
}

TEST(the_latest_start_and_an_approval_survive_a_restart)
{
    struct tidegate_verdict verdict;

    start(DURABLE CUTOVER("timeout = \"1s\"; approval = \"manual\";"));
    ask_lagging("x", 500, FAR);
    try_lagging(500, FAR, (struct tidegate_cutover){.has_started = true, .started = 100}, &verdict);
    ask_lagging("y", 500, 0);
    assert_int_equal(try_approve("y", NULL), TIDEGATE_OK);
    start(NULL);
    expect_verdict(ask_lagging("x", 1099, FAR), "hold lagging");
    expect_verdict(ask_lagging("x", 1100, FAR), "rollback timeout");
    expect_verdict(ask_lagging("y", 1100, 0), "commit ready");
}

TEST(the_settle_and_give_up_timers_survive_a_swap)
{
    const char *config = CUTOVER("settle = \"10s\"; give_up_after = \"10s\";");

    start(config);
    for (int64_t now = 0; now < 10000; now += 1000) {
        expect_verdict(ask_lagging("ready", now, 0), "hold settling");
        expect_verdict(ask_lagging("stuck", now, FAR), "hold lagging");
        if (now == 5000)
            swap_to_a_copy_of_classic(config);
    }
    expect_verdict(ask_lagging("ready", 10000, 0), "commit ready");
    expect_verdict(ask_lagging("stuck", 10000, FAR), "rollback not_converging");
}

TEST(an_operators_action_counts_once_and_never_undoes_a_verdict)
{
    start(CUTOVER("approval = \"manual\";"));
    assert_int_equal(try_approve("x", NULL), TIDEGATE_NOT_FOUND);
    ask_lagging("x", 1, FAR);
    ask_lagging("y", 1, 0);
    for (int repeat = 0; repeat < 2; repeat++) {
        assert_int_equal(try_approve("x", "looks fine"), TIDEGATE_OK);
        assert_int_equal(try_abort("y", "no"), TIDEGATE_OK);
    }
    assert_string_equal(audit_lines(), "1 approve x: looks fine\n1 abort y: no\n");
    expect_verdict(ask_lagging("x", 2, FAR), "hold lagging");
    expect_verdict(ask_lagging("x", 2, 0), "commit ready");
    assert_int_equal(try_abort("x", NULL), TIDEGATE_CONFLICT);
    assert_int_equal(try_approve("y", NULL), TIDEGATE_CONFLICT);
    expect_metric("cutover_verdicts_total{gate='g',verdict='rollback',reason='aborted'}", 1);
}

TEST(metrics_follow_the_open_cutovers)
{
    start(CUTOVER(""));
    ask_lagging("x", 0, FAR);
    ask_lagging("y", 2500, FAR + 1);
    ask_lagging("z", 2500, 0);
    expect_metric("cutover_open{gate='g'}", 2);
    expect_metric("cutover_lag{gate='g',unit='ms'}", FAR + 1);
    expect_metric("cutover_age_seconds{gate='g'}", 2.5);
    expect_metric("cutover_verdicts_total{gate='g',verdict='hold',reason='lagging'}", 2);
}

TEST(past_the_caps_the_oldest_verdict_and_the_longest_idle_cutover_go)
{
    start(CUTOVER(""));
    for (int index = 0; index <= VERDICTS_MAX; index++)
        ask_lagging(text("ended %d", index), 0, 0);
    for (int index = 0; index <= OPEN_CUTOVERS_MAX; index++) {
        ask_lagging(text("open %d", index), 0, FAR);
        ask_lagging("open 0", 0, FAR);
    }
    assert_int_equal(count_lines(audit_lines()), AUDIT_SHOWN_MAX);
    expect_metric("cutover_open{gate='g'}", OPEN_CUTOVERS_MAX);
    expect_metric("cutover_forgotten_total{gate='g'}", 1);
    assert_int_equal(try_approve("ended 0", NULL), TIDEGATE_NOT_FOUND);
    assert_int_equal(try_approve("ended 1", NULL), TIDEGATE_OK);
    assert_int_equal(try_approve("open 0", NULL), TIDEGATE_OK);
    assert_int_equal(try_approve("open 1", NULL), TIDEGATE_NOT_FOUND);
}

TEST(past_the_cap_on_targets_an_idle_cutover_loses_only_its_trend)
{
    static const struct tidegate_position unknown = AT(-1);
    struct tidegate_replica replicas[TIDEGATE_REPLICAS_MAX];
    struct tidegate_cutover crowd = {
        .replicas = replicas, .replica_count = COUNT_OF(replicas), .collection_count = 1};

    for (size_t index = 0; index < COUNT_OF(replicas); index++)
        replicas[index] =
            (struct tidegate_replica){text("%zu", index), TIDEGATE_TARGET, 0, &unknown};
    start(CUTOVER("timeout = \"3s\";"));
    ask_lagging("x", 0, FAR);
    assert_true(ask_lagging("x", 1000, FAR).has_trend);
    for (int index = 0; index < TRACKED_TARGETS_MAX / TIDEGATE_REPLICAS_MAX; index++) {
        crowd.id = text("%d", index);
        ask_cutover(1000, crowd);
    }
    assert_false(ask_lagging("x", 2000, FAR).has_trend);
    expect_verdict(ask_lagging("x", 3000, FAR), "rollback timeout");
}

enum {
    RACED_IDS = 2000
};

struct racer {
    pthread_t thread;
    int64_t frontier;
    uint32_t rulings[RACED_IDS];
};

static atomic_int racers_done;

static void *race(void *context)
{
    struct racer *racer = context;
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    const struct tidegate_position position = {TIDEGATE_AT, true, racer->frontier, 0};
    const struct tidegate_replica target = {"new", TIDEGATE_TARGET, 0, &position};
    char id[16];
    const struct tidegate_cutover cutover = {sizeof cutover, id, .replica_count = 1,
                                             .replicas = &target, .collection_count = 1};

    for (int index = 0; index < RACED_IDS; index++) {
        struct tidegate_verdict verdict = {.size = sizeof verdict};

        snprintf(id, sizeof id, "%d", index);
        (void)tidegate_cutover_decide(gate, 0, &cutover, &verdict, NULL);
        if (verdict.ruling == TIDEGATE_CUTOVER_HOLD)
            (void)tidegate_cutover_abort(gate, 0, id, NULL, &verdict, NULL);
        racer->rulings[index] = verdict.ruling;
    }
    tidegate_gate_close(gate);
    racers_done++;
    return NULL;
}

TEST(threads_that_race_through_swaps_agree_on_every_verdict)
{
    static struct racer racers[] = {{.frontier = 1}, {.frontier = -1}};

    start(CUTOVER(""));
    for (size_t index = 0; index < COUNT_OF(racers); index++)
        assert_int_equal(pthread_create(&racers[index].thread, NULL, race, &racers[index]), 0);
    do {
        swap_to_a_copy_of_classic(CUTOVER(""));
        reload(CUTOVER(""));
        assert_true(metric("cutover_open{gate='g'}") <= 1);
    } while (racers_done < 2);
    for (size_t index = 0; index < COUNT_OF(racers); index++)
        assert_int_equal(pthread_join(racers[index].thread, NULL), 0);
    assert_memory_equal(racers[0].rulings, racers[1].rulings, sizeof racers[0].rulings);
    assert_true(
        metric("cutover_verdicts_total{gate='g',verdict='commit',reason='ready'}") +
            metric("cutover_verdicts_total{gate='g',verdict='rollback',reason='aborted'}") ==
        RACED_IDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_verdict_survives_a_reload_a_swap_a_removal_and_a_restart),
        RUN_TEST(a_verdict_survives_a_kill),
        RUN_TEST(the_latest_start_and_an_approval_survive_a_restart),
        RUN_TEST(the_settle_and_give_up_timers_survive_a_swap),
        RUN_TEST(an_operators_action_counts_once_and_never_undoes_a_verdict),
        RUN_TEST(metrics_follow_the_open_cutovers),
        RUN_TEST(past_the_caps_the_oldest_verdict_and_the_longest_idle_cutover_go),
        RUN_TEST(past_the_cap_on_targets_an_idle_cutover_loses_only_its_trend),
        RUN_TEST(threads_that_race_through_swaps_agree_on_every_verdict),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
