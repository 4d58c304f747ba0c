#include "support/no_memory.h"

#include "support/test.h"
#include "util/arena.h"

#include <errno.h>

static long until_failure; /* none fails while it is 0 */
static long failures;

void memory_break(long nth)
{
    until_failure = nth;
}

bool memory_mend(void)
{
    bool has_failed = !until_failure;

    until_failure = 0;
    return has_failed;
}

int memory_report(void **state)
{
    (void)state;
    print_message("%ld allocations were failed\n", failures);
    return 0;
}

static bool fails_now(void)
{
    if (!until_failure || --until_failure)
        return false;
    failures++;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, parameters, arguments)                                                    \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type failing_##name parameters __asm__("__wrap_" #name);                                       \
    type failing_##name parameters                                                                 \
    {                                                                                              \
        return fails_now() ? NULL : real_##name arguments;                                         \
    }

WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *block, size_t size), (block, size))
WRAP(void *, reallocarray, (void *block, size_t count, size_t size), (block, count, size))
WRAP(char *, strdup, (const char *original), (original))
WRAP(FILE *, fopencookie, (void *cookie, const char *mode, cookie_io_functions_t calls),
     (cookie, mode, calls))
WRAP(void *, tsearch, (const void *key, void **root, comparison_fn_t order), (key, root, order))
WRAP(void *, arena_allocate, (struct arena * arena, size_t size), (arena, size))
WRAP(void *, arena_reserve, (struct arena * arena, size_t size), (arena, size))
WRAP(void *, arena_array, (struct arena * arena, size_t count, size_t size), (arena, count, size))
WRAP(char *, arena_copy, (struct arena * arena, const char *original), (arena, original))
WRAP(char *, arena_copy_bytes, (struct arena * arena, const char *original, size_t length),
     (arena, original, length))

int failing_asprintf(char **made, const char *format, ...) __asm__("__wrap_asprintf")
    TIDEGATE_PRINTF(2, 3);

int failing_asprintf(char **made, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = fails_now() ? -1 : vasprintf(made, format, arguments);
    va_end(arguments);
    return length;
}
