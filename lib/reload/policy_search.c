#include "reload/policy_search.h"

#include "reload/loader.h"
#include "util/error.h"
#include "util/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static char *resolve(const struct policy_search *search, const char *plugin)
{
    char *path = NULL;

    if (strchr(plugin, '/'))
        return path_beside(search->config_path, plugin);
    return asprintf(&path, "%s/%s.so", search->policy_dir, plugin) < 0 ? NULL : path;
}

static struct policy *find_by_digest(const struct policy_set *set, const char *sha256)
{
    for (size_t index = 0; set && index < set->count; index++)
        if (!strcmp(set->members[index].policy->sha256, sha256))
            return set->members[index].policy;
    return NULL;
}

static int check_digest(const char *actual, const char *wanted, struct tidegate_error *error)
{
    if (wanted && strcasecmp(actual, wanted) != 0)
        return error_set(error, TIDEGATE_BAD_CONFIG,
                         "its SHA-256 digest is %s, which is not plugin_sha256", actual);
    return TIDEGATE_OK;
}

static int load_member(const struct policy_set *set, const struct policy_search *search,
                       const char *wanted_digest, struct named_policy *member,
                       struct tidegate_error *error)
{
    char sha256[SHA256_DIGEST_STRING_LENGTH];
    struct file_bytes file =
        search->followed ? snapshot_file(search->followed, member->plugin) : (struct file_bytes){0};
    bool is_from_disk = !file.bytes;

    int result = is_from_disk ? trusted_file_read(member->path, POLICY_BYTES_MAX, &file, error)
                              : TIDEGATE_OK;
    if (result)
        return result;
    SHA256Data((const uint8_t *)file.bytes, file.length, sha256);
    result = check_digest(sha256, wanted_digest, error);
    if (!result) {
        struct policy *same = find_by_digest(set, sha256);
        same = same ? same : find_by_digest(search->running, sha256);
        if (same)
            member->policy = policy_retain(same);
        else
            result = policy_load(&file, sha256, &member->policy, error);
    }
    if (is_from_disk)
        free(file.bytes);
    return result;
}

int policy_set_add(struct policy_set *set, const struct policy_search *search, const char *plugin,
                   const char *sha256, const struct policy **policy, struct tidegate_error *error)
{
    for (size_t index = 0; index < set->count; index++) {
        if (!strcmp(set->members[index].plugin, plugin)) {
            *policy = set->members[index].policy;
            return check_digest((*policy)->sha256, sha256, error);
        }
    }
    if (!*plugin)
        return error_set(error, TIDEGATE_BAD_CONFIG, "is empty");
    if (set->count == POLICIES_MAX)
        return error_set(error, TIDEGATE_BAD_CONFIG, "the file names more than %d policies",
                         POLICIES_MAX);

    struct named_policy member = {.plugin = plugin, .path = resolve(search, plugin)};
    if (!member.path)
        return error_no_memory(error);
    int result = load_member(set, search, sha256, &member, error);
    if (result) {
        if (!strchr(plugin, '/') && strstr(plugin, ".so"))
            error_format(error, result, "a bare name takes no .so, and a path needs a slash: ./%s",
                         plugin);
        error_prefix(error, "cannot load %s: ", member.path);
        free(member.path);
        return result;
    }
    set->members[set->count++] = member;
    *policy = member.policy;
    return TIDEGATE_OK;
}
