#include "fleet/records.h"

#include "fleet/keys.h"
#include "requests/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

const struct json *record_parse(struct arena *arena, const struct etcd_pair *pair)
{
    const struct json *root = NULL;
    struct tidegate_error error;

    if (!pair || json_parse(arena, pair->value, strlen(pair->value), &root, &error))
        return NULL;
    return root->type == JSON_OBJECT ? root : NULL;
}

const char *record_text(struct arena *arena, struct tidegate_writer *out)
{
    const char *text = tidegate_writer_json(out);

    return text ? arena_copy(arena, text) : NULL;
}

const char *record_key(struct arena *arena, const char *format, ...)
{
    char key[2 * TIDEGATE_NAME_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(key, sizeof key, format, arguments);
    va_end(arguments);
    return arena_copy(arena, key);
}

const char *share_key(struct arena *arena, int64_t lease, const char *monitor)
{
    return record_key(arena, KEY_SHARES "%" PRIx64 "/%s", (uint64_t)lease, monitor);
}

static void write_if_known(struct tidegate_writer *out, const char *key,
                           struct tidegate_reading reading)
{
    if (reading.known)
        tidegate_write_reading(out, key, reading);
}

static void write_if_true(struct tidegate_writer *out, const char *key, bool value)
{
    if (value)
        tidegate_write_boolean(out, key, true);
}

static void write_readings(struct tidegate_writer *out,
                           const struct tidegate_member_readings *readings)
{
    write_if_true(out, "partial", readings->is_partial);
    write_if_true(out, "stale", readings->is_stale);
    tidegate_write_object(out, "signals");
    for (size_t index = 0; index < readings->signal_count; index++)
        write_if_known(out, readings->signals[index].name, readings->signals[index].reading);
    tidegate_write_end(out);
    write_if_known(out, "override", readings->override);
    write_if_known(out, "demand", readings->demand);
    write_if_known(out, "quota_use", readings->quota_use);
    write_if_known(out, "used", readings->used);
    write_if_known(out, "remaining", readings->remaining);
}

static struct tidegate_reading reading_of(const struct json *value)
{
    struct tidegate_error error = {0};
    struct tidegate_reading reading = json_to_reading(value, "a reading", &error);

    return reading.known && reading.value >= 0 && isfinite(reading.value)
               ? reading
               : (struct tidegate_reading){0};
}

struct tidegate_member_readings report_readings(const struct json *report)
{
    const struct json *signals = json_member(report, "signals");
    bool is_whole = signals && signals->type == JSON_OBJECT;
    struct tidegate_member_readings readings = {
        .member_count = 1,
        .is_partial = !is_whole || answer_flag(report, "partial"),
        .is_stale = answer_flag(report, "stale"),
        .override = reading_of(json_member(report, "override")),
        .demand = reading_of(json_member(report, "demand")),
        .quota_use = reading_of(json_member(report, "quota_use")),
        .used = reading_of(json_member(report, "used")),
        .remaining = reading_of(json_member(report, "remaining")),
    };

    EACH_JSON (each, is_whole ? signals : NULL) {
        if (readings.signal_count > TIDEGATE_SIGNALS_MAX)
            break;
        struct tidegate_member_signal *signal = &readings.signals[readings.signal_count++];

        memcpy(signal->name, each->key, strnlen(each->key, TIDEGATE_NAME_MAX));
        signal->reading = reading_of(each);
    }
    return readings;
}

void report_write(struct tidegate_writer *out, const char *monitor,
                  const struct tidegate_member_report *report)
{
    const struct tidegate_claim *claim = &report->claim;

    tidegate_write_object(out, monitor);
    write_readings(out, &report->readings);
    write_if_true(out, "waiting", claim->is_waiting);
    write_if_true(out, "needs_some", claim->needs_some);
    /* A change costs a write, and the rate of a member that waits decides nothing. */
    tidegate_write_real(out, "granted", claim->is_waiting ? 0 : ceil(claim->granted));
    write_if_known(out, "hosts_used", claim->used);
    tidegate_write_end(out);
}

struct tidegate_claim report_claim(const struct json *report)
{
    return (struct tidegate_claim){
        .is_waiting = answer_flag(report, "waiting"),
        .needs_some = answer_flag(report, "needs_some"),
        .granted = reading_of(json_member(report, "granted")).value,
        .used = reading_of(json_member(report, "hosts_used")),
    };
}

static int64_t count_of(const struct json *object, const char *key)
{
    int64_t count = answer_integer(object, key);

    return MAX(count, 0);
}

struct share_record share_record_parse(struct arena *arena, const struct etcd_pair *pair)
{
    const struct json *record = record_parse(arena, pair);
    int64_t share = count_of(record, "share");
    int64_t held = count_of(record, "held");

    return (struct share_record){share, count_of(record, "floor"), MAX(share, held),
                                 count_of(record, "lowered_at")};
}

const char *share_record_text(struct arena *arena, const struct share_record *record)
{
    struct tidegate_writer *out = tidegate_writer_open();

    if (!out)
        return NULL;
    tidegate_write_integer(out, "share", record->share);
    tidegate_write_integer(out, "floor", record->floor);
    if (record->held > record->share) {
        tidegate_write_integer(out, "held", record->held);
        tidegate_write_integer(out, "lowered_at", record->lowered_at);
    }
    const char *text = record_text(arena, out);
    tidegate_writer_close(out);
    return text;
}

struct limit_record limit_record_parse(struct arena *arena, const struct etcd_pair *pair)
{
    const struct json *record = record_parse(arena, pair);
    struct limit_record parsed = {count_of(record, "term"), count_of(record, "limit"),
                                  count_of(record, "paced"), answer_text(record, "digest"),
                                  report_readings(record)};

    parsed.readings.member_count = (size_t)count_of(record, "members");
    return parsed;
}

void limit_record_write(struct tidegate_writer *out, const struct limit_record *record)
{
    tidegate_write_integer(out, "term", record->term);
    tidegate_write_integer(out, "limit", record->limit);
    tidegate_write_integer(out, "paced", record->paced);
    tidegate_write_text(out, "digest", record->digest);
    tidegate_write_integer(out, "members", (int64_t)record->readings.member_count);
    write_readings(out, &record->readings);
}
