/* The test's host: one library on one file, through the public API alone. */
#ifndef SUPPORT_HOST_H
#define SUPPORT_HOST_H

#include <tidegate/host.h>

#define CONFIG_FILE "test.conf"

/* A file with one enabled monitor, named m. */
#define MONITOR(keys) "monitors = { m = { enabled = true; " keys " }; };\n"

/* The same under the policy whose steps a test can count on. */
#define CLASSIC "plugin = \"classic\"; "
#define CLASSIC_MONITOR(keys) CLASSIC MONITOR(keys)

/* Any negative reading is a missing one. */
#define NO_SIGNAL (-1.0)

struct host {
    struct tidegate_options options; /* a test may change these before it starts */
    struct tidegate *library;
    struct tidegate_error error; /* of the last open or reload */
    char log[16384];             /* lines such as "warning: ..."; what does not fit is dropped */
};

extern struct host host;

void host_reset(void);
void stop(void);

/* Each of these first writes `config` to the file, unless it is NULL. */
int try_start(const char *config);
int try_reload(const char *config);
/* These two expect it to be accepted. */
void start(const char *config);
void reload(const char *config);
/* Expects a reload to be refused for `reason`, counted, and to leave the settings as they were. */
void expect_refusal(const char *config, const char *reason);

struct tidegate_status current_status(void);
const char *describe(void);

struct tidegate_pace tick_with(const char *monitor, int64_t now, struct tidegate_readings);
struct tidegate_pace tick(const char *monitor, int64_t now, double signal);

#define expect_pace(pace, action, limit) expect_pace_at((pace), (action), (limit), __LINE__)
void expect_pace_at(struct tidegate_pace, const char *action, int64_t limit, int line);

#endif
