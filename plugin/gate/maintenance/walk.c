#include "gate/maintenance/walk.h"

#include <stdio.h>
#include <string.h>

static bool same(const char *text, const char *other)
{
    return text && other && !strcmp(text, other);
}

void walk_history(const struct tidegate_run *run, const struct tidegate_commit *commits,
                  size_t count, struct tidegate_progress *progress)
{
    if (!count)
        return;
    *progress->cursor = '\0';
    for (const struct tidegate_commit *commit = commits; commit < commits + count; commit++) {
        bool is_chained = commit == commits || same(commit[-1].parent, commit->id);

        if (!is_chained || same(commit->id, run->head) || !commit->parent)
            return;
        /* Only the child counts: the nonce anywhere else was rebased, which is no publication. */
        if (same(commit->parent, run->head)) {
            progress->state =
                same(commit->nonce, run->nonce) ? TIDEGATE_RUN_SUCCEEDED : TIDEGATE_RUN_FAILED;
            return;
        }
    }
    snprintf(progress->cursor, sizeof progress->cursor, "%s", commits[count - 1].parent);
}
