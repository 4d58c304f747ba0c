/* What `tidegate route` can say. Each prints for people if `out` is NULL, and otherwise adds
 * fields to the object that `out` is in. They print any failure, and return an exit code. */
#ifndef CLI_ROUTE_REPORTS_H
#define CLI_ROUTE_REPORTS_H

#include "route/preview.h"

#include <tidegate/host/writer.h>

/* `pairs` are NAME=VALUE, and end with NULL. It cuts them apart in place. */
int report_request(const struct preview *, char **pairs, struct tidegate_writer *out);

/* `other` may be NULL. */
int report_sample(const struct preview *, const struct preview *other, const char *path,
                  struct tidegate_writer *out);

#endif
