/* One verdict for the fleet: etcd as the library's arbiter. <tidegate/host/arbiter.h> has the
 * rules, and verdicts_table.h the keys.
 *
 * A request's own worker waits for etcd, with no lock held. The news is fetched and stored on
 * another thread than the rounds', so that neither a long history nor the disk can cost the lease.
 */
#ifndef CLI_FLEET_VERDICTS_H
#define CLI_FLEET_VERDICTS_H

#include "fleet/fleet_state.h"

/* Before any other thread calls the library. NULL means no memory. */
struct verdicts *verdicts_open(struct fleet *);
/* Once no request is being answered and the rounds have ended. */
void verdicts_close(struct verdicts *);

/* It does not wait. */
void verdicts_follow(struct fleet *, const struct round *);

#endif
