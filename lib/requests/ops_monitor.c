/* Requests to a monitor. */
#include "requests/ops.h"
#include "requests/writer.h"
#include "util/error.h"
#include "util/given_text.h"

enum {
    TICK_SIGNALS_MAX = 64
};

static struct tidegate_monitor *open_to_control(struct request *request)
{
    const char *refusal = request->options->controls_refusal;

    if (!refusal || fields_end(&request->fields))
        return request_monitor(request);
    (void)error_set(request->error, TIDEGATE_CONFLICT, "%s", refusal);
    return NULL;
}

static void announce_limit(const struct request *request)
{
    const struct tidegate_dispatcher_options *hooks = request->options;

    if (hooks->limit_moved)
        hooks->limit_moved(hooks->context, request->name);
}

static void reply_pace(struct tidegate_writer *out, const struct tidegate_pace *pace)
{
    tidegate_write_integer(out, "limit", pace->limit);
    tidegate_write_text(out, "action", tidegate_action_name(pace->action));
    tidegate_write_reading(out, "smoothed", pace->smoothed);
    if (pace->action == TIDEGATE_OBSERVE)
        tidegate_write_integer(out, "would", pace->would);
    if (pace->shadow != TIDEGATE_NONE)
        tidegate_write_integer(out, "shadow", pace->shadow);
}

/* Room for one item for each member of a field that is keyed by signal. NULL if that field is
 * absent, or on a fault. */
static void *room_for_signals(struct request *request, const struct json *object, size_t item_size)
{
    if (!object || request->error->code)
        return NULL;
    if (object->count > TICK_SIGNALS_MAX) {
        error_format(request->error, TIDEGATE_TOO_LARGE, "a tick has at most %d signals",
                     TICK_SIGNALS_MAX);
        return NULL;
    }
    void *items = arena_array(request->arena, object->count, item_size);
    if (!items)
        (void)error_no_memory(request->error);
    return items;
}

static void read_signals(struct request *request, struct tidegate_readings *readings)
{
    const struct json *object = field(&request->fields, "signals", JSON_OBJECT, OPTIONAL);
    struct tidegate_signal *signals = room_for_signals(request, object, sizeof *signals);

    if (!signals)
        return;
    readings->signals = signals;
    EACH_JSON (member, object)
        signals[readings->signal_count++] = (struct tidegate_signal){
            member->key,
            json_to_reading(member->type == JSON_NULL ? NULL : member, "a signal", request->error)};
}

static void read_ages(struct request *request, struct tidegate_readings *readings)
{
    const struct json *object = field(&request->fields, "ages", JSON_OBJECT, OPTIONAL);
    struct tidegate_hint *hints = room_for_signals(request, object, sizeof *hints);

    if (!hints)
        return;
    readings->hints = hints;
    EACH_JSON (member, object) {
        if (member->type == JSON_NULL)
            continue;
        int64_t age = json_to_integer(member, "an age", 0, request->error);
        if (age < 0)
            fields_fault(request->error, "an age must not be negative");
        hints[readings->hint_count++] =
            (struct tidegate_hint){.name = member->key, .age = age, .is_timed = true};
    }
}

int op_tick(struct request *request)
{
    struct fields *fields = &request->fields;
    struct tidegate_readings readings = {.size = sizeof readings};
    struct tidegate_pace pace = {.size = sizeof pace};

    readings.signal = field_reading(fields, "signal");
    readings.override = field_reading(fields, "override");
    readings.used = field_reading(fields, "used");
    readings.demand = field_reading(fields, "demand");
    readings.remaining = field_reading(fields, "remaining");
    readings.quota_use = field_reading(fields, "quota_use");
    read_signals(request, &readings);
    read_ages(request, &readings);
    struct tidegate_monitor *monitor = request_monitor(request);
    if (!monitor)
        return request->error->code;

    int result = tidegate_monitor_tick(monitor, request->now, &readings, &pace, request->error);
    tidegate_monitor_close(monitor);
    announce_limit(request);
    reply_pace(request->out, &pace);
    return result;
}

