#include "compactor.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NONCE_TRAILER "\n\nTidegate-Nonce: "

static bool blame_git(struct tidegate_error *error)
{
    snprintf(error->message, sizeof error->message, "%s", branch_fault());
    return false;
}

static struct tidegate_commit_id text_of(const git_oid *commit)
{
    struct tidegate_commit_id id;

    git_oid_tostr(id.text, sizeof id.text, commit);
    return id;
}

static bool hold(void *context, const struct tidegate_submission *submission,
                 struct tidegate_commit_id *head, struct tidegate_error *error)
{
    struct branch *branch = context;

    (void)submission;
    if (!branch_hold(branch))
        return blame_git(error);
    *head = text_of(git_commit_id(branch->head));
    return true;
}

static void release(void *branch)
{
    branch_release(branch);
}

/* Both lines have an =. */
static int compare_keys(const void *first, const void *second)
{
    const char *left = first;
    const char *right = second;

    for (; *left == *right && *left != '='; left++)
        right++;
    return *left - *right;
}

static void leave(void *line)
{
    (void)line;
}

/* Keeps each key's last line, and every line with no key. They end up at the end of `out`, which
 * is as long as `log`. Returns how many bytes were dropped. */
static size_t compact(const char *log, size_t length, char *out)
{
    void *seen = NULL;
    size_t dropped = length;

    for (const char *end = log + length; end > log;) {
        const char *newline = memrchr(log, '\n', (size_t)(end - log) - 1);
        const char *line = newline ? newline + 1 : log;
        size_t size = (size_t)(end - line);
        const char *const *last =
            memchr(line, '=', size) ? tsearch(line, &seen, compare_keys) : NULL;

        if (!last || *last == line) {
            dropped -= size;
            memcpy(out + dropped, line, size);
        }
        end = line;
    }
    tdestroy(seen, leave);
    return dropped;
}

static uint32_t work(void *branch, const struct tidegate_work_unit *unit)
{
    git_blob *log = branch_file(branch, unit->name);
    size_t length = log ? git_blob_rawsize(log) : 0;
    char *out = log ? malloc(length + 1) : NULL;
    size_t dropped = out ? compact(git_blob_rawcontent(log), length, out) : 0;
    uint32_t outcome = out && !dropped ? TIDEGATE_UNIT_UNCHANGED : TIDEGATE_UNIT_FAILED;

    if (dropped && branch_change(branch, unit->name, out + dropped, length - dropped))
        outcome = TIDEGATE_UNIT_OPTIMIZED;
    free(out);
    git_blob_free(log);
    return outcome;
}

static uint32_t publish(void *branch, const char *head, const char *nonce)
{
    char message[128];
    git_oid commit;

    (void)head; /* the one that `hold` read, which the branch still has */
    snprintf(message, sizeof message, "Compact the logs" NONCE_TRAILER "%s\n", nonce);
    enum tidegate_publication result = branch_commit(branch, message, &commit);
    if (result != TIDEGATE_COMMITTED)
        fprintf(stderr, "kvlog: %s\n", branch_fault());
    return result;
}

/* Returns whether there is more history, and the page wants it. */
static bool add_commit(struct tidegate_page *page, const git_commit *commit)
{
    const char *trailer = strstr(git_commit_message(commit), NONCE_TRAILER);
    const git_oid *parent_id = git_commit_parent_id(commit, 0);
    struct tidegate_commit_id id = text_of(git_commit_id(commit));
    struct tidegate_commit_id parent = text_of(parent_id);
    char nonce[64] = "";

    if (trailer && sscanf(trailer, NONCE_TRAILER "%63[0-9a-f]", nonce) != 1)
        trailer = NULL;
    const struct tidegate_commit entry = {id.text, parent_id ? parent.text : NULL,
                                          trailer ? nonce : NULL};
    return page->add(page, &entry) && parent_id;
}

/* It never sets `gone`: a missing folder may be only a disk that is not mounted. */
static bool read_history(void *context, const char *resource, const char *from,
                         struct tidegate_page *page, struct tidegate_error *error)
{
    struct branch branch;
    git_oid next;
    bool is_read = branch_open(&branch, resource) &&
                   !(from ? git_oid_fromstr(&next, from)
                          : git_reference_name_to_id(&next, branch.repository, BRANCH));

    (void)context;
    for (bool goes_on = is_read; goes_on;) {
        git_commit *commit = NULL;

        is_read = !git_commit_lookup(&commit, branch.repository, &next);
        goes_on = is_read && add_commit(page, commit);
        if (goes_on)
            next = *git_commit_parent_id(commit, 0);
        git_commit_free(commit);
    }
    if (!is_read)
        blame_git(error);
    branch_close(&branch);
    return is_read;
}

struct tidegate_maintainer compactor_of(struct branch *branch)
{
    return (struct tidegate_maintainer){
        .size = sizeof(struct tidegate_maintainer),
        .context = branch,
        .hold = hold,
        .release = release,
        .work = work,
        .publish = publish,
        .read_history = read_history,
    };
}
