/* Starting the job as if our own parent had: with its descriptors, its signal mask and its ignored
 * signals, and on its terminal. */
#ifndef CLI_RUN_LAUNCH_H
#define CLI_RUN_LAUNCH_H

#include <signal.h>
#include <stdbool.h>

struct launch {
    char **argv;
    /* At a terminal the job stays in our process group, since the terminal serves only one and a
     * pipeline may need it too. Elsewhere it leads a group, which a signal to ours does not hit. */
    bool shares_group;
    sigset_t mask;
    struct sigaction on_child;
};

/* Call before opening anything. Notes what we inherited, and makes children waitable. */
void launch_prepare(struct launch *, char **argv);

bool launch_is_ignored(int number);

/* Whether the command is a setuid program of another user, and so may escape our signals. */
bool launch_changes_user(const struct launch *);

/* Forks the job, which runs its command once a byte is written to `gate`, and ends if the gate is
 * closed instead. Returns its id, or -1 with errno. */
pid_t launch_fork(const struct launch *, int *gate);

/* Hides a forked process from `pkill tidegate`, with or without -f. It overwrites `argv`. */
void launch_rename_self(const struct launch *, const char *name);

/* Closes our copies of what the job inherits, so that its peers notice when it closes them. */
void launch_drop_descriptors(bool keeps_stderr);

#endif
