#include "requests.h"

#include "foreground.h"
#include "pacers.h"

#include <catalog/namespace.h>
#include <fmgr.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <storage/ipc.h>
#include <utils/builtins.h>
#include <utils/memutils.h>

enum {
    LETTER_MAGIC = 0x74696465,
    POLL_INTERVAL = 50000,
};

/* It is in the mailbox or in a segment. The backend holds either, so a cancel or an exit withdraws
 * the request. */
struct letter {
    uint32 magic;
    pg_atomic_uint32 is_answered;
    Latch *sender;
    size_t capacity;
    size_t length;  /* of the request, then of the answer, even one that did not fit */
    bool is_repeat; /* with room for that answer */
    char bytes[FLEXIBLE_ARRAY_MEMBER];
};

/* The worker keeps an answer that did not fit until its sender's next letter, since a request that
 * changes something must not run twice. */
struct kept_answer {
    struct kept_answer *next;
    Latch *sender;
    size_t length;
    char text[FLEXIBLE_ARRAY_MEMBER];
};

static struct kept_answer *kept_answers;

static void keep(Latch *sender, struct tidegate_response response)
{
    struct kept_answer *kept = MemoryContextAlloc(TopMemoryContext, sizeof *kept + response.length);

    *kept = (struct kept_answer){kept_answers, sender, response.length};
    memcpy(kept->text, response.text, response.length);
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

static struct letter *mailbox_letter(void)
{
    return (struct letter *)shared->mailbox.bytes;
}

/* Gives the sender's latch, to set once the letter is let go. */
static Latch *answer(struct tidegate *library, struct tidegate_dispatcher *dispatcher,
                     struct letter *letter)
{
    Latch *sender = letter->sender;
    struct kept_answer *kept = take_kept(sender);
    bool is_repeat = kept && letter->is_repeat;

    if (!is_repeat)
        (void)tidegate_dispatch_json(dispatcher, NULL, letter->bytes, letter->length, NULL);
    struct tidegate_response response =
        is_repeat ? (struct tidegate_response){.text = kept->text, .length = kept->length}
                  : tidegate_answer_json(dispatcher);

    /* A pause or a reload is in force by the time that its caller hears of it. */
    pacers_publish(library);
    letter->length = response.length;
    if (response.length <= letter->capacity)
        memcpy(letter->bytes, response.text, response.length);
    else
        keep(sender, response);
    if (kept)
        pfree(kept);
    pg_write_barrier();
    pg_atomic_write_u32(&letter->is_answered, true);
    return sender;
}

static void answer_mailbox(struct tidegate *library, struct tidegate_dispatcher *dispatcher)
{
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    bool has_letter = shared->mailbox.is_posted;
    shared->mailbox.is_posted = false;
    shared->mailbox.has_worker = has_letter;
    LWLockRelease(shared->lock);
    if (!has_letter)
        return;
    Latch *sender = answer(library, dispatcher, mailbox_letter());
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
        struct letter *letter = dsm_segment_address(segment);
        if (letter->magic == LETTER_MAGIC && !pg_atomic_read_u32(&letter->is_answered))
            SetLatch(answer(library, dispatcher, letter));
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

static void deliver(struct letter *letter, dsm_segment *segment)
{
    int64 began = monotonic_us();
    uint64 worker_exits = 0;

    while (!post(segment, &worker_exits)) {
        check_worker_timeout(began);
        wait_for_latch(POLL_INTERVAL);
    }
    for (;;) {
        bool is_lost = has_worker_exited(worker_exits);

        if (pg_atomic_read_u32(&letter->is_answered))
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

struct envelope {
    size_t bytes;
    bool is_repeat;
};

/* Gives NULL if the answer did not fit, and then makes the envelope one that will hold it. */
static char *ask(const char *request, dsm_segment *segment, struct envelope *envelope)
{
    struct letter *letter = segment ? dsm_segment_address(segment) : mailbox_letter();
    size_t capacity = envelope->bytes - sizeof *letter;

    *letter = (struct letter){LETTER_MAGIC, .sender = MyLatch, capacity, strlen(request),
                              envelope->is_repeat};
    pg_atomic_init_u32(&letter->is_answered, false);
    memcpy(letter->bytes, request, letter->length);
    deliver(letter, segment);
    if (letter->length <= capacity)
        return pnstrdup(letter->bytes, letter->length);
    *envelope = (struct envelope){sizeof *letter + letter->length, true};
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
static char *ask_by_mailbox(const char *request, struct envelope *envelope)
{
    char *volatile reply = NULL;

    if (!claim_mailbox())
        return NULL;
    PG_ENSURE_ERROR_CLEANUP(leave_mailbox, 0);
    reply = ask(request, NULL, envelope);
    PG_END_ENSURE_ERROR_CLEANUP(leave_mailbox, 0);
    leave_mailbox(0, 0);
    return reply;
}

static char *exchange(const char *request)
{
    struct envelope envelope = {Max(sizeof(struct letter) + strlen(request), MAILBOX_BYTES)};
    char *reply = envelope.bytes == MAILBOX_BYTES ? ask_by_mailbox(request, &envelope) : NULL;

    while (!reply) {
        dsm_segment *segment = dsm_create(envelope.bytes, 0);

        reply = ask(request, segment, &envelope);
        dsm_detach(segment);
    }
    return reply;
}

/* An answer may hold text from another database. A character that this one lacks becomes "?". */
static text *in_database_encoding(char *utf8)
{
    int length = (int)strlen(utf8);
    int encoding = GetDatabaseEncoding();
    Oid conversion =
        encoding == PG_UTF8 ? InvalidOid : FindDefaultConversionProc(PG_UTF8, encoding);

    if (!OidIsValid(conversion))
        return cstring_to_text(pg_any_to_server(utf8, length, PG_UTF8));
    int capacity = length * MAX_CONVERSION_GROWTH + 1;
    char *converted = palloc0(capacity);
    for (int read = 0, written = 0; read < length;) {
        read += pg_do_encoding_conversion_buf(
            conversion, PG_UTF8, encoding, (unsigned char *)utf8 + read, length - read,
            (unsigned char *)converted + written, capacity - written, true);
        written += (int)strlen(converted + written);
        if (read < length) {
            converted[written++] = '?';
            read += pg_utf_mblen((unsigned char *)utf8 + read);
        }
    }
    return cstring_to_text(converted);
}

PG_FUNCTION_INFO_V1(tidegate_sql_exchange);
Datum tidegate_sql_exchange(PG_FUNCTION_ARGS)
{
    shared_require();
    foreground_skip_transaction();
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *request = text_to_cstring(PG_GETARG_TEXT_PP(0));
    char *reply = exchange(pg_server_to_any(request, (int)strlen(request), PG_UTF8));

    PG_RETURN_TEXT_P(in_database_encoding(reply));
}
