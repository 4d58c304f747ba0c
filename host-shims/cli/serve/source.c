#include "serve/source.h"

#include "error.h"
#include "fetch.h"
#include "monotonic.h"
#include "number.h"
#include "process.h"
#include "serve/command_line.h"
#include "serve/exposition.h"
#include "small_file.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAGE_BYTES_MAX = 16 << 20,
    SECONDS_PER_DAY = 86400,
    HTTP_OK = 200,
    HTTP_FIRST_ERROR = 400,
    STALLED_MICROSECONDS_PER_PERCENT = 10000,
};

/* One read in progress. */
struct attempt {
    const struct source *source;
    const struct tidegate_value *const *keys;
    const atomic_bool *cancelled;
    struct source_sample sample;
    struct tidegate_error *cause;
};

static bool take_number(struct attempt *attempt, char *text, const char *origin)
{
    text = trimmed(text);
    if (!*text)
        return error_false(attempt->cause, "%s gave nothing, not a number", origin);
    if (real_parse(text, &attempt->sample.value) == NUMBER_MALFORMED)
        return error_false(attempt->cause, "%s gave \"%.60s\", not one number such as 12.5", origin,
                           text);
    return true;
}

static bool read_file(struct attempt *attempt)
{
    const char *path = attempt->keys[SOURCE_FILE]->text;
    int64_t max_age = attempt->keys[SOURCE_MAX_AGE]->integer;
    struct small_file file;
    struct timespec now;

    if (!small_file_read(path, &file, attempt->cause))
        return false;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t age = (now.tv_sec - file.status.st_mtim.tv_sec) * 1000 +
                  (now.tv_nsec - file.status.st_mtim.tv_nsec) / 1000000;
    if (max_age && !file.is_virtual && age > max_age)
        return error_false(attempt->cause, "%s has not been written within max_age (%s)", path,
                           duration_format(max_age).text);
    return take_number(attempt, file.text, path);
}

static bool read_command(struct attempt *attempt)
{
    const struct tidegate_value *words = attempt->keys[SOURCE_COMMAND];
    struct capture output = {.most = SMALL_FILE_MAX};
    char *argv[COMMAND_WORDS_MAX + 1] = {0};
    char nothing[] = "";

    for (size_t index = 0; index < words->count; index++)
        argv[index] = (char *)words->items[index]->text;
    bool taken =
        process_run(argv, attempt->source->timeout_ms, attempt->cancelled, &output, attempt->cause);
    if (taken && strlen(capture_text(&output)) != output.length)
        taken = error_false(attempt->cause, "%s printed a NUL byte, not a number", argv[0]);
    taken = taken && take_number(attempt, output.bytes ? output.bytes : nothing, argv[0]);
    free(output.bytes);
    return taken;
}

/* The total, not the kernel's averages, which trail a change by ten seconds or more. */
static bool read_pressure(struct attempt *attempt)
{
    const char *path = attempt->keys[SOURCE_PRESSURE]->text;
    const char *stall =
        attempt->keys[SOURCE_STALL]->text ? attempt->keys[SOURCE_STALL]->text : "some";
    char system_wide[sizeof "/proc/pressure/memory"];
    struct small_file file;

    if (!strchr(path, '/')) {
        snprintf(system_wide, sizeof system_wide, "/proc/pressure/%s", path);
        path = system_wide;
    }
    if (!small_file_read(path, &file, attempt->cause))
        return false;
    char *line = strstr(file.text, stall);
    if (line)
        *strchrnul(line, '\n') = '\0';
    char *total = line ? strstr(line, "total=") : NULL;
    if (!total)
        return error_false(attempt->cause, "%s has no \"%s\" line of pressure", path, stall);
    if (!take_number(attempt, total + strlen("total="), path))
        return false;
    attempt->sample.value /= STALLED_MICROSECONDS_PER_PERCENT;
    return true;
}

static struct fetch fetch_of(const struct attempt *attempt, struct capture *body)
{
    return (struct fetch){
        .url = attempt->keys[attempt->source->kind]->text,
        .timeout_ms = attempt->source->timeout_ms,
        .cancelled = attempt->cancelled,
        .body = body,
    };
}

/* A server that fails fast is not a fast server, so an error gives no latency. */
static bool read_probe(struct attempt *attempt)
{
    struct fetch fetch = fetch_of(attempt, NULL);
    double started = monotonic_seconds();
    bool answered = fetch_run(&fetch, attempt->cause);

    attempt->sample.value =
        fetch.timed_out ? (double)fetch.timeout_ms : (monotonic_seconds() - started) * 1000;
    if (answered && fetch.status >= HTTP_FIRST_ERROR)
        return error_false(attempt->cause, "the probe was answered with HTTP %ld", fetch.status);
    return answered || fetch.timed_out;
}

static bool take_metrics(struct attempt *attempt, const char *page)
{
    const struct tidegate_value *const *keys = attempt->keys;
    struct series_query query = {keys[SOURCE_METRIC]->text, keys[SOURCE_LABELS],
                                 (enum combine)keys[SOURCE_COMBINE]->integer};
    struct series_total total;

    if (!exposition_find(page, &query, &total, attempt->cause))
        return false;
    attempt->sample.value = total.value;
    attempt->sample.series = (double)total.matches;
    attempt->sample.stamp = total.stamp;
    attempt->sample.mean_stamp = total.stamp_count == total.matches ? total.mean_stamp : 0;
    query.metric = keys[SOURCE_PER]->text;
    if (query.metric && !exposition_find(page, &query, &total, attempt->cause))
        return false;
    attempt->sample.per = query.metric ? total.value : 0;
    return true;
}

