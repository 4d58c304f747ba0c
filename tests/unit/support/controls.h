/* An operator's calls on the monitor named m. */
#ifndef SUPPORT_CONTROLS_H
#define SUPPORT_CONTROLS_H

#include <tidegate/host.h>

enum {
    UNTIL_RESUMED = 0
};

/* These leave a refusal in `host.error`. */
int try_set_limit(int64_t now, int64_t limit, int64_t duration, const char *reason);
int try_resume(int64_t now, const char *reason);
/* These expect success. */
void set_limit(int64_t now, int64_t limit, int64_t duration, const char *reason);
void resume(int64_t now, const char *reason);

struct tidegate_monitor_status monitor_status(int64_t now);

/* A client's enum tidegate_permission, or minus the result if the call fails. */
int check_client(const char *name, const char *client_name, int64_t now);
/* Expects success. It sets the client's `size`. */
struct tidegate_grant pace_client(int64_t now, struct tidegate_client);

/* A line per entry, each ended by \n: "AT ACTION LIMIT" for a tick, and
 * "AT EVENT LIMIT[ for DURATION]: REASON" for the rest. */
const char *history(void);
size_t count_lines(const char *whole);

#endif
