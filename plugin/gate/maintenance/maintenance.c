/* The maintenance rules: who is admitted, and what each call does to a run. */
#include "gate/maintenance/bounds.h"
#include "gate/maintenance/overload.h"
#include "gate/maintenance/walk.h"
#include "hooks.h"
#include "refusal.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_HOLD,
    MAX_HOLD_CEILING,
    MAX_RUN_BYTES,
    MAX_UNIT_BYTES,
    MAX_UNRESOLVED,
    WALK_LIMIT,
    MAX_RETRIES,
};

static const struct tidegate_setting settings[] = {
    [MAX_HOLD] = TIDEGATE_SETTING("max_hold", TIDEGATE_DURATION, .preset = "60s",
                                  .help = "No unit starts once writers have been held this long. A "
                                          "lower ceiling lowers the default."),
    [MAX_HOLD_CEILING] = TIDEGATE_SETTING("max_hold_ceiling", TIDEGATE_DURATION, .preset = "300s",
                                          .help = "The longest max_hold that a run may ask for."),
    [MAX_RUN_BYTES] = TIDEGATE_SETTING("max_run_bytes", TIDEGATE_INTEGER, .at_least = "0",
                                       .help = "A unit that would take a run past it is deferred, "
                                               "and so are the rest."),
    [MAX_UNIT_BYTES] = TIDEGATE_SETTING("max_unit_bytes", TIDEGATE_INTEGER, .at_least = "0",
                                        .help = "A larger unit is deferred."),
    [MAX_UNRESOLVED] = TIDEGATE_SETTING(
        "max_unresolved", TIDEGATE_INTEGER, .preset = "4", .at_least = "1", .at_most = "1024",
        .help = "With this many runs in doubt, over all resources, none is admitted."),
    [WALK_LIMIT] = TIDEGATE_SETTING("walk_limit", TIDEGATE_INTEGER, .preset = "256",
                                    .at_least = "1", .help = "Commits read by one resolve."),
    [MAX_RETRIES] = TIDEGATE_SETTING(
        "max_retries", TIDEGATE_INTEGER, .preset = "200", .at_least = "0",
        .help = "Where writers cannot be held, how often a run may lose to one and try again."),
    {0},
};

static int64_t setting(const void *config, size_t key)
{
    const struct tidegate_value *value = ((const struct tidegate_value *)config)->items[key];

    return value->origin == TIDEGATE_UNSET ? TIDEGATE_NONE : value->integer;
}

static int prepare_maintenance(struct tidegate_prepare *prepare)
{
    const struct tidegate_value *max_hold = prepare->settings->items[MAX_HOLD];
    int64_t ceiling = setting(prepare->settings, MAX_HOLD_CEILING);

    prepare->config = prepare->settings;
    if (max_hold->integer <= ceiling)
        return TIDEGATE_OK;
    if (tidegate_is_written(max_hold))
        return prepare->refuse(prepare, max_hold,
                               "must be at most max_hold_ceiling, %" PRId64 " ms", ceiling);
    prepare->derive_integer(prepare, max_hold, ceiling);
    return TIDEGATE_OK;
}

static int refuse_full_list(const struct tidegate_admission *admission,
                            struct tidegate_error *refusal)
{
    int result =
        refuse_with(refusal, TIDEGATE_CONFLICT,
                    "too many runs are unresolved; each settles with the next write to its "
                    "resource:");

    for (size_t index = 0; index < admission->unended_count; index++) {
        size_t length = strlen(refusal->message);
        snprintf(refusal->message + length, sizeof refusal->message - length, "%s \"%.200s\"",
                 index ? "," : "", admission->unended[index]->submission->resource);
    }
    return result;
}

static int admit(const struct tidegate_admission *admission, struct tidegate_progress *progress,
                 struct tidegate_error *refusal)
{
    const struct tidegate_submission *submission = admission->submission;
    int64_t ceiling = setting(admission->config, MAX_HOLD_CEILING);

    progress->max_hold =
        submission->has_max_hold ? submission->max_hold : setting(admission->config, MAX_HOLD);
    if (progress->max_hold > ceiling)
        return refuse_with(refusal, TIDEGATE_BAD_REQUEST,
                           "max_hold is %" PRId64 " ms, and max_hold_ceiling allows %" PRId64,
                           progress->max_hold, ceiling);
    for (size_t index = 0; index < admission->unended_count; index++)
        if (!admission->unended[index]->progress->unresolved)
            return refuse_with(refusal, TIDEGATE_BUSY, "the run \"%s\" is active",
                               admission->unended[index]->id);
    if ((int64_t)admission->unended_count >= setting(admission->config, MAX_UNRESOLVED))
        return refuse_full_list(admission, refusal);

    for (size_t unit = 0; admission->resume_unit && unit < submission->unit_count; unit++)
        if (!strcmp(submission->units[unit].name, admission->resume_unit))
            progress->first_unit = (int64_t)unit;
    return TIDEGATE_OK;
}

static int next(const struct tidegate_step *step, struct tidegate_progress *progress,
                struct tidegate_error *refusal)
{
    const struct tidegate_submission *submission = step->run->submission;
    const struct byte_bounds bounds = {setting(step->config, MAX_RUN_BYTES),
                                       setting(step->config, MAX_UNIT_BYTES)};
    const char *reported = step->event->unit;

