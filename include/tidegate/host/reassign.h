/* Moving a partition between replicas. The host keeps the partition. */
#ifndef TIDEGATE_HOST_REASSIGN_H
#define TIDEGATE_HOST_REASSIGN_H

#include <tidegate/host/gate.h>
#include <tidegate/reassign.h>

/* Replaces `partition` with what follows from the event. On failure it is left as it was.
 * [thread-safe] */
TIDEGATE_API int tidegate_reassign(struct tidegate_gate *gate,
                                   const struct tidegate_reassignment *event,
                                   struct tidegate_partition *partition,
                                   struct tidegate_error *error);

/* Constant strings, or NULL past the last value. [thread-safe] */
TIDEGATE_API const char *tidegate_storage_name(uint32_t storage);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_reassign_event_name(uint32_t event);

#endif
