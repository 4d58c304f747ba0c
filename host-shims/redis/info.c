#include "info.h"

#include "shim.h"

static void write_library(struct info_section *section)
{
    struct tidegate_status status = {.size = sizeof status};

    (void)tidegate_status(shim.library, &status);
    redis.InfoAddFieldLongLong(section, "generation", (long long)status.generation);
    redis.InfoAddFieldCString(section, "plugin", status.plugin);
    redis.InfoAddFieldLongLong(section, "failed_reloads", (long long)status.failed_reloads);
    redis.InfoAddFieldCString(section, "last_reload_status",
                              status.last_reload.code ? "err" : "ok");
}

static void write_monitor(struct info_section *section)
{
    struct tidegate_monitor_status status = {.size = sizeof status};

    if (tidegate_monitor_status(shim.monitor, TIDEGATE_NOW, &status, NULL))
        return;
    redis.InfoAddFieldLongLong(section, "limit", status.limit);
    redis.InfoAddFieldCString(section, "action", tidegate_action_name(status.action));
    redis.InfoAddFieldDouble(section, "wait_ms", status.signals[0].raw.value);
    redis.InfoAddFieldDouble(section, "busy_ms", status.signals[0].busy);
}

/* No free text goes here, since clients split INFO's values at commas and equals signs. */
void info_write(struct info_section *section, int for_crash_report)
{
    /* A crash report is written from a signal handler, perhaps with a lock of the library's held.
     * The script debugger's child has no library. */
    if (for_crash_report || !shim.library || redis.InfoAddSection(section, "") != API_OK)
        return;
    write_library(section);
    write_monitor(section);
    EACH_JOB_KIND (kind)
        (*kind)->write_info(section);
}

void info_publish(void *unused, void (*add)(void *sink, const struct tidegate_sample *), void *sink)
{
    (void)unused;
    EACH_JOB_KIND (kind)
        if ((*kind)->publish)
            (*kind)->publish(add, sink);
}
