/* `tidegate wait`.
 *
 * It first sends a probe, which records nothing, to learn whether the gate exists and knows the id.
 * Then, at each interval, it runs the user's command, sends the positions that it printed (or
 * "unknown" if it failed) and shows the verdict, until that is a commit or a rollback. Once a call
 * may have reached the gate, later ones set `continues`, so that a gate that has lost the id
 * refuses them instead of starting over. On a signal or a failure, an id that was generated here is
 * aborted, and one that the user gave stays open to be resumed. */
#include "client/daemon.h"
#include "client/positions.h"
#include "client/progress.h"
#include "io/process.h"
#include "output/timestamp.h"
#include "util/error.h"
#include "util/monotonic.h"
#include "util/number.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    ID = DAEMON_OPTION_COUNT,
    RESUME,
    INTERVAL,
    NEED,
    COMMAND_TIMEOUT,
    PATIENCE,
};

enum {
    HOLDING = -1, /* in place of an exit code */
    SIGNAL_CHECK_MS = 200,
    DAY_MS = 86400000,
};

struct wait {
    struct daemon *daemon;
    const char *gate;
    char *const *command;
    int64_t interval;
    int64_t need;
    int64_t command_timeout;
    int64_t patience;
    const char *id;
    char fresh_id[32]; /* empty when the user gave one */

    bool has_asked;
    bool continues; /* the gate must know the id */
    bool is_over;   /* the id has ended or is forgotten, so there is nothing to abort or resume */
    int64_t away_since; /* TIDEGATE_NONE while the daemon answers */
    struct positions latest;
    struct positions accepted;
    struct progress progress;
};

static atomic_bool interrupted;
static volatile sig_atomic_t caught;

static void on_signal(int number)
{
    caught = number;
    atomic_store(&interrupted, true);
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++) {
        struct sigaction inherited;

        /* What nohup ignores stays ignored. */
        if (!sigaction(numbers[index], NULL, &inherited) && inherited.sa_handler != SIG_IGN)
            sigaction(numbers[index], &action, NULL);
    }
}

static void sleep_until(int64_t deadline)
{
    for (int64_t now = 0; !atomic_load(&interrupted) && (now = monotonic_ms()) < deadline;)
        poll(NULL, 0, (int)MIN(deadline - now, SIGNAL_CHECK_MS));
}

static bool answer_is(const struct json *object, const char *key, const char *wanted)
{
    const char *text = answer_text(object, key);

    return text && !strcmp(text, wanted);
}

static bool was_refused_as(const struct wait *wait, int code, const char *wanted)
{
    return (code == EXIT_REFUSED || code == EXIT_NOT_FOUND) && wait->daemon->answer_text &&
           answer_is(json_member(wait->daemon->answer, "error"), "code", wanted);
}

/* A member that cannot reach its fleet is busy, and is waited for like one that has gone away. */
static int send_cutover(const struct wait *wait)
{
    int code = daemon_send(wait->daemon, "cutover");

    return was_refused_as(wait, code, "busy") ? EXIT_UNREACHABLE : code;
}

static struct tidegate_writer *begin_request(const struct wait *wait)
{
    struct tidegate_writer *request = daemon_request(wait->daemon, wait->gate);

    tidegate_write_text(request, "id", wait->id);
    return request;
}

static struct tidegate_writer *begin_cutover(const struct wait *wait)
{
    struct tidegate_writer *request = begin_request(wait);

    tidegate_write_boolean(request, "continues", wait->continues);
    return request;
}

static int send_positions(struct wait *wait)
{
    struct tidegate_writer *request = begin_cutover(wait);

    tidegate_write_integer(request, "need", wait->need);
    positions_write(&wait->latest, request);
    int code = send_cutover(wait);
    if (!code) {
        struct positions spare = wait->accepted;
        wait->accepted = wait->latest;
        wait->latest = spare;
    }
    return code;
}

