#include "daemon.h"

#include "config.h"
#include "failure.h"
#include "screen.h"

#include <inttypes.h>
#include <stdalign.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

struct tidegate_status daemon_status(const struct daemon *daemon)
{
    struct tidegate_status status = {.size = sizeof status};

    tidegate_status(daemon->library, &status);
    return status;
}

static void log_generation(const struct daemon *daemon, enum style style, const char *verb)
{
    struct tidegate_status status = daemon_status(daemon);

    screen_say(style, "daemon: %s generation %" PRIu64 ", policy %s %s", verb, status.generation,
               status.plugin, status.version);
}

bool daemon_open(struct daemon *daemon, struct tidegate_error *error)
{
    const struct tidegate_options options = {.size = sizeof options, .config_path = CONFIG_FILE};

    /* The folder, not the file: editors replace a file by renaming another over it. */
    *daemon = (struct daemon){.changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    if (daemon->changes < 0 ||
        inotify_add_watch(daemon->changes, ".", IN_CLOSE_WRITE | IN_MOVED_TO) < 0)
        return failure(error, "cannot watch " CONFIG_FILE ": %m");
    daemon->library = tidegate_open(&options, error);
    if (!daemon->library || error->code != TIDEGATE_OK)
        return false;
    daemon->monitor = tidegate_monitor_open(daemon->library, MONITOR_NAME);
    daemon->gate = tidegate_gate_open(daemon->library, GATE_NAME);
    daemon->router = tidegate_router_open(daemon->library, ROUTER_NAME);
    if (!daemon->monitor || !daemon->gate || !daemon->router)
        return failure(error, "out of memory");
    log_generation(daemon, STYLE_GOOD, "loaded");
    return true;
}

void daemon_close(struct daemon *daemon)
{
    tidegate_close(daemon->library);
    if (daemon->changes >= 0)
        close(daemon->changes);
}

static bool config_has_changed(int changes)
{
    alignas(struct inotify_event) char events[4096];
    bool changed = false;
    ssize_t length = 0;

    while ((length = read(changes, events, sizeof events)) > 0) {
        for (const char *at = events; at < events + length;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            changed |= event->len && !strcmp(event->name, CONFIG_FILE);
            at += sizeof *event + event->len;
        }
    }
    return changed;
}

void daemon_notice_changes(struct daemon *daemon)
{
    struct tidegate_error error;

    if (tidegate_upkeep(daemon->library))
        log_generation(daemon, STYLE_GOOD, "loaded");
    if (!config_has_changed(daemon->changes))
        return;
    if (tidegate_reload(daemon->library, &error) == TIDEGATE_OK) {
        log_generation(daemon, STYLE_GOOD, "loaded");
        return;
    }
    screen_say(STYLE_BAD, "daemon: refused %s", error.message);
    log_generation(daemon, STYLE_BAD, "still on");
}
