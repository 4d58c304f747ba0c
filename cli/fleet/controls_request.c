#include "fleet/controls_request.h"

#include "fleet/controls_local.h"
#include "fleet/roster.h"
#include "util/error.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* The first three count from the request's arrival. */
enum {
    WRITE_PATIENCE_MS = 1100,
    LAST_LOOK_MS = 1300,
    ANSWER_PATIENCE_MS = 1600,
    /* With no round for this long, waiting would only hold up the requests that need a worker. */
    SILENCE_MS = 1500,
    LOOK_INTERVAL_US = 50000,
    CUT_OFF_CHECK_MS = 50,
    /* The lock is held while a control is stored, and `status` must not hang with the disk. */
    LOCK_PATIENCE_MS = 200,
};

/* What came of a request. */
struct outcome {
    int64_t revision;            /* 0 unless etcd has it */
    struct tidegate_error fault; /* why not, or what is left undone */
    struct tidegate_error unsaved;
};

static bool is_cut_off(const struct fleet *fleet)
{
    int64_t followed_at = fleet->controls->followed_at;

    return (followed_at && monotonic_ms() - followed_at >= SILENCE_MS) ||
           (!fleet_is_connected(fleet) && atomic_load(&fleet->last_round_failed));
}

/* False once there is no use in waiting for the rounds' thread. */
static bool wait_for_write(struct fleet *fleet, int64_t arrived)
{
    int64_t now = monotonic_ms();
    const struct timespec until = timespec_of_ms(now + CUT_OFF_CHECK_MS);

    if (is_cut_off(fleet) || now >= arrived + WRITE_PATIENCE_MS)
        return false;
    pthread_cond_clockwait(&fleet->controls->written, &fleet->controls->lock, CLOCK_MONOTONIC,
                           &until);
    return true;
}

static void explain_wait(struct fleet *fleet, struct tidegate_error *cause)
{
    pthread_mutex_lock(&fleet->standing.lock);
    *cause = fleet->standing.fault;
    pthread_mutex_unlock(&fleet->standing.lock);
    if (!cause->code)
        *cause = fleet->controls->write_fault;
    if (!cause->code)
        error_format(cause, TIDEGATE_BUSY, "etcd has not answered in time");
}

static int set_own(struct fleet *fleet, struct subject *subject, const struct control *control,
                   int64_t arrived, struct outcome *outcome, struct tidegate_error *error)
{
    int result = subject_apply(fleet, subject, control, &outcome->unsaved);

    if (result && !(result == TIDEGATE_STORE_FAILED && control_halts(control))) {
        *error = outcome->unsaved;
        return result;
    }
    subject_take_own(subject, control);
    subject->halt_count += !subject_backend(subject) || control_halts(control);
    uint64_t count = subject->own_count;
    eventfd_write(fleet->wake, 1);
    while (subject->passed_count < count && wait_for_write(fleet, arrived))
        continue;
    if (subject->passed_count >= count)
        outcome->revision = subject->passed_revision;
    else
        explain_wait(fleet, &outcome->fault);
    return TIDEGATE_OK;
}

static int place_proposal(struct fleet *fleet, struct subject *subject,
                          const struct control *control, int64_t arrived, struct outcome *outcome,
                          struct tidegate_error *error)
{
    struct controls *controls = fleet->controls;
    struct proposal proposal = {.id = ++controls->proposal_count,
                                .subject = subject,
                                .control = *control,
                                .halt_count = subject->halt_count};

    TAILQ_INSERT_TAIL(&controls->proposals, &proposal, link);
    eventfd_write(fleet->wake, 1);
    while (!proposal.is_done && wait_for_write(fleet, arrived))
        continue;
    TAILQ_REMOVE(&controls->proposals, &proposal, link);

    outcome->revision = proposal.revision;
    outcome->fault = proposal.fault;
    if (proposal.revision)
        return TIDEGATE_OK;
    if (proposal.is_done && !proposal.is_in_flight) {
        *error = proposal.fault;
        return error->code;
    }
    if (!proposal.is_done)
        explain_wait(fleet, &proposal.fault);
    if (proposal.is_in_flight)
        return error_set(error, TIDEGATE_BUSY,
                         "etcd did not confirm this, so it may or may not take effect: %s",
                         proposal.fault.message);
    return error_set(error, TIDEGATE_BUSY,
                     "this member is cut off from the fleet %s, so it refuses what could let more "
                     "work run: %s",
                     fleet->plan.name, proposal.fault.message);
}

static struct control control_asked(const struct tidegate_control *asked)
{
    if (asked->backend)
        return (struct control){CONTROL_STATE, asked->state};
    return asked->resumes ? control_of_resume(asked->reason)
                          : control_of_limit(asked->limit, asked->duration, asked->reason);
}

