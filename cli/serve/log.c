#include "serve/log.h"

#include "output/timestamp.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    QUEUED_BYTES_MAX = 1 << 20,
    FLUSH_PATIENCE_MS = 500,
};

struct line {
    STAILQ_ENTRY(line) link;
    uint64_t number;
    int64_t queued_at;
    char *text;
};

static struct {
    pthread_mutex_t lock; /* never held during a write */
    pthread_cond_t changed;
    STAILQ_HEAD(, line) lines; /* the first stays until it is written */
    size_t bytes;
    uint64_t last_number;
    uint64_t dropped;
    uint64_t unreported; /* of those dropped */
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
           STAILQ_HEAD_INITIALIZER(queue.lines)};

static bool enqueue(enum tidegate_log_level level, const char *message)
{
    static const char *const levels[] = {"error", "warning", "info"};
    struct line *line = queue.bytes < QUEUED_BYTES_MAX ? malloc(sizeof *line) : NULL;

    if (!line || asprintf(&line->text, "%s %s: %s\n",
                          timestamp(nanoseconds_on(CLOCK_REALTIME) / 1000000).text, levels[level],
                          message) < 0) {
        free(line);
        return false;
    }
    line->number = ++queue.last_number;
    line->queued_at = monotonic_ms();
    queue.bytes += strlen(line->text);
    STAILQ_INSERT_TAIL(&queue.lines, line, link);
    pthread_cond_broadcast(&queue.changed);
    return true;
}

static void report_dropped(void)
{
    char message[128];

    snprintf(message, sizeof message, "the log was not being read, so %" PRIu64 " lines are lost",
             queue.unreported);
    if (enqueue(TIDEGATE_LOG_WARNING, message))
        queue.unreported = 0;
}

/* Not through stdio, whose lock a stuck writer would keep from `exit`. */
static void write_whole(const char *text)
{
    while (*text) {
        ssize_t written = write(STDERR_FILENO, text, strlen(text));

        if (written > 0)
            text += written;
        else if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, -1);
        else
            return;
    }
}

static void *write_lines(void *unused)
{
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        while (STAILQ_EMPTY(&queue.lines))
            pthread_cond_wait(&queue.changed, &queue.lock);
        struct line *line = STAILQ_FIRST(&queue.lines);

        pthread_mutex_unlock(&queue.lock);
        write_whole(line->text);
        pthread_mutex_lock(&queue.lock);
        STAILQ_REMOVE_HEAD(&queue.lines, link);
        queue.bytes -= strlen(line->text);
        free(line->text);
        free(line);
        if (queue.unreported && queue.bytes < QUEUED_BYTES_MAX / 2)
            report_dropped();
        pthread_cond_broadcast(&queue.changed);
    }
    return unused;
}

bool serve_log_start(void)
{
    pthread_t writer;

    errno = pthread_create(&writer, NULL, write_lines, NULL);
    return !errno && !pthread_detach(writer);
}

void serve_log(enum tidegate_log_level level, const char *format, ...)
{
    struct tidegate_error line;
    va_list arguments;

    va_start(arguments, format);
    error_format_list(&line, TIDEGATE_OK, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&queue.lock);
    if (!enqueue(level, line.message)) {
        queue.dropped++;
        queue.unreported++;
    }
    pthread_mutex_unlock(&queue.lock);
}

void serve_log_flush(void)
{
    pthread_mutex_lock(&queue.lock);
    for (uint64_t last = queue.last_number;;) {
        const struct line *oldest = STAILQ_FIRST(&queue.lines);

        if (!oldest || oldest->number > last)
            break;
        struct timespec deadline = timespec_of_ms(oldest->queued_at + FLUSH_PATIENCE_MS);
        if (pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &deadline))
            break;
    }
    pthread_mutex_unlock(&queue.lock);
}

uint64_t serve_log_dropped(void)
{
    pthread_mutex_lock(&queue.lock);
    uint64_t dropped = queue.dropped;
    pthread_mutex_unlock(&queue.lock);
    return dropped;
}
