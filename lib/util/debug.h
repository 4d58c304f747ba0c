/* Assertions that only a Debug build makes. They do not follow NDEBUG, because a distribution's
 * build leaves that unset, and the library must never abort its host. */
#ifndef LIB_UTIL_DEBUG_H
#define LIB_UTIL_DEBUG_H

#include <assert.h>
#include <errno.h>
#include <pthread.h>

#ifdef TIDEGATE_DEBUG
#define debug_assert(condition) assert(condition)
#else
#define debug_assert(condition) ((void)sizeof(condition))
#endif

/* A mutex does not say who holds it, so this also passes while another thread does. */
#define assert_locked(mutex) debug_assert(pthread_mutex_trylock(mutex) == EBUSY)

#endif
