/* What a command says of a control that it has set on a member of a fleet. */
#ifndef CLI_CLIENT_FLEET_ANSWER_H
#define CLI_CLIENT_FLEET_ANSWER_H

#include "requests/json_tree.h"

/* Whether etcd has the control, so that no restart ends it. */
bool fleet_answer_is_shared(const struct json *answer);

/* Says which members lack it, and returns an exit code. With no fleet it says nothing. */
int fleet_answer_report(const struct json *answer);

#endif
