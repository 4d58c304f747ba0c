/* The reply to an instant query, from Prometheus or a server with the same API. */
#ifndef CLI_SERVE_PROMQL_H
#define CLI_SERVE_PROMQL_H

#include "io/capture.h"
#include "serve/observation.h"
#include "util/arena.h"

#include <tidegate/base.h>

#define PROMQL_PATH "/api/v1/query"

/* Gives the series of a vector, or a scalar as one series, allocated in the arena. Fails if there
 * is none. If one is unusable or the server warns, the result is partial and `cause` says why.
 * A NaN is only counted, since the source decides what it means.
 *
 * No series has a stamp. The reply's is when the query was evaluated, and the samples behind it
 * may be minutes older. */
bool promql_read(const struct capture *reply, struct arena *, struct observations *,
                 struct tidegate_error *cause);

/* If the reply holds the server's own words for a failure, puts them in `cause` and is true. */
bool promql_quote_error(const struct capture *reply, struct tidegate_error *cause);

#endif
