/* The sources on this machine: a file, a command and the kernel's pressure. */
#include "input/small_file.h"
#include "io/process.h"
#include "serve/command_line.h"
#include "serve/interval.h"
#include "serve/source_readers.h"
#include "util/error.h"
#include "util/monotonic.h"
#include "util/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STALLED_MICROSECONDS_PER_PERCENT = 10000,
    INTERVAL_SKEW_SECONDS_MAX = 5,
};

/* A lag is one machine's clock less another's, so a replica that is level may seem to be ahead. */
static bool parse_lag(const char *text, double *seconds)
{
    if (!interval_parse(text, seconds))
        return false;
    if (*seconds <= 0 && *seconds >= -INTERVAL_SKEW_SECONDS_MAX)
        *seconds = 0;
    return true;
}

static bool take_number(struct attempt *attempt, char *text, const char *origin, double stamp)
{
    double value = 0;

    text = trimmed(text);
    if (!*text)
        return error_false(attempt->cause, "%s gave nothing, not a number", origin);
    if (real_parse(text, &value) == NUMBER_MALFORMED && !parse_lag(text, &value))
        return error_false(
            attempt->cause,
            "%s gave \"%.60s\", not one number such as 12.5, or an interval such as 00:01:30",
            origin, text);
    if (!isfinite(value) || value < 0)
        return error_false(attempt->cause, "%s gave %.60s, which is negative or not finite", origin,
                           text);
    attempt_found_one(attempt, origin, value, stamp);
    return true;
}

bool observe_file(struct attempt *attempt)
{
    const char *path = attempt->keys[SOURCE_FILE]->text;
    int64_t max_age = attempt->keys[SOURCE_MAX_AGE]->integer;
    struct small_file file;

    if (!small_file_read(path, &file, attempt->cause))
        return false;
    double written_at =
        (double)file.status.st_mtim.tv_sec * 1000 + (double)file.status.st_mtim.tv_nsec / 1e6;
    double age = (double)nanoseconds_on(CLOCK_REALTIME) / 1e6 - written_at;
    if (max_age && !file.is_virtual && age > (double)max_age)
        return error_false(attempt->cause, "%s has not been written within max_age (%s)", path,
                           duration_format(max_age).text);
    return take_number(attempt, file.text, path, file.is_virtual ? NAN : written_at);
}

bool observe_command(struct attempt *attempt)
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
    taken = taken && take_number(attempt, output.bytes ? output.bytes : nothing, argv[0], NAN);
    free(output.bytes);
    return taken;
}

/* The total, not the kernel's averages, which trail a change by ten seconds or more. */
bool observe_pressure(struct attempt *attempt)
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
    if (!take_number(attempt, total + strlen("total="), path, NAN))
        return false;
    attempt->found.name = "the total of stalls";
    attempt->only.value /= STALLED_MICROSECONDS_PER_PERCENT;
    return true;
}
