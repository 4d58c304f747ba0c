/* Seeded histories of a cut-over, against the rules written out naively in 128-bit arithmetic. */
#include "support/gates.h"
#include "support/test.h"

#include <inttypes.h>

__extension__ typedef __int128 wide;

enum {
    REPLICAS = 5,
    COLLECTIONS = 3,
    CALLS = 8,
    HISTORIES_PER_FILE = 25,
    MAX_AGE = 10,
};

static const wide done = (wide)1 << 100;

struct model {
    bool lag_gate, forces, manual, in_bytes;
    bool is_late; /* the clock is near 2^63 */
    int64_t allowed_lag, settle, timeout;

    int64_t now, elapsed, started, ready_since;
    bool seen, approved;
    struct tidegate_verdict last;
    unsigned targets; /* a bit for each that the last judged call named */
    int64_t diverged_at[REPLICAS];
};

struct readings {
    struct tidegate_cutover cutover;
    struct tidegate_replica replicas[REPLICAS];
    struct tidegate_position positions[REPLICAS][COLLECTIONS];
};

struct survey {
    int64_t forcible, ready;
    bool blind, unknown, diverged;
    size_t collection_count; /* of those before the first with no reference */
    wide nearest_lag;        /* among the lagging, or 0 */
};

static wide place(const struct tidegate_position *position)
{
    if (position->mark == TIDEGATE_AT)
        return position->frontier;
    return position->mark == TIDEGATE_DONE ? done : -1;
}

static bool is_named(const struct tidegate_cutover *cutover, size_t collection, uint32_t role)
{
    for (size_t index = 0; index < cutover->replica_count; index++)
        if (cutover->replicas[index].role == role &&
            cutover->replicas[index].positions[collection].mark != TIDEGATE_UNNAMED)
            return true;
    return false;
}

static bool exists(const struct tidegate_cutover *cutover, size_t collection)
{
    return is_named(cutover, collection, TIDEGATE_OUTGOING) ||
           is_named(cutover, collection, TIDEGATE_TARGET);
}

static wide furthest_outgoing(const struct tidegate_cutover *cutover, size_t collection)
{
    wide furthest = -1;

    for (size_t index = 0; index < cutover->replica_count; index++) {
        const struct tidegate_replica *replica = &cutover->replicas[index];
        if (replica->role == TIDEGATE_OUTGOING && place(&replica->positions[collection]) > furthest)
            furthest = place(&replica->positions[collection]);
    }
    return furthest;
}

static unsigned with_role(const struct tidegate_cutover *cutover, uint32_t role)
{
    unsigned members = 0;

    for (size_t index = 0; index < cutover->replica_count; index++)
        members |= (unsigned)(cutover->replicas[index].role == role) << index;
    return members;
}

static bool has_diverged(const struct model *model, const struct tidegate_cutover *cutover,
                         const struct tidegate_replica *target, const struct survey *survey,
                         int64_t *diverged_at)
{
    for (size_t collection = 0; collection < survey->collection_count; collection++) {
        wide at = place(&target->positions[collection]);
        wide reference = furthest_outgoing(cutover, collection);

        if (reference < 0 || at <= 0 || at == done || at == reference ||
            (at - reference <= model->allowed_lag && at != *diverged_at))
            continue;
        *diverged_at = (int64_t)at;
        return true;
    }
    return false;
}

static void survey_target(struct model *model, const struct tidegate_cutover *cutover, size_t index,
                          struct survey *survey)
{
    const struct tidegate_replica *target = &cutover->replicas[index];
    bool diverged = model->lag_gate && model->in_bytes &&
                    has_diverged(model, cutover, target, survey, &model->diverged_at[index]);
    bool unknown = diverged || survey->blind || target->age > MAX_AGE;
    bool hydrated = true;
    wide lag = 0;

