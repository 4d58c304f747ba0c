/* The file's `serve` group. */
#ifndef CLI_SERVE_SETTINGS_H
#define CLI_SERVE_SETTINGS_H

#include "fleet/settings.h"
#include "input/small_file.h"
#include "serve/job.h"
#include "serve/sockets.h"

#define SERVE_GROUP "serve"

extern const struct tidegate_setting serve_settings[];

/* What a reload has prepared, until it is committed or the next one replaces it. */
struct serve_plan {
    char *socket; /* as seen from the configuration's folder */
    bool uses_tcp;
    struct tcp_address tcp;
    struct token token;      /* empty when there is none */
    struct token pace_token; /* likewise */
    struct job *jobs;
    struct fleet_plan fleet;
};

/* `running` is NULL at start. Free `plan` even on failure. */
int serve_plan_prepare(struct tidegate_prepare *, const char *config_path,
                       const struct serve_plan *running, struct serve_plan *plan);
void serve_plan_free(struct serve_plan *);

/* The socket's path as seen from the configuration's folder, for the caller to free. `settings`
 * may be NULL for the default. */
char *serve_socket_path(const char *config_path, const struct tidegate_value *settings);
bool serve_joins_fleet(const struct tidegate_value *settings);

#endif
