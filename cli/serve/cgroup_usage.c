#include "serve/cgroup_usage.h"

#include "input/small_file.h"
#include "util/monotonic.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each limit of io.max, and the counter in io.stat whose rate it caps. */
static const struct {
    const char *limit;
    const char *counter;
} io_keys[CGROUP_COUNTERS_MAX] = {
    {" rbps={limit}", " rbytes="},
    {" wbps={limit}", " wbytes="},
    {" riops={limit}", " rios="},
    {" wiops={limit}", " wios="},
};

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* With more after it, as in "{limit}000", the limit is not in the counter's unit. */
static bool starts_with_word(const char *text, const char *word)
{
    return text && starts_with(text, word) && !strcspn(text + strlen(word), " \n");
}

static const char *control_name(const struct actuator *actuator)
{
    const char *slash = strrchr(actuator->target, '/');

    return slash ? slash + 1 : actuator->target;
}

bool cgroup_is_limited_by(const struct actuator *actuator)
{
    const char *name = control_name(actuator);

    return actuator->on_pause && actuator_file_template(actuator) &&
           (starts_with(name, "io.") || starts_with(name, "cpu.") || starts_with(name, "memory."));
}

static bool read_beside(const struct actuator *actuator, const char *name, struct small_file *file)
{
    int folder_length = (int)(control_name(actuator) - actuator->target);
    struct tidegate_error ignored;
    char path[PATH_MAX];

    return snprintf(path, sizeof path, "%.*s%s", folder_length, actuator->target, name) <
               PATH_MAX &&
           small_file_read(path, file, &ignored);
}

/* Cuts out the line whose first word is that of `words`. NULL if there is none. */
static const char *line_led_as(char *text, const char *words)
{
    size_t length = strcspn(words, " ");

    for (char *line = strsep(&text, "\n"); line; line = strsep(&text, "\n"))
        if (!strncmp(line, words, length) && line[length] == ' ')
            return line + length;
    return NULL;
}

/* A device has no line until the cgroup has used it. */
static bool count_io(const struct actuator *actuator, double *values)
{
    const char *template = actuator_file_template(actuator);
    struct small_file file;
    bool is_any_limited = false;

    if (!read_beside(actuator, "io.stat", &file))
        return false;
    const char *line = line_led_as(file.text, template);
    for (size_t index = 0; index < CGROUP_COUNTERS_MAX; index++) {
        const char *counter = line ? strstr(line, io_keys[index].counter) : NULL;

        if (!starts_with_word(strstr(template, io_keys[index].limit), io_keys[index].limit))
            continue;
        is_any_limited = true;
        values[index] = counter ? strtod(counter + strlen(io_keys[index].counter), NULL) : 0;
    }
    return is_any_limited;
}

/* The limit is microseconds in each period, so a second's count is scaled to one period. */
static bool count_processor(const struct actuator *actuator, double *values)
{
    const char *template = actuator_file_template(actuator);
    struct small_file file;

    if (!starts_with_word(template, "{limit}") || !read_beside(actuator, "cpu.max", &file))
        return false;
    double period = strtod(strchrnul(file.text, ' '), NULL);
    const char *usage =
        read_beside(actuator, "cpu.stat", &file) ? line_led_as(file.text, "usage_usec") : NULL;
    if (!usage || !(period > 0))
        return false;
    *values = strtod(usage, NULL) * period / 1e6;
    return true;
}

static bool is_empty(const struct actuator *actuator)
{
    struct small_file file;

    return read_beside(actuator, "cgroup.events", &file) && strstr(file.text, "populated 0");
}

static struct tidegate_reading read_one(struct cgroup_usage *usage)
{
    const struct actuator *actuator = usage->actuator;
    const struct cgroup_counters previous = usage->previous;
    struct cgroup_counters counters = {.at = monotonic_seconds()};

    if (!strcmp(control_name(actuator), "io.max"))
        counters.known = count_io(actuator, counters.values);
    else if (!strcmp(control_name(actuator), "cpu.max"))
        counters.known = count_processor(actuator, counters.values);
    usage->previous = counters;
    if (is_empty(actuator))
        return (struct tidegate_reading){true, 0};

    /* A counter that falls is a new cgroup's, and reads as no use. */
    struct tidegate_reading used = {previous.known && counters.known};
    for (size_t index = 0; used.known && index < CGROUP_COUNTERS_MAX; index++)
        used.value = fmax(used.value, (counters.values[index] - previous.values[index]) /
                                          (counters.at - previous.at));
    return used;
}

struct tidegate_reading cgroup_usage_read(struct cgroup_usage *usages, size_t count)
{
    struct tidegate_reading highest = {true, 0};

    for (size_t index = 0; index < count; index++) {
        struct tidegate_reading used = read_one(&usages[index]);

        highest.known &= used.known;
        highest.value = fmax(highest.value, used.value);
    }
    return highest;
}
