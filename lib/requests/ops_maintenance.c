/* Requests to a maintenance gate. */
#include "requests/ops.h"
#include "util/error.h"

static void reply_unless_empty(struct tidegate_writer *out, const char *key, const char *text)
{
    tidegate_write_text(out, key, *text ? text : NULL);
}

static void reply_summary(struct tidegate_writer *out, const struct tidegate_run *run)
{
    const struct tidegate_submission *submission = run->submission;
    const struct tidegate_progress *progress = run->progress;
    bool is_working = progress->state == TIDEGATE_RUN_RUNNING && progress->unit != TIDEGATE_NONE;
    struct tidegate_explanation why;

    tidegate_run_explain(run, &why);
    tidegate_write_text(out, "id", run->id);
    tidegate_write_text(out, "state", tidegate_run_state_name(progress->state));
    tidegate_write_boolean(out, "unresolved", progress->unresolved);
    tidegate_write_text(out, "why", why.text);
    tidegate_write_text(out, "principal", submission ? submission->principal : NULL);
    if (!submission)
        return;
    tidegate_write_text(out, "resource", submission->resource);
    tidegate_write_text(out, "work", submission->work);
    tidegate_write_text(out, "unit", is_working ? submission->units[progress->unit].name : NULL);
    reply_unless_empty(out, "head", run->head);
    reply_unless_empty(out, "nonce", run->nonce);
    reply_unless_empty(out, "cursor", progress->cursor);
    tidegate_write_integer(out, "max_hold", progress->max_hold);
    tidegate_write_integer(out, "held", progress->held);
    tidegate_write_integer(out, "submitted", run->submitted);
    tidegate_write_integer(out, "updated", run->updated);
}

/* Releases the record. */
static int reply_record(struct tidegate_writer *out, const struct tidegate_run *run)
{
    reply_summary(out, run);
    tidegate_write_object(out, "outcomes");
    for (size_t unit = 0; run->submission && unit < run->submission->unit_count; unit++) {
        const char *name = tidegate_outcome_name(run->outcomes[unit]);
        bool is_deferred = run->outcomes[unit] >= TIDEGATE_DEFERRED_HOLD;

        if (run->outcomes[unit] == TIDEGATE_UNIT_PENDING)
            continue;
        tidegate_write_object(out, run->submission->units[unit].name);
        tidegate_write_text(out, "outcome", is_deferred ? "deferred" : name);
        tidegate_write_text(out, "reason", is_deferred ? name : NULL);
        tidegate_write_end(out);
    }
    tidegate_write_end(out);
    tidegate_run_release(run);
    return TIDEGATE_OK;
}

/* Gives an array with one item for each of `array`'s objects, as `read` fills it in. */
static void *read_objects(struct request *request, const struct json *array, size_t item_size,
                          void (*read)(struct fields *, void *item))
{
    char *items = array ? arena_array(request->arena, array->count, item_size) : NULL;
    size_t index = 0;

    if (array && !items)
        (void)error_no_memory(request->error);
    EACH_JSON (object, array) {
        struct fields fields;

        if (!items || request->error->code)
            break;
        fields_begin(&fields, object, "it", request->error);
        read(&fields, items + index * item_size);
        if (fields_end(&fields))
            error_prefix(request->error, "%s[%zu]: ", array->key, index);
        index++;
    }
    return items;
}

static void read_unit(struct fields *fields, void *item)
{
    struct tidegate_work_unit *unit = item;

    unit->name = field_text(fields, "name", REQUIRED);
    unit->bytes = field_count(fields, "bytes", REQUIRED, 0);
}

static void read_commit(struct fields *fields, void *item)
{
    struct tidegate_commit *commit = item;

    commit->id = field_text(fields, "id", REQUIRED);
    commit->parent = field_text(fields, "parent", OPTIONAL);
    commit->nonce = field_text(fields, "nonce", OPTIONAL);
}

