/* `tidegate run`: turns the pacer's turns, and the signals that we get, into orders for the
 * watchdog. Times are in microseconds. */
#include "command.h"
#include "run/anchor.h"
#include "run/pacing.h"
#include "run/watchdog.h"
#include "util/monotonic.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    HOLD
};

enum {
    /* How long the job goes on if we fall silent. */
    LEASE = 1000000,
    LEASE_RENEWAL = LEASE / 4,
    /* A held job cannot act on a signal, so it runs free for this long after one that asks it to
     * end, or to stop. */
    ENDING_GRACE = 2000000,
    STOPPING_GRACE = 200000,
    /* A longer turn means that we were stopped. At a low limit, paying for it would take minutes.
     */
    CHARGE_MAX = 100000,
    LEFTOVER_NOTE_DELAY = 1000000,
};

enum job_state {
    UNSTARTED,
    RUNNING,
    STOPPING,
    HELD,
};

struct run {
    struct pacing *pacing;
    struct watchdog watchdog;
    const char *name;
    int signals;

    enum job_state state;
    int64_t asks_at;
    int64_t charged_to;
    int64_t renews_at;
    int64_t ending_until;
    int64_t stopping_until;

    bool has_exited;
    int status;
    bool is_ending;   /* what outlives the command is not waited for */
    int64_t notes_at; /* 0 for never */
    bool has_failed;
};

#define say(run, ...)                                                                              \
    (pacing_show_progress((run)->pacing, false), command_fail(0, __VA_ARGS__),                     \
     pacing_show_progress((run)->pacing, true))

static void order(const struct run *run, enum message_kind kind, int value)
{
    watchdog_send(&run->watchdog, (struct message){kind, value});
}

static void fill_with_passed_signals(sigset_t *signals)
{
    sigfillset(signals);
    sigdelset(signals, SIGSEGV);
    sigdelset(signals, SIGBUS);
    sigdelset(signals, SIGFPE);
    sigdelset(signals, SIGILL);
}

/* Has the signal's default effect on us. */
static void suffer(int number)
{
    struct sigaction action_before;
    sigset_t mask_before;
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, number);
    bool was_set = !sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &action_before);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, &mask_before);
    pthread_sigmask(SIG_SETMASK, &mask_before, NULL);
    if (was_set)
        sigaction(number, &action_before, NULL);
}

static void let_run(struct run *run, int64_t now)
{
    /* Until there is a job, a signal has its usual effect on us. */
    if (run->state == UNSTARTED) {
        sigset_t signals;

        fill_with_passed_signals(&signals);
        pthread_sigmask(SIG_BLOCK, &signals, NULL);
    }
    if (run->state != RUNNING || now >= run->renews_at) {
        order(run, ORDER_RUN, LEASE);
        run->renews_at = now + LEASE_RENEWAL;
    }
    run->state = RUNNING;
    run->charged_to = now;
}

static void charge(struct run *run, int64_t now)
{
    if (now > run->charged_to)
        pacing_report(run->pacing, (double)MIN(now - run->charged_to, CHARGE_MAX));
    run->charged_to = now;
}

/* Turn follows turn with no stop between them, for as long as the pacer has no wait. */
static void take_turn(struct run *run, int64_t now)
{
    int64_t grace = MAX(run->ending_until, run->stopping_until) - now;

    if (grace > 0) {
        let_run(run, now);
        run->asks_at = run->charged_to = now + MIN(grace, PACING_LONGEST_WAIT);
        return;
    }
    if (run->state == RUNNING)
        charge(run, now);
    struct tidegate_turn turn = pacing_ask(run->pacing);
    run->asks_at = now + turn.batch + turn.wait;
    if (turn.batch) {
        let_run(run, now);
    } else if (run->state == RUNNING) {
        order(run, ORDER_HOLD, 0);
        run->state = STOPPING;
    }
}

