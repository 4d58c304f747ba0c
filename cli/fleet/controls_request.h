/* An operator's request to a member. These are the dispatcher's hooks, for any thread. */
#ifndef CLI_FLEET_CONTROLS_REQUEST_H
#define CLI_FLEET_CONTROLS_REQUEST_H

#include "fleet/fleet_state.h"

#include <tidegate/host/requests.h>

/* Sets the control on the fleet, and adds `fleet` to the answer. It waits under 2 s for etcd. */
int controls_request(struct fleet *, const struct tidegate_control *, struct tidegate_writer *,
                     struct tidegate_error *);

/* Whether etcd has the monitor's manual limit. */
bool controls_keep_limit(struct fleet *, const char *monitor);

#endif
