#include "suggest/inputs.h"

#include "command.h"
#include "input/answer.h"
#include "util/number.h"

#include <stdio.h>
#include <string.h>

static struct tidegate_reading answer_reading(const struct json *object, const char *key)
{
    const char *text = answer_text(object, key);
    double value = 0;
    bool known = text && real_parse(text, &value) == NUMBER_OK && value >= 0;

    return (struct tidegate_reading){known, known ? value : 0};
}

static uint8_t job_named(const char *name)
{
    uint8_t job = TIDEGATE_JOB_STOPPED;

    while (job != TIDEGATE_JOB_UNKNOWN && strcmp(tidegate_job_activity_name(job), name) != 0)
        job--;
    return job;
}

static bool add_minute(struct evidence *evidence, const struct json *entry)
{
    const char *job = answer_text(entry, "job");
    struct evidence_minute minute = {
        .at = answer_integer(entry, "now"),
        .summary = {.job = job_named(job ? job : ""),
                    .limit = reading_shorten(answer_reading(entry, "limit"))},
    };

    for (size_t index = 0; index < evidence->signal_count; index++) {
        const struct json *spread =
            json_member(json_member(entry, "signals"), evidence->signals[index].name);

        minute.signals[index] = (struct spread){reading_shorten(answer_reading(spread, "median")),
                                                reading_shorten(answer_reading(spread, "p90")),
                                                reading_shorten(answer_reading(spread, "max"))};
    }
    return evidence_add(evidence, &minute);
}

int evidence_from_minutes(struct evidence *evidence, const struct json *answer)
{
    evidence->signal_count = 0;
    EACH_JSON (levels, json_member(answer, "signals")) {
        if (!answer_reading(levels, "busy").known || !levels->key)
            continue;
        if (evidence->signal_count > TIDEGATE_SIGNALS_MAX)
            return command_fail(EXIT_REFUSED, "a monitor has at most %d signals",
                                TIDEGATE_SIGNALS_MAX + 1);
        struct evidence_signal *signal = &evidence->signals[evidence->signal_count++];

        snprintf(signal->name, sizeof signal->name, "%s", levels->key);
        signal->busy = answer_reading(levels, "busy");
        signal->stop_at = answer_reading(levels, "stop_at");
    }
    if (!evidence->signal_count)
        return command_fail(EXIT_REFUSED, "these minutes name no signal that has a busy; save the "
                                          "whole of `tidegate history NAME --minutes --json`");
    EACH_JSON (entry, json_member(answer, "minutes"))
        if (!add_minute(evidence, entry))
            return command_fail(EXIT_REFUSED, "out of memory");
    return EXIT_OK;
}

/* Sums up the minute that starts at `*row` as a monitor would have, and moves past its rows. */
static struct evidence_minute sum_up_minute(const struct evidence *evidence,
                                            const struct recording *recording, size_t *row)
{
    struct open_spread spreads[TIDEGATE_SIGNALS_MAX + 1] = {0};
    struct open_minute open = {0};
    struct evidence_minute minute = {recording_time(recording, *row)};
    uint64_t number = (uint64_t)minute.at / MINUTE_MS;
    uint64_t next_sample = 0;

    for (; *row < recording->row_count; ++*row) {
        uint64_t time = (uint64_t)recording_time(recording, *row);
        struct tidegate_reading used = recording_value(recording, *row, FIELD_USED);
        struct tidegate_reading limit = recording_value(recording, *row, FIELD_LIMIT);

        if (time / MINUTE_MS != number)
            break;
        open.has_worked |= used.value > 0;
        if (time < next_sample)
            continue;
        next_sample = minute_next_slot(time);
        /* A limit that was not recorded may have allowed work. */
        minute_add(&open, limit.known ? limit.value : 1, used);
        for (size_t index = 0; index < evidence->signal_count; index++)
            spread_add(&spreads[index],
                       recording_value(recording, *row,
                                       recording_find(recording, evidence->signals[index].name)));
    }
    minute.summary = minute_close(&open);
    for (size_t index = 0; index < evidence->signal_count; index++)
        minute.signals[index] = spread_close(&spreads[index]);
    return minute;
}

int evidence_from_recording(struct evidence *evidence, const struct recording *recording)
{
    for (size_t row = 0; row < recording->row_count;) {
        const struct evidence_minute minute = sum_up_minute(evidence, recording, &row);

        if (!evidence_add(evidence, &minute))
            return command_fail(EXIT_REFUSED, "out of memory");
    }
    return EXIT_OK;
}
