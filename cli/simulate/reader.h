/* Reading a recording from a file, in whichever format it has. */
#ifndef CLI_SIMULATE_READER_H
#define CLI_SIMULATE_READER_H

#include "requests/json_tree.h"
#include "simulate/recording.h"

enum {
    RECORDING_JSON_MAX = 16 << 20
};

/* "-" is stdin. Free the recording even if this fails. */
bool recording_read(struct recording *, const char *path, struct tidegate_error *);

/* One for each format. Faults go to `lines`. */
void read_csv(struct recording *, struct lines *);
void read_json(struct recording *, struct lines *);
void read_prometheus(struct recording *, struct lines *, const struct json *series_list);

/* Whether this is the name of an event in a history, other than a tick. */
bool is_operator_event(const char *event);

/* `value` is NULL where the row or series has none. */
bool filter_accepts(const struct filter *, const char *value);

#endif
