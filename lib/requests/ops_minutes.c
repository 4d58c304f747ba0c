/* The answer to `history` with "minutes":true. */
#include "requests/ops.h"

static void reply_minute(void *out, const struct tidegate_minute *minute)
{
    tidegate_write_object(out, NULL);
    tidegate_write_integer(out, "now", minute->at);
    tidegate_write_integer(out, "limit", minute->limit);
    tidegate_write_text(out, "job", tidegate_job_activity_name(minute->job));
    tidegate_write_integer(out, "samples", (int64_t)minute->samples);
    tidegate_write_object(out, "signals");
    for (const struct tidegate_spread *signal = minute->signals;
         signal < minute->signals + minute->signal_count; signal++) {
        tidegate_write_object(out, signal->name);
        tidegate_write_reading(out, "median", signal->median);
        tidegate_write_reading(out, "p90", signal->p90);
        tidegate_write_reading(out, "max", signal->max);
        tidegate_write_end(out);
    }
    tidegate_write_end(out);
    tidegate_write_end(out);
}

/* With these, a saved answer is all that `tidegate suggest` needs. */
static void reply_levels(struct tidegate_writer *out, const struct tidegate_monitor_status *status)
{
    tidegate_write_object(out, "signals");
    for (const struct tidegate_signal_status *signal = status->signals;
         signal < status->signals + status->signal_count; signal++) {
        tidegate_write_object(out, signal->name);
        tidegate_write_reading(out, "busy",
                               (struct tidegate_reading){signal->busy > 0, signal->busy});
        tidegate_write_reading(out, "stop_at", signal->stop_at);
        tidegate_write_end(out);
    }
    tidegate_write_end(out);
}

int reply_minutes(struct request *request, struct tidegate_monitor *monitor)
{
    struct tidegate_monitor_status status = {.size = sizeof status};
    int result = tidegate_monitor_status(monitor, request->now, &status, request->error);

    if (result)
        return result;
    reply_levels(request->out, &status);
    tidegate_write_array(request->out, "minutes");
    result =
        tidegate_monitor_minutes(monitor, request->now, reply_minute, request->out, request->error);
    tidegate_write_end(request->out);
    return result;
}
