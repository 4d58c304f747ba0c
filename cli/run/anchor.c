#include "run/anchor.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become_anchor(const struct launch *launch, pid_t group, int lifeline)
{
    sigset_t all;
    char byte = 0;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    launch_rename_self(launch, "tg-anchor");
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    pid_t member = fork();
    if (member > 0)
        setpgid(member, group);
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    if (member > 0) {
        kill(member, SIGKILL);
        waitpid(member, NULL, 0);
    }
    _exit(EXIT_SUCCESS);
}

pid_t anchor_start(const struct launch *launch, const int lifeline[2])
{
    pid_t group = getpgrp();

    /* A session leader's group is orphaned from the start. */
    if (!launch->shares_group || group == getsid(0))
        return 0;
    pid_t anchor = fork();
    if (anchor < 0)
        return 0;
    if (!anchor)
        become_anchor(launch, group, lifeline[0]);
    anchor_set_lifted(anchor, false);
    return anchor;
}

void anchor_set_lifted(pid_t anchor, bool is_lifted)
{
    if (anchor)
        setpgid(anchor, is_lifted ? getpgrp() : anchor);
}
