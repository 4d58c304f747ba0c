/* A host for scripts: one JSON request a line in, one JSON answer a line out. */
#include "command.h"
#include "fleet/outsider.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CONFIG
};

enum {
    READ_BYTES = 64 << 10,
    /* A request with a CR after it, and enough more to tell that a line is too long. */
    KEPT_LINE_BYTES = TIDEGATE_REQUEST_BYTES_MAX + 2,
};

static void answer(struct tidegate_dispatcher *dispatcher, const char *line, size_t length)
{
    length -= length && line[length - 1] == '\r';
    (void)tidegate_dispatch_json(dispatcher, NULL, line, length, NULL);
    struct tidegate_response response = tidegate_answer_json(dispatcher);
    fwrite_unlocked(response.text, 1, response.length, stdout);
    putchar_unlocked('\n');
}

/* Answers the whole lines, and returns the length of the rest, which it moves to the front. The
 * first `searched` bytes hold no line end. */
static size_t answer_lines(struct tidegate_dispatcher *dispatcher, char *buffer, size_t searched,
                           size_t length)
{
    char *line = buffer;
    char *end = buffer + length;

    for (char *newline = memchr(buffer + searched, '\n', length - searched); newline;
         newline = memchr(line, '\n', (size_t)(end - line))) {
        answer(dispatcher, line, (size_t)(newline - line));
        line = newline + 1;
    }
    size_t rest = (size_t)(end - line);
    if (line != buffer)
        memmove(buffer, line, rest);
    return rest < KEPT_LINE_BYTES ? rest : KEPT_LINE_BYTES;
}

static int answer_input(struct tidegate_dispatcher *dispatcher, char *buffer)
{
    size_t pending = 0;

    /* Flushing before each read answers a waiting caller at once, and a batch in few writes. */
    while (fflush(stdout) == 0) {
        ssize_t got = read(STDIN_FILENO, buffer + pending, READ_BYTES);

        if (got < 0 && errno != EINTR)
            return command_fail(EXIT_REFUSED, "cannot read requests: %m");
        if (got > 0)
            pending = answer_lines(dispatcher, buffer, pending, pending + (size_t)got);
        if (got == 0) {
            if (pending)
                answer(dispatcher, buffer, pending);
            return EXIT_OK;
        }
    }
    return EXIT_REFUSED;
}

static int run_pipe(const struct arguments *arguments)
{
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = arguments->options[CONFIG],
        .log = command_log,
        .host_group = outsider_group(arguments->options[CONFIG]),
    };
    struct tidegate *library = command_open(&options);

    if (!library)
        return EXIT_REFUSED;
    if (options.host_group)
        command_fail(EXIT_OK, "only `tidegate serve` joins the file's fleet, so this has none of "
                              "its limits or controls, and gives no new verdict");
    struct tidegate_dispatcher *dispatcher = tidegate_dispatcher_open(library, NULL, NULL);
    char *buffer = malloc(KEPT_LINE_BYTES + READ_BYTES);
    int code = dispatcher && buffer ? answer_input(dispatcher, buffer)
                                    : command_fail(EXIT_REFUSED, "out of memory");
    free(buffer);
    tidegate_dispatcher_close(dispatcher);
    /* The clock may have stepped since the last request. */
    tidegate_upkeep(library);
    tidegate_close(library);
    return code;
}

const struct command pipe_command = {
    .name = "pipe",
    .summary = "Answer JSON requests from stdin, one a line.",
    .details = "Every line gets one line in answer, a bad one too. It reloads only when asked.\n"
               "Exits with 0 at the end of input, or with 1 if the file is refused at start.\n\n"
               "  {\"op\":\"tick\",\"name\":\"backfill\",\"signal\":12.5}\n"
               "  {\"op\":\"status\"}    {\"op\":\"reload\"}    {\"op\":\"metrics\"}\n",
    .options = {[CONFIG] = CONFIG_OPTION},
    .run = run_pipe,
};
