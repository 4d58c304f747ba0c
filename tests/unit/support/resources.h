/* What the process holds, for tests about growth. */
#ifndef SUPPORT_RESOURCES_H
#define SUPPORT_RESOURCES_H

#include <stddef.h>

/* Bytes allocated and not freed, by a sanitizer's count if there is one. */
size_t heap_in_use(void);
size_t open_descriptors(void);

/* Lines of /proc/self/maps that hold `part`. */
size_t mappings_of(const char *part);

#endif
