#include "run/progress_line.h"

#include "run/byte_size.h"
#include "util/monotonic.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ERASE_REST "\033[K"

enum {
    /* In microseconds. */
    LOOK_PERIOD = 100000,
    DRAW_PERIOD = 1000000,
    DEFAULT_COLUMNS = 80,
};

struct text {
    char line[384];
};

void progress_line_open(struct progress_line *progress, struct pacing_state *state, bool is_quiet)
{
    const char *terminal = getenv("TERM");

    progress->state = state;
    progress->is_wanted =
        !is_quiet && isatty(STDERR_FILENO) && (!terminal || strcmp(terminal, "dumb") != 0);
    pthread_mutex_init(&progress->lock, NULL);
}

/* A password prompt turns echo off, and a pager or an editor turns line editing off. */
static bool terminal_is_free(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    struct termios modes;

    return (foreground <= 0 || foreground == getpgrp()) && !tcgetattr(STDERR_FILENO, &modes) &&
           (modes.c_lflag & ECHO) && (modes.c_lflag & ICANON);
}

/* A line that wrapped could not be redrawn. */
static int usable_columns(void)
{
    struct winsize size = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return (size.ws_col ? size.ws_col : DEFAULT_COLUMNS) - 1;
}

static void erase(struct progress_line *progress)
{
    if (progress->is_drawn && terminal_is_free())
        dprintf(STDERR_FILENO, "\r" ERASE_REST);
    progress->is_drawn = false;
}

static void draw(struct progress_line *progress, const struct text *text)
{
    pthread_mutex_lock(&progress->lock);
    progress->is_drawn = !atomic_load(&progress->is_hidden) && terminal_is_free();
    if (progress->is_drawn)
        dprintf(STDERR_FILENO, "\r%.*s" ERASE_REST, usable_columns(), text->line);
    pthread_mutex_unlock(&progress->lock);
}

static void announce(struct progress_line *progress, const struct tidegate_error *loss)
{
    pthread_mutex_lock(&progress->lock);
    erase(progress);
    pthread_mutex_unlock(&progress->lock);
    dprintf(STDERR_FILENO, "tidegate: %s\n", loss->code ? loss->message : "pacing works again");
}

/* It ends with a space, since the job's own output may follow it. */
static struct text compose(const struct pacing_state *state, int64_t elapsed, double rate)
{
    struct number_text time = duration_round(elapsed / 1000000 * 1000);
    char limit[64] = "full speed";
    struct text text;

    if (!state->limit)
        strcpy(limit, "stopped");
    else if (state->unit == PACING_TIME && state->limit < PACING_FULL_TIME)
        snprintf(limit, sizeof limit, "limit %.3g%%",
                 (double)state->limit * 100 / PACING_FULL_TIME);
    else if (state->unit == PACING_BYTES && state->limit < BYTE_RATE_MAX)
        snprintf(limit, sizeof limit, "limit %s/s", byte_size_format((double)state->limit).text);

    if (state->unit == PACING_TIME)
        snprintf(text.line, sizeof text.line, "%s, ran %.0f%% of it | %s | %s ", time.text,
                 fmin(100 * state->done / (double)elapsed, 100), limit, state->status);
    else
        snprintf(text.line, sizeof text.line, "%s in %s, %s/s | %s | %s ",
                 byte_size_format(state->done).text, time.text, byte_size_format(rate).text, limit,
                 state->status);
    return text;
}

static void *keep_showing(void *context)
{
    struct progress_line *progress = context;
    struct pacing_state *state = progress->state;
    int64_t began = monotonic_us();
    int64_t drawn_at = began;
    double drawn_done = 0;
    bool was_lost = false;

    pthread_mutex_lock(&state->lock);
    while (pacing_sleep(state, monotonic_us() + LOOK_PERIOD)) {
        const struct tidegate_error loss = state->loss;
        int64_t now = monotonic_us();
        bool is_due = progress->is_wanted && now - drawn_at >= DRAW_PERIOD;
        struct text text = {""};

        if (is_due) {
            text = compose(state, now - began,
                           (state->done - drawn_done) * 1e6 / (double)(now - drawn_at));
            drawn_at = now;
            drawn_done = state->done;
        }
        pthread_mutex_unlock(&state->lock);
        if (was_lost != (loss.code != TIDEGATE_OK))
            announce(progress, &loss);
        was_lost = loss.code != TIDEGATE_OK;
        if (is_due)
            draw(progress, &text);
        pthread_mutex_lock(&state->lock);
    }
    pthread_mutex_unlock(&state->lock);
    return NULL;
}

int progress_line_start(struct progress_line *progress)
{
    return pacing_spawn(progress->state, keep_showing, progress);
}

void progress_line_show(struct progress_line *progress, bool is_shown)
{
    atomic_store(&progress->is_hidden, !is_shown);
    if (is_shown)
        return;
    pthread_mutex_lock(&progress->lock);
    erase(progress);
    pthread_mutex_unlock(&progress->lock);
}
