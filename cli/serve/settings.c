#include "serve/settings.h"

#include "util/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SOCKET,
    LISTEN,
    TOKEN_FILE,
    PACE_TOKEN_FILE,
    MONITORS,
    FLEET,
};

const struct tidegate_setting serve_settings[] = {
    [SOCKET] = TIDEGATE_SETTING("socket", TIDEGATE_TEXT,
                                .help = "The owner-only Unix socket. Default: this file's name "
                                        "with .sock added."),
    [LISTEN] = TIDEGATE_SETTING("listen", TIDEGATE_TEXT,
                                .help = "Also listen on this IP address and port, such as "
                                        "\"127.0.0.1:9777\" or \"[::1]:9777\"."),
    [TOKEN_FILE] = TIDEGATE_SETTING(
        "token_file", TIDEGATE_TEXT,
        .help = "Holds the bearer token that opens /v1 over TCP. A reload reads it again."),
    [PACE_TOKEN_FILE] = TIDEGATE_SETTING(
        "pace_token_file", TIDEGATE_TEXT,
        .help = "Holds a token for workers, which opens /v1/pace over TCP and nothing else."),
    [MONITORS] = TIDEGATE_SETTING("monitors", TIDEGATE_MAP, .members = &job_element,
                                  .help = "Sources and actuators, by the monitor's name."),
    [FLEET] = TIDEGATE_SETTING("fleet", TIDEGATE_GROUP, .members = fleet_settings,
                               .help = "Shares limits, controls and verdicts with other daemons."),
    {0},
};

char *serve_socket_path(const char *config_path, const struct tidegate_value *settings)
{
    char *path = NULL;

    if (settings && settings->items[SOCKET]->text)
        return strdup(settings->items[SOCKET]->text);
    return asprintf(&path, "%s.sock", basename(config_path)) < 0 ? NULL : path;
}

bool serve_joins_fleet(const struct tidegate_value *settings)
{
    return tidegate_is_written(settings->items[FLEET]);
}

static int read_token(struct tidegate_prepare *prepare, const char *config_path,
                      const struct tidegate_value *key, struct token *token)
{
    struct tidegate_error error;

    if (!key->text)
        return TIDEGATE_OK;
    char *path = path_beside(config_path, key->text);
    if (!path)
        return TIDEGATE_NO_MEMORY;
    bool read = token_read(path, token, &error);
    free(path);
    return read ? TIDEGATE_OK : prepare->refuse(prepare, key, "%s", error.message);
}

int serve_plan_prepare(struct tidegate_prepare *prepare, const char *config_path,
                       const struct serve_plan *running, struct serve_plan *plan)
{
    const struct tidegate_value *const *keys = prepare->settings->items;

    *plan = (struct serve_plan){
        .socket = serve_socket_path(config_path, prepare->settings),
        .uses_tcp = keys[LISTEN]->text != NULL,
    };
    if (!plan->socket)
        return TIDEGATE_NO_MEMORY;
    if (!*plan->socket)
        return prepare->refuse(prepare, keys[SOCKET], "is empty");
    if (plan->uses_tcp && !tcp_address_parse(keys[LISTEN]->text, &plan->tcp))
        return prepare->refuse(prepare, keys[LISTEN],
                               "must be an IP address and a port, such as \"127.0.0.1:9777\"");
    if (running && strcmp(running->socket, plan->socket) != 0)
        return prepare->refuse(prepare, keys[SOCKET], "cannot change without a restart");
    if (running && (running->tcp.length != plan->tcp.length ||
                    memcmp(&running->tcp.storage, &plan->tcp.storage, plan->tcp.length) != 0))
        return prepare->refuse(prepare, keys[LISTEN], "cannot change without a restart");
    int result = read_token(prepare, config_path, keys[TOKEN_FILE], &plan->token);
    if (!result)
        result = read_token(prepare, config_path, keys[PACE_TOKEN_FILE], &plan->pace_token);
    if (!result && *plan->token.text && !strcmp(plan->token.text, plan->pace_token.text))
        return prepare->refuse(prepare, keys[PACE_TOKEN_FILE],
                               "holds the same token as token_file, which allows every request");
    if (!result)
        result = fleet_plan_prepare(prepare, keys[FLEET], config_path,
                                    running ? &running->fleet : NULL, &plan->fleet);
    return result ? result : jobs_prepare(prepare, keys[MONITORS], &plan->jobs);
}

void serve_plan_free(struct serve_plan *plan)
{
    free(plan->socket);
    jobs_release(plan->jobs);
    fleet_plan_free(&plan->fleet);
    *plan = (struct serve_plan){0};
}
