/* Checking what a host sends, and telling one request from another. */
#include "gate/maintenance/maintenance.h"
#include "util/caps.h"
#include "util/error.h"
#include "util/given_text.h"
#include "util/id_table.h"

#include <endian.h>

#define refuse(error, ...) error_set((error), TIDEGATE_BAD_REQUEST, __VA_ARGS__)

static int check_distinct(const struct tidegate_submission *submission,
                          struct tidegate_error *error)
{
    struct id_link *links = calloc(submission->unit_count + 1, sizeof *links);
    struct id_table seen = {0};
    int result = links ? TIDEGATE_OK : error_no_memory(error);

    for (size_t unit = 0; !result && unit < submission->unit_count; unit++) {
        const char *name = submission->units[unit].name;

        if (id_find(&seen, name))
            result = refuse(error, "the unit \"%.200s\" is given twice", name);
        else if (!id_add(&seen, &links[unit], name))
            result = error_no_memory(error);
    }
    id_table_clear(&seen);
    free(links);
    return result;
}

static int check_optional(const char *text, const char *what, struct tidegate_error *error)
{
    return text ? given_text_check(text, what, TIDEGATE_SUBJECT_MAX, error) : TIDEGATE_OK;
}

int submission_check(const struct tidegate_submission *submission, struct tidegate_error *error)
{
    if (!sized_is_understood(submission))
        return library_refuse_size("tidegate_submission", error);
    if (submission->has_max_hold && submission->max_hold < 0)
        return refuse(error, "max_hold is negative");
    int result = given_name_check(submission->id, "the id", TIDEGATE_ID_MAX, error);
    if (!result)
        result =
            given_name_check(submission->resource, "the resource", TIDEGATE_SUBJECT_MAX, error);
    result = result ? result : check_optional(submission->principal, "the principal", error);
    result = result ? result : check_optional(submission->work, "the work", error);
    for (size_t index = 0; !result && index < submission->unit_count; index++) {
        const struct tidegate_work_unit *unit = &submission->units[index];

        result = given_name_check(unit->name, "a unit's name", TIDEGATE_SUBJECT_MAX, error);
        if (!result && unit->bytes < 0)
            result = refuse(error, "the unit \"%.200s\" has negative bytes", unit->name);
    }
    if (!result && submission_size(submission) > RUN_RECORD_BYTES_MAX)
        return error_set(error, TIDEGATE_TOO_LARGE,
                         "a run's record is at most %d MiB; submit fewer than these %zu units",
                         RUN_RECORD_BYTES_MAX >> 20, submission->unit_count);
    return result ? result : check_distinct(submission, error);
}

static int check_page(const struct tidegate_run_event *event, struct tidegate_error *error)
{
    int result = given_name_check(event->resource, "the resource", TIDEGATE_SUBJECT_MAX, error);

    if (!result && event->gone && event->commit_count)
        return refuse(error, "a resource that is gone has no commits");
    for (size_t index = 0; !result && index < event->commit_count; index++) {
        const struct tidegate_commit *commit = &event->commits[index];

        result = given_name_check(commit->id, "a commit's id", TIDEGATE_ID_MAX, error);
        if (!result && commit->parent)
            result = given_text_check(commit->parent, "a commit's parent", TIDEGATE_ID_MAX, error);
    }
    return result;
}

int run_event_check(const struct tidegate_run_event *event, struct tidegate_error *error)
{
    if (!sized_is_understood(event))
        return library_refuse_size("tidegate_run_event", error);
    int result = given_name_check(event->id, "the id", TIDEGATE_ID_MAX, error);
    if (result)
        return result;
    switch (event->op) {
    case TIDEGATE_RUN_NEXT:
        if (event->outcome > TIDEGATE_UNIT_FAILED || !event->unit != !event->outcome)
            return refuse(error, "a unit and its outcome go together, and that is optimized, "
                                 "unchanged or failed");
        return check_optional(event->unit, "the unit", error);
    case TIDEGATE_RUN_PUBLISH:
        return given_name_check(event->head, "the head", TIDEGATE_ID_MAX, error);
    case TIDEGATE_RUN_FINISH:
        return tidegate_publication_name(event->publication)
                   ? TIDEGATE_OK
                   : refuse(error, "the result is unknown");
    case TIDEGATE_RUN_CANCEL:
        return TIDEGATE_OK;
    case TIDEGATE_RUN_RETRY:
        return SIZED_GET(event, conflict_count) && !SIZED_GET(event, conflicts)
                   ? refuse(error, "the conflicts are missing")
                   : TIDEGATE_OK;
    case TIDEGATE_RUN_RESOLVE:
        return check_page(event, error);
    default:
        return refuse(error, "the op is unknown");
    }
}

/* Digests are stored, so this encoding is part of the store's format. */
static void digest_integer(SHA2_CTX *context, int64_t integer)
{
    uint64_t bytes = htole64((uint64_t)integer);

    SHA256Update(context, (const uint8_t *)&bytes, sizeof bytes);
}

static void digest_text(SHA2_CTX *context, const char *text)
{
    digest_integer(context, text ? (int64_t)strlen(text) : TIDEGATE_NONE);
    if (text)
        SHA256Update(context, (const uint8_t *)text, strlen(text));
}

struct digest submission_digest(const struct tidegate_submission *submission)
{
    struct digest digest;
    SHA2_CTX context;

    SHA256Init(&context);
    digest_text(&context, submission->resource);
    digest_text(&context, submission->principal);
    digest_text(&context, submission->work);
    digest_integer(&context, submission->has_max_hold ? submission->max_hold : TIDEGATE_NONE);
    for (size_t unit = 0; unit < submission->unit_count; unit++) {
        digest_text(&context, submission->units[unit].name);
        digest_integer(&context, submission->units[unit].bytes);
    }
    SHA256End(&context, digest.text);
    return digest;
}

struct digest run_event_digest(const struct tidegate_run_event *event)
{
    struct digest digest;
    SHA2_CTX context;

    SHA256Init(&context);
    digest_text(&context, tidegate_run_op_name(event->op));
    if (event->op == TIDEGATE_RUN_NEXT) {
        digest_text(&context, event->unit);
        digest_text(&context, tidegate_outcome_name(event->outcome));
    } else if (event->op == TIDEGATE_RUN_PUBLISH) {
        digest_text(&context, event->head);
    } else if (event->op == TIDEGATE_RUN_FINISH) {
        digest_text(&context, tidegate_publication_name(event->publication));
    } else if (event->op == TIDEGATE_RUN_RESOLVE) {
        digest_integer(&context, event->gone);
        for (size_t index = 0; index < event->commit_count; index++) {
            digest_text(&context, event->commits[index].id);
            digest_text(&context, event->commits[index].parent);
            digest_text(&context, event->commits[index].nonce);
        }
    } else if (event->op == TIDEGATE_RUN_RETRY) {
        for (size_t index = 0; index < event->conflict_count; index++)
            digest_integer(&context, event->conflicts[index]);
    }
    SHA256End(&context, digest.text);
    return digest;
}
