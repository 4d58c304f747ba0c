#include "support/gates.h"

#include "support/test.h"
#include "util/text.h"

#include <inttypes.h>

static struct tidegate_explanation last_explanation;

static struct tidegate_gate *open_gate(void)
{
    return tidegate_gate_open(host.library, "g");
}

static int close_gate(struct tidegate_gate *gate, int result)
{
    tidegate_gate_close(gate);
    return result;
}

static void expect_answer(int result)
{
    if (result)
        fail_test("a call on the gate failed: %s", host.error.message);
}

int try_cutover(int64_t now, struct tidegate_cutover cutover, struct tidegate_verdict *verdict)
{
    struct tidegate_gate *gate = open_gate();

    cutover.size = sizeof cutover;
    cutover.id = cutover.id ? cutover.id : "x";
    verdict->size = sizeof *verdict;
    int result = tidegate_cutover_decide(gate, now, &cutover, verdict, &host.error);
    tidegate_cutover_explain(&cutover, verdict, &last_explanation);
    return close_gate(gate, result);
}

int try_lagging(int64_t now, int64_t lag, struct tidegate_cutover cutover,
                struct tidegate_verdict *verdict)
{
    const struct tidegate_position reference = AT(INT64_MAX);
    const struct tidegate_position target = AT(lag == NO_LAG ? -1 : INT64_MAX - lag);
    const struct tidegate_replica replicas[] = {{"old", TIDEGATE_OUTGOING, 0, &reference},
                                                {"new", TIDEGATE_TARGET, 0, &target}};

    cutover.replicas = replicas;
    cutover.replica_count = COUNT_OF(replicas);
    cutover.collection_count = 1;
    return try_cutover(now, cutover, verdict);
}

int try_approve(const char *id, const char *note)
{
    struct tidegate_gate *gate = open_gate();
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    return close_gate(
        gate, tidegate_cutover_approve(gate, TIDEGATE_NOW, id, note, &verdict, &host.error));
}

int try_abort(const char *id, const char *note)
{
    struct tidegate_gate *gate = open_gate();
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    return close_gate(gate,
                      tidegate_cutover_abort(gate, TIDEGATE_NOW, id, note, &verdict, &host.error));
}

int try_reassign(struct tidegate_reassignment event, struct tidegate_partition *partition)
{
    struct tidegate_gate *gate = open_gate();

    event.size = sizeof event;
    partition->size = sizeof *partition;
    return close_gate(gate, tidegate_reassign(gate, &event, partition, &host.error));
}

struct tidegate_verdict ask_cutover(int64_t now, struct tidegate_cutover cutover)
{
    struct tidegate_verdict verdict;

    expect_answer(try_cutover(now, cutover, &verdict));
    return verdict;
}

struct tidegate_verdict ask_lagging(const char *id, int64_t now, int64_t lag)
{
    struct tidegate_verdict verdict;

    expect_answer(try_lagging(now, lag, (struct tidegate_cutover){.id = id}, &verdict));
    return verdict;
}

const char *explanation(void)
{
    return last_explanation.text;
}

static void write_audit_entry(void *out, const struct tidegate_audit_entry *entry)
{
    fprintf(out, "%" PRId64 " %s %s: %s\n", entry->at, entry->event, entry->id, entry->why);
}

const char *audit_lines(void)
{
    struct tidegate_gate *gate = open_gate();
    struct text_stream stream;

    assert_true(text_stream_open(&stream));
    expect_answer(close_gate(
        gate, tidegate_cutover_audit(gate, write_audit_entry, stream.file, &host.error)));
    return keep(text_stream_finish(&stream));
}

void expect_verdict_at(struct tidegate_verdict verdict, const char *expected, int line)
{
    char actual[64];

    snprintf(actual, sizeof actual, "%s %s", tidegate_ruling_name(verdict.ruling),
             tidegate_cutover_reason_name(verdict.reason));
    if (strcmp(actual, expected) != 0)
        fail_test("line %d: expected %s, and got %s: %s", line, expected, actual, explanation());
}

long history_count(void)
{
    const char *given = getenv("TIDEGATE_HISTORIES");
    char *end = NULL;
    long count = strtol(given ? given : "3000", &end, 10);

    if (*end || count < 1000)
        fail_test("TIDEGATE_HISTORIES must be a whole number of at least 1000");
    return count;
}
