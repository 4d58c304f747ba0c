/* Maintenance runs as a table, for `tidegate ops` and `status`. */
#ifndef CLI_CLIENT_RUNS_H
#define CLI_CLIENT_RUNS_H

#include "output/table.h"
#include "requests/json_tree.h"

#define RUNS_TABLE ((struct table){{"GATE", "RUN", "STATE", "RESOURCE", "UPDATED", "WHY"}})

void runs_table_add(struct table *, const char *gate, const struct json *run);

#endif