int op_submit(struct request *request)
{
    struct fields *fields = &request->fields;
    struct tidegate_submission submission = {.size = sizeof submission};
    const struct json *units = field(fields, "units", JSON_ARRAY, REQUIRED);
    const struct tidegate_run *run = NULL;

    submission.id = field_text(fields, "id", REQUIRED);
    submission.resource = field_text(fields, "resource", REQUIRED);
    submission.principal = field_text(fields, "principal", OPTIONAL);
    submission.work = field_text(fields, "work", OPTIONAL);
    submission.max_hold = field_count(fields, "max_hold", OPTIONAL, TIDEGATE_NONE);
    submission.has_max_hold = submission.max_hold != TIDEGATE_NONE;
    submission.unit_count = units ? units->count : 0;
    submission.units = read_objects(request, units, sizeof *submission.units, read_unit);
    struct tidegate_gate *gate = request_gate(request);
    if (!gate || tidegate_run_submit(gate, request->now, &submission, &run, request->error))
        return request->error->code;
    return reply_record(request->out, run);
}

static int step(struct request *request, uint32_t op, struct tidegate_run_event event)
{
    const struct tidegate_run *run = NULL;

    event.size = sizeof event;
    event.op = op;
    event.id = field_text(&request->fields, "id", REQUIRED);
    struct tidegate_gate *gate = request_gate(request);
    if (!gate || tidegate_run_step(gate, request->now, &event, &run, request->error))
        return request->error->code;
    return reply_record(request->out, run);
}

static const char *reported_outcome_name(uint32_t index)
{
    return index < TIDEGATE_UNIT_FAILED ? tidegate_outcome_name(index + 1) : NULL;
}

int op_next(struct request *request)
{
    struct tidegate_run_event event = {.unit = field_text(&request->fields, "unit", OPTIONAL)};

    if (event.unit)
        event.outcome = field_choice(&request->fields, "outcome", reported_outcome_name) + 1;
    else if (field_any(&request->fields, "outcome", OPTIONAL))
        fields_fault(request->error, "unit is required with an outcome");
    return step(request, TIDEGATE_RUN_NEXT, event);
}

int op_publish(struct request *request)
{
    const char *head = field_text(&request->fields, "head", REQUIRED);

    return step(request, TIDEGATE_RUN_PUBLISH, (struct tidegate_run_event){.head = head});
}

int op_finish(struct request *request)
{
    uint32_t result = field_choice(&request->fields, "result", tidegate_publication_name);

    return step(request, TIDEGATE_RUN_FINISH, (struct tidegate_run_event){.publication = result});
}

int op_cancel(struct request *request)
{
    return step(request, TIDEGATE_RUN_CANCEL, (struct tidegate_run_event){0});
}

int op_resolve(struct request *request)
{
    struct tidegate_run_event event = {.gone = field_flag(&request->fields, "gone")};
    const struct json *commits =
        field(&request->fields, "commits", JSON_ARRAY, event.gone ? OPTIONAL : REQUIRED);

    event.resource = field_text(&request->fields, "resource", REQUIRED);
    event.commit_count = commits ? commits->count : 0;
    event.commits = read_objects(request, commits, sizeof *event.commits, read_commit);
    return step(request, TIDEGATE_RUN_RESOLVE, event);
}

int op_lookup(struct request *request)
{
    const char *id = field_text(&request->fields, "id", REQUIRED);
    struct tidegate_gate *gate = request_gate(request);
    const struct tidegate_run *run = NULL;

    if (!gate || tidegate_run_lookup(gate, id, &run, request->error))
        return request->error->code;
    return reply_record(request->out, run);
}

static void reply_listed(void *out, const struct tidegate_run *run)
{
    tidegate_write_object(out, NULL);
    reply_summary(out, run);
    tidegate_write_end(out);
}

int op_runs(struct request *request)
{
    struct tidegate_gate *gate = request_gate(request);

    if (!gate)
        return request->error->code;
    tidegate_write_array(request->out, "runs");
    int result = tidegate_run_each(gate, reply_listed, request->out, request->error);
    tidegate_write_end(request->out);
    return result;
}

static void reply_if_unended(void *out, const struct tidegate_run *run)
{
    if (run->progress->state <= TIDEGATE_RUN_PUBLISHING)
        reply_listed(out, run);
}

void reply_maintenance_status(struct request *request, struct tidegate_gate *gate)
{
    struct tidegate_error error;

    tidegate_write_array(request->out, "runs");
    int result = tidegate_run_each(gate, reply_if_unended, request->out, &error);
    tidegate_write_end(request->out);
    tidegate_write_text(request->out, "error", result ? error.message : NULL);
}
