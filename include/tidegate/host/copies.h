/* Telling a member's own stored controls from its copies of the fleet's. Since 1.1.
 *
 * After a restart, a pause in the store may be one that the fleet has yet to hear of, or one that
 * the fleet has since resumed. So the host marks each control that the fleet also has.
 *
 * `name` is a monitor's, with a NULL `backend`, or a router's. */
#ifndef TIDEGATE_HOST_COPIES_H
#define TIDEGATE_HOST_COPIES_H

#include <tidegate/host/library.h>

/* Closed. */
enum tidegate_stored_control {
    TIDEGATE_STORED_NONE,
    TIDEGATE_STORED_OWN,
    TIDEGATE_STORED_COPY,
};

/* Marks the monitor's stored manual limit, or the backend's stored close. The next one is not
 * marked. With no `state_dir`, this succeeds and does nothing. [thread-safe] */
TIDEGATE_API int tidegate_mark_copy(struct tidegate *library, const char *name, const char *backend,
                                    struct tidegate_error *error);

/* Gives an enum tidegate_stored_control. If the store cannot be read that is TIDEGATE_STORED_OWN,
 * so that no pause is dropped. [thread-safe] */
TIDEGATE_API uint32_t tidegate_stored_control(struct tidegate *library, const char *name,
                                              const char *backend);

#endif
