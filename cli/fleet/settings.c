#include "fleet/settings.h"

#include "input/credentials.h"
#include "run/byte_size.h"
#include "serve/command_line.h"
#include "util/path.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>
#include <tidegate/host/arbiter.h>
#include <unistd.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
#define NODE_SEPARATORS ", \t\r\n"

enum {
    NAME,
    ETCD,
    MEMBER,
    LEASE,
    CA_FILE,
    CERT_FILE,
    KEY_FILE,
    USER,
    PASSWORD_FILE,
    COMPACT_AT,
    KEEP_HISTORY,
};

const struct tidegate_setting fleet_settings[] = {
    [NAME] = TIDEGATE_SETTING("name", TIDEGATE_TEXT, .required = true,
                              .help = "The fleet, whose keys in etcd are under tidegate/NAME/. A "
                                      "reload cannot change this, `member` or `lease`."),
    [ETCD] = TIDEGATE_SETTING(
        "etcd", TIDEGATE_LIST, .members = &text_element, .required = true,
        .help = "The client URLs of etcd's nodes. A bare HOST or HOST:PORT means https:// with "
                "`ca_file` or `cert_file`, and otherwise http://. Its default port is 2379."),
    [MEMBER] = TIDEGATE_SETTING("member", TIDEGATE_TEXT,
                                .help = "This daemon's name in `status`. Default: \"HOST:PID\"."),
    [LEASE] = TIDEGATE_SETTING(
        "lease", TIDEGATE_DURATION, .preset = "3s", .at_least = "2s", .at_most = "5m",
        .help = "How long a member that has lost etcd keeps its share, rounded up to seconds."),
    [CA_FILE] = TIDEGATE_SETTING("ca_file", TIDEGATE_TEXT,
                                 .help = "The certificates, in PEM, that etcd's must be signed by. "
                                         "Default: the system's."),
    [CERT_FILE] = TIDEGATE_SETTING("cert_file", TIDEGATE_TEXT,
                                   .help = "A client certificate, in PEM. If etcd has logins too, "
                                           "it must have no Common Name."),
    [KEY_FILE] = TIDEGATE_SETTING("key_file", TIDEGATE_TEXT,
                                  .help = "Its unencrypted key. Default: `cert_file`."),
    [USER] = TIDEGATE_SETTING("user", TIDEGATE_TEXT,
                              .help = "A user of etcd. It needs https://, except on loopback."),
    [PASSWORD_FILE] =
        TIDEGATE_SETTING("password_file", TIDEGATE_TEXT,
                         .help = "Holds that user's password. It is read for each login."),
    [COMPACT_AT] = TIDEGATE_SETTING(
        "compact_at", TIDEGATE_TEXT, .preset = "1GiB",
        .help = "While etcd's database uses more than this, leaders compact its history, for every "
                "user of that etcd. \"0\" turns that off."),
    [KEEP_HISTORY] = TIDEGATE_SETTING(
        "keep_history", TIDEGATE_DURATION, .preset = "5m", .at_least = "1s", .at_most = "24h",
        .help = "The history that compaction leaves. The size is checked five times as often."),
    {0},
};

struct reading {
    struct tidegate_prepare *prepare;
    const struct tidegate_value *const *keys;
    const char *config_path;
    struct etcd_access *access;
};

static int copy_line(struct tidegate_prepare *prepare, const struct tidegate_value *key, char *out,
                     size_t room)
{
    if (!*key->text || strlen(key->text) >= room)
        return prepare->refuse(prepare, key, "must have 1 to %zu bytes", room - 1);
    text_printable(out, room, key->text);
    return strcmp(out, key->text) != 0 ? prepare->refuse(prepare, key, "holds a control character")
                                       : TIDEGATE_OK;
}

static int read_identity(const struct reading *reading, const struct fleet_plan *running,
                         struct fleet_plan *plan)
{
    struct tidegate_prepare *prepare = reading->prepare;
    const struct tidegate_value *const *keys = reading->keys;
    char host[HOST_NAME_MAX + 1] = "";

