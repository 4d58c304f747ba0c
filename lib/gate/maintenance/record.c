#include "gate/maintenance/record.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* What a unit takes besides its name. */
    UNIT_OVERHEAD = 24,
    /* Most calls change one outcome, so the rest are compared this many at a time. */
    OUTCOME_STRIDE = 256,
};

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

size_t submission_size(const struct tidegate_submission *submission)
{
    size_t size = length_of(submission->id) + length_of(submission->resource) +
                  length_of(submission->principal) + length_of(submission->work);

    for (size_t unit = 0; unit < submission->unit_count; unit++)
        size += strlen(submission->units[unit].name) + UNIT_OVERHEAD;
    return size;
}

static void plan_release(struct plan *plan)
{
    if (atomic_fetch_sub(&plan->references, 1) > 1)
        return;
    arena_free(&plan->arena);
    free(plan);
}

static bool keep(struct arena *arena, const char **text)
{
    if (!*text)
        return true;
    *text = arena_copy(arena, *text);
    return *text != NULL;
}

static bool keep_submission(struct plan *plan, const struct tidegate_submission *given)
{
    struct tidegate_submission *own = &plan->submission;
    struct tidegate_work_unit *units = arena_array(&plan->arena, given->unit_count, sizeof *units);

    *own = *given;
    own->size = sizeof *own;
    own->units = units;
    bool kept = units && keep(&plan->arena, &own->id) && keep(&plan->arena, &own->resource) &&
                keep(&plan->arena, &own->principal) && keep(&plan->arena, &own->work);
    for (size_t unit = 0; kept && unit < given->unit_count; unit++) {
        units[unit] = given->units[unit];
        kept = keep(&plan->arena, &units[unit].name);
    }
    return kept;
}

static struct record *allocate(struct plan *plan)
{
    struct record *record = calloc(1, sizeof *record + plan->submission.unit_count);

    if (!record)
        return NULL;
    atomic_init(&record->references, 1);
    atomic_fetch_add(&plan->references, 1);
    record->plan = plan;
    record->shown = (struct tidegate_run){
        .size = sizeof record->shown,
        .id = plan->submission.id,
        .submission = plan->submission.resource ? &plan->submission : NULL,
        .progress = &record->progress,
        .outcomes = record->outcomes,
        .head = record->head,
        .nonce = record->nonce,
    };
    return record;
}

struct record *record_create(const struct tidegate_submission *submission,
                             const struct digest *digest)
{
    struct plan *plan = calloc(1, sizeof *plan);

    if (!plan)
        return NULL;
    atomic_init(&plan->references, 1);
    plan->digest = *digest;
    plan->size = submission_size(submission);
    struct record *record = keep_submission(plan, submission) ? allocate(plan) : NULL;
    plan_release(plan);
    if (record)
        record->progress = (struct tidegate_progress){
            .size = sizeof record->progress, .unit = TIDEGATE_NONE, .stopped_at = TIDEGATE_NONE};
    return record;
}

struct record *record_copy(const struct record *original)
{
    struct record *record = allocate(original->plan);

    if (!record)
        return NULL;
    record->shown.submitted = original->shown.submitted;
    record->shown.updated = original->shown.updated;
    record->progress = original->progress;
    record->last_call = original->last_call;
    memcpy(record->head, original->head, sizeof record->head);
    memcpy(record->nonce, original->nonce, sizeof record->nonce);
    memcpy(record->outcomes, original->outcomes, original->plan->submission.unit_count);
    return record;
}

struct record *record_retain(struct record *record)
{
    atomic_fetch_add(&record->references, 1);
    return record;
}

void record_release(struct record *record)
{
    if (!record || atomic_fetch_sub(&record->references, 1) > 1)
        return;
    plan_release(record->plan);
    free(record);
}

void tidegate_run_release(const struct tidegate_run *run)
{
    record_release((struct record *)run);
}

size_t changed_unit(const struct record *record, const struct record *other, size_t from)
{
    size_t count = record->plan->submission.unit_count;

    while (from < count && record->outcomes[from] == other->outcomes[from]) {
        bool is_stride_same =
            from % OUTCOME_STRIDE == 0 && count - from >= OUTCOME_STRIDE &&
            !memcmp(record->outcomes + from, other->outcomes + from, OUTCOME_STRIDE);
        from += is_stride_same ? OUTCOME_STRIDE : 1;
    }
    return from;
}

void record_cut_short(struct record *record)
{
    if (record->progress.state == TIDEGATE_RUN_PUBLISHING) {
        record->progress.unresolved = true;
        return;
    }
    record->progress.state = TIDEGATE_RUN_INTERRUPTED;
    /* Repeating its last `next` would hand the unit out again. */
    *record->last_call.text = '\0';
}
