#include "client/daemon.h"

#include "io/fetch.h"
#include "serve/settings.h"
#include "util/error.h"
#include "util/path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 30000,
    ANSWER_BYTES_MAX = 64 << 20,
};

struct socket_search {
    const char *config_path;
    char *socket;
    bool joins_fleet;
};

/* Refuses the file once it has the socket, so that no policy is loaded. A mistake further on in
 * the file then cannot keep an operator from pausing. */
static int note_socket(void *context, struct tidegate_prepare *prepare)
{
    struct socket_search *search = context;

    search->socket = serve_socket_path(search->config_path, prepare->settings);
    search->joins_fleet = serve_joins_fleet(prepare->settings);
    return TIDEGATE_BAD_CONFIG;
}

static char *socket_of_config(struct daemon *daemon, const char *config_path)
{
    static const struct tidegate_host_group group = {sizeof group, SERVE_GROUP, serve_settings,
                                                     note_socket};
    struct socket_search search = {config_path, NULL};
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = config_path,
        .host_group = &group,
        .context = &search,
        .ignore_state_dir = true,
    };

    tidegate_close(tidegate_open(&options, &daemon->config_fault));
    daemon->is_in_fleet = search.joins_fleet;
    if (search.socket)
        daemon->config_fault.code = TIDEGATE_OK;
    else
        search.socket = serve_socket_path(config_path, NULL);
    char *path = search.socket ? path_beside(config_path, search.socket) : NULL;
    free(search.socket);
    return path;
}

static int find(struct daemon *daemon, const struct arguments *arguments)
{
    const char *config = command_option_value(arguments, "config");
    const char *socket = command_option_value(arguments, "socket");
    const char *token_file = command_option_value(arguments, "token-file");

    daemon->url = command_option_value(arguments, "url");
    int ways = !!config + !!socket + !!daemon->url;
    if (!ways)
        socket = getenv("TIDEGATE_SOCKET");
    if (ways > 1 || (!ways && !socket))
        return command_misused(arguments->command, "give one of -c FILE, -s PATH and --url URL");
    if (!daemon->url != !token_file)
        return command_misused(arguments->command, "--url and --token-file go together");
    if (daemon->url && !fetch_url_is_valid(daemon->url))
        return command_misused(arguments->command, "--url must start with http:// or https://");
    if (daemon->url)
        return token_read(token_file, &daemon->token, &daemon->fault)
                   ? EXIT_OK
                   : command_fail(EXIT_REFUSED, "%s", daemon->fault.message);

    daemon->socket = socket ? strdup(socket) : socket_of_config(daemon, config);
    return daemon->socket ? EXIT_OK : command_fail(EXIT_REFUSED, "out of memory");
}

int daemon_open(struct daemon *daemon, const struct arguments *arguments)
{
    *daemon = (struct daemon){
        .prints_json = command_option_value(arguments, "json") != NULL,
        .patience_ms = PATIENCE_MS,
        .request = tidegate_writer_open(),
    };
    if (!daemon->request || !fetch_start(NULL))
        return command_fail(EXIT_REFUSED, "out of memory");
    return find(daemon, arguments);
}

void daemon_close(struct daemon *daemon)
{
    tidegate_dispatcher_close(daemon->local);
    tidegate_close(daemon->library);
    free(daemon->socket);
    arena_free(&daemon->arena);
    tidegate_writer_close(daemon->request);
}

int daemon_session(const struct arguments *arguments,
                   int (*talk)(struct daemon *, const struct arguments *))
{
    struct daemon daemon;
    int code = daemon_open(&daemon, arguments);

    if (code == EXIT_OK)
        code = talk(&daemon, arguments);
    daemon_close(&daemon);
    return code;
}

void daemon_allow_fallback(struct daemon *daemon, const struct arguments *arguments)
{
    daemon->fallback_config = arguments->options[DAEMON_CONFIG];
}

struct tidegate_writer *daemon_request(struct daemon *daemon, const char *name)
{
    tidegate_writer_reset(daemon->request);
    if (name)
        tidegate_write_text(daemon->request, "name", name);
    return daemon->request;
}

/* Through it, a long path still fits a socket address. It is opened for each request, since systemd
 * makes a service's runtime folder anew at a restart. */
static int open_folder_of(const char *socket)
{
    char *path = path_beside(socket, ".");
    int folder = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

    free(path);
    return folder;
}

