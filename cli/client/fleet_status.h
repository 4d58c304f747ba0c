/* The part of `tidegate status` that is about a fleet. Each accepts NULL, for no fleet. */
#ifndef CLI_CLIENT_FLEET_STATUS_H
#define CLI_CLIENT_FLEET_STATUS_H

#include "requests/json_tree.h"

void fleet_status_print(const struct json *fleet);
bool fleet_status_needs_attention(const struct json *fleet);

#endif
