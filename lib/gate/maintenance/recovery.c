/* Settling runs in doubt from a host's history, through the public calls alone. */
#include "core/library.h"
#include "util/arena.h"
#include "util/error.h"

#include <string.h>
#include <tidegate/host/runner.h>

enum {
    PAGE_COMMITS = 256,
    /* The cursor is stored, so a longer walk goes on at the next call. */
    PAGES_MAX = 4096,
};

struct page {
    struct tidegate_page shown;
    struct arena arena;
    bool lacked_memory;
    size_t count;
    struct tidegate_commit commits[PAGE_COMMITS];
};

static const char *keep(struct page *page, const char *text)
{
    const char *copy = text ? arena_copy(&page->arena, text) : NULL;

    page->lacked_memory |= text && !copy;
    return copy;
}

static bool add_commit(struct tidegate_page *shown, const struct tidegate_commit *commit)
{
    struct page *page = (struct page *)shown;

    if (page->count < PAGE_COMMITS)
        page->commits[page->count++] = (struct tidegate_commit){
            keep(page, commit->id), keep(page, commit->parent), keep(page, commit->nonce)};
    return page->count < PAGE_COMMITS && !page->lacked_memory;
}

struct recovery {
    struct tidegate_gate *gate;
    const struct tidegate_maintainer *host;
    struct tidegate_error first_failure;
};

/* Moves `cursor` on, or empties it when the walk has nowhere further to go. */
static int read_page(const struct recovery *recovery, const struct tidegate_run *run,
                     struct tidegate_commit_id *cursor, bool *is_settled,
                     struct tidegate_error *error)
{
    const char *resource = run->submission->resource;
    struct page page = {.shown = {sizeof page.shown, add_commit, .head = run->head}};
    struct tidegate_error cause = {0};
    const struct tidegate_run *after = NULL;
    int result = TIDEGATE_OK;

    if (!recovery->host->read_history(recovery->host->context, resource,
                                      *cursor->text ? cursor->text : NULL, &page.shown, &cause))
        result = error_set(error, TIDEGATE_HOST_FAILED, "cannot read the history of %.300s: %.600s",
                           resource, cause.message);
    else if (page.lacked_memory)
        result = error_no_memory(error);
    const struct tidegate_run_event event = {
        .size = sizeof event,
        .op = TIDEGATE_RUN_RESOLVE,
        .id = run->id,
        .resource = resource,
        .gone = page.shown.gone,
        .commit_count = page.count,
        .commits = page.commits,
    };
    result =
        result ? result : tidegate_run_step(recovery->gate, TIDEGATE_NOW, &event, &after, error);
    arena_free(&page.arena);

    /* A conflict means that someone else has just settled it. */
    *is_settled =
        result == TIDEGATE_CONFLICT || (after && after->progress->state != TIDEGATE_RUN_PUBLISHING);
    bool has_moved = after && page.count && strcmp(cursor->text, after->progress->cursor) != 0;
    stpcpy(cursor->text, has_moved ? after->progress->cursor : "");
    tidegate_run_release(after);
    return *is_settled ? TIDEGATE_OK : result;
}

static int walk(const struct recovery *recovery, const struct tidegate_run *run, const char *from,
                bool *is_over, struct tidegate_error *error)
{
    struct tidegate_commit_id cursor;
    int result = TIDEGATE_OK;
    int pages = 0;

    stpcpy(cursor.text, from);
    do
        result = read_page(recovery, run, &cursor, is_over, error);
    while (!*is_over && *cursor.text && ++pages < PAGES_MAX);
    *is_over |= pages == PAGES_MAX;
    return result;
}

/* Reads the resource's history a page at a time, from the stored cursor, until the policy settles
 * the run or the history ends. A failure is kept for the caller, and the other runs are still
 * tried. */
static void settle_run(void *context, const struct tidegate_run *run)
{
    struct recovery *recovery = context;
    struct tidegate_error error;
    bool is_over = false;

    if (run->progress->state != TIDEGATE_RUN_PUBLISHING)
        return;
    /* A live run that has lost to a writer will retry, on a head that this walk never saw. */
    if (SIZED_GET(recovery->host, prepare) && !run->progress->unresolved)
        return;
    int result = walk(recovery, run, run->progress->cursor, &is_over, &error);
    /* The history may have been rewritten under an old cursor. */
    if (!is_over && *run->progress->cursor)
        result = walk(recovery, run, "", &is_over, &error);
    if (result && !recovery->first_failure.code)
        recovery->first_failure = error;
}

int tidegate_settle(struct tidegate_gate *gate, const struct tidegate_maintainer *host,
                    struct tidegate_error *error)
{
    struct recovery recovery = {gate, host};

    if (!sized_is_understood(host))
        return library_refuse_size("tidegate_maintainer", error);
    if (!host->read_history)
        return error_set(error, TIDEGATE_BAD_REQUEST, "the maintainer lacks read_history");
    int result = tidegate_run_each(gate, settle_run, &recovery, error);
    if (!result && recovery.first_failure.code && error)
        *error = recovery.first_failure;
    return result ? result : recovery.first_failure.code;
}
