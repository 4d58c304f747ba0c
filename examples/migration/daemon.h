/* The daemon's hold on libtidegate: opens it, and reloads when the file changes. */
#ifndef MIGRATION_DAEMON_H
#define MIGRATION_DAEMON_H

#include <tidegate/host.h>

struct daemon {
    struct tidegate *library;
    struct tidegate_monitor *monitor;
    struct tidegate_gate *gate;
    struct tidegate_router *router;
    int changes; /* inotify: readable when something in the folder has been replaced */
};

/* The daemon needs closing even if this fails. */
bool daemon_open(struct daemon *, struct tidegate_error *);
void daemon_close(struct daemon *);

/* Reloads if the file has changed, and logs the result. It never waits. */
void daemon_notice_changes(struct daemon *);

struct tidegate_status daemon_status(const struct daemon *);

#endif
