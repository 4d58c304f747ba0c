/* Requests from, and about, the clients that share a monitor's limit. */
#include "requests/ops.h"

/* Unlike a tick's reading, a wrong amount is refused: taking it as missing would hide a bug. */
static struct tidegate_reading field_amount(struct request *request, const char *name)
{
    const struct json *value = field(&request->fields, name, JSON_NUMBER, OPTIONAL);
    struct tidegate_reading amount = json_to_reading(value, name, request->error);

    if (value && !(amount.known && amount.value >= 0 && amount.value <= 0x1p63))
        fields_fault(request->error, "%s must be from 0 to 2^63", name);
    return amount;
}

int op_pace(struct request *request)
{
    struct tidegate_client client = {.size = sizeof client};
    struct tidegate_grant grant = {.size = sizeof grant};

    client.name = field_text(&request->fields, "client", REQUIRED);
    client.done = field_amount(request, "done");
    client.remaining = field_amount(request, "remaining");
    int64_t max_batch = field_count(&request->fields, "max_batch", OPTIONAL, -1);
    if (max_batch == 0)
        fields_fault(request->error, "max_batch must be above 0; leave it out for no bound");
    client.max_batch = max_batch < 0 ? 0 : max_batch;
    struct tidegate_monitor *monitor = request_monitor(request);
    if (!monitor)
        return request->error->code;

    int result = tidegate_monitor_pace(monitor, request->now, &client, &grant, request->error);
    tidegate_monitor_close(monitor);
    tidegate_write_integer(request->out, "batch", grant.batch);
    tidegate_write_integer(request->out, "wait", grant.wait);
    tidegate_write_text(request->out, "state", tidegate_permission_name(grant.permission));
    tidegate_write_integer(request->out, "limit", grant.limit);
    tidegate_write_integer(request->out, "max_limit", grant.max_limit);
    return result;
}

struct listing {
    struct tidegate_writer *out;
    bool has_begun;
};

static void reply_client(void *context, const struct tidegate_client_status *client)
{
    struct listing *listing = context;
    struct tidegate_writer *out = listing->out;

    if (!listing->has_begun)
        tidegate_write_array(out, "clients");
    listing->has_begun = true;
    tidegate_write_object(out, NULL);
    tidegate_write_text(out, "client", client->name);
    tidegate_write_text(out, "asks", client->takes_batches ? "pace" : "check");
    tidegate_write_text(
        out, "state", client->is_silent ? "silent" : tidegate_permission_name(client->permission));
    tidegate_write_integer(out, "for", client->is_silent ? client->silence : client->streak);
    tidegate_write_real(out, "done", client->work);
    tidegate_write_real(out, "owed", client->owed);
    tidegate_write_reading(out, "remaining", client->remaining);
    tidegate_write_end(out);
}

void reply_clients(struct request *request, struct tidegate_monitor *monitor)
{
    struct tidegate_client_counts counts = {.size = sizeof counts};
    struct listing listing = {request->out};

    (void)tidegate_monitor_clients(monitor, request->now, &counts, reply_client, &listing, NULL);
    if (!listing.has_begun)
        return;
    tidegate_write_end(request->out);
    tidegate_write_object(request->out, "client_counts");
    tidegate_write_integer(request->out, "working", (int64_t)counts.working);
    tidegate_write_integer(request->out, "held", (int64_t)counts.held);
    tidegate_write_integer(request->out, "silent", (int64_t)counts.silent);
    tidegate_write_end(request->out);
}
