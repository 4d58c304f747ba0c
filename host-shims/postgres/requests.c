/* Only the worker holds the library, so a backend sends it each request through shared memory.
 *
 * A request and then its answer share one buffer, a message. The backend writes the request, posts
 * the message and sets the worker's latch. The worker writes the answer over the request, sets
 * `is_answered` and sets the backend's latch. Most messages use the one mailbox in the main shared
 * memory. If that is taken or too small, the backend makes a dynamic segment and queues its handle.
 *
 * If an answer does not fit, the worker keeps it and reports only its length. The backend then
 * repeats the request in a larger segment and gets the kept answer. A worker that has restarted
 * since has none, and says so instead of running the repeat. So no request runs twice.
 *
 * Locking: shared->lock guards the queue, the mailbox's flags, and the worker's latch and count of
 * exits. It is never held during a wait or while a request runs. A message has no lock: it is the
 * backend's until it is posted, then the worker's until `is_answered`, which barriers order. The
 * mailbox is free only once both sides have let go of it, so a backend that is cancelled cannot
 * pass it on while the worker still writes. A segment likewise lasts until both have detached.
 *
 * The worker never waits for a backend. A backend stops waiting when it is cancelled, when the
 * worker exits, or after tidegate.worker_timeout. That withdraws a request that the worker has not
 * taken yet, while one that it has taken still runs. */
#include "requests.h"

#include "foreground.h"
#include "pacers.h"
#include "values.h"

#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <storage/ipc.h>
#include <utils/memutils.h>

enum {
    MESSAGE_MAGIC = 0x74696465,
    POLL_INTERVAL = 50000,
};

struct message {
    uint32 magic;
    pg_atomic_uint32 is_answered;
    Latch *sender;
    enum answer_form form;
    size_t capacity;
    size_t length;  /* of the request, then of the answer, even one that did not fit */
    bool is_repeat; /* with room for that answer */
    bool is_lost;   /* that answer went with an earlier worker */
    char bytes[FLEXIBLE_ARRAY_MEMBER];
};

/* An answer that did not fit. It is kept until its sender's next message. */
struct kept_answer {
    struct kept_answer *next;
    Latch *sender;
    size_t length;
    char text[FLEXIBLE_ARRAY_MEMBER];
};

static struct kept_answer *kept_answers;

static void keep(Latch *sender, const StringInfoData *reply)
{
    struct kept_answer *kept = MemoryContextAlloc(TopMemoryContext, sizeof *kept + reply->len);

    *kept = (struct kept_answer){kept_answers, sender, reply->len};
    memcpy(kept->text, reply->data, reply->len);
    kept_answers = kept;
}

static struct kept_answer *take_kept(const Latch *sender)
{
    struct kept_answer **link = &kept_answers;

    while (*link && (*link)->sender != sender)
        link = &(*link)->next;
    struct kept_answer *kept = *link;
    if (kept)
        *link = kept->next;
    return kept;
}

static struct message *mailbox_message(void)
{
    return (struct message *)shared->mailbox.bytes;
}

static void run_request(struct tidegate *library, struct tidegate_dispatcher *dispatcher,
                        const struct message *message, StringInfo reply)
{
    if (message->form == ANSWER_SAMPLES) {
        values_pack_samples(reply, library);
        return;
    }
    int result = tidegate_dispatch_json(dispatcher, NULL, message->bytes, message->length, NULL);
    if (message->form == ANSWER_VALUES)
        values_pack_answer(reply, dispatcher, result);
    else
        appendStringInfoString(reply, tidegate_answer_json(dispatcher).text);
}

/* Gives the sender's latch, to set once the message is let go. */
static Latch *answer(struct tidegate *library, struct tidegate_dispatcher *dispatcher,
                     struct message *message)
{
    Latch *sender = message->sender;
    struct kept_answer *kept = take_kept(sender);
    StringInfoData reply;

    initStringInfo(&reply);
    if (kept && message->is_repeat)
        appendBinaryStringInfo(&reply, kept->text, (int)kept->length);
    else if (message->is_repeat)
        message->is_lost = true;
    else
        run_request(library, dispatcher, message, &reply);
    /* A pause or a reload is in force by the time that its caller hears of it. */
    pacers_publish(library);
    message->length = reply.len;
    if (message->length <= message->capacity)
        memcpy(message->bytes, reply.data, reply.len);
    else
        keep(sender, &reply);
    pfree(reply.data);
    if (kept)
        pfree(kept);
    pg_write_barrier();
    pg_atomic_write_u32(&message->is_answered, true);
    return sender;
}

static void answer_mailbox(struct tidegate *library, struct tidegate_dispatcher *dispatcher)
{
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    bool has_message = shared->mailbox.is_posted;
    shared->mailbox.is_posted = false;
    shared->mailbox.has_worker = has_message;
    LWLockRelease(shared->lock);
    if (!has_message)
        return;
    Latch *sender = answer(library, dispatcher, mailbox_message());
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    shared->mailbox.has_worker = false;
    LWLockRelease(shared->lock);
    SetLatch(sender);
}

