/* Keeps our process group from being orphaned while the job shares it.
 *
 * A group is orphaned when no member has a parent elsewhere in its session, as when we are killed
 * or the script that started us ends. If a member is stopped just then, the kernel sends them all
 * SIGHUP, so a held job would die where a running one would not. The anchor is two idle processes:
 * a member of the group, and its parent in a group of its own. */
#ifndef CLI_RUN_ANCHOR_H
#define CLI_RUN_ANCHOR_H

#include "run/launch.h"

#include <sys/types.h>

/* It lasts until every copy of `lifeline`'s write end is closed. Returns the parent's id, or 0 if
 * there is no anchor, which the call below accepts. */
pid_t anchor_start(const struct launch *, const int lifeline[2]);

/* Lift it while the user has the job suspended, so that losing its shell hangs it up as usual. */
void anchor_set_lifted(pid_t anchor, bool is_lifted);

#endif
