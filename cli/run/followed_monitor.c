/* The job works only within a batch that the daemon has granted. The local pacer spreads that batch
 * over its time, and a thread asks for the next a little early, so that a job with the whole limit
 * never stops. A job that is idle asks for nothing, and leaves its share to the others.
 *
 * For `throttle` the monitor's unit is the byte. For `run`, a second of running costs `max_limit`,
 * as it does a client of /check. */
#include "run/followed_monitor.h"

#include "util/error.h"
#include "util/monotonic.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    REQUEST_TIMEOUT_MS = 5000,
    RETRY = 250000,
    /* A grant is renewed at the first age and void at the second, so a pause is soon heard of. */
    GRANT_RENEWAL = 250000,
    GRANT_LIFE = 1000000,
    ANSWER_POLL = 1000,
};

static const double renew_at_share_left = 0.25;

static int name_client(struct followed_monitor *followed, const struct arguments *arguments)
{
    const char *given = command_option_value(arguments, "client");
    char host[HOST_NAME_MAX + 1] = "";

    if (given && (!*given || strlen(given) > TIDEGATE_ID_MAX))
        return command_misused(arguments->command, "--client takes 1 to %d bytes", TIDEGATE_ID_MAX);
    gethostname(host, sizeof host - 1);
    if (given)
        snprintf(followed->client, sizeof followed->client, "%s", given);
    else
        snprintf(followed->client, sizeof followed->client, "%s-%d@%s", arguments->command->name,
                 getpid(), host);
    return EXIT_OK;
}

int followed_monitor_open(struct followed_monitor *followed, struct pacing_state *state,
                          const struct arguments *arguments)
{
    followed->state = state;
    followed->name = command_option_value(arguments, "monitor");
    int code = name_client(followed, arguments);

    code = code ? code : daemon_open(&followed->daemon, arguments);
    followed->daemon.patience_ms = REQUEST_TIMEOUT_MS;
    followed->daemon.cancelled = &state->is_closing;
    return code;
}

static int send_request(struct followed_monitor *followed, double done)
{
    struct daemon *daemon = &followed->daemon;
    struct tidegate_writer *request = daemon_request(daemon, followed->name);

    tidegate_write_text(request, "client", followed->client);
    tidegate_write_real(request, "done", done);
    int code = daemon_send(daemon, "pace");
    if (code || answer_integer(daemon->answer, "max_limit") > 0)
        return code;
    error_format(&daemon->fault, TIDEGATE_BAD_REQUEST, "what answered is not a tidegate daemon");
    return EXIT_UNREACHABLE;
}

static void take_answer(struct followed_monitor *followed, const struct json *answer, int64_t now)
{
    struct pacing_state *state = followed->state;
    const char *said = answer_text(answer, "state") ? answer_text(answer, "state") : "";
    int64_t batch = MAX(answer_integer(answer, "batch"), 0);
    int64_t wait_ms = MIN(MAX(answer_integer(answer, "wait"), 1), TIDEGATE_WAIT_MAX);
    bool is_held = !batch && strcmp(said, "waiting") != 0;

    followed->price = state->unit == PACING_TIME
                          ? (double)answer_integer(answer, "max_limit") / PACING_FULL_TIME
                          : 1;
    followed->granted = (double)batch / followed->price;
    followed->left = followed->granted - followed->unreported;
    followed->not_before = batch ? now : now + wait_ms * 1000;

    double limit = round((double)answer_integer(answer, "limit") / followed->price);
    pacing_set_limit(state, now,
                     is_held ? 0 : (int64_t)fmin(fmax(limit, 1), (double)state->bounds.ceiling));
    snprintf(state->status, sizeof state->status, "monitor %s%s%.20s", followed->name,
             is_held ? ": " : "", is_held ? said : "");
    state->loss.code = TIDEGATE_OK;
    if (!strcmp(said, "no_signal"))
        error_format(&state->loss, TIDEGATE_BUSY, "the job waits: monitor %s has no signal",
                     followed->name);
}

static void take_failure(struct followed_monitor *followed, int64_t now)
{
    struct pacing_state *state = followed->state;

    followed->granted = followed->left = 0;
    followed->not_before = now + RETRY;
    pacing_set_limit(state, now, 0);
    snprintf(state->status, sizeof state->status, "waiting for the daemon");
    error_format(&state->loss, TIDEGATE_BUSY, "the job waits: %s", followed->daemon.fault.message);
}

/* Needs the lock, and lets go of it meanwhile. A report that fails is not repeated: the daemon has
 * already charged the whole batch. */
static int ask(struct followed_monitor *followed)
{
    double done = followed->unreported * followed->price;

    followed->unreported = 0;
    pthread_mutex_unlock(&followed->state->lock);
    int code = send_request(followed, done);
    pthread_mutex_lock(&followed->state->lock);

    followed->answered_at = monotonic_us();
    if (code)
        take_failure(followed, followed->answered_at);
    else
        take_answer(followed, followed->daemon.answer, followed->answered_at);
    followed->is_wanted = !(followed->granted > 0);
    return code;
}

static void *keep_asking(void *context)
{
    struct followed_monitor *followed = context;
    struct pacing_state *state = followed->state;

    pthread_mutex_lock(&state->lock);
    while (pacing_sleep(state, followed->not_before)) {
        if (followed->is_wanted)
            (void)ask(followed);
        else
            pacing_await(state, monotonic_us() + GRANT_LIFE);
    }
    pthread_mutex_unlock(&state->lock);
    return NULL;
}

int followed_monitor_start(struct followed_monitor *followed)
{
    pthread_mutex_lock(&followed->state->lock);
    int code = ask(followed);
    pthread_mutex_unlock(&followed->state->lock);

    if (code)
        return daemon_report(&followed->daemon, code);
    return pacing_spawn(followed->state, keep_asking, followed);
}

void followed_monitor_close(struct followed_monitor *followed)
{
    daemon_close(&followed->daemon);
}

struct tidegate_turn followed_monitor_allow(struct followed_monitor *followed,
                                            struct tidegate_turn turn, int64_t now)
{
    int64_t age = now - followed->answered_at;
    bool runs_low = followed->left <= followed->granted * renew_at_share_left;

    if (!followed->is_wanted && (age >= GRANT_RENEWAL || (runs_low && turn.batch))) {
        followed->is_wanted = true;
        pthread_cond_broadcast(&followed->state->changed);
    }
    if (!turn.batch)
        return turn;
    if (followed->left <= 0 || age >= GRANT_LIFE)
        return (struct tidegate_turn){.wait = MAX(followed->not_before - now, 0) + ANSWER_POLL};
    turn.batch = (int64_t)fmin((double)turn.batch, ceil(followed->left));
    return turn;
}

void followed_monitor_charge(struct followed_monitor *followed, double done)
{
    followed->left -= done;
    followed->unreported += done;
}