/* Naming the last known targets keeps their trends through a failed reading. */
static int send_unknown(const struct wait *wait)
{
    struct tidegate_writer *request = begin_cutover(wait);

    tidegate_write_integer(request, "need", wait->need);
    positions_write_unknown(&wait->accepted, request);
    return send_cutover(wait);
}

/* Asks what a finished target would be told, and records nothing. */
static int send_probe(const struct wait *wait)
{
    struct tidegate_writer *request = begin_cutover(wait);

    tidegate_write_boolean(request, "probe", true);
    tidegate_write_array(request, "replicas");
    tidegate_write_object(request, NULL);
    tidegate_write_text(request, "id", "probe");
    tidegate_write_text(request, "role", "target");
    tidegate_write_object(request, "collections");
    tidegate_write_object(request, "probe");
    tidegate_write_text(request, "frontier", "done");
    tidegate_write_integer(request, "as_of", 0);
    for (int depth = 0; depth < 3; depth++)
        tidegate_write_end(request);
    tidegate_write_end(request);
    return send_cutover(wait);
}

/* Probes, and learns whether an id that the user gave is already there to be continued. */
static int probe_gate(struct wait *wait)
{
    if (wait->continues || *wait->fresh_id)
        return send_probe(wait);
    wait->continues = true;
    int code = send_probe(wait);
    if (code != EXIT_NOT_FOUND)
        return code;
    wait->continues = false;
    return send_probe(wait);
}

static int fail(struct wait *wait, int code, const char *message)
{
    progress_end_line(&wait->progress);
    return command_fail(code, "%s", message);
}

static int check_approver(struct wait *wait)
{
    if (!wait->daemon->library || !answer_is(wait->daemon->answer, "reason", "awaiting_approval"))
        return HOLDING;
    return fail(wait, EXIT_UNREACHABLE,
                "this gate needs an operator's approval, which goes through a daemon: start "
                "`tidegate serve` on the file, then wait again");
}

static int show_verdict(struct wait *wait, const char *fault)
{
    const struct json *verdict = wait->daemon->answer;

    progress_show(&wait->progress, verdict, fault);
    if (answer_is(verdict, "verdict", "commit"))
        return answer_flag(verdict, "forced") ? EXIT_FORCED : EXIT_OK;
    return answer_is(verdict, "verdict", "rollback") ? EXIT_ROLLBACK : check_approver(wait);
}

static bool is_unconfirmed_commit(const struct json *verdict)
{
    return answer_is(verdict, "verdict", "commit") && answer_flag(verdict, "replayed") &&
           !answer_flag(verdict, "confirmed");
}

/* `fault` says why there is no reading, or is NULL. */
static int refuse_old_commit(struct wait *wait, const char *fault)
{
    const struct json *verdict = wait->daemon->answer;
    bool has_time = answer_text(verdict, "decided") != NULL;

    wait->is_over = true;
    progress_end_line(&wait->progress);
    return command_fail(EXIT_REFUSED, "%s committed %s%s, and %s%s; use a new id", wait->id,
                        has_time ? "at " : "earlier",
                        has_time ? timestamp(answer_integer(verdict, "decided")).text : "",
                        fault ? "now there is " : "its targets are not ready now",
                        fault ? fault : "");
}

static int retry_while_away(struct wait *wait)
{
    if (wait->away_since == TIDEGATE_NONE)
        wait->away_since = monotonic_ms();
    if (monotonic_ms() - wait->away_since >= wait->patience)
        return fail(wait, EXIT_UNREACHABLE, wait->daemon->fault.message);
    progress_show(&wait->progress, NULL, wait->daemon->fault.message);
    return HOLDING;
}

