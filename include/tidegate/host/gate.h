/* What gates of every kind share. */
#ifndef TIDEGATE_HOST_GATE_H
#define TIDEGATE_HOST_GATE_H

#include <tidegate/host/library.h>

/* Stands for a name, so it stays valid through reloads that add or drop that gate. Threads may
 * share one. A call fails with TIDEGATE_NOT_FOUND while the file does not define the gate, and
 * with TIDEGATE_BAD_REQUEST while it is of another kind than the call's. */
struct tidegate_gate;

/* One printable line for people. */
struct tidegate_explanation {
    char text[768];
};

/* Succeeds whether or not the file defines `name` yet. NULL means no memory. [thread-safe] */
TIDEGATE_API struct tidegate_gate *tidegate_gate_open(struct tidegate *library, const char *name);

/* Ends the handle, not the gate. Accepts NULL. [one-thread] */
TIDEGATE_API void tidegate_gate_close(struct tidegate_gate *gate);

/* A constant string, as the file spells it. NULL while the file does not define the gate.
 * [thread-safe] */
TIDEGATE_API const char *tidegate_gate_kind(struct tidegate_gate *gate);

#endif
