#include "core/library.h"

#include "util/error.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

static const char version[] = TIDEGATE_VERSION;

/* Found from where this library was loaded, so that an installed prefix can move. */
char *library_default_policy_dir(void)
{
    struct link_map *self = NULL;
    char origin[PATH_MAX + 1];
    char *folder = NULL;
    Dl_info info;

    if (!dladdr1(version, &info, (void **)&self, RTLD_DL_LINKMAP) ||
        dlinfo(self, RTLD_DI_ORIGIN, origin))
        return NULL;
    char *real = realpath(origin, NULL);
    if (asprintf(&folder, "%s/tidegate", real ? real : origin) < 0)
        folder = NULL;
    free(real);
    return folder;
}

void library_log(const struct tidegate *library, enum tidegate_log_level level, const char *format,
                 ...)
{
    struct tidegate_error line;
    va_list arguments;

    if (!library->options.log)
        return;
    va_start(arguments, format);
    error_format_list(&line, TIDEGATE_OK, format, arguments);
    va_end(arguments);
    library->options.log(library->options.context, level, line.message);
}

int library_refuse_size(const char *type, struct tidegate_error *error)
{
    return error_set(error, TIDEGATE_BAD_REQUEST,
                     "set `size` in struct %s to its sizeof, and no member newer than ABI %d.%d",
                     type, TIDEGATE_ABI_MAJOR, TIDEGATE_ABI_MINOR);
}

const char *tidegate_version(void)
{
    return version;
}

const char *tidegate_result_name(int result)
{
    static const char *const names[] = {
        [TIDEGATE_OK] = "ok",
        [TIDEGATE_BAD_REQUEST] = "bad_request",
        [TIDEGATE_NOT_FOUND] = "not_found",
        [TIDEGATE_CONFLICT] = "conflict",
        [TIDEGATE_TOO_LARGE] = "too_large",
        [TIDEGATE_BUSY] = "busy",
        [TIDEGATE_BAD_CONFIG] = "bad_config",
        [TIDEGATE_NO_MEMORY] = "no_memory",
        [TIDEGATE_POLICY_FAILED] = "policy_failed",
        [TIDEGATE_STORE_FAILED] = "store_failed",
        [TIDEGATE_HOST_FAILED] = "host_failed",
    };

    return (size_t)result < sizeof names / sizeof *names ? names[result] : "unknown";
}
