#include "serve/freno.h"

#include "util/monotonic.h"
#include "util/number.h"

#include <microhttpd.h>
#include <string.h>

static const struct check {
    const char *prefix;
    bool is_read; /* its path ends in a threshold */
    bool allows_unknown;
} checks[] = {
    {"/check/"},
    {"/check-if-exists/", .allows_unknown = true},
    {"/check-read/", .is_read = true},
    {"/check-read-if-exists/", .is_read = true, .allows_unknown = true},
    {0},
};

struct question {
    char app[TIDEGATE_NAME_MAX + 1];
    char type[1];
    /* One byte longer than a name, so that a longer one is not cut down to a monitor's. */
    char monitor[TIDEGATE_NAME_MAX + 2];
    const char *threshold;
};

static const char no_signal[] = "the monitor has no signal";

static const struct check *check_at(const char *path)
{
    for (const struct check *check = checks; check->prefix; check++)
        if (!strncmp(path, check->prefix, strlen(check->prefix)))
            return check;
    return NULL;
}

bool freno_serves(const char *path)
{
    return check_at(path) != NULL;
}

/* Copies what fits of the next segment. `rest` becomes NULL after the last. */
static bool take_segment(const char **rest, char *out, size_t room)
{
    if (!*rest)
        return false;
    const char *end = strchrnul(*rest, '/');
    size_t length = (size_t)(end - *rest);

    *(char *)mempcpy(out, *rest, length < room ? length : room - 1) = '\0';
    *rest = *end ? end + 1 : NULL;
    return true;
}

static bool parse(const struct check *check, const char *path, struct question *question)
{
    const char *rest = path + strlen(check->prefix);
    bool is_whole = take_segment(&rest, question->app, sizeof question->app) &&
                    take_segment(&rest, question->type, sizeof question->type) &&
                    take_segment(&rest, question->monitor, sizeof question->monitor);

    question->threshold = rest;
    return is_whole && *question->monitor && check->is_read == (rest != NULL);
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
        answer->message = no_signal;
        return 0;
    }
    return (double)status->limit / (double)status->max_limit;
}

static struct freno_answer check_write(struct duty_ledger *ledger, const struct question *question,
                                       const struct tidegate_monitor_status *status)
{
    struct freno_answer answer = {MHD_HTTP_OK,
                                  "",
                                  {status->signal.known && !status->stale, status->smoothed.value},
                                  {status->busy > 0, status->busy}};
    const struct duty_request request = {
        .monitor = question->monitor,
        .app = question->app,
        .share = share_of_time(status, &answer),
        .overloaded = status->action == TIDEGATE_FORCE_MIN ||
                      (status->action != TIDEGATE_MANUAL && status->busy > 0 &&
                       status->smoothed.value >= status->busy),
        .now = monotonic_seconds(),
    };

    if (!duty_ask(ledger, &request) && answer.status == MHD_HTTP_OK) {
        answer.status = MHD_HTTP_TOO_MANY_REQUESTS;
        answer.message = "this app has used its share of the time";
    }
    return answer;
}

/* A client asks whether a replica has caught up, which an average would claim too early. Its
 * threshold is in one signal's unit, so the signal that governs will not do either. */
static struct freno_answer check_read(const struct tidegate_monitor_status *status,
                                      double threshold)
{
    struct freno_answer answer = {MHD_HTTP_OK, "", status->signals[0].raw, {true, threshold}};

    answer.value.known &= !status->stale;
    if (!answer.value.known) {
        answer.status = MHD_HTTP_INTERNAL_SERVER_ERROR;
        answer.message = no_signal;
    } else if (answer.value.value > threshold) {
        answer.status = MHD_HTTP_TOO_MANY_REQUESTS;
        answer.message = "the signal is over the threshold";
    }
    return answer;
}

struct freno_answer freno_check(struct pacer *pacer, const char *path)
{
    const struct check *check = check_at(path);
    struct tidegate_monitor_status status;
    struct question question;
    double threshold = 0;

    status.size = sizeof status;
    if (!parse(check, path, &question))
        return (struct freno_answer){MHD_HTTP_NOT_FOUND,
                                     check->is_read ? "the path must end in APP/TYPE/NAME/THRESHOLD"
                                                    : "the path must end in APP/TYPE/NAME"};
    if (check->is_read && real_parse(question.threshold, &threshold))
        return (struct freno_answer){MHD_HTTP_BAD_REQUEST, "the threshold must be a number"};

    int result = check->is_read ? pacer_read_sure_status(pacer, question.monitor, &status)
                                : pacer_read_status(pacer, question.monitor, &status);
    if (result == TIDEGATE_NOT_FOUND)
        return (struct freno_answer){check->allows_unknown ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
                                     "there is no monitor of that name"};
    if (result)
        return (struct freno_answer){MHD_HTTP_INTERNAL_SERVER_ERROR,
                                     result == TIDEGATE_BUSY ? PACER_STALLED : "out of memory"};
    return check->is_read ? check_read(&status, threshold)
                          : check_write(pacer->ledger, &question, &status);
}
