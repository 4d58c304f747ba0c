/* Finding a metric in a page of Prometheus text. */
#ifndef CLI_SERVE_EXPOSITION_H
#define CLI_SERVE_EXPOSITION_H

#include "serve/observation.h"
#include "util/arena.h"

#include <tidegate/settings.h>

/* Gives the series of `metric` that `labels` selects, allocated in the arena. Where `metric` is
 * "new|old", the first name with such a series counts. Fails if there is none. If one is unusable,
 * the result is partial, and `cause` says why unless it already holds a reason. */
bool exposition_find(const char *page, const char *metric, const struct tidegate_value *labels,
                     struct arena *, struct observations *, struct tidegate_error *cause);

/* Whether this is one bare name, or several joined by "|". */
bool exposition_are_names(const char *text);

/* What to tell a user whose page is JSON or HTML. NULL for any other. */
const char *exposition_wrong_format(const char *page);

#endif
