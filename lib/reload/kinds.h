/* The list of every kind of instance. A new kind is added here. */
#ifndef LIB_RELOAD_KINDS_H
#define LIB_RELOAD_KINDS_H

#include "core/kind.h"

extern const struct section_state_type section_states[SECTION_COUNT];
extern const struct kind *const kinds[]; /* ends with NULL */

/* `name` is NULL outside the gates. */
const struct kind *kind_find(enum section, const char *name);

#endif