/* Stops us, so that the shell sees its job stop. The rest of the job gets a moment to do so too. */
static void suspend(struct run *run, int number)
{
    sigset_t pending;

    if (run->state == RUNNING)
        order(run, ORDER_RUN, run->watchdog.launch.shares_group ? STOPPING_GRACE : 0);
    pacing_show_progress(run->pacing, false);
    anchor_set_lifted(run->watchdog.anchor, true);
    suffer(number);
    /* If nobody continued us, we never stopped: the group has no shell, and must stay orphaned. */
    if (!sigpending(&pending) && sigismember(&pending, SIGCONT))
        anchor_set_lifted(run->watchdog.anchor, false);
    pacing_show_progress(run->pacing, true);
    order(run, ORDER_SIGNAL, SIGCONT);
    run->charged_to = monotonic_us();
    run->asks_at = run->renews_at = run->stopping_until = 0;
}

static bool asks_to_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Under nohup, SIGHUP asks nothing. */
static bool asks_to_end(int number)
{
    return (number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP) &&
           !launch_is_ignored(number);
}

/* A terminal signals a whole process group, except that it hangs up only its session's leader. */
static bool has_reached_job(const struct run *run, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;

    return run->watchdog.launch.shares_group && signal->ssi_code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || number == SIGWINCH || asks_to_stop(number) ||
            (number == SIGHUP && getsid(0) != getpid()));
}

/* We adopt what a `--command` source leaves behind. The sources' own threads wait for the rest. */
static void tend_children(const struct run *run)
{
    siginfo_t child = {0};

    if (!waitid(P_PID, (id_t)run->watchdog.id, &child, WSTOPPED | WNOHANG) && child.si_pid)
        kill(run->watchdog.id, SIGCONT);
    for (;;) {
        child.si_pid = 0;
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) || !child.si_pid ||
            child.si_pid == run->watchdog.id)
            return;
        waitpid(child.si_pid, NULL, 0);
    }
}

static void take_signal(struct run *run)
{
    struct signalfd_siginfo signal;

    if (read(run->signals, &signal, sizeof signal) != sizeof signal)
        return;
    int number = (int)signal.ssi_signo;
    if (number == SIGCHLD) {
        tend_children(run);
        return;
    }
    /* Such as SIGPIPE, from writing to stderr. */
    if ((pid_t)signal.ssi_pid == getpid())
        return;
    /* In our group, we stop when the command does. Outside it, the kernel would drop the signal. */
    if (asks_to_stop(number) && (!run->watchdog.launch.shares_group || run->has_exited)) {
        if (!launch_is_ignored(number))
            suspend(run, number);
        return;
    }
    /* A burst of signals must not crowd out each other, or the orders that pace the job. */
    while (!watchdog_await_room(&run->watchdog))
        tend_children(run);
    order(run, has_reached_job(run, &signal) ? ORDER_SIGNAL_OUTSIDE : ORDER_SIGNAL, number);
    if (asks_to_end(number)) {
        run->ending_until = monotonic_us() + ENDING_GRACE;
        run->is_ending = run->has_exited;
        run->asks_at = 0;
    } else if (asks_to_stop(number)) {
        run->stopping_until = monotonic_us() + STOPPING_GRACE;
        run->asks_at = 0;
    }
}

static void take_notice(struct run *run, const struct message *notice)
{
    int64_t now = monotonic_us();

    switch (notice->kind) {
    case NOTICE_HELD:
        charge(run, now);
        run->state = HELD;
        break;
    case NOTICE_STOPPED:
        /* Some programs answer Ctrl-Z with SIGSTOP. Otherwise its sender will continue them. */
        if (run->watchdog.launch.shares_group &&
            (notice->value != SIGSTOP || now < run->stopping_until))
            suspend(run, notice->value == SIGSTOP ? SIGTSTP : notice->value);
        break;
    case NOTICE_EXITED:
        run->has_exited = true;
        run->status = notice->value;
        run->is_ending = now < run->ending_until || WIFSIGNALED(run->status);
        run->notes_at = run->is_ending ? 0 : now + LEFTOVER_NOTE_DELAY;
        break;
    case NOTICE_UNHELD:
        say(run,
            "ending the job: %s belongs to another user, so it cannot be paced, and may still be "
            "running. " RUN_AS_THAT_USER,
            notice->text);
        run->has_failed = true;
        break;
    case NOTICE_CONTINUE:
        kill(notice->value, SIGCONT);
        break;
    default:
        say(run, "%s", notice->text);
        run->has_failed = true;
    }
}