    plan->lease_ms = keys[LEASE]->integer;
    if (keys[NAME]->text[strspn(keys[NAME]->text, NAME_LETTERS)])
        return prepare->refuse(prepare, keys[NAME],
                               "may have only ASCII letters, digits, '-', '_' and '.'");
    int result = copy_line(prepare, keys[NAME], plan->name, sizeof plan->name);
    if (!result && keys[MEMBER]->text)
        result = copy_line(prepare, keys[MEMBER], plan->member, sizeof plan->member);
    if (result)
        return result;
    plan->is_member_named = keys[MEMBER]->text;
    if (!plan->is_member_named) {
        gethostname(host, sizeof host - 1);
        snprintf(plan->member, sizeof plan->member, "%s:%d", host, (int)getpid());
    }
    if (!running)
        return TIDEGATE_OK;
    if (strcmp(running->name, plan->name) != 0)
        return prepare->refuse(prepare, keys[NAME], "cannot change from \"%s\" without a restart",
                               running->name);
    /* The host may have been renamed since the start. */
    if ((running->is_member_named || plan->is_member_named) &&
        strcmp(running->member, plan->member) != 0)
        return prepare->refuse(prepare, keys[MEMBER], "cannot change from \"%s\" without a restart",
                               running->member);
    if (running->lease_ms != plan->lease_ms)
        return prepare->refuse(prepare, keys[LEASE], "cannot change without a restart");
    return TIDEGATE_OK;
}

static int add_node(const struct reading *reading, const struct tidegate_value *item,
                    const char *typed, size_t length)
{
    struct tidegate_prepare *prepare = reading->prepare;
    const struct tidegate_value *const *keys = reading->keys;
    const struct tidegate_value *tls_key = keys[CA_FILE]->text ? keys[CA_FILE] : keys[CERT_FILE];
    struct etcd_access *access = reading->access;
    struct tidegate_error error;
    struct etcd_url node;

    if (!etcd_url_parse(typed, length, tls_key->text, &node, &error))
        return prepare->refuse(prepare, item, "%s", error.message);
    if (!node.uses_tls && tls_key->text)
        return prepare->refuse(prepare, tls_key, "needs https://, but a node is %s", node.text);
    if (!node.uses_tls && !node.is_loopback && keys[USER]->text)
        return prepare->refuse(prepare, item, "%s would get the password unencrypted; use https://",
                               node.text);
    for (size_t index = 0; index < access->node_count; index++)
        if (!strcmp(access->nodes[index].text, node.text))
            return TIDEGATE_OK;
    if (access->node_count == ETCD_NODES_MAX)
        return prepare->refuse(prepare, keys[ETCD], "has more than %d nodes", ETCD_NODES_MAX);
    access->nodes[access->node_count++] = node;
    return TIDEGATE_OK;
}

/* An item may list several, as ETCDCTL_ENDPOINTS does. */
static int read_nodes(const struct reading *reading)
{
    const struct tidegate_value *list = reading->keys[ETCD];
    int result = TIDEGATE_OK;

    for (size_t index = 0; !result && index < list->count; index++) {
        const char *at = list->items[index]->text;

        while (!result && *(at += strspn(at, NODE_SEPARATORS))) {
            size_t length = strcspn(at, NODE_SEPARATORS);

            result = add_node(reading, list->items[index], at, length);
            at += length;
        }
    }
    if (!result && !reading->access->node_count)
        return reading->prepare->refuse(reading->prepare, list,
                                        "needs a node: [\"https://etcd1:2379\"]");
    return result;
}

static int read_path(const struct reading *reading, const struct tidegate_value *key,
                     char out[PATH_MAX])
{
    if (!*key->text)
        return reading->prepare->refuse(reading->prepare, key, "is empty");
    char *path = path_beside(reading->config_path, key->text);
    if (!path)
        return TIDEGATE_NO_MEMORY;
    int length = snprintf(out, PATH_MAX, "%s", path);
    free(path);
    return length < PATH_MAX ? TIDEGATE_OK
                             : reading->prepare->refuse(reading->prepare, key, "is too long");
}

