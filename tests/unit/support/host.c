#include "support/test.h"

#include <inttypes.h>
#include <pthread.h>

struct host host;

static void record_line(void *context, enum tidegate_log_level level, const char *message)
{
    static const char *const levels[] = {"error", "warning", "info"};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    (void)context;
    pthread_mutex_lock(&lock);
    size_t used = strlen(host.log);
    snprintf(host.log + used, sizeof host.log - used, "%s: %s\n", levels[level], message);
    pthread_mutex_unlock(&lock);
}

void host_reset(void)
{
    host = (struct host){
        .options = {.size = sizeof host.options, .config_path = CONFIG_FILE, .log = record_line},
    };
}

void stop(void)
{
    tidegate_close(host.library);
    host.library = NULL;
}

int try_start(const char *config)
{
    stop();
    if (config)
        write_file(host.options.config_path, config);
    host.library = tidegate_open(&host.options, &host.error);
    return host.error.code;
}

int try_reload(const char *config)
{
    if (config)
        write_file(host.options.config_path, config);
    host.error = (struct tidegate_error){0};
    return tidegate_reload(host.library, &host.error);
}

void start(const char *config)
{
    if (try_start(config))
        fail_test("the start was refused: %s", host.error.message);
}

void reload(const char *config)
{
    uint64_t before = current_status().generation;

    if (try_reload(config))
        fail_test("the reload was refused: %s", host.error.message);
    assert_int_equal(current_status().generation, before + 1);
}

void expect_refusal(const char *config, const char *reason)
{
    struct tidegate_status before = current_status();
    const char *settings = before.generation ? describe() : "";

    if (try_reload(config) == TIDEGATE_OK)
        fail_test("accepted, not refused for \"%s\": %.400s", reason, config ? config : "");
    expect_text(host.error.message, reason);
    assert_int_equal(host.error.code, TIDEGATE_BAD_CONFIG);

    struct tidegate_status after = current_status();
    assert_int_equal(after.generation, before.generation);
    assert_int_equal(after.failed_reloads, before.failed_reloads + 1);
    assert_string_equal(after.last_reload.message, host.error.message);
    assert_string_equal(after.generation ? describe() : "", settings);
}

struct tidegate_status current_status(void)
{
    struct tidegate_status status = {.size = sizeof status};

    assert_int_equal(tidegate_status(host.library, &status), TIDEGATE_OK);
    return status;
}

const char *describe(void)
{
    return keep(tidegate_describe(host.library));
}

struct tidegate_pace tick_with(const char *monitor, int64_t now, struct tidegate_readings readings)
{
    struct tidegate_monitor *handle = tidegate_monitor_open(host.library, monitor);
    struct tidegate_pace pace = {.size = sizeof pace};
    struct tidegate_error error;

    readings.size = sizeof readings;
    int result = tidegate_monitor_tick(handle, now, &readings, &pace, &error);
    tidegate_monitor_close(handle);
    if (result)
        fail_test("the tick failed: %s", error.message);
    return pace;
}

struct tidegate_pace tick(const char *monitor, int64_t now, double signal)
{
    return tick_with(monitor, now, (struct tidegate_readings){.signal = {true, signal}});
}

void expect_pace_at(struct tidegate_pace pace, const char *action, int64_t limit, int line)
{
    if (strcmp(tidegate_action_name(pace.action), action) != 0 || pace.limit != limit)
        fail_test("line %d: expected %s at %" PRId64 ", and got %s at %" PRId64, line, action,
                  limit, tidegate_action_name(pace.action), pace.limit);
}
