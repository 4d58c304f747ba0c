#include "fleet/compaction.h"

#include "run/byte_size.h"
#include "serve/log.h"
#include "util/monotonic.h"

#include <inttypes.h>
#include <string.h>

enum {
    WARNING_INTERVAL_MS = 3600 * 1000
};

/* The newest revision that is known to be that old, or 0. */
static int64_t revision_at(const struct compaction *compaction, int64_t time_ms)
{
    for (size_t index = 0; index <= COMPACTION_CHECKS; index++)
        if (compaction->marks[index].at_ms <= time_ms)
            return compaction->marks[index].revision;
    return 0;
}

static int compact_if_large(struct etcd *etcd, struct history_limits limits, int64_t revision,
                            struct tidegate_error *error)
{
    double bytes = 0;
    int result = etcd_bytes_in_use(etcd, &bytes, error);

    if (result || !(bytes > (double)limits.compact_at_bytes))
        return result;
    result = etcd_compact(etcd, revision, error);
    if (!result)
        serve_log(TIDEGATE_LOG_INFO,
                  "etcd uses %s, which is over compact_at: compacted its history before revision "
                  "%" PRId64 ", keeping at least the last %s",
                  byte_size_format(bytes).text, revision, duration_format(limits.keep_ms).text);
    /* Another leader, or etcd itself, got there first. */
    return result == TIDEGATE_CONFLICT ? TIDEGATE_OK : result;
}

void compaction_advance(struct compaction *compaction, struct etcd *etcd, int64_t revision)
{
    const struct history_limits limits = etcd_history_limits(etcd);
    struct revision_mark *marks = compaction->marks;
    struct tidegate_error error = {0};
    int64_t now = monotonic_ms();

    /* etcd has been restored from a backup. */
    if (revision < marks->revision)
        *compaction = (struct compaction){0};
    if (marks->revision && (now - marks->at_ms) * COMPACTION_CHECKS < limits.keep_ms)
        return;
    memmove(marks + 1, marks, COMPACTION_CHECKS * sizeof *marks);
    *marks = (struct revision_mark){now, revision};

    int64_t old_revision = revision_at(compaction, now - limits.keep_ms);
    if (!limits.compact_at_bytes || !old_revision ||
        !compact_if_large(etcd, limits, old_revision, &error) || now < compaction->quiet_until_ms)
        return;
    compaction->quiet_until_ms = now + WARNING_INTERVAL_MS;
    serve_log(TIDEGATE_LOG_WARNING,
              "cannot keep etcd from filling up; if this lasts, start it with "
              "--auto-compaction-retention and set compact_at to \"0\": %s",
              error.message);
}
