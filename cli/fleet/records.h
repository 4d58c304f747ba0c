/* The values that members keep in etcd for one monitor, as JSON. A value that cannot be read counts
 * as one that allows no work. */
#ifndef CLI_FLEET_RECORDS_H
#define CLI_FLEET_RECORDS_H

#include "fleet/etcd.h"
#include "input/answer.h"

#include <tidegate/host/members.h>

/* Under KEY_SHARES. */
struct share_record {
    int64_t share;
    int64_t floor;
    /* The most that the member may still be using. It sets this to `share` once that is in force.
     */
    int64_t held;
    int64_t lowered_at; /* while the two differ; on the leader's monotonic clock */
};

/* Under KEY_LIMITS. */
struct limit_record {
    int64_t term; /* the revision at which its writer became the leader */
    int64_t limit;
    int64_t paced;
    const char *digest; /* that most members have */
    struct tidegate_member_readings readings;
};

/* An object; NULL if the pair is NULL or holds none. */
const struct json *record_parse(struct arena *, const struct etcd_pair *);
/* The writer's JSON, and a key. Each lives in the arena, and NULL means no memory. */
const char *record_text(struct arena *, struct tidegate_writer *);
const char *record_key(struct arena *, const char *format, ...) TIDEGATE_PRINTF(2, 3);
const char *share_key(struct arena *, int64_t lease, const char *monitor);

/* A monitor's part of a member's report. */
void report_write(struct tidegate_writer *, const char *monitor,
                  const struct tidegate_member_report *);
struct tidegate_member_readings report_readings(const struct json *);
struct tidegate_claim report_claim(const struct json *);

struct share_record share_record_parse(struct arena *, const struct etcd_pair *);
const char *share_record_text(struct arena *, const struct share_record *);

/* Its `term` is 0 if there is none. */
struct limit_record limit_record_parse(struct arena *, const struct etcd_pair *);
void limit_record_write(struct tidegate_writer *, const struct limit_record *);

#endif
