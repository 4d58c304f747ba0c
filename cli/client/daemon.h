/* Finding a running `tidegate serve`, and asking it things. */
#ifndef CLI_CLIENT_DAEMON_H
#define CLI_CLIENT_DAEMON_H

#include "command.h"
#include "input/answer.h"
#include "input/small_file.h"
#include "requests/json_tree.h"

#include <stdatomic.h>
#include <tidegate/host/requests.h>

/* A command that talks to the daemon declares these first. */
enum {
    DAEMON_CONFIG,
    DAEMON_SOCKET,
    DAEMON_URL,
    DAEMON_TOKEN_FILE,
    DAEMON_JSON,
    DAEMON_OPTION_COUNT,
};

#define DAEMON_OPTIONS                                                                             \
    [DAEMON_CONFIG] = {"config", 'c', "FILE", "the daemon's configuration file"},                  \
    [DAEMON_SOCKET] = {"socket", 's', "PATH", "or its socket (default: $TIDEGATE_SOCKET)"},        \
    [DAEMON_URL] = {"url", 0, "URL", "or its TCP address, such as http://127.0.0.1:9777"},         \
    [DAEMON_TOKEN_FILE] = {"token-file", 0, "FILE", "the bearer token for --url"},                 \
    [DAEMON_JSON] = {"json", 0, NULL, "print the daemon's answer as JSON"}

/* For those that act in an operator's name. */
#define DAEMON_REASON_OPTION(where)                                                                \
    {                                                                                              \
        "reason", 'r', "TEXT", "why, for " where " and the log"                                    \
    }

struct daemon {
    bool prints_json;
    const char *url; /* NULL for a socket */
    struct token token;
    char *socket;
    int64_t patience_ms;                /* for one request */
    const atomic_bool *cancelled;       /* may be NULL */
    struct tidegate_error config_fault; /* why the socket is only a guess */
    const char *fallback_config;        /* NULL unless this process may still stand in */
    bool is_in_fleet;                   /* by the file of -c */
    bool only_peeks;                    /* as a stand-in, it neither locks nor writes the store */
    bool store_is_taken; /* it could not stand in, because another host owns the store */
    /* NULL until this process stands in. */
    struct tidegate *library;
    struct tidegate_dispatcher *local;

    struct tidegate_writer *request;
    struct arena arena;
    /* The last call's, until the next. */
    const struct json *answer;
    const char *answer_text;
    bool may_have_arrived; /* the request, even if no answer came */
    struct tidegate_error fault;
};

/* Finds the daemon by those options, and asks it nothing yet. Returns an exit code. Close it either
 * way. */
int daemon_open(struct daemon *, const struct arguments *);
void daemon_close(struct daemon *);

/* Finds the daemon, runs `talk` and cleans up. Returns an exit code. */
int daemon_session(const struct arguments *,
                   int (*talk)(struct daemon *, const struct arguments *));

/* Call before the first request. If -c names a file and nothing listens on its socket, this
 * process then opens the library and its store, and answers every request itself. It never takes
 * over from a daemon that has answered, because holding the store would block that one's restart.
 */
void daemon_allow_fallback(struct daemon *, const struct arguments *);

/* Starts a request, for the caller to add fields to. `name` may be NULL. */
struct tidegate_writer *daemon_request(struct daemon *, const char *name);

/* Sends it, and returns an exit code. Any other than EXIT_OK sets `fault`. */
int daemon_send(struct daemon *, const char *op);

/* Prints the last call's failure, and any answer under --json. Returns `code`. */
int daemon_report(const struct daemon *, int code);

/* Sends, then reports. */
int daemon_call(struct daemon *, const char *op);

#endif
