#include "reload/descriptor.h"

#include "config/declarations.h"
#include "reload/kinds.h"
#include "util/error.h"
#include "util/sized.h"
#include "util/text.h"

#include <string.h>

#define refuse(error, ...) error_set((error), TIDEGATE_BAD_CONFIG, __VA_ARGS__)

const struct tidegate_hook *descriptor_hook(const struct tidegate_policy *policy, const char *id)
{
    for (const struct tidegate_hook *const *hook = policy->hooks; *hook; hook++)
        if (!strcmp((*hook)->id, id))
            return *hook;
    return NULL;
}

static bool is_version(const char *version)
{
    char printable[TIDEGATE_NAME_MAX + 1];

    if (!version || !*version)
        return false;
    text_printable(printable, sizeof printable, version);
    return !strcmp(printable, version);
}

static bool is_librarys_key(const struct kind *kind, const char *name)
{
    return setting_find(kind->settings, name) || setting_find(plugin_settings, name);
}

static int check_hook(const struct tidegate_policy *policy, const struct tidegate_hook *hook,
                      const struct kind *kind, struct tidegate_error *error)
{
    if (!hook->calls || !kind->calls_are_whole(hook->calls))
        return refuse(error, "its table of calls is too small, or lacks a required call");
    if (hook->scratch_size > TIDEGATE_SCRATCH_MAX)
        return refuse(error, "its scratch block is larger than %d bytes", TIDEGATE_SCRATCH_MAX);
    if (hook->scratch_size && !hook->scratch_layout)
        return refuse(error, "its scratch block has no layout tag");
    if (settings_check(hook->settings, error) || metrics_check(hook->metrics, error))
        return TIDEGATE_BAD_CONFIG;
    /* The name is a key too, that of the policy's own subgroup. */
    if (is_librarys_key(kind, policy->name))
        return refuse(error, "its name is one of the library's keys");
    EACH_ROW (struct tidegate_setting, row, hook->settings)
        if (is_librarys_key(kind, row->name))
            return refuse(error, "it declares %s, which is the library's key", row->name);
    return TIDEGATE_OK;
}

int descriptor_check(const struct tidegate_policy *policy, struct tidegate_error *error)
{
    if (policy->abi_major != TIDEGATE_ABI_MAJOR || policy->abi_minor > TIDEGATE_ABI_MINOR)
        return refuse(error, "it was built for ABI version %u.%u, and this library has %d.%d",
                      policy->abi_major, policy->abi_minor, TIDEGATE_ABI_MAJOR, TIDEGATE_ABI_MINOR);
    if (!sized_is_whole(policy))
        return refuse(error, "its descriptor is too small for its ABI version");
    if (!is_identifier(policy->name))
        return refuse(error, "its name must be lower-case letters, digits and underscores");
    if (!is_version(policy->version))
        return refuse(error, "its version must be 1 to %d printable bytes", TIDEGATE_NAME_MAX);
    if (!policy->hooks)
        return refuse(error, "it has no list of hooks");
    for (const struct tidegate_hook *const *hook = policy->hooks; *hook; hook++)
        if (!sized_is_whole(*hook) || !(*hook)->id)
            return refuse(error, "one of its hooks is too small, or has no id");

    for (const struct kind *const *kind = kinds; *kind; kind++) {
        const struct tidegate_hook *hook = descriptor_hook(policy, (*kind)->hook_id);
        if (hook && check_hook(policy, hook, *kind, error)) {
            error_prefix(error, "hook %s: ", hook->id);
            return TIDEGATE_BAD_CONFIG;
        }
    }
    return TIDEGATE_OK;
}
