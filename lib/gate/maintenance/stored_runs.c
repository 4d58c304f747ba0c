/* Runs in the store. */
#include "gate/maintenance/maintenance.h"

#include <stdio.h>
#include <string.h>

static void write_units(struct store *store, const char *gate, const struct record *before,
                        const struct record *record)
{
    const struct tidegate_submission *submission = &record->plan->submission;

    if (before) {
        EACH_CHANGED_UNIT (unit, record, before)
            store_execute(
                store,
                "UPDATE run_units SET outcome = ? WHERE gate = ? AND id = ? AND position = ?",
                "ttti", tidegate_outcome_name(record->outcomes[unit]), gate, submission->id,
                (int64_t)unit);
        return;
    }
    for (size_t unit = 0; unit < submission->unit_count; unit++)
        store_execute(store, "INSERT INTO run_units VALUES (?, ?, ?, ?, ?, ?)", "ttitit", gate,
                      submission->id, (int64_t)unit, submission->units[unit].name,
                      submission->units[unit].bytes, tidegate_outcome_name(record->outcomes[unit]));
}

static void write_resume_point(struct store *store, const char *gate, const struct record *record)
{
    const struct tidegate_submission *submission = &record->plan->submission;

    if (record->progress.stopped_at == TIDEGATE_NONE)
        store_execute(store, "DELETE FROM resume_points WHERE gate = ? AND resource = ?", "tt",
                      gate, submission->resource);
    else
        store_execute(store, "INSERT OR REPLACE INTO resume_points VALUES (?, ?, ?)", "ttt", gate,
                      submission->resource, submission->units[record->progress.stopped_at].name);
}

void stored_run_write(struct store *store, const char *gate, const struct record *before,
                      const struct record *record)
{
    const struct tidegate_submission *submission = &record->plan->submission;
    const struct tidegate_progress *progress = &record->progress;

    if (!before || before->progress.state != progress->state)
        store_execute(store, "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", "tttt", gate,
                      submission->id, record->plan->digest.text,
                      tidegate_run_state_name(progress->state));
    store_execute(store,
                  "INSERT OR REPLACE INTO run_details VALUES "
                  "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  "ttitttiiiiiiiiitttt", gate, submission->id, record->sequence,
                  submission->resource, submission->principal, submission->work,
                  submission->has_max_hold ? submission->max_hold : (int64_t)TIDEGATE_NONE,
                  record->shown.submitted, record->shown.updated, (int64_t)progress->unresolved,
                  (int64_t)progress->exhausted, progress->max_hold, progress->held, progress->unit,
                  progress->stopped_at, record->head, record->nonce, progress->cursor,
                  record->last_call.text);
    write_units(store, gate, before, record);
    if (before && progress->exhausted && !before->progress.exhausted)
        write_resume_point(store, gate, record);
}

void stored_run_shorten(struct store *store, const char *gate, const char *id)
{
    store_execute(store, "DELETE FROM run_details WHERE gate = ? AND id = ?", "tt", gate, id);
    store_execute(store, "DELETE FROM run_units WHERE gate = ? AND id = ?", "tt", gate, id);
}

static void read_text(struct store *store, sqlite3_stmt *row, int column, char *out, size_t room)
{
    if ((size_t)snprintf(out, room, "%s", store_text(row, column)) >= room)
        store_reject(store, "a run's record has a text that is too long");
}

void stored_resume_point(struct store *store, const char *gate, const char *resource,
                         char unit[TIDEGATE_SUBJECT_MAX + 1])
{
    sqlite3_stmt *rows =
        store_query(store, "SELECT unit FROM resume_points WHERE gate = ? AND resource = ?", "tt",
                    gate, resource);

    *unit = '\0';
    while (store_row(store, rows))
        read_text(store, rows, 0, unit, TIDEGATE_SUBJECT_MAX + 1);
}

void stored_runs_count(struct store *store, const char *gate, int64_t counts[RUN_STATE_COUNT])
{
    /* GROUP BY would sort every id in memory. */
    sqlite3_stmt *rows = store_query(store, "SELECT state FROM runs WHERE gate = ?", "t", gate);

    while (store_row(store, rows))
        counts[store_choice(store, rows, 0, tidegate_run_state_name)]++;
}

/* In the order of the queries below. */
enum column {
    DIGEST,
    STATE,
    GATE,
    ID,
    SEQUENCE,
    RESOURCE,
    PRINCIPAL,
    WORK,
    ASKED_HOLD,
    SUBMITTED,
    UPDATED,
    UNRESOLVED,
    EXHAUSTED,
    MAX_HOLD,
    HELD,
    UNIT,
    STOPPED_AT,
    HEAD,
    NONCE,
    CURSOR,
    LAST_CALL,
};

static struct record *read_run(struct store *store, sqlite3_stmt *row,
                               const struct tidegate_submission *submission)
{
    struct digest digest;

    read_text(store, row, DIGEST, digest.text, sizeof digest.text);
    struct record *record = record_create(submission, &digest);
    if (record)
        record->progress.state = store_choice(store, row, STATE, tidegate_run_state_name);
    return record;
}

