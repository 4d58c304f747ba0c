#include "serve/actuation.h"

#include "serve/log.h"
#include "serve/task.h"
#include "util/monotonic.h"

#include <string.h>
#include <sys/param.h>

enum {
    FIRST_RETRY_MS = 250,
    LONGEST_RETRY_MS = 10000,
    RELEASE_ATTEMPTS = 8,
};

static void record_attempt(struct job_actuator *each, const struct tidegate_error *fault)
{
    int64_t repeat = each->actuator.repeat_ms;

    each->backoff = fault->code ? MIN(MAX(2 * each->backoff, FIRST_RETRY_MS), LONGEST_RETRY_MS) : 0;
    each->due =
        fault->code || repeat ? monotonic_ms() + (fault->code ? each->backoff : repeat) : NEVER;
    if (!fault->code) {
        each->may_have_halted = actuator_halts(&each->actuator, each->tried);
        each->highest_in_force = each->tried.paused ? 0 : each->tried.limit;
    }
    task_record(&each->task, fault);
}

static bool is_successor(const struct job *job, const struct job *old)
{
    return !strcmp(job->name, old->name) || job_is_renamed(old, job, old->scheduler->jobs);
}

/* A retired actuator may have written an old limit over its successor's. */
static void have_successors_apply_again(const struct job_actuator *retired)
{
    const struct job *old = retired->task.job;

    for (struct job *job = old->scheduler->jobs; job; job = job->next)
        for (struct job_actuator *each = job->actuators;
             each < job->actuators + job->actuator_count; each++)
            if (each->may_have_halted || is_successor(job, old) ||
                !strcmp(each->actuator.target, retired->actuator.target))
                each->has_tried = false;
}

static void *run_actuator(void *task)
{
    struct job_actuator *each = task;
    struct job *job = each->task.job;
    struct tidegate_error fault = {0};

    actuator_apply(&each->actuator, each->tried, &job->cancelled, &fault);
    pthread_mutex_lock(&job->scheduler->lock);
    if (atomic_load(&job->cancelled))
        have_successors_apply_again(each);
    else
        record_attempt(each, &fault);
    return task_finish(&each->task);
}

int64_t actuation_advance(struct job_actuator *each, int64_t now)
{
    const struct job *job = each->task.job;
    struct tidegate_error fault;
    struct order order;

    if (each->task.awaited && now >= each->task.deadline) {
        fault = task_stuck(each->actuator.timeout_ms);
        task_record(&each->task, &fault);
    }
    if (each->task.running)
        return each->task.awaited ? each->task.deadline : NEVER;
    if (!job->min_limit || !job_order(each, &order))
        return NEVER;
    if (!job_actuator_is_behind(each) && now < each->due)
        return each->due;

    each->has_tried = true;
    each->tried = order;
    each->may_have_halted |= actuator_halts(&each->actuator, order);
    each->highest_in_force = MAX(each->highest_in_force, order.limit);
    each->runs++;
    if (task_start(&each->task, run_actuator, now + each->actuator.timeout_ms, &fault))
        return each->task.deadline;
    record_attempt(each, &fault);
    return each->due;
}

/* Until an actuator that is like it succeeds, the job keeps what the retired one gave it. */
static void pass_limit_on(const struct job_actuator *retired)
{
    for (struct job *job = retired->task.job->scheduler->jobs; job; job = job->next) {
        int index = job_actuator_like(job, &retired->actuator);

        if (index >= 0 && !job->actuators[index].runs)
            job->actuators[index].highest_in_force =
                MAX(job->actuators[index].highest_in_force, retired->highest_in_force);
    }
}

void actuation_retire(struct scheduler *scheduler, struct job *list)
{
    while (list) {
        struct job *job = list;

        list = job->next;
        atomic_store(&job->cancelled, true);
        for (size_t index = 0; index < job->actuator_count; index++) {
            job->actuators[index].due = job->actuators[index].backoff = 0;
            pass_limit_on(&job->actuators[index]);
        }
        job->next = scheduler->retired;
        scheduler->retired = job;
    }
}

static void *run_release(void *task)
{
    static const atomic_bool never_cancelled;
    struct job_actuator *each = task;
    struct job *job = each->task.job;
    struct tidegate_error fault = {0};

    actuator_apply(&each->actuator, each->tried, &never_cancelled, &fault);
    pthread_mutex_lock(&job->scheduler->lock);
    if (!fault.code)
        serve_log(TIDEGATE_LOG_WARNING,
                  "monitor %s: the reload dropped %s, which had halted its job and has released it",
                  job->name, each->task.label);
    record_attempt(each, &fault);
    have_successors_apply_again(each);
    return task_finish(&each->task);
}

/* An actuator that is like it now answers for the halt. */
static void pass_halt_on(struct job_actuator *retired)
{
    for (struct job *job = retired->task.job->scheduler->jobs; job; job = job->next) {
        int index = job_actuator_like(job, &retired->actuator);

        if (index >= 0) {
            job->actuators[index].may_have_halted = true;
            retired->may_have_halted = false;
        }
    }
}

/* A new command may be the retired one in other words, and a release would then undo its halt. */
static bool may_replace(const struct job_actuator *each, const struct job_actuator *retired)
{
    struct order order;

    return job_actuator_like(retired->task.job, &each->actuator) < 0 &&
           !actuator_file_template(&each->actuator) &&
           !actuator_file_template(&retired->actuator) && job_order(each, &order) &&
           actuator_halts(&each->actuator, order);
}

static bool has_replacement(const struct job_actuator *retired)
{
    const struct job *old = retired->task.job;

    for (const struct job *job = old->scheduler->jobs; job; job = job->next)
        for (size_t index = 0; index < job->actuator_count; index++)
            if (is_successor(job, old) && may_replace(&job->actuators[index], retired))
                return true;
    return false;
}

static bool release_must_wait(struct job_actuator *retired)
{
    bool must_wait = has_replacement(retired);

    if (must_wait && !retired->release_waits)
        serve_log(TIDEGATE_LOG_WARNING,
                  "monitor %s: the reload replaced %s, whose job stays halted until the pause or "
                  "stop ends",
                  retired->task.job->name, retired->task.label);
    retired->release_waits = must_wait;
    return must_wait;
}

static int64_t advance_release(struct job_actuator *each, int64_t now)
{
    const struct job *job = each->task.job;
    struct tidegate_error fault;

    if (each->may_have_halted)
        pass_halt_on(each);
    if (!each->may_have_halted || each->task.running || release_must_wait(each))
        return NEVER;
    if (each->release_attempts == RELEASE_ATTEMPTS) {
        serve_log(TIDEGATE_LOG_ERROR,
                  "monitor %s: the reload dropped %s, which could not release its job: %s",
                  job->name, each->task.label, each->task.fault.message);
        each->may_have_halted = false;
        return NEVER;
    }
    if (now < each->due)
        return each->due;

    each->release_attempts++;
    actuator_order(&each->actuator, job->min_limit, job->min_limit, &each->tried);
    if (task_start(&each->task, run_release, now + each->actuator.timeout_ms, &fault))
        return NEVER;
    record_attempt(each, &fault);
    return each->due;
}

int64_t actuation_advance_retired(struct scheduler *scheduler, int64_t now)
{
    int64_t due = NEVER;

    for (struct job **link = &scheduler->retired; *link;) {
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
