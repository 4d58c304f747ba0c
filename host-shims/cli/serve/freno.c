#include "serve/freno.h"

#include "monotonic.h"

#include <microhttpd.h>
#include <stdio.h>
#include <string.h>

static bool read_status(struct tidegate *library, const char *name,
                        struct tidegate_monitor_status *status)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(library, name);
    bool found = monitor && !tidegate_monitor_status(monitor, TIDEGATE_NOW, status, NULL);

    tidegate_monitor_close(monitor);
    return found;
}

/* The page is open, so a message never repeats an operator's reason. */
static double share_of_time(const struct tidegate_monitor_status *status,
                            struct freno_answer *answer)
{
    if (status->action == TIDEGATE_OFF || status->action == TIDEGATE_OBSERVE)
        return 1;
    if (status->action == TIDEGATE_STOP && status->smoothed.known) {
        answer->status = MHD_HTTP_TOO_MANY_REQUESTS;
        answer->message = "a signal has reached its stop_at";
        return 0;
    }
    if (status->action == TIDEGATE_MANUAL && status->limit == 0) {
        answer->status = MHD_HTTP_EXPECTATION_FAILED;
        answer->message = "paused by an operator";
        return 0;
    }
    if (status->action != TIDEGATE_MANUAL && (!status->signal.known || status->stale)) {
        answer->status = MHD_HTTP_INTERNAL_SERVER_ERROR;
        answer->message = "the monitor has no signal";
        return 0;
    }
    return (double)status->limit / (double)status->max_limit;
}

struct freno_answer freno_check(struct tidegate *library, struct duty_ledger *ledger,
                                const char *path)
{
    struct tidegate_monitor_status status;
    const char *type = strchr(path, '/');
    const char *name = type ? strchr(type + 1, '/') : NULL;
    char app[TIDEGATE_NAME_MAX + 1];

    status.size = sizeof status;
    if (!name)
        return (struct freno_answer){MHD_HTTP_NOT_FOUND, "the path is /check/APP/TYPE/NAME"};
    if (!read_status(library, ++name, &status))
        return (struct freno_answer){MHD_HTTP_NOT_FOUND, "there is no monitor of that name"};

    struct freno_answer answer = {MHD_HTTP_OK,
                                  "",
                                  {status.signal.known && !status.stale, status.smoothed.value},
                                  {status.busy > 0, status.busy}};
    const struct duty_request request = {
        .monitor = name,
        .app = app,
        .share = share_of_time(&status, &answer),
        .overloaded = status.action == TIDEGATE_FORCE_MIN ||
                      (status.action != TIDEGATE_MANUAL && status.busy > 0 &&
                       status.smoothed.value >= status.busy),
        .now = monotonic_seconds(),
    };
    snprintf(app, sizeof app, "%.*s", (int)(type - path), path);
    enum duty_verdict verdict = duty_ask(ledger, &request);
    if (answer.status == MHD_HTTP_OK && verdict != DUTY_WORK) {
        answer.status = MHD_HTTP_TOO_MANY_REQUESTS;
        answer.message = verdict == DUTY_WAIT ? "this app has used its share of the time"
                                              : "too many different apps are asking";
    }
    return answer;
}
