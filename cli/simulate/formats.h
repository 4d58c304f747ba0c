/* One reader for each format of recording. Faults go to `lines`. */
#ifndef CLI_SIMULATE_FORMATS_H
#define CLI_SIMULATE_FORMATS_H

#include "requests/json_tree.h"
#include "simulate/recording.h"

enum {
    RECORDING_JSON_MAX = 16 << 20
};

void read_csv(struct recording *, struct lines *);
void read_json(struct recording *, struct lines *);
void read_prometheus(struct recording *, struct lines *, const struct json *series_list);

#endif
