/* `tidegate throttle`: a pipe filter that paces the bytes. It leaves every signal as it finds it,
 * so it ends, stops and meets a closed pipe as `cat` does. */
#include "run/copier.h"
#include "run/pacing.h"
#include "util/error.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* A turn is taken only once there is input, so a slow writer cannot save one up. */
static bool copy_all(struct copier *copier, struct pacing *pacing, struct tidegate_error *error)
{
    while (copier_await_input(copier)) {
        struct tidegate_turn turn = pacing_ask(pacing);

        if (!turn.batch && copier_pause(copier, turn.wait))
            continue;
        ssize_t moved = copier_move(copier, turn.batch ? (size_t)turn.batch : 1, error);
        if (moved < 0)
            return false;
        if (!moved)
            break;
        pacing_report(pacing, (double)moved);
    }
    /* A network file system may report a failed write only here. */
    return !close(STDOUT_FILENO) || error_false(error, "cannot write the output: %m");
}

static int run_throttle(const struct arguments *arguments)
{
    static struct copier copier;
    struct tidegate_error error;
    struct pacing *pacing = NULL;

    if (!copier_open(&copier, &error))
        return command_fail(EXIT_REFUSED, "%s", error.message);
    /* With stderr closed, messages would go to whatever was opened next. */
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        (void)open("/dev/null", O_WRONLY);
    signal(SIGCHLD, SIG_DFL);

    int code = pacing_open(arguments, PACING_BYTES, &pacing);
    if (code)
        return code;
    pacing_show_progress(pacing, !isatty(STDIN_FILENO) && !isatty(STDOUT_FILENO));
    code = pacing_start(pacing);
    bool has_failed = !code && !copy_all(&copier, pacing, &error);
    pacing_close(pacing);
    return has_failed ? command_fail(EXIT_REFUSED, "%s", error.message) : code;
}

const struct command throttle_command = {
    .name = "throttle",
    .summary = "Copy stdin to stdout, as fast as a service can bear.",
    .details =
        "  pg_dump db | tidegate throttle --probe http://localhost/health --busy 100 | gzip "
        ">db.gz\n\n"
        "Give one source and --busy, or follow a daemon's --monitor, whose unit is then the byte.\n"
        "Nothing is copied until the source has answered. If it fails later, the rate falls to "
        "--min.\n"
        "K, M, G and T are powers of 1024. A writer that is slowed keeps its locks for longer.\n",
    .run = run_throttle,
    .shared_options = pacing_byte_options,
};