static int ask_once(struct wait *wait)
{
    struct tidegate_error fault = {0};
    bool has_reading =
        positions_read(&wait->latest, wait->command, wait->command_timeout, &interrupted, &fault);

    if (atomic_load(&interrupted))
        return HOLDING;
    /* Later on, the program may only be in the middle of being replaced. */
    if (!has_reading && fault.code == PROCESS_NOT_STARTED && !wait->has_asked)
        return fail(wait, EXIT_REFUSED, fault.message);
    wait->has_asked = true;

    int code = has_reading ? send_positions(wait) : EXIT_OK;
    if (code == EXIT_REFUSED && !was_refused_as(wait, code, "conflict")) {
        fault = wait->daemon->fault;
        has_reading = false;
    }
    if (!has_reading) {
        error_prefix(&fault, "no reading: ");
        code = send_unknown(wait);
    }
    if (code == EXIT_UNREACHABLE) {
        /* A call whose answer was lost may have opened the id, for an operator to abort. */
        wait->continues |= wait->daemon->may_have_arrived && !wait->daemon->answer_text;
        return retry_while_away(wait);
    }
    wait->is_over = code == EXIT_NOT_FOUND || was_refused_as(wait, code, "conflict");
    if (code)
        return fail(wait, code, wait->daemon->fault.message);
    wait->continues = true;
    wait->away_since = TIDEGATE_NONE;
    if (is_unconfirmed_commit(wait->daemon->answer))
        return refuse_old_commit(wait, has_reading ? NULL : fault.message);
    return show_verdict(wait, has_reading ? NULL : fault.message);
}

/* Nobody would come back for a fresh id, so it must not stay open. Returns the exit code of the
 * verdict that then stands, or HOLDING if there is none. */
static int close_fresh_id(struct wait *wait, const char *note)
{
    tidegate_write_text(begin_request(wait), "reason", note);
    int code = daemon_send(wait->daemon, "abort");

    /* It committed first, on a call whose answer was lost or that another process made. */
    if (was_refused_as(wait, code, "conflict"))
        code = send_unknown(wait);
    return code ? HOLDING : show_verdict(wait, NULL);
}

static bool is_verdict(int code)
{
    return code == EXIT_OK || code == EXIT_FORCED || code == EXIT_ROLLBACK;
}

/* `failure` is HOLDING after a signal. */
static int leave_early(struct wait *wait, int failure)
{
    bool was_signalled = failure == HOLDING;
    int code = *wait->fresh_id && wait->has_asked
                   ? close_fresh_id(wait, was_signalled ? "wait was interrupted" : "wait failed")
                   : HOLDING;

    if (is_verdict(code))
        return was_signalled || code != EXIT_ROLLBACK ? code : failure;
    progress_end_line(&wait->progress);
    if (wait->has_asked)
        command_fail(EXIT_OK, "no verdict is known; to go on, wait again with --id %s%s", wait->id,
                     wait->continues ? " --resume" : "");
    return was_signalled ? EXIT_SIGNAL + caught : failure;
}

static int follow(struct wait *wait)
{
    int code = HOLDING;

    catch_signals();
    progress_start(&wait->progress);
    while (code == HOLDING && !atomic_load(&interrupted)) {
        int64_t next = monotonic_ms() + wait->interval;

        code = ask_once(wait);
        if (code == HOLDING)
            sleep_until(next);
    }
    code = is_verdict(code) || wait->is_over ? code : leave_early(wait, code);
    progress_end_line(&wait->progress);
    return code;
}

static bool read_duration(const struct arguments *arguments, int option, const char *preset,
                          int64_t *duration)
{
    const char *typed = arguments->options[option] ? arguments->options[option] : preset;

    if (!duration_parse(typed, duration) && *duration > 0 && *duration <= DAY_MS)
        return true;
    command_misused(arguments->command,
                    "--%s takes a duration from 1ms to 24h with a unit, such as %s, not \"%s\"",
                    arguments->command->options[option].name, preset, typed);
    return false;
}

