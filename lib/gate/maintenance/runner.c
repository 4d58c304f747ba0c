/* Taking one run from submission to its end. */
#include "gate/maintenance/maintenance.h"
#include "util/caps.h"
#include "util/error.h"

#include <tidegate/host/runner.h>

struct runner {
    struct tidegate_gate *gate;
    const struct tidegate_maintainer *host;
    const struct tidegate_run *run; /* the latest record */
    struct tidegate_error error;
};

static int take_step(struct runner *runner, struct tidegate_run_event event,
                     struct tidegate_error *error)
{
    const struct tidegate_run *after = NULL;

    event.size = sizeof event;
    event.id = runner->run->id;
    /* Otherwise two threads with one id would both be handed its first unit. */
    event.is_no_retry = true;
    int result = tidegate_run_step(runner->gate, TIDEGATE_NOW, &event, &after, error);
    if (!result) {
        tidegate_run_release(runner->run);
        runner->run = after;
    }
    return result;
}

static int work_through(struct runner *runner)
{
    int result = TIDEGATE_OK;

    while (!result && runner->run->progress->state == TIDEGATE_RUN_RUNNING &&
           !runner->run->progress->exhausted) {
        const struct tidegate_work_unit *unit =
            &runner->run->submission->units[runner->run->progress->unit];
        uint32_t outcome = runner->host->work(runner->host->context, unit);

        result = take_step(runner,
                           (struct tidegate_run_event){
                               .op = TIDEGATE_RUN_NEXT, .unit = unit->name, .outcome = outcome},
                           &runner->error);
    }
    return result;
}

static int publish_on(struct runner *runner, const char *head, uint32_t *publication)
{
    int result =
        take_step(runner, (struct tidegate_run_event){.op = TIDEGATE_RUN_PUBLISH, .head = head},
                  &runner->error);

    if (result)
        return result;
    *publication =
        runner->host->publish(runner->host->context, runner->run->head, runner->run->nonce);
    if (!tidegate_publication_name(*publication))
        *publication = TIDEGATE_MAYBE_COMMITTED;
    return TIDEGATE_OK;
}

/* One try at publishing beside writers that are not held. It leaves the run running if there is to
 * be another. */
static int race_writers(struct runner *runner, uint32_t *publication)
{
    struct tidegate_draft draft = {.size = sizeof draft};
    struct tidegate_run_event retry = {.op = TIDEGATE_RUN_RETRY};
    struct tidegate_error cause = {0};

    if (!runner->host->prepare(runner->host->context, &draft, &cause))
        return error_set(&runner->error, TIDEGATE_HOST_FAILED,
                         "cannot prepare the commit to %.300s: %.600s",
                         runner->run->submission->resource, cause.message);
    if (draft.conflict_count || !*draft.head.text) {
        retry.conflict_count = draft.conflict_count;
        retry.conflicts = draft.conflicts;
        return take_step(runner, retry, &runner->error);
    }
    int result = publish_on(runner, draft.head.text, publication);
    /* If the retry is refused, as by a policy that does not know it, the run is finished. */
    if (!result && *publication == TIDEGATE_NOT_COMMITTED)
        (void)take_step(runner, retry, NULL);
    return result;
}

static int work_and_publish(struct runner *runner, const char *head, uint32_t *publication)
{
    int result = work_through(runner);

    for (int retries = 0; !result && runner->run->progress->state == TIDEGATE_RUN_RUNNING;
         retries++) {
        if (retries > RUN_RETRIES_MAX)
            return error_set(
                &runner->error, TIDEGATE_BUSY,
                "writers came first at all of %d retries, the most that a run may have",
                RUN_RETRIES_MAX);
        result = SIZED_GET(runner->host, prepare) ? race_writers(runner, publication)
                                                  : publish_on(runner, head, publication);
    }
    return result;
}

static int run_under_hold(struct runner *runner, uint32_t *publication)
{
    const struct tidegate_maintainer *host = runner->host;
    struct tidegate_commit_id head = {0};
    struct tidegate_error cause = {0};

    if (!host->hold(host->context, runner->run->submission, &head, &cause))
        return error_set(&runner->error, TIDEGATE_HOST_FAILED,
                         "cannot hold the writers of %.300s: %.600s",
                         runner->run->submission->resource, cause.message);
    int result = work_and_publish(runner, head.text, publication);
    host->release(host->context);
    return result;
}

/* Starts an accepted run, works and publishes while the writers are held, and records the end once
 * they are released. A failure before the commit cancels the run. If the end cannot be stored, the
 * run is marked as orphaned, so that it does not block the next submit. */
static int drive(struct runner *runner)
{
    uint32_t publication = TIDEGATE_MAYBE_COMMITTED;
    int result =
        take_step(runner, (struct tidegate_run_event){.op = TIDEGATE_RUN_NEXT}, &runner->error);

    if (result || runner->run->progress->state != TIDEGATE_RUN_RUNNING)
        return result;
    result = run_under_hold(runner, &publication);
    if (result && take_step(runner, (struct tidegate_run_event){.op = TIDEGATE_RUN_CANCEL}, NULL))
        run_mark_orphaned(runner->gate, runner->run->id);
    if (result || runner->run->progress->state != TIDEGATE_RUN_PUBLISHING)
        return result;

    /* The writers are already released: if this record is lost, the history can restore it. */
    result = take_step(
        runner, (struct tidegate_run_event){.op = TIDEGATE_RUN_FINISH, .publication = publication},
        &runner->error);
    if (result)
        run_mark_orphaned(runner->gate, runner->run->id);
    /* A slow commit may have been abandoned meanwhile, and then finish is refused. */
    if (result || runner->run->progress->unresolved)
        (void)tidegate_settle(runner->gate, runner->host, NULL);
    return result;
}

int tidegate_maintain(struct tidegate_gate *gate, const struct tidegate_maintainer *host,
                      const struct tidegate_submission *submission, const struct tidegate_run **run,
                      struct tidegate_error *error)
{
    const struct instance *instance = instance_of(gate);
    struct runner runner = {gate, host};

    *run = NULL;
    if (!sized_is_understood(host))
        return library_refuse_size("tidegate_maintainer", error);
    if (!host->hold || !host->release || !host->work || !host->publish || !host->read_history)
        return error_set(error, TIDEGATE_BAD_REQUEST, "the maintainer lacks one of its calls");
    /* One resource's unreadable history must not stop work on another. */
    if (tidegate_settle(gate, host, &runner.error) == TIDEGATE_HOST_FAILED)
        library_log(instance->library, TIDEGATE_LOG_WARNING, "gate %s: %s", instance->name,
                    runner.error.message);

    int result = tidegate_run_submit(gate, TIDEGATE_NOW, submission, &runner.run, error);
    if (result)
        return result;
    if (runner.run->progress->state == TIDEGATE_RUN_ACCEPTED)
        result = drive(&runner);
    tidegate_run_release(runner.run);
    /* A conflict means that someone else has moved the run on, and the record says how. */
    if (!result || result == TIDEGATE_CONFLICT)
        return tidegate_run_lookup(gate, submission->id, run, error);
    if (error)
        *error = runner.error;
    return result;
}
