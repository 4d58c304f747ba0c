#include "support/test.h"

#include "util/text.h"

#include <inttypes.h>

int try_set_limit(int64_t now, int64_t limit, int64_t duration, const char *reason)
{
    const struct tidegate_manual_limit manual = {sizeof manual, limit, duration, reason};
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    int result = tidegate_monitor_set_limit(monitor, now, &manual, &host.error);

    tidegate_monitor_close(monitor);
    return result;
}

int try_resume(int64_t now, const char *reason)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    int result = tidegate_monitor_resume(monitor, now, reason, &host.error);

    tidegate_monitor_close(monitor);
    return result;
}

static void expect_success(int result)
{
    if (result)
        fail_test("an operator's call failed: %s", host.error.message);
}

void set_limit(int64_t now, int64_t limit, int64_t duration, const char *reason)
{
    expect_success(try_set_limit(now, limit, duration, reason));
}

void resume(int64_t now, const char *reason)
{
    expect_success(try_resume(now, reason));
}

struct tidegate_monitor_status monitor_status(int64_t now)
{
    struct tidegate_monitor_status status = {.size = sizeof status};
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");

    expect_success(tidegate_monitor_status(monitor, now, &status, &host.error));
    tidegate_monitor_close(monitor);
    return status;
}

static void write_entry(void *out, const struct tidegate_history_entry *entry)
{
    fprintf(out, "%" PRId64 " %s %" PRId64, entry->at,
            entry->pace ? tidegate_action_name(entry->pace->action)
                        : tidegate_monitor_event_name(entry->event),
            entry->limit);
    if (entry->duration)
        fprintf(out, " for %" PRId64, entry->duration);
    if (!entry->pace)
        fprintf(out, ": %s", entry->reason);
    fputc('\n', out);
}

const char *history(void)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    struct text_stream stream;

    assert_true(text_stream_open(&stream));
    expect_success(
        tidegate_monitor_history(monitor, TIDEGATE_NOW, write_entry, stream.file, &host.error));
    tidegate_monitor_close(monitor);
    return keep(text_stream_finish(&stream));
}

size_t count_lines(const char *whole)
{
    size_t count = 0;

    for (; *whole; whole++)
        count += *whole == '\n';
    return count;
}

int check_client(const char *name, const char *client_name, int64_t now)
{
    struct tidegate_monitor *handle = tidegate_monitor_open(host.library, name);
    const struct tidegate_client client = {.size = sizeof client, .name = client_name};
    struct tidegate_permit permit = {.size = sizeof permit};
    int result = tidegate_monitor_check(handle, now, &client, &permit, &host.error);

    tidegate_monitor_close(handle);
    return result ? -result : (int)permit.permission;
}

struct tidegate_grant pace_client(int64_t now, struct tidegate_client client)
{
    struct tidegate_monitor *handle = tidegate_monitor_open(host.library, "m");
    struct tidegate_grant grant = {.size = sizeof grant};

    client.size = sizeof client;
    int result = tidegate_monitor_pace(handle, now, &client, &grant, &host.error);
    tidegate_monitor_close(handle);
    assert_int_equal(result, TIDEGATE_OK);
    return grant;
}
