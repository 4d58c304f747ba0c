/* The configuration file, which sets up all three hooks. */
#ifndef MIGRATION_CONFIG_H
#define MIGRATION_CONFIG_H

#include <tidegate/base.h>

#define CONFIG_FILE "tidegate.conf"
#define MONITOR_NAME "backfill"
#define GATE_NAME "caught-up"
#define ROUTER_NAME "orders"
#define CUTOVER_ID "move-orders"

/* What depends on the machine's speed, or changes during the demo. */
struct config {
    bool is_adaptive;
    bool is_paced;
    int64_t limit;
    int64_t min_limit;
    int64_t max_limit;
    double busy;
    int64_t ramp_up;
    int64_t ramp_down;
    const char *ramp_down_key;
    int64_t allowed_lag;
    int64_t settle_ms;
};

bool config_save(const struct config *, struct tidegate_error *);

#endif
