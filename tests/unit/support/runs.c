#include "support/runs.h"

#include "support/test.h"

enum {
    ITEMS_MAX = 16
};

struct runs runs;

void start_gate(const char *keys)
{
    runs = (struct runs){0};
    start(text(MAINTENANCE("%s"), keys));
}

const char *run_text(const struct tidegate_run *run)
{
    static char line[512];
    const struct tidegate_progress *progress = run->progress;
    const char *state =
        progress->unresolved ? "unresolved" : tidegate_run_state_name(progress->state);
    const char *place = progress->cursor;
    char letters[ITEMS_MAX + 1] = "";

    if (!run->submission)
        return state;
    if (progress->state == TIDEGATE_RUN_RUNNING && progress->unit != TIDEGATE_NONE)
        place = run->submission->units[progress->unit].name;
    for (size_t unit = 0; unit < run->submission->unit_count && unit < ITEMS_MAX; unit++)
        letters[unit] = OUTCOME_LETTERS[run->outcomes[unit]];
    snprintf(line, sizeof line, "%s%s%.100s [%s]", state, *place ? " " : "", place, letters);
    return line;
}

static const char *answer(struct tidegate_gate *gate, int result, const struct tidegate_run *run)
{
    const char *line = result ? tidegate_result_name(result) : run_text(run);

    assert_int_equal(run == NULL, result != TIDEGATE_OK);
    if (run && *run->nonce)
        snprintf(runs.nonce, sizeof runs.nonce, "%s", run->nonce);
    tidegate_run_release(run);
    tidegate_gate_close(gate);
    return line;
}

const char *submit_as(struct tidegate_submission submission)
{
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    const struct tidegate_run *run = NULL;

    submission.size = sizeof submission;
    int result = tidegate_run_submit(gate, runs.now, &submission, &run, &host.error);
    return answer(gate, result, run);
}

const char *submit(const char *id, const char *resource, const char *sizes)
{
    struct tidegate_work_unit units[ITEMS_MAX];
    char names[ITEMS_MAX][24];
    size_t count = strnlen(sizes, ITEMS_MAX);

    for (size_t unit = 0; unit < count; unit++) {
        snprintf(names[unit], sizeof *names, "t%zu", unit);
        units[unit] = (struct tidegate_work_unit){names[unit], sizes[unit] - '0'};
    }
    return submit_as((struct tidegate_submission){
        .id = id, .resource = resource, .unit_count = count, .units = units});
}

const char *step_as(struct tidegate_run_event event)
{
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    const struct tidegate_run *run = NULL;

    event.size = sizeof event;
    int result = tidegate_run_step(gate, runs.now, &event, &run, &host.error);
    return answer(gate, result, run);
}

const char *begin(const char *id)
{
    return report(id, NULL, '.');
}

const char *report(const char *id, const char *unit, char outcome)
{
    size_t value = strcspn(OUTCOME_LETTERS, (char[]){outcome, '\0'});

    return step_as((struct tidegate_run_event){
        .op = TIDEGATE_RUN_NEXT, .id = id, .unit = unit, .outcome = (uint32_t)value});
}

const char *publish(const char *id)
{
    return step_as((struct tidegate_run_event){.op = TIDEGATE_RUN_PUBLISH, .id = id, .head = "h0"});
}

const char *finish(const char *id, enum tidegate_publication publication)
{
    return step_as((struct tidegate_run_event){
        .op = TIDEGATE_RUN_FINISH, .id = id, .publication = publication});
}

const char *cancel(const char *id)
{
    return step_as((struct tidegate_run_event){.op = TIDEGATE_RUN_CANCEL, .id = id});
}

const char *lookup(const char *id)
{
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    const struct tidegate_run *run = NULL;
    int result = tidegate_run_lookup(gate, id, &run, &host.error);

    return answer(gate, result, run);
}

const char *resolve(const char *id, const char *resource, int newest, int count, int carrier)
{
    struct tidegate_commit commits[ITEMS_MAX];
    char names[ITEMS_MAX + 1][16];
    size_t given = 0;

    for (int index = 0; index <= ITEMS_MAX; index++)
        snprintf(names[index], sizeof *names, "h%d", newest - index);
    for (int number = newest; number >= 0 && number > newest - count && given < ITEMS_MAX;
         number--, given++)
        commits[given] = (struct tidegate_commit){names[given], number ? names[given + 1] : NULL,
                                                  number == carrier ? runs.nonce : "another"};
    return step_as((struct tidegate_run_event){.op = TIDEGATE_RUN_RESOLVE,
                                               .id = id,
                                               .resource = resource,
                                               .commit_count = given,
                                               .commits = commits});
}

const char *const stage_answers[STAGE_COUNT] = {
    "not_found",      "accepted [.]",   "running t0 [.]",    "running [o]",
    "publishing [o]", "unresolved [o]", "unresolved h1 [o]", "succeeded [o]",
};

const char *enter(const char *id, enum stage stage)
{
    switch (stage) {
    case ACCEPTED:
        return submit(id, "r", "1");
    case WORKING:
        return begin(id);
    case WORKED:
        return report(id, "t0", 'o');
    case PUBLISHING:
        return publish(id);
    case IN_DOUBT:
        return finish(id, TIDEGATE_MAYBE_COMMITTED);
    case WALKED:
        return resolve(id, "r", 2, 1, 1);
    case SETTLED:
        return resolve(id, "r", 1, 1, 1);
    default:
        return lookup(id);
    }
}

void reach(const char *id, enum stage stage)
{
    for (enum stage each = ABSENT; each <= stage; each++)
        expect_run(enter(id, each), stage_answers[each]);
}
