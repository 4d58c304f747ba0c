#include "core_wait.h"

#include <fcntl.h>
#include <storage/fd.h>
#include <unistd.h>

static int open_statistics(void)
{
    if (!AcquireExternalFD())
        return -1;
    int descriptor = open("/proc/self/schedstat", O_RDONLY | O_CLOEXEC);

    if (descriptor < 0)
        ReleaseExternalFD();
    return descriptor;
}

int64 core_wait_so_far(void)
{
    static bool has_tried;
    static int descriptor;
    char line[80] = "";

    if (!has_tried)
        descriptor = open_statistics();
    has_tried = true;
    if (descriptor < 0 || pread(descriptor, line, sizeof line - 1, 0) <= 0)
        return 0;
    /* Nanoseconds on a core, then waiting for one. */
    const char *waiting = strchr(line, ' ');
    return waiting ? strtoll(waiting, NULL, 10) / 1000 : 0;
}