static void reply_signals(struct tidegate_writer *out, const struct tidegate_monitor_status *status)
{
    tidegate_write_text(out, "governing", status->signals[status->governing].name);
    tidegate_write_object(out, "signals");
    for (const struct tidegate_signal_status *signal = status->signals;
         signal < status->signals + status->signal_count; signal++) {
        tidegate_write_object(out, signal->name);
        tidegate_write_reading(out, "signal", signal->raw);
        tidegate_write_reading(out, "smoothed", signal->smoothed);
        tidegate_write_reading(out, "busy",
                               (struct tidegate_reading){signal->busy > 0, signal->busy});
        tidegate_write_reading(out, "stop_at", signal->stop_at);
        tidegate_write_end(out);
    }
    tidegate_write_end(out);
}

static void reply_forecast(struct tidegate_writer *out,
                           const struct tidegate_monitor_status *status)
{
    if (!status->work_remaining.known && status->deadline == TIDEGATE_NONE)
        return;
    tidegate_write_object(out, "forecast");
    tidegate_write_reading(out, "remaining", status->work_remaining);
    tidegate_write_optional(out, "finish", status->finish);
    tidegate_write_optional(out, "deadline", status->deadline);
    tidegate_write_boolean(out, "at_risk", status->deadline_at_risk);
    tidegate_write_end(out);
}

static void reply_status_fields(const struct request *request, const char *name,
                                const struct tidegate_monitor_status *status)
{
    const struct tidegate_dispatcher_options *hooks = request->options;
    struct tidegate_writer *out = request->out;
    const struct tidegate_pace pace = {sizeof pace,   status->action,   status->limit,
                                       status->would, status->smoothed, status->shadow};

    reply_pace(out, &pace);
    tidegate_write_text(out, "why", status->why);
    tidegate_write_reading(out, "signal", status->signal);
    tidegate_write_reading(out, "busy", (struct tidegate_reading){status->busy > 0, status->busy});
    tidegate_write_integer(out, "min_limit", status->min_limit);
    tidegate_write_integer(out, "max_limit", status->max_limit);
    tidegate_write_text(out, "plugin", status->plugin);
    tidegate_write_text(out, "version", status->version);
    reply_signals(out, status);
    reply_forecast(out, status);
    if (status->shadow != TIDEGATE_NONE) {
        tidegate_write_text(out, "shadow_action", tidegate_action_name(status->shadow_action));
        tidegate_write_text(out, "shadow_plugin", status->shadow_plugin);
        tidegate_write_text(out, "shadow_version", status->shadow_version);
    }
    if (status->store_doubt.code)
        tidegate_write_text(out, "store_error", status->store_doubt.message);
    if (status->action != TIDEGATE_MANUAL)
        return;
    tidegate_write_text(out, "reason", status->reason);
    tidegate_write_boolean(out, "durable",
                           status->durable ||
                               (hooks->keeps_limit && hooks->keeps_limit(hooks->context, name)));
    if (status->remaining)
        tidegate_write_integer(out, "remaining", status->remaining);
}

bool reply_monitor_status(struct request *request, const char *name)
{
    const struct tidegate_dispatcher_options *hooks = request->options;
    struct tidegate_monitor *monitor = tidegate_monitor_open(request->library, name);
    struct tidegate_monitor_status status = {.size = sizeof status};
    bool found = monitor && !tidegate_monitor_status(monitor, request->now, &status, NULL);

    if (!found) {
        tidegate_monitor_close(monitor);
        return false;
    }
    tidegate_write_object(request->out, name);
    reply_status_fields(request, name, &status);
    reply_clients(request, monitor);
    tidegate_monitor_close(monitor);
    if (hooks->extend_monitor_status) {
        writer_lend(request->out);
        hooks->extend_monitor_status(hooks->context, name, request->out);
        writer_take_back(request->out);
    }
    tidegate_write_end(request->out);
    return true;
}

/* Answers an operator's action with the status that it left, and closes the handle. */
static int end_control(struct request *request, struct tidegate_monitor *monitor, int result)
{
    struct tidegate_monitor_status status = {.size = sizeof status};

    if (!result)
        result = tidegate_monitor_status(monitor, request->now, &status, request->error);
    tidegate_monitor_close(monitor);
    announce_limit(request);
    reply_status_fields(request, request->name, &status);
    return result;
}

/* The host gets only what the library would accept. */
static int leave_to_host(struct request *request, struct tidegate_monitor *monitor,
                         struct tidegate_control control)
{
    struct tidegate_monitor_status status = {.size = sizeof status};

