#include "fleet/lease.h"

#include "util/monotonic.h"

#include <sys/param.h>

int lease_keep(struct lease *lease, struct etcd *etcd, int64_t ttl_ms, struct tidegate_error *error)
{
    /* etcd counts from when the request arrives, which is later. */
    int64_t asked_at = monotonic_ms();
    int64_t granted_ms = 0;

    if (lease->id && asked_at < lease->renew_at)
        return TIDEGATE_OK;
    int result =
        lease->id ? etcd_lease_renew(etcd, lease->id, &granted_ms, error) : TIDEGATE_NOT_FOUND;
    if (result == TIDEGATE_NOT_FOUND) {
        *lease = (struct lease){.useful_at = asked_at};
        result = etcd_lease_grant(etcd, ttl_ms, &lease->id, &granted_ms, error);
    }
    if (result) {
        lease->useful_at = monotonic_ms();
        return result;
    }
    granted_ms = MIN(granted_ms, ttl_ms);
    /* The margin covers clocks that run at different rates, and an actuator's time to act. */
    lease->sure_until = asked_at + granted_ms - granted_ms / 10;
    lease->renew_at = asked_at + granted_ms / 5;
    return TIDEGATE_OK;
}

void lease_note_round(struct lease *lease, bool has_succeeded, int64_t ttl_ms)
{
    if (has_succeeded)
        lease->useful_at = monotonic_ms();
    else if (monotonic_ms() - lease->useful_at > ttl_ms)
        *lease = (struct lease){0};
}
