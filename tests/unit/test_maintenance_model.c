/* Random calls and restarts, beside a naive model of the documented rules. */
#include "support/disk.h"
#include "support/gates.h"
#include "support/runs.h"
#include "support/test.h"

enum {
    UNITS = 4,
    RUNS = 24,
    CALLS = 300,
    MAX_HOLD = 40,
    MAX_RUN_BYTES = 9,
    MAX_UNIT_BYTES = 7,
    MAX_UNRESOLVED = 2,
    WALK_LIMIT = 2,
    ABANDON_AFTER = 60,
};

static struct run {
    const char *id;
    const char *state; /* NULL until it is submitted */
    const char *last_call;
    const char *nonce;
    int resource;
    char sizes[UNITS + 1];
    char outcomes[UNITS + 1];
    int first, unit, cursor;
    int64_t began, called;
} model[RUNS];

static const char *const resources[] = {"r", "s"};
static int resume_at[COUNT_OF(resources)];

static bool is(const struct run *run, const char *state)
{
    return run->state && !strcmp(run->state, state);
}

static bool is_active(const struct run *run)
{
    return is(run, "accepted") || is(run, "running") || is(run, "publishing");
}

static const char *shown(const struct run *run)
{
    if (!run->state)
        return "not_found";
    if (is(run, "running") && run->unit >= 0)
        return text("running t%d [%s]", run->unit, run->outcomes);
    if (run->cursor)
        return text("%s h%d [%s]", run->state, run->cursor, run->outcomes);
    return text("%s [%s]", run->state, run->outcomes);
}

static void cut_short(struct run *run)
{
    if (!is(run, "publishing"))
        run->last_call = "";
    run->state = is(run, "publishing") ? "unresolved" : "interrupted";
}

static const char *model_submit(struct run *run)
{
    int active = 0;
    int unresolved = 0;

    for (struct run *each = model; each < model + RUNS; each++) {
        if (is_active(each) && runs.now - each->called >= ABANDON_AFTER)
            cut_short(each);
        active += is_active(each);
        unresolved += is(each, "unresolved");
    }
    if (run->state)
        return shown(run);
    if (active || unresolved >= MAX_UNRESOLVED)
        return active ? "busy" : "conflict";
    run->state = "accepted";
    run->first = resume_at[run->resource];
    run->called = runs.now;
    return shown(run);
}

static void model_hand_out(struct run *run)
{
    int ran = 0;
    int bytes = 0;
    char stop = 0;

    run->unit = -1;
    for (int turn = 0; turn < UNITS; turn++) {
        int unit = (run->first + turn) % UNITS;
        int size = run->sizes[unit] - '0';

        if (strchr("ouf", run->outcomes[unit])) {
            ran++;
            bytes += size;
        }
        if (run->outcomes[unit] != '.')
            continue;
        bool is_late = ran && runs.now - run->began >= MAX_HOLD;
        if (!stop && (is_late || (ran && size <= MAX_UNIT_BYTES && bytes + size > MAX_RUN_BYTES))) {
            stop = is_late ? 'H' : 'R';
            resume_at[run->resource] = unit;
        }
        if (!stop && size <= MAX_UNIT_BYTES) {
            run->unit = unit;
            return;
        }
        run->outcomes[unit] = (char)(stop ? stop : 'B');
    }
    if (!stop)
        resume_at[run->resource] = 0;
    if (!strchr(run->outcomes, 'o'))
        run->state = strchr(run->outcomes, 'f') ? "failed" : "succeeded";
}

/* A call's real answer, and whether the model took it. */
struct call {
    const char *words;
    const char *answer;
    bool is_taken;
};

static struct call call_next(struct run *run)
{
    int unit = one_in(8) ? (int)random_between(-1, UNITS - 1) : run->unit;
    char outcome = "ooouf"[random_between(0, 4)];
    bool is_taken = unit == run->unit && (is(run, "accepted") || (is(run, "running") && unit >= 0));

    run->called = runs.now;
    if (is_taken && unit < 0)
        run->began = runs.now;
    else if (is_taken)
        run->outcomes[unit] = outcome;
    if (is_taken) {
        run->state = "running";
        model_hand_out(run);
    }
    if (unit < 0)
        return (struct call){"next", begin(run->id), is_taken};
    return (struct call){text("next %d %c", unit, outcome),
                         report(run->id, text("t%d", unit), outcome), is_taken};
}

static struct call call_publish(struct run *run)
{
    struct call call = {"publish", publish(run->id), is(run, "running") && run->unit < 0};