void requests_answer(struct tidegate *library, struct tidegate_dispatcher *dispatcher)
{
    dsm_handle handles[REQUESTS_MAX];

    answer_mailbox(library, dispatcher);
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    int count = shared->request_count;
    memcpy(handles, shared->requests, sizeof handles);
    shared->request_count = 0;
    LWLockRelease(shared->lock);

    for (int index = 0; index < count; index++) {
        dsm_segment *segment = dsm_attach(handles[index]);

        if (!segment)
            continue;
        struct message *message = dsm_segment_address(segment);
        if (message->magic == MESSAGE_MAGIC && !pg_atomic_read_u32(&message->is_answered))
            SetLatch(answer(library, dispatcher, message));
        dsm_detach(segment);
    }
}

/* A NULL `segment` stands for the mailbox. */
static bool post(dsm_segment *segment, uint64 *worker_exits)
{
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    Latch *worker = shared->request_count < REQUESTS_MAX ? shared->worker : NULL;
    if (worker && segment)
        shared->requests[shared->request_count++] = dsm_segment_handle(segment);
    else if (worker)
        shared->mailbox.is_posted = true;
    *worker_exits = shared->worker_exits;
    LWLockRelease(shared->lock);
    if (worker)
        SetLatch(worker);
    return worker != NULL;
}

static bool has_worker_exited(uint64 worker_exits)
{
    LWLockAcquire(shared->lock, LW_SHARED);
    bool has_exited = shared->worker_exits != worker_exits;
    LWLockRelease(shared->lock);
    return has_exited;
}

static void deliver(struct message *message, dsm_segment *segment)
{
    int64 began = monotonic_us();
    uint64 worker_exits = 0;

    while (!post(segment, &worker_exits)) {
        check_worker_timeout(began);
        wait_for_latch(POLL_INTERVAL);
    }
    for (;;) {
        bool is_lost = has_worker_exited(worker_exits);

        if (pg_atomic_read_u32(&message->is_answered))
            break;
        if (is_lost)
            ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
                    errmsg("the tidegate worker exited before it answered"),
                    errhint("The server restarts it. Call again."));
        check_worker_timeout(began);
        wait_for_latch(POLL_INTERVAL);
    }
    pg_read_barrier();
}

/* How to send the next attempt. */
struct attempt {
    enum answer_form form;
    size_t bytes;
    bool is_repeat;
};

/* Gives NULL if the answer did not fit, and then sets up an attempt that will hold it. */
static char *ask(const char *request, dsm_segment *segment, struct attempt *attempt)
{
    struct message *message = segment ? dsm_segment_address(segment) : mailbox_message();
    size_t capacity = attempt->bytes - sizeof *message;

    *message = (struct message){MESSAGE_MAGIC, .sender = MyLatch, attempt->form,
                                capacity,      strlen(request),   attempt->is_repeat};
    pg_atomic_init_u32(&message->is_answered, false);
    memcpy(message->bytes, request, message->length);
    deliver(message, segment);
    if (message->is_lost)
        ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
                errmsg("the tidegate worker ran the request, but exited before it answered"),
                errhint("The server has restarted it. Check the request's effect before you "
                        "call again."));
    if (message->length <= capacity)
        return memcpy(palloc0(message->length + 1), message->bytes, message->length);
    *attempt = (struct attempt){attempt->form, sizeof *message + message->length, true};
    return NULL;
}

static bool claim_mailbox(void)
{
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    bool is_free = !shared->mailbox.has_sender && !shared->mailbox.has_worker;
    shared->mailbox.has_sender |= is_free;
    LWLockRelease(shared->lock);
    return is_free;
}

static void leave_mailbox(int code pg_attribute_unused(), Datum argument pg_attribute_unused())
{
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    shared->mailbox.has_sender = false;
    shared->mailbox.is_posted = false;
    LWLockRelease(shared->lock);
}

/* Gives NULL too if the mailbox is in use. */
static char *ask_by_mailbox(const char *request, struct attempt *attempt)
{
    char *volatile reply = NULL;

    if (!claim_mailbox())
        return NULL;
    PG_ENSURE_ERROR_CLEANUP(leave_mailbox, 0);
    reply = ask(request, NULL, attempt);
    PG_END_ENSURE_ERROR_CLEANUP(leave_mailbox, 0);
    leave_mailbox(0, 0);
    return reply;
}

void *requests_send(const char *request, enum answer_form form)
{
    shared_require();
    foreground_skip_transaction();
    request = pg_server_to_any(request, (int)strlen(request), PG_UTF8);
    struct attempt attempt = {form, Max(sizeof(struct message) + strlen(request), MAILBOX_BYTES)};
    char *reply = attempt.bytes == MAILBOX_BYTES ? ask_by_mailbox(request, &attempt) : NULL;

    while (!reply) {
        dsm_segment *segment = dsm_create(attempt.bytes, 0);

        reply = ask(request, segment, &attempt);
        dsm_detach(segment);
    }
    return reply;
}
