/* Evidence from a monitor's minutes, or from a recording. Each call returns an exit code, with any
 * reason on stderr. */
#ifndef CLI_SUGGEST_INPUTS_H
#define CLI_SUGGEST_INPUTS_H

#include "requests/json_tree.h"
#include "simulate/recording.h"
#include "suggest/evidence.h"

/* `answer` is that of `history` with "minutes":true. Guards are left out. */
int evidence_from_minutes(struct evidence *, const struct json *answer);

/* The evidence already has its signals, and the recording has a field of each one's name. */
int evidence_from_recording(struct evidence *, const struct recording *);

#endif