static bool post(struct daemon *daemon, const char *op, const char *request, struct capture *body)
{
    const char *base = daemon->url ? daemon->url : "http://localhost";
    int folder = daemon->socket ? open_folder_of(daemon->socket) : -1;
    char socket[PATH_MAX];
    char url[PATH_MAX];

    snprintf(url, sizeof url, "%s%sv1/%s", base, base[strlen(base) - 1] == '/' ? "" : "/", op);
    if (daemon->socket)
        snprintf(socket, sizeof socket, "/proc/self/fd/%d/%s", folder, basename(daemon->socket));

    struct fetch fetch = {
        .url = url,
        .timeout_ms = daemon->patience_ms,
        .cancelled = daemon->cancelled,
        .unix_socket = daemon->socket ? socket : NULL,
        .post = request,
        .bearer_token = daemon->url ? daemon->token.text : NULL,
        .body = body,
    };
    bool answered = fetch_run(&fetch, &daemon->fault);
    if (folder >= 0)
        close(folder);
    daemon->may_have_arrived = answered || !fetch.nobody_listens;
    if (daemon->may_have_arrived)
        daemon->fallback_config = NULL;
    if (answered)
        return true;
    error_prefix(&daemon->fault,
                 "no daemon answers at %s: ", daemon->socket ? daemon->socket : "--url");
    if (daemon->config_fault.code)
        error_format(&daemon->fault, TIDEGATE_BAD_CONFIG,
                     "%s. That is the default socket; if the file names another, give it with -s, "
                     "because the file is unreadable: %s",
                     daemon->fault.message, daemon->config_fault.message);
    return false;
}

static bool stand_in(struct daemon *daemon)
{
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = daemon->fallback_config,
        .peek_state_dir = daemon->only_peeks,
    };
    struct tidegate *library = tidegate_open(&options, &daemon->fault);

    daemon->store_is_taken = daemon->fault.code == TIDEGATE_BUSY;
    if (library && !daemon->fault.code)
        daemon->local = tidegate_dispatcher_open(library, NULL, &daemon->fault);
    if (!daemon->local) {
        tidegate_close(library);
        return false;
    }
    daemon->library = library;
    return true;
}

/* Gets the request answered into `body`, and returns an exit code. */
static int exchange(struct daemon *daemon, const char *op, struct capture *body)
{
    const char *request = tidegate_writer_json(daemon->request);

    if (!request) {
        (void)error_no_memory(&daemon->fault);
        return EXIT_REFUSED;
    }
    if (!daemon->library) {
        if (post(daemon, op, request, body))
            return EXIT_OK;
        if (!daemon->fallback_config)
            return EXIT_UNREACHABLE;
        if (!stand_in(daemon))
            return EXIT_REFUSED;
    }
    (void)tidegate_dispatch_json(daemon->local, op, request, strlen(request), NULL);
    struct tidegate_response response = tidegate_answer_json(daemon->local);
    capture_append(body, response.text, response.length);
    return EXIT_OK;
}

int daemon_send(struct daemon *daemon, const char *op)
{
    struct capture body = {.most = ANSWER_BYTES_MAX};
    int failure = exchange(daemon, op, &body);

    arena_reset(&daemon->arena);
    daemon->answer_text = failure ? NULL : arena_copy(&daemon->arena, capture_text(&body));
    free(body.bytes);
    if (failure)
        return failure;
    if (!daemon->answer_text ||
        json_parse(&daemon->arena, daemon->answer_text, body.length, &daemon->answer, NULL) ||
        daemon->answer->type != JSON_OBJECT) {
        daemon->answer_text = NULL;
        error_format(&daemon->fault, TIDEGATE_BAD_REQUEST,
                     "what answered is not a tidegate daemon");
        return EXIT_UNREACHABLE;
    }

    const struct json *error = json_member(daemon->answer, "error");
    const char *code = answer_text(error, "code");
    const char *message = answer_text(error, "message");
    if (!error)
        return EXIT_OK;
    error_format(&daemon->fault, TIDEGATE_BAD_REQUEST, "%s", message ? message : "refused");
    return code && !strcmp(code, "not_found") ? EXIT_NOT_FOUND : EXIT_REFUSED;
}

int daemon_report(const struct daemon *daemon, int code)
{
    if (daemon->prints_json && daemon->answer_text)
        puts(daemon->answer_text);
    return code ? command_fail(code, "%s", daemon->fault.message) : EXIT_OK;
}

int daemon_call(struct daemon *daemon, const char *op)
{
    return daemon_report(daemon, daemon_send(daemon, op));
}
