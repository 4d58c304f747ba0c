#include "fleet/controls_write.h"

#include "fleet/controls_local.h"
#include "fleet/records.h"
#include "fleet/stops.h"
#include "serve/log.h"
#include "serve/scheduler.h"
#include "util/error.h"

#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    /* The keys under KEY_LATEST. */
    CONTROLS_MAX = 1024,
    /* Any more would keep the round from renewing its lease. */
    WRITING_MS = 250,
};

/* The longest lease that the client takes, which is 68 years. */
static const int64_t timer_ms_max = INT32_MAX * INT64_C(1000);

/* One write, made up under the lock and sent without it. */
struct draft {
    struct subject *subject;
    struct control control;
    uint64_t proposal_id; /* 0 for the subject's own control */
    uint64_t own_count;   /* the subject's */
    bool only_fences;     /* etcd has a control that covers it */
    struct subject *evicted;

    /* Results. */
    int64_t timer;
    int64_t revision; /* 0 unless it was written */
    struct tidegate_error fault;
};

static bool can_be_forgotten(const struct subject *subject)
{
    return subject_backend(subject) ? !subject->is_defined && !control_halts(&subject->latest)
                                    : !control_is_in_force(&subject->latest);
}

/* Finds the oldest control that no longer matters, if the draft needs its place. */
static int make_room(struct controls *controls, struct draft *draft)
{
    struct subject *oldest = NULL;
    size_t count = 0;

    EACH_ID (struct subject, each, &controls->subjects) {
        count += each->revision != 0;
        if (each->revision && can_be_forgotten(each) &&
            (!oldest || each->revision < oldest->revision))
            oldest = each;
    }
    if (draft->subject->revision || count < CONTROLS_MAX)
        return TIDEGATE_OK;
    draft->evicted = oldest;
    return oldest ? TIDEGATE_OK
                  : error_set(&draft->fault, TIDEGATE_TOO_LARGE,
                              "a fleet holds at most %d limits and backends' states", CONTROLS_MAX);
}

static bool draft_own(struct controls *controls, struct draft *draft)
{
    EACH_ID (struct subject, each, &controls->subjects) {
        if (!each->own.kind)
            continue;
        bool is_covered = !control_covers(&each->own, &each->latest);
        /* This member may think it longer than it is, and another that knows better would end it.
         * So it is written again, with a new timer. */
        bool may_end_sooner = each->own.duration && each->latest.duration;
        *draft = (struct draft){each, is_covered && may_end_sooner ? each->latest : each->own,
                                .own_count = each->own_count,
                                .only_fences = is_covered && !may_end_sooner};
        if (!make_room(controls, draft))
            return true;
        controls->write_fault = draft->fault;
    }
    return false;
}

static bool draft_proposal(struct controls *controls, struct draft *draft)
{
    for (struct proposal *proposal = TAILQ_FIRST(&controls->proposals); proposal;
         proposal = TAILQ_NEXT(proposal, link)) {
        if (proposal->is_done)
            continue;
        *draft = (struct draft){proposal->subject, proposal->control, proposal->id,
                                proposal->subject->own_count};
        if (proposal->halt_count != proposal->subject->halt_count)
            error_format(&draft->fault, TIDEGATE_CONFLICT,
                         "nothing was changed, because it was %s while this request waited",
                         subject_backend(proposal->subject) ? "closed" : "paused");
        proposal->is_in_flight = !draft->fault.code && !make_room(controls, draft);
        if (proposal->is_in_flight)
            return true;
        proposal->fault = draft->fault;
        proposal->is_done = true;
    }
    return false;
}

static int start_timer(struct fleet *fleet, struct draft *draft)
{
    int64_t left = control_time_left(&draft->control);
    int64_t granted_ms = 0;

    if (!left || draft->only_fences)
        return TIDEGATE_OK;
    return etcd_lease_grant(fleet->etcd, MIN(left, timer_ms_max), &draft->timer, &granted_ms,
                            &draft->fault);
}

static void drop_timer(struct fleet *fleet, int64_t timer)
{
    if (timer)
        (void)etcd_lease_revoke(fleet->etcd, timer, &(struct tidegate_error){0});
}

static void send_draft(struct fleet *fleet, struct arena *arena, int64_t sequence,
                       struct draft *draft)
{
    const struct subject *subject = draft->subject;

    if (start_timer(fleet, draft))
        return;
    const char *timer_key = record_key(arena, KEY_TIMERS "%s", subject->name);
    const char *text = control_text(arena, &draft->control);
    const struct etcd_compare is_current = {KEY_SEQUENCE, sequence};
    struct etcd_op ops[4] = {{ETCD_PUT, KEY_SEQUENCE, "{}"}};
    struct etcd_txn txn = {&is_current, 1, ops, 1};

