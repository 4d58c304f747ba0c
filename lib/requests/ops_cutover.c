/* Requests to a cut-over gate. */
#include "requests/ops.h"
#include "requests/replicas.h"
#include "util/error.h"

static void reply_verdict(struct tidegate_writer *out, const struct tidegate_verdict *verdict,
                          const char *why)
{
    tidegate_write_text(out, "verdict", tidegate_ruling_name(verdict->ruling));
    tidegate_write_text(out, "reason", tidegate_cutover_reason_name(verdict->reason));
    tidegate_write_boolean(out, "forced", verdict->forced);
    tidegate_write_optional(out, "lag", verdict->lag);
    tidegate_write_text(out, "unit", tidegate_unit_name(verdict->unit));
    tidegate_write_boolean(out, "replayed", verdict->recalled);
    if (verdict->ruling != TIDEGATE_CUTOVER_HOLD) {
        tidegate_write_optional(out, "decided", verdict->decided);
        return;
    }
    tidegate_write_text(out, "why", why);
    tidegate_write_reading(out, "trend",
                           (struct tidegate_reading){verdict->has_trend, verdict->trend});
    tidegate_write_optional(out, "ready_in", verdict->ready_in);
    tidegate_write_object(out, "targets");
    tidegate_write_integer(out, "ready", verdict->ready);
    tidegate_write_integer(out, "lagging", verdict->lagging);
    tidegate_write_integer(out, "unhydrated", verdict->unhydrated);
    tidegate_write_integer(out, "unknown", verdict->unknown);
    tidegate_write_integer(out, "hopeless", verdict->hopeless);
    tidegate_write_end(out);
}

int op_cutover(struct request *request)
{
    struct fields *fields = &request->fields;
    struct tidegate_cutover cutover = {.size = sizeof cutover};
    struct tidegate_verdict verdict = {.size = sizeof verdict};
    struct tidegate_explanation why;

    cutover.id = field_text(fields, "id", REQUIRED);
    cutover.started = field_count(fields, "started", OPTIONAL, TIDEGATE_NONE);
    cutover.has_started = cutover.started != TIDEGATE_NONE;
    cutover.need = field_count(fields, "need", OPTIONAL, 1);
    if (!cutover.need)
        fields_fault(request->error, "need must be at least 1");
    cutover.throttled = field_flag(fields, "throttled");
    cutover.unread = field_flag(fields, "unread");
    cutover.probe = field_flag(fields, "probe");
    cutover.continues = field_flag(fields, "continues");
    replicas_read(field(fields, "replicas", JSON_ARRAY, REQUIRED), request->arena, &cutover,
                  request->error);
    struct tidegate_gate *gate = request_gate(request);
    if (!gate || tidegate_cutover_decide(gate, request->now, &cutover, &verdict, request->error))
        return request->error->code;

    tidegate_cutover_explain(&cutover, &verdict, &why);
    reply_verdict(request->out, &verdict, why.text);
    if (verdict.recalled && verdict.ruling == TIDEGATE_CUTOVER_COMMIT)
        tidegate_write_boolean(request->out, "confirmed", verdict.confirmed);
    if (verdict.ruling != TIDEGATE_CUTOVER_HOLD)
        return TIDEGATE_OK;
    tidegate_write_text(request->out, "replica",
                        verdict.replica == TIDEGATE_NONE ? NULL
                                                         : cutover.replicas[verdict.replica].id);
    tidegate_write_text(
        request->out, "collection",
        verdict.collection == TIDEGATE_NONE ? NULL : cutover.collection_names[verdict.collection]);
    return TIDEGATE_OK;
}

static int control(struct request *request,
                   int (*act)(struct tidegate_gate *, int64_t, const char *, const char *,
                              struct tidegate_verdict *, struct tidegate_error *))
{
    const char *id = field_text(&request->fields, "id", REQUIRED);
    const char *note = field_text(&request->fields, "reason", OPTIONAL);
    struct tidegate_verdict verdict = {.size = sizeof verdict};
    struct tidegate_explanation why;
    struct tidegate_gate *gate = request_gate(request);

    if (!gate || act(gate, request->now, id, note, &verdict, request->error))
        return request->error->code;
    tidegate_cutover_explain(NULL, &verdict, &why);
    tidegate_write_text(request->out, "id", id);
    reply_verdict(request->out, &verdict, why.text);
    return TIDEGATE_OK;
}

int op_approve(struct request *request)
{
    int result = control(request, tidegate_cutover_approve);

    tidegate_write_boolean(request->out, "approved", true);
    return result;
}

int op_abort(struct request *request)
{
    return control(request, tidegate_cutover_abort);
}

static void reply_audit_entry(void *out, const struct tidegate_audit_entry *entry)
{
    tidegate_write_object(out, NULL);
    tidegate_write_integer(out, "now", entry->at);
    tidegate_write_text(out, "id", entry->id);
    tidegate_write_text(out, "event", entry->event);
    tidegate_write_text(out, "why", entry->why);
    tidegate_write_end(out);
}

int op_audit(struct request *request)
{
    struct tidegate_gate *gate = request_gate(request);

    if (!gate)
        return request->error->code;
    tidegate_write_array(request->out, "entries");
    int result = tidegate_cutover_audit(gate, reply_audit_entry, request->out, request->error);
    tidegate_write_end(request->out);
    return result;
}

static void reply_open(void *out, const struct tidegate_open_cutover *open)
{
    tidegate_write_object(out, NULL);
    tidegate_write_text(out, "id", open->id);
    tidegate_write_integer(out, "started", open->started);
    tidegate_write_integer(out, "age", open->age);
    tidegate_write_integer(out, "idle", open->idle);
    tidegate_write_boolean(out, "approved", open->approved);
    reply_verdict(out, open->verdict, open->why);
    tidegate_write_end(out);
}

void reply_cutover_status(struct request *request, struct tidegate_gate *gate)
{
    tidegate_write_array(request->out, "open");
    if (tidegate_cutover_each_open(gate, request->now, reply_open, request->out, NULL) ==
        TIDEGATE_NO_MEMORY)
        (void)error_no_memory(request->error);
    tidegate_write_end(request->out);
}
