/* The watchdog's own side. It blocks every signal, prints nothing, and waits for nobody. */
#include "run/watchdog_process.h"

#include "io/lifeline.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATROL_INTERVAL_US = 500000,
    /* A script's brief `sudo mount` does little work, and the script itself is still held. */
    UNHELD_PATIENCE_US = 2000000,
};

struct watch {
    struct watchdog *watchdog;
    struct hold *hold;
    int64_t runs_until;
    int64_t patrols_at;
    bool has_reported_unheld;
};

static void report_unheld(void *context, struct process *process)
{
    struct watch *watch = context;
    struct message notice = {NOTICE_UNHELD};

    if (!process->unheld_since)
        process->unheld_since = monotonic_us();
    if (watch->has_reported_unheld || monotonic_us() - process->unheld_since < UNHELD_PATIENCE_US)
        return;
    watch->has_reported_unheld = true;
    snprintf(notice.text, sizeof notice.text, "process %d (%s)", process->id, process->name);
    watchdog_send(watch->watchdog, notice);
}

/* It became another user's just as we stopped it. */
static void ask_to_continue(void *context, const struct process *process)
{
    const struct watch *watch = context;

    watchdog_send(watch->watchdog, (struct message){NOTICE_CONTINUE, process->id});
}

/* The job is forked first so that it stays in the terminal's session, and runs nothing until all
 * that protects it is in place. */
static bool start_job(struct watchdog *watchdog, struct tidegate_error *error)
{
    struct hold *hold = &watchdog->hold;
    bool may_escape_signals = geteuid() && launch_changes_user(&watchdog->launch);
    int gate = -1;

    hold->command = launch_fork(&watchdog->launch, &gate);
    if (hold->command < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) || setsid() < 0)
        return error_false(error, "cannot start the job: %m");
    hold->group = getpgid(hold->command);
    hold->has_terminal = watchdog->launch.shares_group;
    launch_rename_self(&watchdog->launch, "tg-watchdog");
    launch_drop_descriptors(false);
    if (*hold->freezer.folder && !freezer_make(&hold->freezer, hold->command, error)) {
        if (watchdog->method == HOLD_BY_CGROUP)
            return false;
        *hold->freezer.folder = '\0';
    }
    if (may_escape_signals && !*hold->freezer.folder)
        return error_false(error, "the command was not started: it is setuid, and signals cannot "
                                  "hold another user's process. " RUN_AS_THAT_USER);
    /* A shared group has other members, such as the script that started us. */
    pid_t whole_job = hold->has_terminal ? hold->command : -hold->group;
    if (!lifeline_tie(watchdog->continue_lifeline, -hold->group, SIGCONT) ||
        !lifeline_tie(watchdog->terminate_lifeline, whole_job, SIGTERM) || write(gate, "", 1) != 1)
        return error_false(error, "cannot start the job: %m");
    close(gate);
    return true;
}

/* We cannot tell whether the sender meant `run` or its process group. A signal that ends a job goes
 * to the group, since a shell that alone got it would wait for its child. */
static void pass_on(struct hold *hold, int number)
{
    bool is_for_group = number == SIGINT || number == SIGQUIT || number == SIGTERM ||
                        number == SIGHUP || number == SIGTSTP || number == SIGCONT;

    if (!hold->command)
        hold_signal_all(hold, number);
    else if (is_for_group)
        hold_signal_group(hold, number, hold->command);
    else
        kill(hold->command, number);
    if (number == SIGCONT && hold->is_held)
        hold_stop(hold);
}

static void obey(struct watch *watch, const struct message *order)
{
    struct hold *hold = watch->hold;

    if (order->kind == ORDER_RUN) {
        watch->runs_until = monotonic_us() + order->value;
        hold_release(hold);
    } else if (order->kind == ORDER_HOLD) {
        hold_stop(hold);
        watchdog_send(watch->watchdog, (struct message){NOTICE_HELD});
    } else if (order->kind == ORDER_SIGNAL) {
        pass_on(hold, order->value);
    } else if (hold->command && getpgid(hold->command) != hold->group) {
        /* Like timeout(1), it has made a group of its own, which the terminal does not know. */
        kill(hold->command, order->value);
    }
}

/* Returns whether any process is left. */
static bool reap(struct watch *watch)
{
    struct hold *hold = watch->hold;
    int status = 0;
    pid_t id = 0;

    while ((id = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
        if (id != hold->command)
            continue;
        const struct process *command = process_tree_find(&hold->tree, id);
        if (!WIFSTOPPED(status)) {
            hold->command = 0;
            watchdog_send(watch->watchdog, (struct message){NOTICE_EXITED, status});
        } else if (WSTOPSIG(status) != SIGSTOP || !command || !command->is_stopped_by_us) {
            watchdog_send(watch->watchdog, (struct message){NOTICE_STOPPED, WSTOPSIG(status)});
        }
    }
    return id == 0;
}

/* Returns the milliseconds until there is more to do. */
static int keep_time(struct watch *watch)
{
    struct hold *hold = watch->hold;

    if (!hold->is_held && monotonic_us() >= watch->runs_until)
        hold_stop(hold);
    if (monotonic_us() >= watch->patrols_at) {
        hold_patrol(hold);
        watch->patrols_at = monotonic_us() + PATROL_INTERVAL_US;
    }
    int64_t next = hold->is_held ? watch->patrols_at : MIN(watch->patrols_at, watch->runs_until);
    return (int)(MAX(next - monotonic_us(), 0) / 1000 + 1);
}

/* Returns when the job or `run` has ended. */
static void watch_job(struct watch *watch, int child_signals)
{
    struct pollfd events[] = {{watch->watchdog->socket, POLLIN}, {child_signals, POLLIN}};
    struct signalfd_siginfo ignored;
    struct message order;

    for (int timeout = 0;; timeout = events[0].revents ? 0 : keep_time(watch)) {
        if (poll(events, 2, timeout) <= 0)
            continue;
        if (events[1].revents && read(child_signals, &ignored, sizeof ignored) > 0 && !reap(watch))
            return;
        if (!events[0].revents)
            continue;
        if (!watchdog_receive(watch->watchdog, &order))
            return;
        obey(watch, &order);
    }
}

_Noreturn void watchdog_main(struct watchdog *watchdog)
{
    struct hold *hold = &watchdog->hold;
    struct watch watch = {watchdog, hold};
    struct tidegate_error error;
    struct message first;
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    int child_signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    hold->cannot_stop = report_unheld;
    hold->cannot_continue = ask_to_continue;
    hold->context = &watch;

    if (!watchdog_receive(watchdog, &first))
        _exit(EXIT_SUCCESS);
    if (child_signals < 0)
        (void)error_false(&error, "cannot start the watchdog: %m");
    if (child_signals >= 0 && start_job(watchdog, &error)) {
        obey(&watch, &first);
        watch_job(&watch, child_signals);
    } else {
        struct message notice = {NOTICE_FAILED};

        snprintf(notice.text, sizeof notice.text, "%.255s", error.message);
        watchdog_send(watchdog, notice);
    }
    hold_terminate(hold);
    lifeline_cut(watchdog->continue_lifeline);
    lifeline_cut(watchdog->terminate_lifeline);
    _exit(EXIT_SUCCESS);
}
