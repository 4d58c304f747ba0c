/* Putting controls in force in this member's library. Each call needs the controls' lock. */
#ifndef CLI_FLEET_CONTROLS_LOCAL_H
#define CLI_FLEET_CONTROLS_LOCAL_H

#include "fleet/controls_state.h"

/* `backend` is NULL for a monitor. The second makes one if need be, and NULL means no memory. */
struct subject *subject_find(struct controls *, const char *name, const char *backend);
struct subject *subject_add(struct controls *, const char *name, const char *backend);

/* What the library has in force. It fails with TIDEGATE_NOT_FOUND if the file lacks the subject. */
int subject_read(struct fleet *, const struct subject *, struct control *, struct tidegate_error *);

/* For a close, TIDEGATE_STORE_FAILED means that it is in force but not stored. */
int subject_apply(struct fleet *, const struct subject *, const struct control *,
                  struct tidegate_error *);

/* From now on this member holds to the control, and tries to pass it on. */
void subject_take_own(struct subject *, const struct control *);

/* Brings the library into line with the subject, if that needs a check. False if that failed. */
bool subject_enforce(struct fleet *, struct subject *);

#endif