static int read_options(struct wait *wait, const struct arguments *arguments)
{
    const char *need = arguments->options[NEED];

    if (need &&
        (integer_parse(need, &wait->need) || wait->need < 1 || wait->need > TIDEGATE_REPLICAS_MAX))
        return command_misused(arguments->command,
                               "--need takes a whole number from 1 to %d, not \"%s\"",
                               TIDEGATE_REPLICAS_MAX, need);
    if (!read_duration(arguments, INTERVAL, "5s", &wait->interval) ||
        !read_duration(arguments, COMMAND_TIMEOUT, "30s", &wait->command_timeout) ||
        !read_duration(arguments, PATIENCE, "5m", &wait->patience))
        return EXIT_USAGE;
    wait->continues = arguments->options[RESUME] != NULL;
    if (wait->continues && !arguments->options[ID])
        return command_misused(arguments->command, "--resume needs --id");
    if (!arguments->options[ID])
        snprintf(wait->fresh_id, sizeof wait->fresh_id, "wait-%08" PRIx32 "%08" PRIx32,
                 arc4random(), arc4random());
    wait->id = arguments->options[ID] ? arguments->options[ID] : wait->fresh_id;
    wait->progress = (struct progress){.id = wait->id, .as_json = wait->daemon->prints_json};
    return EXIT_OK;
}

static int wait_for_verdict(struct daemon *daemon, const struct arguments *arguments)
{
    struct wait wait = {
        .daemon = daemon,
        .gate = arguments->operands[0],
        .command = arguments->operands + 1,
        .need = 1,
        .away_since = TIDEGATE_NONE,
    };
    int code = read_options(&wait, arguments);

    if (code)
        return code;
    /* A stand-in would give verdicts that the fleet knows nothing of. */
    if (!daemon->is_in_fleet)
        daemon_allow_fallback(daemon, arguments);
    code = probe_gate(&wait);
    /* The probe's target is made up, so an id that has ended is judged by the real ones. */
    if (was_refused_as(&wait, code, "conflict"))
        code = HOLDING;
    else
        code = code ? fail(&wait, code, daemon->fault.message) : check_approver(&wait);
    if (code == HOLDING)
        code = follow(&wait);
    arena_free(&wait.latest.arena);
    arena_free(&wait.accepted.arena);
    return code;
}

static int run_wait(const struct arguments *arguments)
{
    /* Without it, the -c of `sh -c` or `psql -c` would pass for ours. */
    if (!arguments->has_separator)
        return command_misused(arguments->command, "put -- before the command");
    return daemon_session(arguments, wait_for_verdict);
}

const struct command wait_command = {
    .name = "wait",
    .operands = "GATE -- COMMAND [ARGUMENT...]",
    .least_operands = 2,
    .most_operands = INT_MAX,
    .summary = "Wait until a cut-over gate commits or rolls back.",
    .details =
        "COMMAND runs at each interval, with no shell, and prints the replicas as JSON:\n\n"
        "  [{\"id\":\"old\",\"role\":\"outgoing\",\"collections\":{\"log\":{\"frontier\":900}}},\n"
        "   {\"id\":\"new\",\"role\":\"target\",\"collections\":{\"log\":{\"frontier\":850}}}]\n\n"
        "If no daemon runs on the file of -c, this opens the file and its store itself,\n"
        "unless the file joins a fleet.\n"
        "Exits with 0 on a commit, 10 on a forced commit and 11 on a rollback.\n"
        "An id that committed earlier exits with 1 unless its targets are still ready.\n"
        "Ctrl-C aborts a fresh id, and leaves one that was given open.\n",
    .options =
        {
            DAEMON_OPTIONS,
            [ID] = {"id", 0, "ID", "the cut-over, to name it or go on with it (default: fresh)"},
            [RESUME] = {"resume", 0, NULL, "fail if the gate does not know that id"},
            [INTERVAL] = {"interval", 'i', "DURATION", "between readings (default: 5s)"},
            [NEED] = {"need", 'n', "N", "how many targets must be ready (default: 1)"},
            [COMMAND_TIMEOUT] = {"kill-after", 0, "DURATION",
                                 "end a run of COMMAND after this long (default: 30s)"},
            [PATIENCE] = {"patience", 0, "DURATION",
                          "for a daemon that has gone away (default: 5m)"},
        },
    .run = run_wait,
};
