#include "serve/actuation.h"

#include "serve/log.h"
#include "util/monotonic.h"

#include <string.h>
#include <sys/param.h>

enum {
    FIRST_RETRY_MS = 250,
    LONGEST_RETRY_MS = 10000,
    RELEASE_ATTEMPTS = 8,
};

static void settle_actuator(struct job_actuator *each, const struct tidegate_error *fault)
{
    int64_t repeat = each->actuator.repeat_ms;

    each->backoff = fault->code ? MIN(MAX(2 * each->backoff, FIRST_RETRY_MS), LONGEST_RETRY_MS) : 0;
    each->due =
        fault->code || repeat ? monotonic_ms() + (fault->code ? each->backoff : repeat) : NEVER;
    if (!fault->code)
        each->may_have_halted = actuator_halts(&each->actuator, each->tried);
    errand_settle(&each->errand, fault);
}

static bool succeeds(const struct job *job, const struct job *old)
{
    return !strcmp(job->name, old->name) || job_is_renamed(old, job, old->pacer->jobs);
}

/* A retired actuator may have written an old limit over its successor's. */
static void have_successors_apply_again(const struct job_actuator *retired)
{
    const struct job *old = retired->errand.job;

    for (struct job *job = old->pacer->jobs; job; job = job->next)
        for (struct job_actuator *each = job->actuators;
             each < job->actuators + job->actuator_count; each++)
            if (each->may_have_halted || succeeds(job, old) ||
                !strcmp(each->actuator.target, retired->actuator.target))
                each->has_tried = false;
}

static void *run_actuator(void *errand)
{
    struct job_actuator *each = errand;
    struct job *job = each->errand.job;
    struct tidegate_error fault = {0};

    actuator_apply(&each->actuator, each->tried, &job->cancelled, &fault);
    pthread_mutex_lock(&job->pacer->lock);
    if (atomic_load(&job->cancelled))
        have_successors_apply_again(each);
    else
        settle_actuator(each, &fault);
    return errand_land(&each->errand);
}

int64_t actuation_advance(struct job_actuator *each, int64_t now)
{
    const struct job *job = each->errand.job;
    struct tidegate_error fault;
    struct order order;

    if (each->errand.awaited && now >= each->errand.deadline) {
        fault = errand_stuck(each->actuator.timeout_ms);
        errand_settle(&each->errand, &fault);
    }
    if (each->errand.running)
        return each->errand.awaited ? each->errand.deadline : NEVER;
    if (!job->min_limit || !job_order(each, &order))
        return NEVER;
    if (!job_actuator_is_behind(each) && now < each->due)
        return each->due;

    each->has_tried = true;
    each->tried = order;
    each->may_have_halted |= actuator_halts(&each->actuator, order);
    each->runs++;
    if (errand_launch(&each->errand, run_actuator, now + each->actuator.timeout_ms, &fault))
        return each->errand.deadline;
    settle_actuator(each, &fault);
    return each->due;
}

void actuation_retire(struct pacer *pacer, struct job *list)
{
    while (list) {
        struct job *job = list;

        list = job->next;
        atomic_store(&job->cancelled, true);
        for (size_t index = 0; index < job->actuator_count; index++)
            job->actuators[index].due = job->actuators[index].backoff = 0;
        job->next = pacer->retired;
        pacer->retired = job;
    }
}

static void *run_release(void *errand)
{
    static const atomic_bool never_cancelled;
    struct job_actuator *each = errand;
    struct job *job = each->errand.job;
    struct tidegate_error fault = {0};

    actuator_apply(&each->actuator, each->tried, &never_cancelled, &fault);
    pthread_mutex_lock(&job->pacer->lock);
    if (!fault.code)
        serve_log(TIDEGATE_LOG_WARNING,
                  "monitor %s: the reload dropped %s, which had halted its job and has released it",
                  job->name, each->errand.label);
    settle_actuator(each, &fault);
    have_successors_apply_again(each);
    return errand_land(&each->errand);
}

/* An actuator that is like it now answers for the halt. */
static void pass_halt_on(struct job_actuator *retired)
{
    for (struct job *job = retired->errand.job->pacer->jobs; job; job = job->next) {
        int index = job_actuator_like(job, &retired->actuator);

        if (index >= 0) {
            job->actuators[index].may_have_halted = true;
            retired->may_have_halted = false;
        }
    }
}

/* A new command may be the retired one in other words, and a release would then undo its halt. */
static bool may_stand_in(const struct job_actuator *each, const struct job_actuator *retired)
{
    struct order order;

    return job_actuator_like(retired->errand.job, &each->actuator) < 0 &&
           !actuator_file_template(&each->actuator) &&
           !actuator_file_template(&retired->actuator) && job_order(each, &order) &&
           actuator_halts(&each->actuator, order);
}

static bool has_stand_in(const struct job_actuator *retired)
{
    const struct job *old = retired->errand.job;

    for (const struct job *job = old->pacer->jobs; job; job = job->next)
        for (size_t index = 0; index < job->actuator_count; index++)
            if (succeeds(job, old) && may_stand_in(&job->actuators[index], retired))
                return true;
    return false;
}

static bool release_must_wait(struct job_actuator *retired)
{
    bool must_wait = has_stand_in(retired);

    if (must_wait && !retired->release_waits)
        serve_log(TIDEGATE_LOG_WARNING,
                  "monitor %s: the reload replaced %s, whose job stays halted until the pause or "
                  "stop ends",
                  retired->errand.job->name, retired->errand.label);
    retired->release_waits = must_wait;
    return must_wait;
}

static int64_t advance_release(struct job_actuator *each, int64_t now)
{
    const struct job *job = each->errand.job;
    struct tidegate_error fault;

    if (each->may_have_halted)
        pass_halt_on(each);
    if (!each->may_have_halted || each->errand.running || release_must_wait(each))
        return NEVER;
    if (each->release_attempts == RELEASE_ATTEMPTS) {
        serve_log(TIDEGATE_LOG_ERROR,
                  "monitor %s: the reload dropped %s, which could not release its job: %s",
                  job->name, each->errand.label, each->errand.fault.message);
        each->may_have_halted = false;
        return NEVER;
    }
    if (now < each->due)
        return each->due;

    each->release_attempts++;
    actuator_order(&each->actuator, job->min_limit, job->min_limit, &each->tried);
    if (errand_launch(&each->errand, run_release, now + each->actuator.timeout_ms, &fault))
        return NEVER;
    settle_actuator(each, &fault);
    return each->due;
}

int64_t actuation_advance_retired(struct pacer *pacer, int64_t now)
{
    int64_t due = NEVER;

    for (struct job **link = &pacer->retired; *link;) {
        struct job *job = *link;
        bool is_done = true;

        for (size_t index = 0; index < job->actuator_count; index++) {
            int64_t release_due = advance_release(&job->actuators[index], now);

            due = MIN(due, release_due);
            is_done &= !job->actuators[index].may_have_halted;
        }
        if (is_done) {
            *link = job->next;
            job_release(job);
        } else {
            link = &job->next;
        }
    }
    return due;
}
