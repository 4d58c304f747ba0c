#include "serve/freno.h"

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

static int check_write(struct scheduler *scheduler, const struct question *question,
                       struct freno_answer *answer)
{
    /* The page is open to anyone, so a message never repeats an operator's reason. */
    static const struct freno_answer answers[] = {
        [TIDEGATE_MAY_WORK] = {MHD_HTTP_OK, ""},
        [TIDEGATE_SHARE_USED] = {MHD_HTTP_TOO_MANY_REQUESTS,
                                 "this app has used its share of the time"},
        [TIDEGATE_HELD_BY_PAUSE] = {MHD_HTTP_EXPECTATION_FAILED, "paused by an operator"},
        [TIDEGATE_HELD_BY_STOP] = {MHD_HTTP_TOO_MANY_REQUESTS, "a signal has reached its stop_at"},
        [TIDEGATE_HELD_WITHOUT_SIGNAL] = {MHD_HTTP_INTERNAL_SERVER_ERROR, no_signal},
    };
    const struct tidegate_client client = {.size = sizeof client, .name = question->app};
    struct tidegate_permit permit = {.size = sizeof permit};
    int result = scheduler_check(scheduler, question->monitor, &client, &permit);

    /* A newer library may have more reasons to say no. */
    *answer = answers[permit.permission <= TIDEGATE_HELD_WITHOUT_SIGNAL ? permit.permission
                                                                        : TIDEGATE_SHARE_USED];
    answer->value = permit.smoothed;
    answer->threshold = permit.busy;
    return result;
}

/* A client asks whether a replica has caught up, which an average would claim too early. Its
 * threshold is in one signal's unit, so the signal that governs will not do either. */
static int check_read(struct scheduler *scheduler, const struct question *question,
                      double threshold, struct freno_answer *answer)
{
    struct tidegate_monitor_status status;

    status.size = sizeof status;
    int result = scheduler_read_sure_status(scheduler, question->monitor, &status);
    if (result)
        return result;
    *answer = (struct freno_answer){MHD_HTTP_OK, "", status.signals[0].raw, {true, threshold}};
    answer->value.known &= !status.stale;
    if (!answer->value.known) {
        answer->status = MHD_HTTP_INTERNAL_SERVER_ERROR;
        answer->message = no_signal;
    } else if (answer->value.value > threshold) {
        answer->status = MHD_HTTP_TOO_MANY_REQUESTS;
        answer->message = "the signal is over the threshold";
    }
    return TIDEGATE_OK;
}

static const char *failure_text(int result)
{
    if (result == TIDEGATE_BUSY)
        return SCHEDULER_STALLED;
    return result == TIDEGATE_POLICY_FAILED ? "the monitor's policy failed" : "out of memory";
}

struct freno_answer freno_check(struct scheduler *scheduler, const char *path)
{
    const struct check *check = check_at(path);
    struct freno_answer answer = {0};
    struct question question;
    double threshold = 0;

    if (!parse(check, path, &question))
        return (struct freno_answer){MHD_HTTP_NOT_FOUND,
                                     check->is_read ? "the path must end in APP/TYPE/NAME/THRESHOLD"
                                                    : "the path must end in APP/TYPE/NAME"};
    if (check->is_read && real_parse(question.threshold, &threshold))
        return (struct freno_answer){MHD_HTTP_BAD_REQUEST, "the threshold must be a number"};

    int result = check->is_read ? check_read(scheduler, &question, threshold, &answer)
                                : check_write(scheduler, &question, &answer);
    if (result == TIDEGATE_NOT_FOUND)
        return (struct freno_answer){check->allows_unknown ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
                                     "there is no monitor of that name"};
    return result ? (struct freno_answer){MHD_HTTP_INTERNAL_SERVER_ERROR, failure_text(result)}
                  : answer;
}