/* Even a low limit is above every rule, so it may let work run that a signal would stop. */
static bool only_restricts(const struct control *control, const struct control *local)
{
    bool stops_work = control->kind == CONTROL_STATE
                          ? control->state >= TIDEGATE_BACKEND_FAILED
                          : control->kind == CONTROL_LIMIT && !control->limit;

    return stops_work && control_covers(control, local);
}

static int carry_out(struct fleet *fleet, const struct tidegate_control *asked, int64_t arrived,
                     struct outcome *outcome, struct tidegate_error *error)
{
    struct subject *subject = subject_add(fleet->controls, asked->name, asked->backend);
    struct control local;
    int result = subject ? subject_read(fleet, subject, &local, error) : error_no_memory(error);

    if (result)
        return result;
    const struct control control = control_asked(asked);
    subject->waiter_count++;
    result = (only_restricts(&control, &local) ? set_own : place_proposal)(fleet, subject, &control,
                                                                           arrived, outcome, error);
    subject->waiter_count--;
    return result;
}

static bool have_all_applied(const struct roster *roster, int64_t revision)
{
    for (size_t index = 0; index < roster->count; index++)
        if (roster->members[index].applied < revision)
            return false;
    return true;
}

static int read_roster(struct fleet *fleet, struct arena *arena, int64_t deadline,
                       struct roster *roster, struct tidegate_error *error)
{
    struct etcd_op get = {ETCD_GET_PREFIX, KEY_MEMBERS};
    struct etcd_txn txn = {.ops = &get, .op_count = 1, .timeout_ms = deadline - monotonic_ms()};

    if (txn.timeout_ms <= 0)
        return error_set(error, TIDEGATE_BUSY, "there was no time to ask etcd");
    int result = etcd_run(fleet->etcd, arena, &txn, error);
    return result ? result : roster_parse(arena, get.found, roster, error);
}

static void reply_unapplied(struct fleet *fleet, int64_t arrived, struct outcome *outcome,
                            struct tidegate_writer *out)
{
    struct arena arena = {0};
    struct roster roster;
    struct tidegate_error fault;
    int result = TIDEGATE_OK;

    do {
        usleep(LOOK_INTERVAL_US);
        arena_reset(&arena);
        result = read_roster(fleet, &arena, arrived + ANSWER_PATIENCE_MS, &roster, &fault);
    } while ((result || !have_all_applied(&roster, outcome->revision)) &&
             monotonic_ms() < arrived + LAST_LOOK_MS);

    if (result) {
        error_format(&outcome->fault, result, "cannot tell which members have applied it: %s",
                     fault.message);
        tidegate_write_null(out, "unapplied");
    } else {
        tidegate_write_array(out, "unapplied");
        for (size_t index = 0; index < roster.count; index++)
            if (roster.members[index].applied < outcome->revision)
                tidegate_write_text(out, NULL, roster.members[index].name);
        tidegate_write_end(out);
    }
    arena_free(&arena);
}

int controls_request(struct fleet *fleet, const struct tidegate_control *asked,
                     struct tidegate_writer *out, struct tidegate_error *error)
{
    int64_t arrived = monotonic_ms();
    struct outcome outcome = {0};

    pthread_mutex_lock(&fleet->controls->lock);
    int result = carry_out(fleet, asked, arrived, &outcome, error);
    pthread_mutex_unlock(&fleet->controls->lock);
    if (result)
        return result;

    /* A monitor's answer has its status, which says the same. */
    if (asked->backend && outcome.unsaved.code && !outcome.revision)
        tidegate_write_text(out, "store_error", outcome.unsaved.message);
    if (asked->backend)
        tidegate_write_boolean(
            out, "durable",
            outcome.revision || (!outcome.unsaved.code &&
                                 tidegate_stored_control(fleet->library, asked->name,
                                                         asked->backend) == TIDEGATE_STORED_OWN));
    tidegate_write_object(out, "fleet");
    tidegate_write_boolean(out, "shared", outcome.revision != 0);
    if (outcome.revision)
        reply_unapplied(fleet, arrived, &outcome, out);
    else
        tidegate_write_null(out, "unapplied");
    tidegate_write_text(out, "error", outcome.fault.code ? outcome.fault.message : NULL);
    tidegate_write_end(out);
    return TIDEGATE_OK;
}

bool controls_keep_limit(struct fleet *fleet, const char *monitor)
{
    const struct timespec deadline = wall_deadline(LOCK_PATIENCE_MS);

    if (pthread_mutex_timedlock(&fleet->controls->lock, &deadline))
        return false;
    const struct subject *subject = subject_find(fleet->controls, monitor, NULL);
    bool keeps = subject && !subject->own.kind && subject->latest.kind == CONTROL_LIMIT;
    pthread_mutex_unlock(&fleet->controls->lock);
    return keeps;
}