    for (size_t collection = 0; collection < cutover->collection_count; collection++) {
        const struct tidegate_position *position = &target->positions[collection];
        wide behind = furthest_outgoing(cutover, collection) - place(position);
        bool needs_snapshot =
            model->lag_gate && !is_named(cutover, collection, TIDEGATE_OUTGOING) &&
            !(position->mark == TIDEGATE_DONE && with_role(cutover, TIDEGATE_OUTGOING));

        if (!exists(cutover, collection))
            continue;
        unknown |= position->mark == TIDEGATE_AT && position->frontier < 0;
        unknown |= needs_snapshot && position->mark != TIDEGATE_UNNAMED && !position->has_as_of;
        hydrated &= place(position) > (position->has_as_of ? position->as_of : -1);
        if (model->lag_gate && behind > lag)
            lag = behind;
    }
    if (!unknown && hydrated)
        model->diverged_at[index] = 0;
    survey->forcible += !model->diverged_at[index];
    survey->unknown |= unknown;
    survey->diverged |= diverged;
    if (unknown || !hydrated)
        return;
    if (lag <= model->allowed_lag)
        survey->ready++;
    else if (!survey->nearest_lag || lag < survey->nearest_lag)
        survey->nearest_lag = lag;
}

static bool is_silent(const struct tidegate_cutover *cutover,
                      const struct tidegate_replica *replica)
{
    for (size_t collection = 0; collection < cutover->collection_count; collection++)
        if (place(&replica->positions[collection]) >= 0)
            return false;
    return true;
}

static struct survey survey_all(struct model *model, const struct tidegate_cutover *cutover)
{
    struct survey survey = {0};
    bool any_exists = false;

    for (size_t collection = 0; collection < cutover->collection_count; collection++) {
        any_exists |= exists(cutover, collection);
        for (size_t index = 0; index < cutover->replica_count; index++) {
            const struct tidegate_replica *replica = &cutover->replicas[index];
            const struct tidegate_position *position = &replica->positions[collection];

            survey.blind |= model->lag_gate && replica->role == TIDEGATE_OUTGOING &&
                            position->mark != TIDEGATE_UNNAMED &&
                            (place(position) < 0 || replica->age > MAX_AGE);
        }
        survey.collection_count += !survey.blind;
    }
    survey.blind |= !any_exists;
    for (size_t index = 0; index < cutover->replica_count; index++)
        survey.blind |= model->lag_gate && cutover->replicas[index].role == TIDEGATE_OUTGOING &&
                        is_silent(cutover, &cutover->replicas[index]);
    model->targets = with_role(cutover, TIDEGATE_TARGET);
    for (size_t index = 0; index < REPLICAS; index++)
        if (model->targets >> index & 1)
            survey_target(model, cutover, index, &survey);
    return survey;
}

static struct tidegate_verdict rule(uint32_t ruling, uint32_t reason)
{
    return (struct tidegate_verdict){.ruling = ruling, .reason = reason, .lag = TIDEGATE_NONE};
}

static struct tidegate_verdict judge(struct model *model, const struct tidegate_cutover *cutover)
{
    struct survey survey = survey_all(model, cutover);

    if (!survey.blind && survey.ready >= cutover->need) {
        model->ready_since = model->ready_since < 0 ? model->elapsed : model->ready_since;
        if (model->elapsed - model->ready_since < model->settle)
            return rule(TIDEGATE_CUTOVER_HOLD, TIDEGATE_CUTOVER_SETTLING);
        return model->manual && !model->approved
                   ? rule(TIDEGATE_CUTOVER_HOLD, TIDEGATE_CUTOVER_AWAITING_APPROVAL)
                   : rule(TIDEGATE_CUTOVER_COMMIT, TIDEGATE_CUTOVER_READY);
    }
    model->ready_since = -1;
    if (model->now >= (wide)model->started + model->timeout) {
        bool forced = model->forces && !model->manual && survey.forcible >= cutover->need;
        return rule(forced ? TIDEGATE_CUTOVER_COMMIT : TIDEGATE_CUTOVER_ROLLBACK,
                    TIDEGATE_CUTOVER_TIMEOUT);
    }
    if (!survey.blind && !survey.nearest_lag && survey.diverged)
        return rule(TIDEGATE_CUTOVER_HOLD, TIDEGATE_CUTOVER_DIVERGED);
    if (survey.blind || !survey.nearest_lag)
        return rule(TIDEGATE_CUTOVER_HOLD, survey.blind || survey.unknown
                                               ? TIDEGATE_CUTOVER_UNKNOWN
                                               : TIDEGATE_CUTOVER_UNHYDRATED);
    struct tidegate_verdict verdict = rule(TIDEGATE_CUTOVER_HOLD, TIDEGATE_CUTOVER_LAGGING);
    if (survey.nearest_lag <= INT64_MAX)
        verdict.lag = (int64_t)survey.nearest_lag;
    return verdict;
}