    if (progress->state == TIDEGATE_RUN_PUBLISHING || progress->exhausted)
        return refuse_with(refusal, TIDEGATE_CONFLICT, "it has no more units to hand out");
    if (progress->state == TIDEGATE_RUN_ACCEPTED) {
        if (reported)
            return refuse_with(refusal, TIDEGATE_CONFLICT, "it has handed out no unit yet");
        if (step->pressure)
            return refuse_with(refusal, TIDEGATE_BUSY, "it cannot start yet: %s", step->pressure);
        progress->state = TIDEGATE_RUN_RUNNING;
    } else {
        const char *handed_out = submission->units[progress->unit].name;
        if (!reported || strcmp(reported, handed_out) != 0)
            return refuse_with(refusal, TIDEGATE_CONFLICT,
                               "it is waiting for the outcome of \"%.500s\"", handed_out);
        step->outcomes[progress->unit] = (uint8_t)step->event->outcome;
    }
    hand_out(&bounds, submission, progress, step->outcomes);
    return TIDEGATE_OK;
}

static int publish(struct tidegate_progress *progress, struct tidegate_error *refusal)
{
    if (progress->state == TIDEGATE_RUN_PUBLISHING)
        return refuse_with(refusal, TIDEGATE_CONFLICT,
                           "a run publishes once, and is never rebased");
    if (!progress->exhausted)
        return refuse_with(refusal, TIDEGATE_CONFLICT, "next has not answered null yet");
    progress->state = TIDEGATE_RUN_PUBLISHING;
    return TIDEGATE_OK;
}

static int finish(uint32_t publication, struct tidegate_progress *progress,
                  struct tidegate_error *refusal)
{
    if (progress->state != TIDEGATE_RUN_PUBLISHING)
        return refuse_with(refusal, TIDEGATE_CONFLICT, "it has published nothing");
    if (progress->unresolved)
        return refuse_with(refusal, TIDEGATE_CONFLICT,
                           "it is unresolved, and only its resource's history can settle it");
    if (publication == TIDEGATE_MAYBE_COMMITTED)
        progress->unresolved = true;
    else
        progress->state =
            publication == TIDEGATE_COMMITTED ? TIDEGATE_RUN_SUCCEEDED : TIDEGATE_RUN_FAILED;
    return TIDEGATE_OK;
}

static int retry(const struct tidegate_step *step, struct tidegate_progress *progress,
                 struct tidegate_error *refusal)
{
    if (!progress->exhausted)
        return refuse_with(refusal, TIDEGATE_CONFLICT, "next has not answered null yet");
    if (progress->unresolved)
        return refuse_with(refusal, TIDEGATE_CONFLICT, "its commit may already have been made");
    for (size_t index = 0; index < step->event->conflict_count; index++)
        step->outcomes[step->event->conflicts[index]] = TIDEGATE_DEFERRED_CONFLICT;

    bool goes_on =
        progress->retries < setting(step->config, MAX_RETRIES) &&
        memchr(step->outcomes, TIDEGATE_UNIT_OPTIMIZED, step->run->submission->unit_count);
    progress->retries += goes_on;
    progress->state = goes_on ? TIDEGATE_RUN_RUNNING : TIDEGATE_RUN_FAILED;
    return TIDEGATE_OK;
}

static int cancel(struct tidegate_progress *progress, struct tidegate_error *refusal)
{
    if (progress->state == TIDEGATE_RUN_PUBLISHING)
        return refuse_with(refusal, TIDEGATE_CONFLICT, "its commit may already have been made");
    progress->state = TIDEGATE_RUN_CANCELLED;
    return TIDEGATE_OK;
}

static int resolve(const struct tidegate_step *step, struct tidegate_progress *progress,
                   struct tidegate_error *refusal)
{
    const struct tidegate_run_event *event = step->event;
    size_t limit = (size_t)setting(step->config, WALK_LIMIT);

    if (progress->state != TIDEGATE_RUN_PUBLISHING)
        return refuse_with(refusal, TIDEGATE_CONFLICT, "it has published nothing");
    if (event->gone)
        progress->state = TIDEGATE_RUN_UNSETTLED;
    else
        walk_history(step->run, event->commits,
                     event->commit_count < limit ? event->commit_count : limit, progress);
    return TIDEGATE_OK;
}

static int take_step(const struct tidegate_step *step, struct tidegate_progress *progress,
                     struct tidegate_error *refusal)
{
    switch (step->event->op) {
    case TIDEGATE_RUN_NEXT:
        return next(step, progress, refusal);
    case TIDEGATE_RUN_PUBLISH:
        return publish(progress, refusal);
    case TIDEGATE_RUN_FINISH:
        return finish(step->event->publication, progress, refusal);
    case TIDEGATE_RUN_CANCEL:
        return cancel(progress, refusal);
    case TIDEGATE_RUN_RESOLVE:
        return resolve(step, progress, refusal);
    case TIDEGATE_RUN_RETRY:
        return retry(step, progress, refusal);
    default:
        return refuse_with(refusal, TIDEGATE_BAD_REQUEST, "this policy does not know the call");
    }
}

static const struct tidegate_maintenance_calls calls = {
    .size = sizeof calls,
    .prepare = prepare_maintenance,
    .admit = admit,
    .step = take_step,
    .judge_load = overload_judge,
};

const struct tidegate_hook maintenance_hook = {
    .size = sizeof maintenance_hook,
    .id = TIDEGATE_MAINTENANCE_HOOK,
    .calls = &calls,
    .settings = settings,
};
