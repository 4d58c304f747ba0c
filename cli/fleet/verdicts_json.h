/* A cut-over's record as its value in etcd, which has neither its id nor its version. */
#ifndef CLI_FLEET_VERDICTS_JSON_H
#define CLI_FLEET_VERDICTS_JSON_H

#include <tidegate/host/arbiter.h>
#include <tidegate/host/writer.h>

/* The text is the writer's. NULL means no memory. */
const char *verdict_to_json(struct tidegate_writer *, const struct tidegate_cutover_record *);

/* A malformed value gives a ruling that has no name. False means no memory. */
bool verdict_from_json(const char *value, struct tidegate_cutover_record *);

#endif