static struct tidegate_verdict call_model(struct model *model, int64_t now,
                                          const struct tidegate_cutover *cutover)
{
    struct model next = *model;

    next.elapsed += next.seen && now > next.now ? now - next.now : 0;
    next.now = now;
    if (cutover->has_started || !next.seen)
        next.started = cutover->has_started ? cutover->started : now;
    next.seen = true;
    if (next.last.ruling == TIDEGATE_CUTOVER_HOLD)
        next.last = judge(&next, cutover);
    if (!cutover->probe)
        *model = next;
    return next.last;
}

static bool conflicts(const struct model *model, const struct tidegate_cutover *cutover)
{
    unsigned targets = with_role(cutover, TIDEGATE_TARGET);

    return model->last.ruling != TIDEGATE_CUTOVER_HOLD && targets && model->targets &&
           targets != model->targets;
}

/* Whether the gate should confirm the model's commit on these readings. */
static bool would_commit_again(struct model model, const struct tidegate_cutover *cutover)
{
    memset(model.diverged_at, 0, sizeof model.diverged_at);
    struct survey survey = survey_all(&model, cutover);

    return survey.ready >= cutover->need ||
           (model.last.reason == TIDEGATE_CUTOVER_TIMEOUT && survey.forcible >= cutover->need);
}

/* Near 0 or near 2^63, where boundaries and overflows are. */
static int64_t draw_number(bool is_huge)
{
    int64_t small = random_between(0, 12);

    return is_huge != one_in(30) ? INT64_MAX - small : small;
}

static void draw_readings(struct readings *readings, bool is_huge)
{
    static const char *const ids[REPLICAS] = {"a", "b", "c", "d", "e"};

    for (size_t index = 0; index < REPLICAS; index++) {
        uint32_t role = index ? TIDEGATE_TARGET : TIDEGATE_OUTGOING;

        readings->replicas[index] =
            (struct tidegate_replica){ids[index], one_in(3) ? (uint32_t)random_between(0, 2) : role,
                                      MAX_AGE + one_in(12), readings->positions[index]};
        for (size_t collection = 0; collection < COLLECTIONS; collection++)
            readings->positions[index][collection] = (struct tidegate_position){
                one_in(6) ? (uint32_t)random_between(0, 2) : TIDEGATE_AT, one_in(6),
                one_in(25) ? -1 - draw_number(is_huge) : draw_number(is_huge),
                draw_number(is_huge)};
    }
    readings->cutover = (struct tidegate_cutover){
        .has_started = one_in(8),
        .started = draw_number(is_huge),
        .need = 1 + one_in(4),
        .probe = one_in(6),
        .replica_count = (size_t)random_between(1, REPLICAS),
        .replicas = readings->replicas,
        .collection_count = (size_t)random_between(!one_in(20), COLLECTIONS),
    };
}

/* The gate named lax differs only in a larger allowance. */
static struct model start_drawn_gates(void)
{
    struct model model = {
        .lag_gate = !one_in(6),
        .forces = one_in(2),
        .manual = one_in(4),
        .in_bytes = one_in(2),
        .is_late = one_in(2),
        .allowed_lag = one_in(5) ? draw_number(true) : random_between(0, 5),
        .settle = one_in(2) ? 0 : random_between(1, 6),
        .timeout = random_between(5, 25),
        .ready_since = -1,
    };
    const char *keys = text("kind = \"cutover\"; lag_gate = %s; on_timeout = \"%s\"; approval = "
                            "\"%s\"; max_age = \"%dms\"; unit = \"%s\";"
                            "settle = \"%" PRId64 "ms\"; timeout = \"%" PRId64 "ms\";",
                            model.lag_gate ? "true" : "false", model.forces ? "commit" : "rollback",
                            model.manual ? "manual" : "auto", MAX_AGE,
                            model.in_bytes ? "bytes" : "offsets", model.settle, model.timeout);
    int64_t more = model.allowed_lag > 100 || one_in(4) ? INT64_MAX : model.allowed_lag + 1;

