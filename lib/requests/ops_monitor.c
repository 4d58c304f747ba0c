/* Requests to a monitor. */
#include "requests/ops.h"
#include "util/error.h"

enum {
    TICK_SIGNALS_MAX = 64
};

/* Ends the fields. Returns NULL, with the error set, if they are at fault or memory ran out. */
static struct tidegate_monitor *open_monitor(struct request *request)
{
    if (fields_end(&request->fields))
        return NULL;
    struct tidegate_monitor *monitor = tidegate_monitor_open(request->library, request->name);
    if (!monitor)
        (void)error_no_memory(request->error);
    return monitor;
}

static struct tidegate_monitor *open_to_control(struct request *request)
{
    const char *refusal = request->dispatcher->controls_refusal;

    if (!refusal || fields_end(&request->fields))
        return open_monitor(request);
    (void)error_set(request->error, TIDEGATE_CONFLICT, "%s", refusal);
    return NULL;
}

static void announce_limit(const struct request *request)
{
    const struct dispatch_hooks *hooks = &request->dispatcher->hooks;

    if (hooks->limit_moved)
        hooks->limit_moved(hooks->context, request->name);
}

static void reply_pace(yajl_gen out, const struct tidegate_pace *pace)
{
    reply_integer(out, "limit", pace->limit);
    reply_text(out, "action", tidegate_action_name(pace->action));
    reply_reading(out, "smoothed", pace->smoothed);
    if (pace->action == TIDEGATE_OBSERVE)
        reply_integer(out, "would", pace->would);
    if (pace->shadow != TIDEGATE_NONE)
        reply_integer(out, "shadow", pace->shadow);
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
    void *items = arena_array(&request->dispatcher->arena, object->count, item_size);
    if (!items)
        (void)error_no_memory(request->error);
    EACH_JSON (member, object)
        if (json_member(object, member->key) != member)
            fields_fault(request->error, "the signal \"%.200s\" is repeated", member->key);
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
            json_reading(member->type == JSON_NULL ? NULL : member, "a signal", request->error)};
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
        int64_t age = json_integer(member, "an age", 0, request->error);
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
    struct tidegate_monitor *monitor = open_monitor(request);
    if (!monitor)
        return request->error->code;

    int result = tidegate_monitor_tick(monitor, request->now, &readings, &pace, request->error);
    tidegate_monitor_close(monitor);
    announce_limit(request);
    reply_pace(request->out, &pace);
    return result;
}

static void reply_signals(yajl_gen out, const struct tidegate_monitor_status *status)
{
    reply_text(out, "governing", status->signals[status->governing].name);
    reply_object(out, "signals");
    for (const struct tidegate_signal_status *signal = status->signals;
         signal < status->signals + status->signal_count; signal++) {
        reply_object(out, signal->name);
        reply_reading(out, "signal", signal->raw);
        reply_reading(out, "smoothed", signal->smoothed);
        reply_reading(out, "busy", (struct tidegate_reading){signal->busy > 0, signal->busy});
        reply_reading(out, "stop_at", signal->stop_at);
        yajl_gen_map_close(out);
    }
    yajl_gen_map_close(out);
}

static void reply_forecast(yajl_gen out, const struct tidegate_monitor_status *status)
{
    if (!status->work_remaining.known && status->deadline == TIDEGATE_NONE)
        return;
    reply_object(out, "forecast");
    reply_reading(out, "remaining", status->work_remaining);
    reply_unless_none(out, "finish", status->finish);
    reply_unless_none(out, "deadline", status->deadline);
    reply_boolean(out, "at_risk", status->deadline_at_risk);
    yajl_gen_map_close(out);
}

