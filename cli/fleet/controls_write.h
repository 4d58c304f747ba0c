/* Writing controls to etcd, on the rounds' thread. */
#ifndef CLI_FLEET_CONTROLS_WRITE_H
#define CLI_FLEET_CONTROLS_WRITE_H

#include "fleet/controls_state.h"

/* Passes on this member's own controls, and then carries out the proposals. `sequence` is the
 * revision of KEY_SEQUENCE that the subjects reflect. Call it without the controls' lock. */
void controls_write(struct fleet *, struct arena *, int64_t sequence);

#endif
