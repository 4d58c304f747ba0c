#include "client/progress.h"

#include "client/daemon.h"
#include "output/table.h"
#include "output/timestamp.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Erases the line, and turns wrapping off so that a long one stays one line. */
#define REDRAW "\r\033[K\033[?7l%s\033[?7h"

static void print_json(const struct progress *progress, const struct json *verdict,
                       const char *fault)
{
    struct tidegate_writer *out = tidegate_writer_open();

    if (!out)
        return;
    tidegate_write_text(out, "id", progress->id);
    EACH_JSON (member, verdict)
        if (strcmp(member->key, "id") != 0)
            answer_copy(out, member);
    if (fault)
        tidegate_write_text(out, "fault", fault);
    (void)command_print_json(out);
    tidegate_writer_close(out);
}

static void describe(char *line, const struct json *verdict, const char *fault)
{
    const char *why = answer_text(verdict, "why");
    const char *detail = fault ? fault : why;
    char raw[PROGRESS_LINE_MAX];
    char when[80] = "";

    if (answer_flag(verdict, "replayed"))
        snprintf(when, sizeof when, ", decided %s",
                 answer_text(verdict, "decided")
                     ? timestamp(answer_integer(verdict, "decided")).text
                     : "earlier");
    if (verdict)
        snprintf(raw, sizeof raw, "%s%s (%s)%s%s%s",
                 answer_flag(verdict, "forced") ? "forced " : "", answer_text(verdict, "verdict"),
                 answer_text(verdict, "reason"), when, detail ? ": " : "", detail ? detail : "");
    else
        snprintf(raw, sizeof raw, "retrying: %s", fault);
    text_printable(line, PROGRESS_LINE_MAX, raw);
}

static bool can_redraw(void)
{
    const char *terminal = getenv("TERM");

    return isatty(STDOUT_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
}

static void print_words(struct progress *progress, const struct json *verdict, const char *fault)
{
    char line[PROGRESS_LINE_MAX];

    describe(line, verdict, fault);
    if (!strcmp(line, progress->shown))
        return;
    memcpy(progress->shown, line, sizeof line);
    progress->line_is_open = can_redraw();
    printf(progress->line_is_open ? REDRAW : "%s\n", line);
}

void progress_start(struct progress *progress)
{
    if (progress->as_json)
        print_json(progress, NULL, NULL);
    else
        print_line("cut-over %s", progress->id);
    fflush(stdout);
}

void progress_show(struct progress *progress, const struct json *verdict, const char *fault)
{
    if (progress->as_json)
        print_json(progress, verdict, fault);
    else
        print_words(progress, verdict, fault);
    fflush(stdout);
}

void progress_end_line(struct progress *progress)
{
    /* Once more in full, since the terminal's width may have cut it. */
    if (progress->line_is_open)
        printf("\r\033[K%s\n", progress->shown);
    progress->line_is_open = false;
    fflush(stdout);
}
