/* `run`'s side of the watchdog. */
#include "run/watchdog.h"

#include "io/lifeline.h"
#include "run/anchor.h"
#include "run/watchdog_process.h"
#include "util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The /proc of another PID namespace would have us signal the wrong processes. */
static bool is_proc_ours(void)
{
    char id[32] = "";

    return readlink("/proc/self", id, sizeof id - 1) > 0 && strtol(id, NULL, 10) == getpid();
}

static void continue_from_here(void *context, const struct process *process)
{
    (void)context;
    kill(process->id, SIGCONT);
}

bool watchdog_start(struct watchdog *watchdog, struct tidegate_error *error)
{
    struct hold *hold = &watchdog->hold;
    int ends[2];

    if (!is_proc_ours())
        return error_false(error, "cannot find a job's processes: /proc is missing, or belongs to "
                                  "another PID namespace");
    if (watchdog->method != HOLD_BY_SIGNALS && !freezer_choose(&hold->freezer, error) &&
        watchdog->method == HOLD_BY_CGROUP)
        return false;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) || pipe2(watchdog->helper_lifeline, O_CLOEXEC) ||
        pipe2(watchdog->continue_lifeline, O_CLOEXEC) ||
        pipe2(watchdog->terminate_lifeline, O_CLOEXEC) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_false(error, "cannot start the watchdog: %m");
    watchdog->thawer = freezer_start_thawer(&hold->freezer, watchdog->helper_lifeline);
    watchdog->anchor = anchor_start(&watchdog->launch, watchdog->helper_lifeline);
    /* Children that we already have, such as a shell's >(tee log), are no part of the job. */
    process_tree_scan(&hold->tree);

    watchdog->id = fork();
    if (watchdog->id < 0) {
        process_tree_free(&hold->tree);
        return error_false(error, "cannot start the watchdog: %m");
    }
    watchdog->socket = ends[!watchdog->id];
    close(ends[!!watchdog->id]);
    hold->tree.root = getpid();
    hold->cannot_continue = continue_from_here;
    if (!watchdog->id)
        watchdog_main(watchdog);
    return true;
}

bool watchdog_finish(struct watchdog *watchdog)
{
    struct message message;
    int status = 0;

    shutdown(watchdog->socket, SHUT_WR);
    while (watchdog_receive(watchdog, &message))
        if (message.kind == NOTICE_CONTINUE)
            kill(message.value, SIGCONT);
    waitpid(watchdog->id, &status, 0);
    if (status)
        hold_terminate(&watchdog->hold);

    lifeline_cut(watchdog->continue_lifeline);
    lifeline_cut(watchdog->terminate_lifeline);
    lifeline_cut(watchdog->helper_lifeline);
    if (watchdog->thawer)
        waitpid(watchdog->thawer, NULL, 0);
    if (watchdog->anchor)
        waitpid(watchdog->anchor, NULL, 0);
    close(watchdog->socket);
    process_tree_free(&watchdog->hold.tree);
    return !status;
}
