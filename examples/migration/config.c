#include "config.h"

#include "failure.h"
#include "latencies.h"

#include <inttypes.h>
#include <stdio.h>

#define DRAFT_FILE CONFIG_FILE ".new"

static void write_monitor(FILE *file, const struct config *config)
{
    fprintf(file,
            "monitors = {\n"
            "  " MONITOR_NAME " = {\n"
            "    enabled = %s;\n"
            "    limit = %" PRId64 ";\n"
            "    min_limit = %" PRId64 ";\n"
            "    max_limit = %" PRId64 ";\n"
            "    busy = %g;\n",
            config->is_paced ? "true" : "false", config->limit, config->min_limit,
            config->max_limit, config->busy);
    if (!config->is_adaptive)
        fprintf(file,
                "    healthy = %g;\n"
                "    ramp_up = %" PRId64 ";\n"
                "    %s = %" PRId64 ";\n",
                LATENCY_BOUND_MS / 10, config->ramp_up, config->ramp_down_key, config->ramp_down);
    fputs("  };\n};\n", file);
}

static void write_gate(FILE *file, const struct config *config)
{
    fprintf(file,
            "state_dir = \"state\";\n"
            "gates = {\n"
            "  " GATE_NAME " = {\n"
            "    kind = \"cutover\";\n"
            "    unit = \"offsets\";\n"
            "    allowed_lag = %" PRId64 ";\n"
            "    settle = \"%" PRId64 "ms\";\n"
            "  };\n"
            "};\n",
            config->allowed_lag, config->settle_ms);
}

/* `new` starts as connecting, so that requests queue from the commit until the tail is drained.
 * The long timeout lets them outlast a demo that is suspended just then. */
static const char router[] =
    "routers = {\n"
    "  " ROUTER_NAME " = {\n"
    "    backends = { old = {}; new = { initial = \"connecting\"; }; };\n"
    "    rules = (\n"
    "      { after = { gate = \"" GATE_NAME "\"; id = \"" CUTOVER_ID "\"; }; to = \"new\"; },\n"
    "      { equals = { client = \"new-style\"; operation = \"tip\"; };\n"
    "        reject = \"only the new store can keep a tip\"; }\n"
    "    );\n"
    "    default = \"old\";\n"
    "    queue_timeout = \"1h\";\n"
    "  };\n"
    "};\n";

/* By rename, so that the daemon never reads half a file. */
bool config_save(const struct config *config, struct tidegate_error *error)
{
    FILE *draft = fopen(DRAFT_FILE, "we");

    if (!draft)
        return failure(error, "cannot write " DRAFT_FILE ": %m");
    fprintf(draft, "plugin = \"%s\";\n", config->is_adaptive ? "adaptive" : "classic");
    write_monitor(draft, config);
    write_gate(draft, config);
    fputs(router, draft);
    bool is_written = !ferror(draft);
    if (fclose(draft) || !is_written || rename(DRAFT_FILE, CONFIG_FILE))
        return failure(error, "cannot write " CONFIG_FILE ": %m");
    return true;
}
