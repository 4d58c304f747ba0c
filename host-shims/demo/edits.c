#include "edits.h"

#include "daemon.h"
#include "failure.h"
#include "latencies.h"
#include "path.h"
#include "screen.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DRAFT_FILE CONFIG_FILE ".new"
#define NEXT_POLICY "classic-next.so"

struct edit {
    int after_sample;
    const char *story;
    const char *plugin;
    double ceiling; /* as a share of the server's time */
    const char *ramp_down_key;
};

static const struct edit first_file = {0, NULL, "classic", 0.3, "ramp_down"};

static const struct edit script[] = {
    {11, "raises max_limit", "classic", 0.9, "ramp_down"},
    {16, "misspells a key", "classic", 0.9, "ramp_dwon"},
    {26, "mends it, and sets plugin = \"./" NEXT_POLICY "\"", "./" NEXT_POLICY, 0.9, "ramp_down"},
};

/* By rename, so that the daemon never reads half a file. */
TIDEGATE_PRINTF(2, 3)
static bool save(struct tidegate_error *error, const char *format, ...)
{
    FILE *draft = fopen(DRAFT_FILE, "we");
    va_list arguments;

    if (!draft)
        return failure(error, "cannot write " DRAFT_FILE ": %m");
    va_start(arguments, format);
    int written = vfprintf(draft, format, arguments);
    va_end(arguments);
    if (fclose(draft) || written < 0 || rename(DRAFT_FILE, CONFIG_FILE))
        return failure(error, "cannot write " CONFIG_FILE ": %m");
    return true;
}

static bool save_paced(const struct edit *edit, const struct calibration *speed,
                       struct tidegate_error *error)
{
    return save(error,
                "plugin = \"%s\";\n"
                "monitors = {\n"
                "  backfill = {\n"
                "    enabled = true;\n"
                "    limit = %" PRId64 ";\n"
                "    min_limit = %" PRId64 ";\n"
                "    max_limit = %" PRId64 ";\n"
                "    healthy = %g;\n"
                "    busy = %g;\n"
                "    ramp_up = %" PRId64 ";\n"
                "    %s = %" PRId64 ";\n"
                "  };\n"
                "};\n",
                edit->plugin, calibration_limit(speed, 0.15), calibration_limit(speed, 0.02),
                calibration_limit(speed, edit->ceiling), LATENCY_BOUND_MS / 10,
                LATENCY_BOUND_MS / 5, calibration_limit(speed, 0.015), edit->ramp_down_key,
                calibration_limit(speed, 0.08));
}

static bool link_next_policy(struct tidegate_error *error)
{
    char *program = realpath("/proc/self/exe", NULL);
    char *policy = program ? path_beside(program, "../lib/demo/" NEXT_POLICY) : NULL;
    bool linked = (policy && !access(policy, R_OK) && !symlink(policy, NEXT_POLICY)) ||
                  failure(error, "cannot use %s: %m", policy ? policy : NEXT_POLICY);

    free(policy);
    free(program);
    return linked;
}

bool edits_begin(const struct calibration *speed, struct tidegate_error *error)
{
    return link_next_policy(error) && save_paced(&first_file, speed, error);
}

bool edits_after_sample(const struct calibration *speed, int number, struct tidegate_error *error)
{
    for (size_t i = 0; i < sizeof script / sizeof *script; i++) {
        if (script[i].after_sample != number)
            continue;
        screen_say(STYLE_NOTE, "operator: %s", script[i].story);
        return save_paced(&script[i], speed, error);
    }
    return true;
}

bool edits_fix_limit(int64_t limit, struct tidegate_error *error)
{
    screen_say(STYLE_NOTE, "operator: sets enabled = false and limit = %" PRId64, limit);
    return save(error,
                "plugin = \"./" NEXT_POLICY "\";\n"
                "monitors = { backfill = { enabled = false; limit = %" PRId64 "; }; };\n",
                limit);
}