/* Checked now, since a reload with a mistyped path would cut the member off. */
static int read_pem(const struct reading *reading, const struct tidegate_value *key,
                    const char *label, char out[PATH_MAX])
{
    struct tidegate_error error;

    if (!key->text)
        return TIDEGATE_OK;
    int result = read_path(reading, key, out);
    if (!result && !pem_file_check(out, label, &error))
        return reading->prepare->refuse(reading->prepare, key, "%s", error.message);
    return result;
}

static int read_certificates(const struct reading *reading)
{
    const struct tidegate_value *const *keys = reading->keys;
    struct etcd_access *access = reading->access;

    if (keys[KEY_FILE]->text && !keys[CERT_FILE]->text)
        return reading->prepare->refuse(reading->prepare, keys[CERT_FILE],
                                        "is required with key_file");
    int result = read_pem(reading, keys[CA_FILE], "CERTIFICATE", access->ca_file);
    if (!result)
        result = read_pem(reading, keys[CERT_FILE], "CERTIFICATE", access->cert_file);
    if (!result)
        result = read_pem(reading, keys[keys[KEY_FILE]->text ? KEY_FILE : CERT_FILE], "PRIVATE KEY",
                          access->key_file);
    return result;
}

static int read_login(const struct reading *reading)
{
    struct tidegate_prepare *prepare = reading->prepare;
    const struct tidegate_value *user = reading->keys[USER];
    const struct tidegate_value *file = reading->keys[PASSWORD_FILE];
    struct etcd_access *access = reading->access;
    struct tidegate_error error;
    struct password password;

    if (!user->text)
        return file->text ? prepare->refuse(prepare, user, "is required with password_file")
                          : TIDEGATE_OK;
    /* etcdctl takes NAME:PASSWORD, and messages quote the user. */
    if (strchr(user->text, ':'))
        return prepare->refuse(prepare, user,
                               "is only the name; the password goes in password_file");
    if (!file->text)
        return prepare->refuse(prepare, file, "is required with user");
    int result = copy_line(prepare, user, access->user, sizeof access->user);
    if (!result)
        result = read_path(reading, file, access->password_file);
    if (result)
        return result;
    if (!password_read(access->password_file, &password, &error))
        return prepare->refuse(prepare, file, "%s", error.message);
    /* Not refused, because that is how Kubernetes mounts a secret. */
    if (password.is_public)
        prepare->warn(prepare, file, "%s is open to every user (chmod o-rw)", file->text);
    explicit_bzero(&password, sizeof password);
    return TIDEGATE_OK;
}

static int read_history_limits(const struct reading *reading)
{
    const struct tidegate_value *size = reading->keys[COMPACT_AT];
    struct history_limits *limits = &reading->access->history;

    limits->keep_ms = reading->keys[KEEP_HISTORY]->integer;
    if (!strcmp(size->text, "0") ||
        (!strchr(size->text, '/') && byte_rate_parse(size->text, &limits->compact_at_bytes)))
        return TIDEGATE_OK;
    return reading->prepare->refuse(reading->prepare, size,
                                    "must be a size such as \"500MiB\", or \"0\" for never");
}

int fleet_plan_prepare(struct tidegate_prepare *prepare, const struct tidegate_value *group,
                       const char *config_path, const struct fleet_plan *running,
                       struct fleet_plan *plan)
{
    bool joins = tidegate_is_written(group);

    *plan = (struct fleet_plan){0};
    if (running && joins && !*running->name)
        return prepare->refuse(prepare, group, "joining a fleet needs a restart");
    if (running && !joins && *running->name)
        return prepare->refuse(prepare, group, "leaving the fleet \"%s\" needs a restart",
                               running->name);
    if (!joins)
        return TIDEGATE_OK;
    tidegate_require_arbiter(prepare);
    plan->access = calloc(1, sizeof *plan->access);
    if (!plan->access)
        return TIDEGATE_NO_MEMORY;

    const struct reading reading = {prepare, group->items, config_path, plan->access};
    int result = read_identity(&reading, running, plan);
    result = result ? result : read_nodes(&reading);
    result = result ? result : read_certificates(&reading);
    result = result ? result : read_login(&reading);
    return result ? result : read_history_limits(&reading);
}

void fleet_plan_free(struct fleet_plan *plan)
{
    free(plan->access);
    *plan = (struct fleet_plan){0};
}
