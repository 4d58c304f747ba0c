/* `tidegate suggest`. */
#include "client/daemon.h"
#include "simulate/candidate.h"
#include "simulate/recording_options.h"
#include "suggest/inputs.h"
#include "suggest/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MONITOR = DAEMON_OPTION_COUNT,
    FIRST_RECORDING_OPTION,
};

static int ask_daemon(struct daemon *daemon, const struct arguments *arguments)
{
    struct evidence evidence = {0};

    tidegate_write_boolean(daemon_request(daemon, arguments->operands[0]), "minutes", true);
    int code = daemon_send(daemon, "history");
    if (code)
        return daemon_report(daemon, code);
    code = evidence_from_minutes(&evidence, daemon->answer);
    if (!code)
        code = report_suggestions(&evidence, &(struct sentences){0}, daemon->prints_json);
    evidence_free(&evidence);
    return code;
}

/* A monitor's signals less its guards, or with no file the main signal alone. */
static int choose_signals(const struct arguments *arguments, struct candidate *candidate,
                          struct evidence *evidence)
{
    const char *config = arguments->options[DAEMON_CONFIG];
    const struct tidegate_monitor_status *status = &candidate->status;

    if (!config) {
        evidence->signals[evidence->signal_count++] = (struct evidence_signal){"signal"};
        return EXIT_OK;
    }
    int code =
        candidate_open(candidate, arguments->command, config, arguments->options[MONITOR], NULL);
    for (size_t index = 0; !code && index < status->signal_count; index++) {
        const struct tidegate_signal_status *own = &status->signals[index];

        if (own->busy <= 0)
            continue;
        struct evidence_signal *signal = &evidence->signals[evidence->signal_count++];
        *signal = (struct evidence_signal){.busy = {true, own->busy}, .stop_at = own->stop_at};
        memcpy(signal->name, own->name, sizeof signal->name);
    }
    return code;
}

struct saved_minutes {
    struct evidence *evidence;
    int code;
};

static void take_minutes(void *context, const struct json *answer)
{
    struct saved_minutes *saved = context;

    saved->code = evidence_from_minutes(saved->evidence, answer);
}

static void add_note(void *notes, const char *text)
{
    sentences_add(notes, "%s", text);
}

static int read_recording(const struct arguments *arguments, const char *monitor,
                          struct evidence *evidence, struct sentences *notes)
{
    const char *path = arguments->operands[0];
    struct saved_minutes saved = {evidence};
    struct recording recording = {
        .monitor = monitor, .take_minutes = take_minutes, .context = &saved};

    recording_want_readings(&recording);
    for (size_t index = 0; index < evidence->signal_count; index++)
        recording.is_needed[recording_want(&recording, evidence->signals[index].name)] = true;
    if (evidence->signal_count == 1)
        recording.sole_field = evidence->signals->name;

    int code = recording_load(&recording, arguments, FIRST_RECORDING_OPTION, path);
    if (!code && !recording.is_by_minute) {
        code = recording_require_values(&recording, path);
        code = code ? code : evidence_from_recording(evidence, &recording);
        recording_describe(&recording, add_note, notes);
    }
    recording_free(&recording);
    return code ? code : saved.code;
}

static int use_recording(const struct arguments *arguments)
{
    const char *const *options = arguments->options;
    struct candidate candidate = {0};
    struct evidence evidence = {0};
    struct sentences notes = {0};

    if (options[DAEMON_SOCKET] || options[DAEMON_URL] || options[DAEMON_TOKEN_FILE])
        return command_misused(arguments->command,
                               "%s is taken as a recording, for which no daemon is asked",
                               arguments->operands[0]);
    int code = choose_signals(arguments, &candidate, &evidence);
    if (!code)
        code = read_recording(arguments, options[MONITOR] ? options[MONITOR] : candidate.name,
                              &evidence, &notes);
    if (!code)
        code = report_suggestions(&evidence, &notes, options[DAEMON_JSON]);
    evidence_free(&evidence);
    candidate_close(&candidate);
    return code;
}

/* A monitor's name has no dot or slash. A recording's may have neither, so an option that only
 * recordings take also decides, and so does a file of that name when no daemon is named. */
static bool names_a_recording(const struct arguments *arguments)
{
    const char *const *options = arguments->options;
    const char *operand = arguments->operands[0];

    for (int option = MONITOR; option < FIRST_RECORDING_OPTION + RECORDING_OPTION_COUNT; option++)
        if (options[option])
            return true;
    if (strpbrk(operand, "./") || !strcmp(operand, "-"))
        return true;
    return !options[DAEMON_CONFIG] && !options[DAEMON_SOCKET] && !options[DAEMON_URL] &&
           !getenv("TIDEGATE_SOCKET") && !access(operand, F_OK);
}

static int run_suggest(const struct arguments *arguments)
{
    return names_a_recording(arguments) ? use_recording(arguments)
                                        : daemon_session(arguments, ask_daemon);
}

const struct command suggest_command = {
    .name = "suggest",
    .operands = "NAME|RECORDING",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Suggest a busy for each signal, from a monitor's last day or a recording.",
    .details =
        "It puts busy a little above the signal's ordinary peak, and says how it found that.\n"
        "It leaves out outages and the minutes in which a job ran. It needs 10 minutes of\n"
        "readings, and a whole day is best. It changes nothing.\n\n"
        "NAME is a monitor of a running daemon. A RECORDING has a dot or a slash in its name,\n"
        "or is - for stdin. It is anything that `tidegate replay` reads, or the output of\n"
        "`tidegate history --minutes --json`. To read several signals from a recording, give\n"
        "-c, and each signal of that file's monitor is read.\n\n"
        "Exit codes: 1 if no signal has a suggestion, and 5 if only some have.\n",
    .options = {DAEMON_OPTIONS,
                [MONITOR] = {"monitor", 'm', "NAME",
                             "for a recording: which one, if there are several"},
                RECORDING_OPTIONS(FIRST_RECORDING_OPTION)},
    .run = run_suggest,
};