    if (!draft->only_fences)
        ops[txn.op_count++] = (struct etcd_op){ETCD_PUT, id_of(subject), text};
    if (draft->timer)
        ops[txn.op_count++] = (struct etcd_op){ETCD_PUT, timer_key, "{}", draft->timer};
    else if (subject->timer && !draft->only_fences)
        ops[txn.op_count++] = (struct etcd_op){ETCD_DELETE, timer_key};
    if (draft->evicted)
        ops[txn.op_count++] = (struct etcd_op){ETCD_DELETE, id_of(draft->evicted)};

    if (!timer_key || !text)
        (void)error_no_memory(&draft->fault);
    /* After a failure the timer must run on, since the write may yet be carried out. */
    if (draft->fault.code || etcd_run(fleet->etcd, arena, &txn, &draft->fault))
        return;
    if (txn.succeeded)
        draft->revision = txn.revision;
    else
        drop_timer(fleet, draft->timer);
}

static void note_written(struct fleet *fleet, const struct draft *draft)
{
    struct subject *subject = draft->subject;

    if (!draft->proposal_id && subject->latest.kind == CONTROL_RESUME && !subject->waiter_count)
        serve_log(TIDEGATE_LOG_WARNING,
                  "monitor %s: passed on this member's control, in the place of the fleet's resume",
                  subject->name);
    if (draft->evicted) {
        draft->evicted->latest = (struct control){0};
        draft->evicted->revision = 0;
    }
    if (!draft->only_fences) {
        subject->latest = draft->control;
        subject->revision = draft->revision;
        subject->timer = draft->timer;
        subject->is_news = draft->proposal_id != 0;
    }
    if (!draft->proposal_id) {
        subject->passed_count = draft->own_count;
        subject->passed_revision = draft->revision;
    }
    if (!draft->proposal_id && subject->own_count == draft->own_count)
        subject->own = (struct control){0};
    subject->needs_check = true;
    (void)subject_enforce(fleet, subject);
    if (draft->control.kind == CONTROL_RESUME)
        scheduler_resumed(fleet->scheduler, subject->name);
}

/* One that lost to another member's write is tried again in the next round. */
static void answer_proposal(struct controls *controls, const struct draft *draft)
{
    struct proposal *proposal = TAILQ_FIRST(&controls->proposals);

    while (proposal && proposal->id != draft->proposal_id)
        proposal = TAILQ_NEXT(proposal, link);
    if (!proposal)
        return;
    proposal->revision = draft->revision;
    proposal->fault = draft->fault;
    proposal->is_done = draft->revision || draft->fault.code;
    proposal->is_in_flight = draft->fault.code != TIDEGATE_OK;
}

/* False if there is no more to be written in this round. */
static bool write_next(struct fleet *fleet, struct arena *arena, int64_t *sequence)
{
    struct controls *controls = fleet->controls;
    struct draft draft;

    pthread_mutex_lock(&controls->lock);
    bool has_draft = draft_own(controls, &draft) || draft_proposal(controls, &draft);
    pthread_cond_broadcast(&controls->written);
    pthread_mutex_unlock(&controls->lock);
    if (!has_draft)
        return false;
    int64_t old_timer = draft.only_fences ? 0 : draft.subject->timer;
    send_draft(fleet, arena, *sequence, &draft);

    pthread_mutex_lock(&controls->lock);
    controls->write_fault = draft.fault;
    if (draft.revision)
        note_written(fleet, &draft);
    pthread_mutex_unlock(&controls->lock);
    if (draft.revision && draft.control.kind == CONTROL_RESUME &&
        stops_lift_abandoned(fleet, draft.subject->name, &draft.fault))
        error_prefix(&draft.fault, "a stop by a member that has gone may still hold: ");
    pthread_mutex_lock(&controls->lock);
    answer_proposal(controls, &draft);
    pthread_cond_broadcast(&controls->written);
    pthread_mutex_unlock(&controls->lock);

    if (draft.fault.code)
        return false;
    if (draft.revision)
        drop_timer(fleet, old_timer);
    eventfd_write(fleet->wake, 1);
    *sequence = draft.revision;
    return draft.revision != 0;
}

void controls_write(struct fleet *fleet, struct arena *arena, int64_t sequence)
{
    int64_t deadline = monotonic_ms() + WRITING_MS;

    while (write_next(fleet, arena, &sequence) && monotonic_ms() < deadline)
        continue;
}