/* Returns when nothing is left of the job or of the watchdog, or the rest is to be terminated. */
static void pace(struct run *run)
{
    struct pollfd events[] = {{run->signals, POLLIN}, {run->watchdog.socket, POLLIN}};
    struct message notice;

    for (int64_t now = monotonic_us();
         !run->has_failed && (!run->is_ending || now < run->ending_until); now = monotonic_us()) {
        if (run->notes_at && now >= run->notes_at) {
            say(run, "%s has ended; pacing the processes that it left, until they end", run->name);
            run->notes_at = 0;
        }
        if (run->state != STOPPING && now >= run->asks_at)
            take_turn(run, now);
        int64_t wait = run->state == STOPPING ? PACING_LONGEST_WAIT : run->asks_at - now;
        if (ppoll(events, 2, &(struct timespec){wait / 1000000, wait % 1000000 * 1000}, NULL) <= 0)
            continue;
        /* Signals come first, since a notice may be the result of one. */
        if (events[0].revents)
            take_signal(run);
        else if (watchdog_receive(&run->watchdog, &notice))
            take_notice(run, &notice);
        else
            return;
    }
}

/* A shell acts on whether its command died of a signal, as when it leaves a loop after Ctrl-C. */
static int end_as(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    /* Our core would replace the job's. */
    prctl(PR_SET_DUMPABLE, 0);
    suffer(WTERMSIG(status));
    return EXIT_SIGNAL + WTERMSIG(status);
}

static int start_and_pace(struct run *run)
{
    sigset_t signals;

    launch_drop_descriptors(true);
    fill_with_passed_signals(&signals);
    run->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (run->signals < 0)
        return command_fail(EXIT_REFUSED, "cannot take signals: %m");
    int code = pacing_start(run->pacing);
    if (code == EXIT_OK)
        pace(run);
    close(run->signals);
    return run->has_failed ? EXIT_REFUSED : code;
}

static int run_job(const struct arguments *arguments)
{
    const char *method = arguments->options[HOLD];
    struct run run = {.name = arguments->operands[0]};
    struct tidegate_error error;

    if (!arguments->has_separator)
        return command_misused(arguments->command, "put -- before the command");
    if (method && !strcmp(method, "cgroup"))
        run.watchdog.method = HOLD_BY_CGROUP;
    else if (method && !strcmp(method, "signals"))
        run.watchdog.method = HOLD_BY_SIGNALS;
    else if (method)
        return command_misused(arguments->command, "--hold is cgroup or signals, not \"%s\"",
                               method);

    launch_prepare(&run.watchdog.launch, arguments->operands);
    int code = pacing_open(arguments, PACING_TIME, &run.pacing);
    if (code != EXIT_OK)
        return code;
    if (!watchdog_start(&run.watchdog, &error)) {
        pacing_close(run.pacing);
        return command_fail(EXIT_REFUSED, "%s", error.message);
    }
    code = start_and_pace(&run);
    bool has_survived = watchdog_finish(&run.watchdog);
    pacing_close(run.pacing);
    if (code != EXIT_OK)
        return code;
    if (!has_survived || !run.has_exited)
        return command_fail(EXIT_REFUSED, "the watchdog was killed, so %s %s", run.name,
                            run.state == UNSTARTED ? "was not started"
                                                   : "was continued and sent SIGTERM");
    return end_as(run.status);
}

const struct command run_command = {
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT...]",
    .least_operands = 1,
    .most_operands = INT_MAX,
    .summary = "Run a program as fast as a service can bear.",
    .details =
        "  tidegate run --probe http://localhost/health --busy 100 -- tar czf data.tgz data\n\n"
        "Give one source and --busy, or follow a daemon's --monitor. While the service is busy,\n"
        "COMMAND and all its children are stopped and continued in short turns.\n"
        "A stopped job keeps its locks, so do not pace one that holds what the service needs.\n"
        "Streams, the terminal, signals and the exit code pass through.\n"
        "If tidegate is killed, the job is continued and sent SIGTERM.\n",
    .options =
        {
            [HOLD] = {"hold", 0, "cgroup|signals",
                      "how to stop the job (default: a cgroup, if you may make one)"},
        },
    .run = run_job,
    .shared_options = pacing_time_options,
};