    if ((control.reason &&
         given_text_check(control.reason, "a reason", TIDEGATE_REASON_MAX, request->error)) ||
        tidegate_monitor_status(monitor, request->now, &status, request->error))
        return request->error->code;
    return request_host_control(request, control);
}

int op_set_limit(struct request *request)
{
    struct tidegate_manual_limit manual = {.size = sizeof manual};

    manual.limit = field_count(&request->fields, "limit", REQUIRED, 0);
    manual.reason = field_text(&request->fields, "reason", OPTIONAL);
    int64_t duration = field_count(&request->fields, "for", OPTIONAL, -1);
    if (duration == 0)
        fields_fault(request->error, "for must be above 0; leave it out to last until a resume");
    manual.duration = duration < 0 ? 0 : duration;
    struct tidegate_monitor *monitor = open_to_control(request);
    if (!monitor)
        return request->error->code;
    const struct tidegate_control control = {
        .reason = manual.reason, .limit = manual.limit, .duration = manual.duration};
    int result = request->options->control
                     ? leave_to_host(request, monitor, control)
                     : tidegate_monitor_set_limit(monitor, request->now, &manual, request->error);
    return end_control(request, monitor, result);
}

int op_resume(struct request *request)
{
    const char *reason = field_text(&request->fields, "reason", OPTIONAL);
    struct tidegate_monitor *monitor = open_to_control(request);

    if (!monitor)
        return request->error->code;
    const struct tidegate_dispatcher_options *hooks = request->options;
    const struct tidegate_control control = {.reason = reason, .resumes = true};
    int result = hooks->control
                     ? leave_to_host(request, monitor, control)
                     : tidegate_monitor_resume(monitor, request->now, reason, request->error);
    if (!result && hooks->resumed)
        hooks->resumed(hooks->context, request->name);
    return end_control(request, monitor, result);
}

static void reply_if_known(struct tidegate_writer *out, const char *key,
                           struct tidegate_reading reading)
{
    if (reading.known)
        tidegate_write_reading(out, key, reading);
}

static void reply_past_signals(struct tidegate_writer *out,
                               const struct tidegate_readings *readings)
{
    if (!readings->signal_count)
        return;
    tidegate_write_object(out, "signals");
    for (size_t index = 0; index < readings->signal_count; index++)
        tidegate_write_reading(out, readings->signals[index].name,
                               readings->signals[index].reading);
    tidegate_write_end(out);
}

static void reply_entry(void *out, const struct tidegate_history_entry *entry)
{
    tidegate_write_object(out, NULL);
    tidegate_write_integer(out, "now", entry->at);
    tidegate_write_text(out, "event", tidegate_monitor_event_name(entry->event));
    if (entry->event == TIDEGATE_EVENT_TICK) {
        tidegate_write_reading(out, "signal", entry->readings->signal);
        reply_if_known(out, "override", entry->readings->override);
        reply_if_known(out, "used", entry->readings->used);
        reply_if_known(out, "demand", entry->readings->demand);
        reply_if_known(out, "remaining", entry->readings->remaining);
        reply_if_known(out, "quota_use", entry->readings->quota_use);
        reply_past_signals(out, entry->readings);
        if (entry->governing)
            tidegate_write_text(out, "governing", entry->governing);
        reply_pace(out, entry->pace);
    } else {
        tidegate_write_integer(out, "limit", entry->limit);
        tidegate_write_text(out, "reason", entry->reason);
        if (entry->duration)
            tidegate_write_integer(out, "for", entry->duration);
    }
    tidegate_write_end(out);
}

static int reply_entries(struct request *request, struct tidegate_monitor *monitor)
{
    tidegate_write_array(request->out, "entries");
    int result =
        tidegate_monitor_history(monitor, request->now, reply_entry, request->out, request->error);
    tidegate_write_end(request->out);
    return result;
}

int op_history(struct request *request)
{
    bool by_minute = field_flag(&request->fields, "minutes");
    struct tidegate_monitor *monitor = request_monitor(request);

    if (!monitor)
        return request->error->code;
    int result = (by_minute ? reply_minutes : reply_entries)(request, monitor);
    tidegate_monitor_close(monitor);
    return result;
}
