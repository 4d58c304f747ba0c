/* Requests to a monitor. */
#include "error.h"
#include "ops.h"

int op_tick(struct request *request)
{
    struct fields *fields = &request->fields;
    struct tidegate_readings readings = {.size = sizeof readings};
    struct tidegate_pace pace = {.size = sizeof pace};

    readings.signal = field_reading(fields, "signal");
    readings.override = field_reading(fields, "override");
    readings.used = field_reading(fields, "used");
    readings.demand = field_reading(fields, "demand");
    if (fields_end(fields))
        return request->error->code;

    struct tidegate_monitor *monitor = tidegate_monitor_open(request->library, request->name);
    if (!monitor)
        return error_no_memory(request->error);
    int result = tidegate_monitor_tick(monitor, request->now, &readings, &pace, request->error);
    tidegate_monitor_close(monitor);

    reply_integer(request->out, "limit", pace.limit);
    reply_text(request->out, "action", tidegate_action_name(pace.action));
    reply_reading(request->out, "smoothed", pace.smoothed);
    if (pace.action == TIDEGATE_OBSERVE)
        reply_integer(request->out, "would", pace.would);
    return result;
}