static void reply_status_fields(yajl_gen out, const struct tidegate_monitor_status *status)
{
    const struct tidegate_pace pace = {sizeof pace,   status->action,   status->limit,
                                       status->would, status->smoothed, status->shadow};

    reply_pace(out, &pace);
    reply_text(out, "why", status->why);
    reply_reading(out, "signal", status->signal);
    reply_reading(out, "busy", (struct tidegate_reading){status->busy > 0, status->busy});
    reply_integer(out, "min_limit", status->min_limit);
    reply_integer(out, "max_limit", status->max_limit);
    reply_text(out, "plugin", status->plugin);
    reply_text(out, "version", status->version);
    reply_signals(out, status);
    reply_forecast(out, status);
    if (status->shadow != TIDEGATE_NONE) {
        reply_text(out, "shadow_action", tidegate_action_name(status->shadow_action));
        reply_text(out, "shadow_plugin", status->shadow_plugin);
        reply_text(out, "shadow_version", status->shadow_version);
    }
    if (status->store_doubt.code)
        reply_text(out, "store_error", status->store_doubt.message);
    if (status->action != TIDEGATE_MANUAL)
        return;
    reply_text(out, "reason", status->reason);
    reply_boolean(out, "durable", status->durable);
    if (status->remaining)
        reply_integer(out, "remaining", status->remaining);
}

bool reply_monitor_status(struct request *request, const char *name)
{
    const struct dispatch_hooks *hooks = &request->dispatcher->hooks;
    struct tidegate_monitor *monitor = tidegate_monitor_open(request->library, name);
    struct tidegate_monitor_status status = {.size = sizeof status};
    bool found = monitor && !tidegate_monitor_status(monitor, request->now, &status, NULL);

    tidegate_monitor_close(monitor);
    if (!found)
        return false;
    reply_object(request->out, name);
    reply_status_fields(request->out, &status);
    if (hooks->extend_monitor_status)
        hooks->extend_monitor_status(hooks->context, name, request->out);
    yajl_gen_map_close(request->out);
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
    reply_status_fields(request->out, &status);
    return result;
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
    return end_control(request, monitor,
                       tidegate_monitor_set_limit(monitor, request->now, &manual, request->error));
}

int op_resume(struct request *request)
{
    const char *reason = field_text(&request->fields, "reason", OPTIONAL);
    struct tidegate_monitor *monitor = open_to_control(request);

    if (!monitor)
        return request->error->code;
    const struct dispatch_hooks *hooks = &request->dispatcher->hooks;
    int result = tidegate_monitor_resume(monitor, request->now, reason, request->error);
    if (!result && hooks->resumed)
        hooks->resumed(hooks->context, request->name);
    return end_control(request, monitor, result);
}

static void reply_if_known(yajl_gen out, const char *key, struct tidegate_reading reading)
{
    if (reading.known)
        reply_reading(out, key, reading);
}

static void reply_past_signals(yajl_gen out, const struct tidegate_readings *readings)
{
    if (!readings->signal_count)
        return;
    reply_object(out, "signals");
    for (size_t index = 0; index < readings->signal_count; index++)
        reply_reading(out, readings->signals[index].name, readings->signals[index].reading);
    yajl_gen_map_close(out);
}

static void reply_entry(void *out, const struct tidegate_history_entry *entry)
{
    reply_object(out, NULL);
    reply_integer(out, "now", entry->at);
    reply_text(out, "event", tidegate_monitor_event_name(entry->event));
    if (entry->event == TIDEGATE_EVENT_TICK) {
        reply_reading(out, "signal", entry->readings->signal);
        reply_if_known(out, "override", entry->readings->override);
        reply_if_known(out, "used", entry->readings->used);
        reply_if_known(out, "demand", entry->readings->demand);
        reply_if_known(out, "remaining", entry->readings->remaining);
        reply_if_known(out, "quota_use", entry->readings->quota_use);
        reply_past_signals(out, entry->readings);
        if (entry->governing)
            reply_text(out, "governing", entry->governing);
        reply_pace(out, entry->pace);
    } else {
        reply_integer(out, "limit", entry->limit);
        reply_text(out, "reason", entry->reason);
        if (entry->duration)
            reply_integer(out, "for", entry->duration);
    }
    yajl_gen_map_close(out);
}

int op_history(struct request *request)
{
    struct tidegate_monitor *monitor = open_monitor(request);

    if (!monitor)
        return request->error->code;
    reply_array(request->out, "entries");
    int result =
        tidegate_monitor_history(monitor, request->now, reply_entry, request->out, request->error);
    yajl_gen_array_close(request->out);
    tidegate_monitor_close(monitor);
    return result;
}