    start(text("gates = { g = { %s allowed_lag = %" PRId64 "L; }; lax = { %s allowed_lag = %" PRId64
               "L; }; };",
               keys, model.allowed_lag, keys, more));
    return model;
}

static uint32_t ready_with_a_larger_allowance(struct tidegate_cutover cutover)
{
    struct tidegate_gate *lax = tidegate_gate_open(host.library, "lax");
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    cutover.size = sizeof cutover;
    cutover.probe = true;
    assert_int_equal(tidegate_cutover_decide(lax, 0, &cutover, &verdict, NULL), TIDEGATE_OK);
    tidegate_gate_close(lax);
    return verdict.ready;
}

static void act_as_operator(struct model *model, const char *id)
{
    if (!model->seen || model->last.ruling != TIDEGATE_CUTOVER_HOLD || !one_in(5))
        return;
    if (one_in(8)) {
        assert_int_equal(try_abort(id, NULL), TIDEGATE_OK);
        model->last = rule(TIDEGATE_CUTOVER_ROLLBACK, TIDEGATE_CUTOVER_ABORTED);
    } else {
        assert_int_equal(try_approve(id, NULL), TIDEGATE_OK);
        model->approved = true;
    }
}

static void play_history(struct model model, long seed, long *reasons)
{
    bool is_huge = one_in(2);
    int64_t now = model.is_late ? INT64_MAX - INT64_C(5) * CALLS : 20;
    struct readings readings;
    char id[24];

    snprintf(id, sizeof id, "%ld", seed);
    for (int call = 0; call < CALLS; call++) {
        if (!call || one_in(2))
            draw_readings(&readings, is_huge);
        readings.cutover.id = id;
        now += random_between(-2, 5);
        struct tidegate_verdict actual;
        if (conflicts(&model, &readings.cutover)) {
            assert_int_equal(try_cutover(now, readings.cutover, &actual), TIDEGATE_CONFLICT);
            continue;
        }
        bool had_ended = model.last.ruling != TIDEGATE_CUTOVER_HOLD;
        struct tidegate_verdict expected = call_model(&model, now, &readings.cutover);
        actual = ask_cutover(now, readings.cutover);
        bool is_commit = actual.ruling == TIDEGATE_CUTOVER_COMMIT;
        bool is_lagging = actual.reason == TIDEGATE_CUTOVER_LAGGING;

        if (actual.ruling != expected.ruling || actual.reason != expected.reason ||
            actual.forced != (is_commit && expected.reason == TIDEGATE_CUTOVER_TIMEOUT) ||
            (is_lagging && actual.lag != expected.lag))
            fail_test("seed %ld, call %d: %s, but the model has %s with lag %" PRId64, seed, call,
                      explanation(), tidegate_cutover_reason_name(expected.reason), expected.lag);
        assert_int_equal(actual.recalled, had_ended);
        assert_int_equal(actual.confirmed,
                         had_ended && is_commit && would_commit_again(model, &readings.cutover));
        assert_false(is_commit && !actual.forced && actual.lag > model.allowed_lag);
        assert_true(ready_with_a_larger_allowance(readings.cutover) >= actual.ready);
        reasons[actual.reason]++;
        act_as_operator(&model, id);
    }
}

TEST(the_gate_answers_as_the_model_does)
{
    long reasons[TIDEGATE_CUTOVER_DIVERGED + 1] = {0};
    struct model model = {0};

    for (long seed = 0, count = history_count(); seed < count; seed++) {
        random_seed((uint64_t)seed * UINT64_C(0x9e3779b97f4a7c15));
        if (seed % HISTORIES_PER_FILE == 0)
            model = start_drawn_gates();
        play_history(model, seed, reasons);
    }
    for (uint32_t reason = 0; reason < COUNT_OF(reasons); reason++)
        assert_true(reasons[reason] || reason == TIDEGATE_CUTOVER_NOT_CONVERGING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(the_gate_answers_as_the_model_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
