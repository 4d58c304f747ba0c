/* Requests to a cut-over gate. */
#include "requests/ops.h"
#include "requests/replicas.h"
#include "util/error.h"

static void reply_verdict(yajl_gen out, const struct tidegate_verdict *verdict, const char *why)
{
    reply_text(out, "verdict", tidegate_ruling_name(verdict->ruling));
    reply_text(out, "reason", tidegate_cutover_reason_name(verdict->reason));
    reply_boolean(out, "forced", verdict->forced);
    reply_unless_none(out, "lag", verdict->lag);
    reply_text(out, "unit", tidegate_unit_name(verdict->unit));
    reply_boolean(out, "replayed", verdict->recalled);
    if (verdict->ruling != TIDEGATE_CUTOVER_HOLD) {
        reply_unless_none(out, "decided", verdict->decided);
        return;
    }
    reply_text(out, "why", why);
    reply_reading(out, "trend", (struct tidegate_reading){verdict->has_trend, verdict->trend});
    reply_unless_none(out, "ready_in", verdict->ready_in);
    reply_object(out, "targets");
    reply_integer(out, "ready", verdict->ready);
    reply_integer(out, "lagging", verdict->lagging);
    reply_integer(out, "unhydrated", verdict->unhydrated);
    reply_integer(out, "unknown", verdict->unknown);
    reply_integer(out, "hopeless", verdict->hopeless);
    yajl_gen_map_close(out);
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
    replicas_read(field(fields, "replicas", JSON_ARRAY, REQUIRED), &request->dispatcher->arena,
                  &cutover, request->error);
    struct tidegate_gate *gate = request_gate(request);
    if (!gate || tidegate_cutover_decide(gate, request->now, &cutover, &verdict, request->error))
        return request->error->code;

    tidegate_cutover_explain(&cutover, &verdict, &why);
    reply_verdict(request->out, &verdict, why.text);
    if (verdict.recalled && verdict.ruling == TIDEGATE_CUTOVER_COMMIT)
        reply_boolean(request->out, "confirmed", verdict.confirmed);
    if (verdict.ruling != TIDEGATE_CUTOVER_HOLD)
        return TIDEGATE_OK;
    reply_text(request->out, "replica",
               verdict.replica == TIDEGATE_NONE ? NULL : cutover.replicas[verdict.replica].id);
    reply_text(request->out, "collection",
               verdict.collection == TIDEGATE_NONE ? NULL
                                                   : cutover.collection_names[verdict.collection]);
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
    reply_text(request->out, "id", id);
    reply_verdict(request->out, &verdict, why.text);
    return TIDEGATE_OK;
}

int op_approve(struct request *request)
{
    int result = control(request, tidegate_cutover_approve);

    reply_boolean(request->out, "approved", true);
    return result;
}

int op_abort(struct request *request)
{
    return control(request, tidegate_cutover_abort);
}

static void reply_audit_entry(void *out, const struct tidegate_audit_entry *entry)
{
    reply_object(out, NULL);
    reply_integer(out, "now", entry->at);
    reply_text(out, "id", entry->id);
    reply_text(out, "event", entry->event);
    reply_text(out, "why", entry->why);
    yajl_gen_map_close(out);
}

int op_audit(struct request *request)
{
    struct tidegate_gate *gate = request_gate(request);

    if (!gate)
        return request->error->code;
    reply_array(request->out, "entries");
    int result = tidegate_cutover_audit(gate, reply_audit_entry, request->out, request->error);
    yajl_gen_array_close(request->out);
    return result;
}

static void reply_open(void *out, const struct tidegate_open_cutover *open)
{
    reply_object(out, NULL);
    reply_text(out, "id", open->id);
    reply_integer(out, "started", open->started);
    reply_integer(out, "age", open->age);
    reply_integer(out, "idle", open->idle);
    reply_boolean(out, "approved", open->approved);
    reply_verdict(out, open->verdict, open->why);
    yajl_gen_map_close(out);
}

void reply_cutover_status(struct request *request, struct tidegate_gate *gate)
{
    reply_array(request->out, "open");
    if (tidegate_cutover_each_open(gate, request->now, reply_open, request->out, NULL) ==
        TIDEGATE_NO_MEMORY)
        (void)error_no_memory(request->error);
    yajl_gen_array_close(request->out);
}
