/* Requests to a reassign gate. */
#include "requests/ops.h"
#include "util/error.h"

static void read_members(struct fields *fields, const char *name, enum presence presence,
                         struct tidegate_members *members)
{
    const struct json *array = field(fields, name, JSON_ARRAY, presence);

    members->count = 0;
    if (array && array->count > TIDEGATE_MEMBERS_MAX) {
        if (!fields->error->code)
            error_format(fields->error, TIDEGATE_TOO_LARGE, "%s has more than %d members", name,
                         TIDEGATE_MEMBERS_MAX);
        return;
    }
    EACH_JSON (member, array)
        members->ids[members->count++] =
            json_to_integer(member, "a replica's id", 0, fields->error);
}

static int64_t read_integer(struct fields *fields, const char *name, int64_t absent)
{
    return json_to_integer(field_any(fields, name, OPTIONAL), name, absent, fields->error);
}

static void read_partition(const struct json *object, struct tidegate_partition *partition,
                           struct tidegate_error *error)
{
    struct fields fields;

    if (error->code)
        return;
    fields_begin(&fields, object, "it", error);
    partition->storage = field_choice(&fields, "storage", tidegate_storage_name);
    partition->high_watermark = read_integer(&fields, "high_watermark", TIDEGATE_NONE);
    partition->seal = read_integer(&fields, "seal", TIDEGATE_NONE);
    partition->min_isr = read_integer(&fields, "min_isr", 1);
    partition->leader = read_integer(&fields, "leader", TIDEGATE_NONE);
    read_members(&fields, "replicas", REQUIRED, &partition->replicas);
    read_members(&fields, "isr", REQUIRED, &partition->isr);
    read_members(&fields, "adding", OPTIONAL, &partition->adding);
    read_members(&fields, "removing", OPTIONAL, &partition->removing);
    read_members(&fields, "elr", OPTIONAL, &partition->elr);
    if (fields_end(&fields))
        error_prefix(error, "partition: ");
}

static void read_event(struct fields *fields, struct tidegate_reassignment *event)
{
    event->event = field_choice(fields, "event", tidegate_reassign_event_name);
    if (event->event == TIDEGATE_REASSIGN_START) {
        read_members(fields, "target", REQUIRED, &event->target);
    } else if (event->event == TIDEGATE_REASSIGN_PROGRESS) {
        event->replica = field_count(fields, "replica", REQUIRED, 0);
        event->offset =
            json_to_integer(field_any(fields, "offset", REQUIRED), "offset", 0, fields->error);
    } else if (event->event == TIDEGATE_REASSIGN_ISR) {
        read_members(fields, "isr", REQUIRED, &event->isr);
        read_members(fields, "unclean", OPTIONAL, &event->unclean);
    }
}

static void reply_members(struct tidegate_writer *out, const char *key,
                          const struct tidegate_members *members)
{
    tidegate_write_array(out, key);
    for (size_t index = 0; index < members->count; index++)
        tidegate_write_integer(out, NULL, members->ids[index]);
    tidegate_write_end(out);
}

static void reply_partition(struct tidegate_writer *out, const struct json *given,
                            const struct tidegate_partition *partition)
{
    const struct json *high_watermark = json_member(given, "high_watermark");
    const struct json *seal = json_member(given, "seal");

    tidegate_write_object(out, "partition");
    tidegate_write_text(out, "storage", tidegate_storage_name(partition->storage));
    if (high_watermark && high_watermark->type != JSON_NULL)
        tidegate_write_integer(out, "high_watermark", partition->high_watermark);
    if (seal && seal->type != JSON_NULL)
        tidegate_write_integer(out, "seal", partition->seal);
    reply_members(out, "replicas", &partition->replicas);
    reply_members(out, "isr", &partition->isr);
    reply_members(out, "adding", &partition->adding);
    reply_members(out, "removing", &partition->removing);
    reply_members(out, "elr", &partition->elr);
    tidegate_write_optional(out, "leader", partition->leader);
    tidegate_write_integer(out, "min_isr", partition->min_isr);
    tidegate_write_end(out);
}

int op_reassign(struct request *request)
{
    struct tidegate_reassignment event = {.size = sizeof event};
    struct tidegate_partition partition = {.size = sizeof partition};
    const struct json *given = field(&request->fields, "partition", JSON_OBJECT, REQUIRED);

    read_partition(given, &partition, request->error);
    read_event(&request->fields, &event);
    struct tidegate_gate *gate = request_gate(request);
    if (!gate || tidegate_reassign(gate, &event, &partition, request->error))
        return request->error->code;
    tidegate_write_text(request->out, "status",
                        tidegate_partition_is_staged(&partition) ? "staged" : "settled");
    reply_partition(request->out, given, &partition);
    reply_members(request->out, "hand_off", &partition.hand_off);
    return TIDEGATE_OK;
}
