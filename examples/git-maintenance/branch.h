/* The branch `main` of a bare git repository: holding its writers out, and committing to it. */
#ifndef BRANCH_H
#define BRANCH_H

#include <git2.h>
#include <tidegate/maintenance.h>

#define BRANCH "refs/heads/main"

struct branch {
    git_repository *repository;
    int folder;
    /* From a read until the release. */
    git_commit *head;
    git_tree *tree;
    git_treebuilder *changes;
};

/* After any call here fails, this says why. */
const char *branch_fault(void);

/* Close it even after a failure. */
bool branch_open(struct branch *, const char *path);
void branch_close(struct branch *);

/* Reads the head. */
bool branch_read(struct branch *);

/* Waits for the writers' lock, which ends with its holder, then reads the head. */
bool branch_hold(struct branch *);

/* Drops any lock, and the changes. */
void branch_release(struct branch *);

/* A file at the head. The caller frees it. */
git_blob *branch_file(struct branch *, const char *name);

bool branch_change(struct branch *, const char *name, const char *bytes, size_t length);

/* Under the hold: commits the changes, only if the branch is still at the head that was read. */
enum tidegate_publication branch_commit(struct branch *, const char *message, git_oid *commit);

#endif
