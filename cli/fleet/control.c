#include "fleet/control.h"

#include "fleet/records.h"
#include "util/monotonic.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    JUST_BEGUN_MS = 100
};

struct control control_of_limit(int64_t limit, int64_t duration, const char *reason)
{
    struct control control = {CONTROL_LIMIT, .limit = limit, .duration = duration};
    int64_t now = monotonic_ms();

    control.ends_at = now + MIN(duration, INT64_MAX - now);
    snprintf(control.reason, sizeof control.reason, "%s", reason ? reason : "");
    return control;
}

struct control control_of_resume(const char *reason)
{
    struct control control = control_of_limit(0, 0, reason);

    control.kind = CONTROL_RESUME;
    return control;
}

bool control_is_in_force(const struct control *control)
{
    return control->kind == CONTROL_STATE ||
           (control->kind == CONTROL_LIMIT &&
            (!control->duration || monotonic_ms() < control->ends_at));
}

bool control_halts(const struct control *control)
{
    return control->kind == CONTROL_STATE ? control->state == TIDEGATE_BACKEND_CLOSED
                                          : control_is_in_force(control) && !control->limit;
}

bool control_covers(const struct control *control, const struct control *other)
{
    if (!control_is_in_force(other))
        return true;
    if (control->kind != other->kind)
        return false;
    if (control->kind == CONTROL_STATE)
        return control->state >= other->state;
    if (control->limit != other->limit)
        return control->limit < other->limit;
    return !control->duration || (other->duration && control->ends_at >= other->ends_at);
}

int64_t control_time_left(const struct control *control)
{
    int64_t left = control->ends_at - monotonic_ms();

    if (!control->duration || left > control->duration - JUST_BEGUN_MS)
        return control->duration;
    return MAX(left, 1);
}

const char *control_text(struct arena *arena, const struct control *control)
{
    struct tidegate_writer *out = tidegate_writer_open();

    if (!out)
        return NULL;
    if (control->kind == CONTROL_STATE)
        tidegate_write_text(out, "state", tidegate_backend_state_name(control->state));
    else
        tidegate_write_text(out, "reason", control->reason);
    if (control->kind == CONTROL_RESUME)
        tidegate_write_boolean(out, "resumed", true);
    if (control->kind == CONTROL_LIMIT)
        tidegate_write_integer(out, "limit", control->limit);
    if (control->duration)
        tidegate_write_integer(out, "for", control_time_left(control));
    const char *text = record_text(arena, out);
    tidegate_writer_close(out);
    return text;
}

static uint32_t state_named(const char *name)
{
    for (uint32_t state = 0; name && tidegate_backend_state_name(state); state++)
        if (!strcmp(name, tidegate_backend_state_name(state)))
            return state;
    return TIDEGATE_BACKEND_CLOSED;
}

struct control control_parse(struct arena *arena, const struct etcd_pair *pair, bool is_backends)
{
    const struct json *record = record_parse(arena, pair);
    const char *reason = answer_text(record, "reason");
    int64_t limit = answer_integer(record, "limit");
    int64_t duration = answer_integer(record, "for");

    if (is_backends)
        return (struct control){CONTROL_STATE, state_named(answer_text(record, "state"))};
    if (!reason || strlen(reason) > TIDEGATE_REASON_MAX || limit < 0 || duration < 0)
        return control_of_limit(0, 0, "its control in etcd cannot be read");
    return answer_flag(record, "resumed") ? control_of_resume(reason)
                                          : control_of_limit(limit, duration, reason);
}
