#include "feed.h"

#include "failure.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static_assert(sizeof(struct news) <= PIPE_BUF, "a pipe must pass it whole");

bool feed_open(struct feed *feed, struct tidegate_error *error)
{
    return !pipe2(feed->ends, O_CLOEXEC) || failure(error, "cannot make a pipe: %m");
}

static void post(struct feed *feed, const struct news *news)
{
    /* The reader outlives the writer, so only a signal that ends the demo can fail this. */
    ssize_t written = write(feed->ends[1], news, sizeof *news);

    (void)written;
}

void feed_sample(struct feed *feed, const struct sample *sample)
{
    post(feed, &(struct news){.sample = *sample});
}

void feed_say(struct feed *feed, enum style style, const char *format, ...)
{
    struct news news = {.style = style};
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(news.text, sizeof news.text, format, arguments);
    va_end(arguments);
    post(feed, &news);
}

void feed_end(struct feed *feed)
{
    close(feed->ends[1]);
}

bool feed_read(struct feed *feed, struct news *news)
{
    return read(feed->ends[0], news, sizeof *news) == sizeof *news;
}

void feed_close(struct feed *feed)
{
    close(feed->ends[0]);
}