static bool read_prometheus(struct attempt *attempt)
{
    struct capture page = {.most = PAGE_BYTES_MAX};
    struct fetch fetch = fetch_of(attempt, &page);
    bool taken = fetch_run(&fetch, attempt->cause);

    if (taken && fetch.status != HTTP_OK)
        taken =
            error_false(attempt->cause, "the metrics were answered with HTTP %ld", fetch.status);
    if (taken && strlen(capture_text(&page)) != page.length)
        taken = error_false(attempt->cause, "the metrics hold a NUL byte, so they are not text");
    taken = taken && take_metrics(attempt, capture_text(&page));
    free(page.bytes);
    return taken;
}

/* Turns a counter into its growth, scaled. False, with no cause, until there are two samples. */
static bool take_growth(const struct source *source, const struct source_sample *sample,
                        double *value, struct tidegate_error *cause)
{
    const struct source_sample *previous = &source->previous;
    const char *per = source->keys[SOURCE_PER]->text;
    const struct tidegate_value *idle = source->keys[SOURCE_IDLE];
    double scale = source->keys[SOURCE_SCALE]->number;
    /* When one of several series is renewed, their sum and their mean time grow in step. */
    double seconds = previous->mean_stamp > 0 && sample->mean_stamp > previous->mean_stamp
                         ? (sample->mean_stamp - previous->mean_stamp) / 1000
                         : sample->read_at - previous->read_at;
    double divisor = per ? sample->per - previous->per : seconds;

    if (!previous->known)
        return false;
    if (sample->value < previous->value || divisor < 0 || sample->series != previous->series)
        return error_false(cause, "the counter was reset");
    /* An idle server and a stalled one look alike, so only the file can say which to assume. */
    if (divisor == 0 && !tidegate_is_written(idle))
        return error_false(cause, "%s did not grow, so there is no mean (see the key idle)",
                           per ? per : "time");
    *value = divisor == 0 ? idle->number : (sample->value - previous->value) / divisor * scale;
    return isfinite(*value) || error_false(cause, "the counter's growth is not finite");
}

/* A stamp that is ahead of our clock or a day behind it tells samples apart, but not their age. */
static double seconds_since_stamp(double stamp)
{
    double seconds = ((double)nanoseconds_on(CLOCK_REALTIME) / 1e6 - stamp) / 1000;

    return stamp > 0 && seconds > 0 && seconds < SECONDS_PER_DAY ? seconds : 0;
}

static bool is_repeat(const struct source_sample *sample, const struct source_sample *previous)
{
    return previous->known && sample->stamp > 0 && sample->stamp == previous->stamp &&
           sample->value == previous->value && sample->per == previous->per;
}

struct tidegate_reading source_read(struct source *source, const atomic_bool *cancelled,
                                    struct tidegate_error *cause)
{
    static bool (*const readers[SOURCE_KIND_COUNT])(struct attempt *) = {
        [SOURCE_PRESSURE] = read_pressure,     [SOURCE_FILE] = read_file,
        [SOURCE_COMMAND] = read_command,       [SOURCE_PROBE] = read_probe,
        [SOURCE_PROMETHEUS] = read_prometheus,
    };
    const struct tidegate_value *const *keys = source->keys;
    struct attempt attempt = {source, keys, cancelled, .cause = cause};

    *cause = (struct tidegate_error){0};
    bool known = readers[source->kind](&attempt);
    double value = attempt.sample.value * keys[SOURCE_SCALE]->number;
    if (known && (!isfinite(value) || value < 0))
        known = error_false(cause, "the reading is negative or not finite");
    /* A counter that has not been sampled again has not stood still. */
    if (known && is_repeat(&attempt.sample, &source->previous)) {
        cause->code = TIDEGATE_OK;
        return source->last;
    }
    attempt.sample.known = known;
    attempt.sample.read_at = monotonic_seconds();
    attempt.sample.age = seconds_since_stamp(attempt.sample.stamp);
    if (known &&
        (source->kind == SOURCE_PRESSURE || keys[SOURCE_RATE]->integer || keys[SOURCE_PER]->text))
        known = take_growth(source, &attempt.sample, &value, cause);
    source->previous = attempt.sample;
    source->last = (struct tidegate_reading){known, value};
    if (known)
        cause->code = TIDEGATE_OK;
    return source->last;
}

bool source_measured_at(const struct source *source, int64_t *at)
{
    *at = (int64_t)((source->previous.read_at - source->previous.age) * 1000);
    return source->previous.stamp > 0 || source->keys[SOURCE_FRESH]->integer;
}

struct tidegate_reading source_timed_out(const struct source *source)
{
    return (struct tidegate_reading){source->kind == SOURCE_PROBE,
                                     (double)source->timeout_ms *
                                         source->keys[SOURCE_SCALE]->number};
}