    run->called = runs.now;
    if (call.is_taken) {
        run->state = "publishing";
        run->nonce = text("%s", runs.nonce);
    }
    return call;
}

static struct call call_finish(struct run *run)
{
    static const char *const states[] = {[TIDEGATE_MAYBE_COMMITTED] = "unresolved",
                                         [TIDEGATE_COMMITTED] = "succeeded",
                                         [TIDEGATE_NOT_COMMITTED] = "failed"};
    enum tidegate_publication result = (enum tidegate_publication)random_between(0, 2);
    struct call call = {states[result], finish(run->id, result), is(run, "publishing")};

    run->called = runs.now;
    if (call.is_taken)
        run->state = states[result];
    return call;
}

static struct call call_cancel(struct run *run)
{
    struct call call = {"cancel", cancel(run->id), is(run, "accepted") || is(run, "running")};

    if (call.is_taken)
        run->state = "cancelled";
    return call;
}

static struct call call_resolve(struct run *run)
{
    int newest = run->cursor ? run->cursor : (int)random_between(0, 5);
    int count = (int)random_between(1, newest + 1);
    int carrier = (int)random_between(newest - count + 1, newest + 1);
    int oldest = newest - (count < WALK_LIMIT ? count : WALK_LIMIT) + 1;
    bool is_taken = is(run, "publishing") || is(run, "unresolved");

    snprintf(runs.nonce, sizeof runs.nonce, "%s", run->nonce);
    if (is_taken)
        run->cursor = oldest > 1 ? oldest - 1 : 0;
    if (is_taken && newest && oldest <= 1)
        run->state = carrier == 1 ? "succeeded" : "failed";
    return (struct call){text("resolve %d %d %d", newest, count, carrier),
                         resolve(run->id, resources[run->resource], newest, count, carrier),
                         is_taken};
}

static void step(struct run *run)
{
    static struct call (*const calls[])(struct run *) = {
        call_next,    call_next,    call_next,   call_next,    call_next,
        call_publish, call_publish, call_finish, call_resolve, call_resolve};
    struct call call =
        one_in(40) ? call_cancel(run) : calls[random_between(0, COUNT_OF(calls) - 1)](run);

    if (call.is_taken)
        run->last_call = call.words;
    expect_run(call.answer,
               !run->state || !strcmp(run->last_call, call.words) ? shown(run) : "conflict");
}

/* Mostly one that has not ended, so that runs get somewhere. */
static struct run *pick(void)
{
    struct run *run = NULL;

    for (int tries = one_in(4) ? 1 : 2 * RUNS; tries; tries--) {
        run = &model[random_between(0, RUNS - 1)];
        if (is_active(run) || is(run, "unresolved"))
            break;
    }
    return run;
}

static void restart(void)
{
    start(NULL);
    for (struct run *run = model; run < model + RUNS; run++) {
        if (is_active(run))
            cut_short(run);
        expect_run(lookup(run->id), shown(run));
    }
}

static void play(void)
{
    stop();
    (void)remove("state/tidegate.db");
    start_gate(text("max_hold = \"%dms\"; max_run_bytes = %d; max_unit_bytes = %d; max_unresolved "
                    "= %d; walk_limit = %d; abandon_after = \"%dms\";",
                    MAX_HOLD, MAX_RUN_BYTES, MAX_UNIT_BYTES, MAX_UNRESOLVED, WALK_LIMIT,
                    ABANDON_AFTER));
    memset(resume_at, 0, sizeof resume_at);
    for (int index = 0; index < RUNS; index++) {
        model[index] = (struct run){text("%d", index),  NULL,      "", "none", one_in(2),
                                    .outcomes = "....", .unit = -1};
        for (int unit = 0; unit < UNITS; unit++)
            model[index].sizes[unit] = (char)random_between('0', '9');
    }
    for (int turn = 0; turn < CALLS; turn++) {
        struct run *run = pick();

        runs.now += one_in(40) ? ABANDON_AFTER : 10 * random_between(0, 1);
        if (one_in(60))
            restart();
        else if (!one_in(run->state ? 8 : 1))
            step(run);
        else
            expect_run(submit(run->id, resources[run->resource], run->sizes), model_submit(run));
    }
    restart();
}

TEST(the_gate_answers_as_the_model_does)
{
    for (long seed = 1; seed <= history_count() / 100; seed++) {
        random_seed((uint64_t)seed);
        play();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {RUN_TEST(the_gate_answers_as_the_model_does)};

    disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
