#include "feed.h"

#include "failure.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static_assert(sizeof(struct message) <= PIPE_BUF, "a pipe must pass it whole");

bool feed_open(struct feed *feed, struct tidegate_error *error)
{
    return !pipe2(feed->ends, O_CLOEXEC) || failure(error, "cannot make a pipe: %m");
}

static void post(struct feed *feed, const struct message *message)
{
    /* The reader outlives the writer, so only a signal that ends the demo can fail this. */
    ssize_t written = write(feed->ends[1], message, sizeof *message);

    (void)written;
}

void feed_sample(struct feed *feed, const struct sample *sample)
{
    post(feed, &(struct message){.sample = *sample});
}

void feed_say(struct feed *feed, enum style style, const char *format, ...)
{
    struct message message = {.style = style};
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    post(feed, &message);
}

void feed_end(struct feed *feed)
{
    close(feed->ends[1]);
}

bool feed_read(struct feed *feed, struct message *message)
{
    return read(feed->ends[0], message, sizeof *message) == sizeof *message;
}

void feed_close(struct feed *feed)
{
    close(feed->ends[0]);
}