bool stored_run_read_short(struct store *store, const char *gate, const char *id,
                           struct record **record)
{
    const struct tidegate_submission only_id = {.size = sizeof only_id, .id = id};
    sqlite3_stmt *rows = store_query(
        store, "SELECT digest, state FROM runs WHERE gate = ? AND id = ?", "tt", gate, id);
    bool had_memory = true;

    while (store_row(store, rows)) {
        *record = read_run(store, rows, &only_id);
        had_memory = *record != NULL;
        if (*record && !has_ended(*record) && !store->is_peek)
            store_reject(store, "a run that has not ended lacks its record");
    }
    return had_memory;
}

static bool read_units(struct store *store, const char *gate, struct arena *arena,
                       struct tidegate_submission *submission, uint8_t **outcomes)
{
    sqlite3_stmt *rows = store_query(store,
                                     "SELECT count(*) OVER (), name, bytes, outcome FROM run_units "
                                     "WHERE gate = ? AND id = ? ORDER BY position",
                                     "tt", gate, submission->id);
    struct tidegate_work_unit *units = NULL;
    bool had_memory = true;

    while (store_row(store, rows)) {
        if (had_memory && !units) {
            units = arena_array(arena, (size_t)sqlite3_column_int64(rows, 0), sizeof *units);
            *outcomes = arena_allocate(arena, (size_t)sqlite3_column_int64(rows, 0));
        }
        const char *name = arena_copy(arena, store_text(rows, 1));
        had_memory = had_memory && units && *outcomes && name;
        if (!had_memory)
            continue;
        units[submission->unit_count] =
            (struct tidegate_work_unit){name, sqlite3_column_int64(rows, 2)};
        (*outcomes)[submission->unit_count++] =
            (uint8_t)store_choice(store, rows, 3, tidegate_outcome_name);
    }
    submission->units = units;
    return had_memory;
}

static void read_details(struct store *store, sqlite3_stmt *row, struct record *record)
{
    struct tidegate_progress *progress = &record->progress;
    int64_t unit_count = (int64_t)record->plan->submission.unit_count;

    record->sequence = sqlite3_column_int64(row, SEQUENCE);
    record->shown.submitted = sqlite3_column_int64(row, SUBMITTED);
    record->shown.updated = sqlite3_column_int64(row, UPDATED);
    progress->unresolved = sqlite3_column_int64(row, UNRESOLVED);
    progress->exhausted = sqlite3_column_int64(row, EXHAUSTED);
    progress->max_hold = sqlite3_column_int64(row, MAX_HOLD);
    progress->held = sqlite3_column_int64(row, HELD);
    progress->unit = sqlite3_column_int64(row, UNIT);
    progress->stopped_at = sqlite3_column_int64(row, STOPPED_AT);
    read_text(store, row, HEAD, record->head, sizeof record->head);
    read_text(store, row, NONCE, record->nonce, sizeof record->nonce);
    read_text(store, row, CURSOR, progress->cursor, sizeof progress->cursor);
    read_text(store, row, LAST_CALL, record->last_call.text, sizeof record->last_call.text);
    if (progress->unit < TIDEGATE_NONE || progress->unit >= unit_count ||
        progress->stopped_at < TIDEGATE_NONE || progress->stopped_at >= unit_count ||
        record->sequence > INT64_MAX / 2 ||
        (progress->unresolved && progress->state != TIDEGATE_RUN_PUBLISHING))
        store_reject(store, "a run's record is unreadable");
}

static struct record *read_whole(struct store *store, const char *gate, sqlite3_stmt *row)
{
    struct tidegate_submission submission = {
        .size = sizeof submission,
        .id = store_text(row, ID),
        .resource = store_text(row, RESOURCE),
        .principal = (const char *)sqlite3_column_text(row, PRINCIPAL),
        .work = (const char *)sqlite3_column_text(row, WORK),
        .has_max_hold = sqlite3_column_int64(row, ASKED_HOLD) != TIDEGATE_NONE,
        .max_hold = sqlite3_column_int64(row, ASKED_HOLD),
    };
    struct arena arena = {0};
    uint8_t *outcomes = NULL;
    struct record *record = read_units(store, gate, &arena, &submission, &outcomes)
                                ? read_run(store, row, &submission)
                                : NULL;

    if (record && outcomes)
        memcpy(record->outcomes, outcomes, submission.unit_count);
    if (record)
        read_details(store, row, record);
    arena_free(&arena);
    return record;
}

bool stored_runs_read(struct store *store, const char *gate,
                      bool (*take)(void *context, struct record *), void *context)
{
    sqlite3_stmt *rows =
        store_query(store,
                    "SELECT digest, state, run_details.* FROM run_details "
                    "LEFT JOIN runs USING (gate, id) WHERE gate = ? ORDER BY sequence",
                    "t", gate);
    bool had_memory = true;

    while (store_row(store, rows)) {
        struct record *record = had_memory ? read_whole(store, gate, rows) : NULL;

        had_memory = record && take(context, record);
        record_release(record);
    }
    return had_memory;
}
