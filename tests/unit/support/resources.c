#include "support/test.h"

#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>

/* glibc counts the freed chunks in a thread's cache as in use, and how many it holds depends on
 * which thread happened to free what. A full cache is always the same size. */
static void fill_thread_cache(void)
{
    enum {
        SMALLEST = 24,
        STEP = 16,
        CLASSES = 64,
        /* A class holds 7, but a request may be served from the next one up. */
        CHUNKS = 64,
    };
    void *volatile chunks[CHUNKS];

    for (size_t step = 0; step < CLASSES; step++) {
        for (size_t index = 0; index < CHUNKS; index++)
            chunks[index] = malloc(SMALLEST + step * STEP);
        for (size_t index = 0; index < CHUNKS; index++)
            free(chunks[index]);
    }
}

size_t heap_in_use(void)
{
    union {
        void *symbol;
        size_t (*call)(void);
    } sanitizer = {dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes")};

    if (sanitizer.symbol)
        return sanitizer.call();
    fill_thread_cache();
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

size_t open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;

    if (!folder)
        fail_test("cannot list descriptors: %m");
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        count += *entry->d_name != '.';
    closedir(folder);
    return count - 1;
}

size_t mappings_of(const char *part)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[8192];
    size_t count = 0;

    if (!maps)
        fail_test("cannot list mappings: %m");
    while (fgets(line, sizeof line, maps))
        count += strstr(line, part) != NULL;
    assert_int_equal(fclose(maps), 0);
    return count;
}
