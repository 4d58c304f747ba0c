/* Git locks a branch by creating BRANCH.lock. A killed process leaves that file behind, and
 * nothing in it says whose it is, while removing a live one can lose a commit. So this program
 * makes it as a hard link to its own draft, and the next holder can tell that it is stale. */
#include "branch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char git_lock[] = BRANCH ".lock";
static const char draft[] = "kvlog-draft";

const char *branch_fault(void)
{
    return git_error_last() ? git_error_last()->message : "out of memory";
}

static bool fail(const char *what)
{
    char message[256];

    snprintf(message, sizeof message, "%s: %s", what, strerror(errno));
    git_error_set_str(GIT_ERROR_OS, message);
    return false;
}

bool branch_open(struct branch *branch, const char *path)
{
    *branch = (struct branch){.folder = -1};
    if (git_repository_open(&branch->repository, path))
        return false;
    if (!git_repository_is_bare(branch->repository)) {
        git_error_set_str(GIT_ERROR_INVALID, "the repository must be bare");
        return false;
    }
    branch->folder = open(git_repository_path(branch->repository), O_RDONLY | O_CLOEXEC);
    return branch->folder >= 0 || fail(path);
}

void branch_close(struct branch *branch)
{
    branch_release(branch);
    git_repository_free(branch->repository);
    if (branch->folder >= 0)
        close(branch->folder);
}

bool branch_read(struct branch *branch)
{
    git_oid head;

    return !git_reference_name_to_id(&head, branch->repository, BRANCH) &&
           !git_commit_lookup(&branch->head, branch->repository, &head) &&
           !git_commit_tree(&branch->tree, branch->head) &&
           !git_treebuilder_new(&branch->changes, branch->repository, branch->tree);
}

/* Removes the draft, and git's lock if that is the same file. */
static bool clear_draft(const struct branch *branch)
{
    struct stat ours;
    struct stat lock;

    if (fstatat(branch->folder, draft, &ours, 0))
        return errno == ENOENT || fail(draft);
    if (!fstatat(branch->folder, git_lock, &lock, 0) && lock.st_ino == ours.st_ino &&
        unlinkat(branch->folder, git_lock, 0))
        return fail(git_lock);
    return !unlinkat(branch->folder, draft, 0) || fail(draft);
}

bool branch_hold(struct branch *branch)
{
    if (flock(branch->folder, LOCK_EX))
        return fail("cannot lock the repository");
    if (clear_draft(branch) && branch_read(branch))
        return true;
    branch_release(branch);
    return false;
}

void branch_release(struct branch *branch)
{
    if (branch->folder >= 0)
        flock(branch->folder, LOCK_UN);
    git_treebuilder_free(branch->changes);
    git_tree_free(branch->tree);
    git_commit_free(branch->head);
    *branch = (struct branch){.repository = branch->repository, .folder = branch->folder};
}

git_blob *branch_file(struct branch *branch, const char *name)
{
    const git_tree_entry *entry = git_tree_entry_byname(branch->tree, name);
    git_blob *blob = NULL;

    return entry && !git_blob_lookup(&blob, branch->repository, git_tree_entry_id(entry)) ? blob
                                                                                          : NULL;
}

bool branch_change(struct branch *branch, const char *name, const char *bytes, size_t length)
{
    git_oid blob;

    return !git_blob_create_from_buffer(&blob, branch->repository, bytes, length) &&
           !git_treebuilder_insert(NULL, branch->changes, name, &blob, GIT_FILEMODE_BLOB);
}

static bool write_commit(const struct branch *branch, const char *message, git_oid *commit)
{
    git_signature *author = NULL;
    git_tree *tree = NULL;
    git_oid tree_id;
    bool written = !git_signature_now(&author, "kvlog", "kvlog@localhost") &&
                   !git_treebuilder_write(&tree_id, branch->changes) &&
                   !git_tree_lookup(&tree, branch->repository, &tree_id) &&
                   !git_commit_create_v(commit, branch->repository, NULL, author, author, NULL,
                                        message, tree, 1, branch->head);

    git_tree_free(tree);
    git_signature_free(author);
    return written;
}

static bool sync_and_close(int file)
{
    bool synced = file >= 0 && !fsync(file);

    return file >= 0 && !close(file) && synced;
}

static bool take_git_lock(const struct branch *branch, const git_oid *commit)
{
    int file = openat(branch->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool written = file >= 0 && dprintf(file, "%s\n", git_oid_tostr_s(commit)) > 0;

    if (!sync_and_close(file) || !written)
        return fail(draft);
    return !linkat(branch->folder, draft, branch->folder, git_lock, 0) || fail(git_lock);
}

static enum tidegate_publication swap(const struct branch *branch, const git_oid *commit)
{
    git_oid head;

    if (!take_git_lock(branch, commit) ||
        git_reference_name_to_id(&head, branch->repository, BRANCH))
        return TIDEGATE_NOT_COMMITTED;
    if (!git_oid_equal(&head, git_commit_id(branch->head))) {
        git_error_set_str(GIT_ERROR_REFERENCE, "a writer that ignores the lock moved the branch");
        return TIDEGATE_NOT_COMMITTED;
    }
    if (!renameat(branch->folder, git_lock, branch->folder, BRANCH) &&
        sync_and_close(openat(branch->folder, "refs/heads", O_RDONLY | O_CLOEXEC)))
        return TIDEGATE_COMMITTED;
    fail(BRANCH);
    return TIDEGATE_MAYBE_COMMITTED;
}

enum tidegate_publication branch_commit(struct branch *branch, const char *message, git_oid *commit)
{
    enum tidegate_publication result =
        write_commit(branch, message, commit) ? swap(branch, commit) : TIDEGATE_NOT_COMMITTED;

    clear_draft(branch);
    return result;
}
