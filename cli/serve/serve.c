/* `tidegate serve`: start-up, reloads and shutdown. The main thread only takes signals, so that
 * nothing which is stuck can keep the daemon from stopping. */
#include "command.h"
#include "io/fetch.h"
#include "serve/folder.h"
#include "serve/handover.h"
#include "serve/http.h"
#include "serve/log.h"
#include "serve/pacer.h"
#include "serve/settings.h"
#include "util/error.h"
#include "util/monotonic.h"
#include "util/path.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CONFIG
};

enum {
    UPKEEP_MS = 250,
    STOP_PATIENCE_MS = 2000,
};

struct server {
    char *config_path; /* absolute */
    bool is_running;

    /* The library's reload lock guards both. Only the addresses in `running` are kept. */
    struct serve_plan running;
    struct serve_plan prepared;

    struct pacer pacer;
    struct token_keeper keeper;
    struct work_queue caretaker;
    struct work upkeep;
    atomic_bool upkeep_is_queued;
    atomic_bool wants_reload;
    struct http_listener on_socket;
    struct http_listener on_tcp;
    struct address_text tcp_address;
};

static int prepare_group(void *context, struct tidegate_prepare *prepare)
{
    struct server *server = context;

    serve_plan_free(&server->prepared);
    return serve_plan_prepare(prepare, server->config_path,
                              server->running.socket ? &server->running : NULL, &server->prepared);
}

static void commit_group(void *context, const struct tidegate_value *settings, const void *config)
{
    struct server *server = context;

    (void)settings, (void)config;
    bool has_moved =
        server->running.socket && folder_follow(server->config_path, server->running.socket);
    hand_over_manual_limits(&server->pacer, server->prepared.jobs);
    pacer_replace_jobs(&server->pacer, server->prepared.jobs);
    server->prepared.jobs = NULL;
    if (has_moved)
        pacer_apply_again(&server->pacer);
    pthread_mutex_lock(&server->keeper.lock);
    server->keeper.token = server->prepared.token;
    pthread_mutex_unlock(&server->keeper.lock);
    if (!server->running.socket) {
        server->running = server->prepared;
        server->prepared = (struct serve_plan){0};
    }
}

/* A file refused at start is reported as `check` reports it. */
static void log_line(void *context, enum tidegate_log_level level, const char *message)
{
    const struct server *server = context;

    if (server->running.socket)
        serve_log(level, "%s", message);
    else
        command_log(NULL, level, message);
}

static void publish(void *server, void (*add)(void *sink, const struct tidegate_sample *),
                    void *sink)
{
    pacer_publish(&((struct server *)server)->pacer, add, sink);
}

static void extend_status(void *context, struct tidegate_writer *out)
{
    const struct server *server = context;

    tidegate_write_text(out, "listen", server->running.uses_tcp ? server->tcp_address.text : NULL);
}

static void extend_monitor_status(void *server, const char *name, struct tidegate_writer *out)
{
    pacer_reply_status(&((struct server *)server)->pacer, name, out);
}

static void limit_moved(void *server, const char *name)
{
    pacer_limit_moved(&((struct server *)server)->pacer, name);
}

static void resumed(void *server, const char *name)
{
    pacer_resumed(&((struct server *)server)->pacer, name);
}

static bool start_listener(struct server *server, struct http_listener *listener, int descriptor,
                           size_t connections_max, struct tidegate_error *error)
{
    listener->pacer = &server->pacer;
    listener->options = (struct tidegate_dispatcher_options){
        .size = sizeof listener->options,
        .keeps_time = true,
        .context = server,
        .extend_status = extend_status,
        .extend_monitor_status = extend_monitor_status,
        .limit_moved = limit_moved,
        .resumed = resumed,
    };
    return descriptor >= 0 && http_start(listener, descriptor, connections_max, error);
}

/* TCP comes first, so that a daemon whose socket answers is whole. */
static bool start_listening(struct server *server, struct tidegate_error *error)
{
    const struct serve_plan *plan = &server->running;
    const struct connection_budget budget = connections_budget(plan->uses_tcp);
    size_t for_pollers = plan->uses_tcp ? budget.on_tcp : budget.on_socket;

    if (for_pollers < CONNECTIONS_MAX)
        serve_log(TIDEGATE_LOG_WARNING,
                  "the hard limit on open files (ulimit -Hn) leaves room for only %zu connections",
                  for_pollers);
    server->on_tcp.keeper = &server->keeper;
    if (plan->uses_tcp && !start_listener(server, &server->on_tcp,
                                          listen_on_tcp(&plan->tcp, &server->tcp_address, error),
                                          budget.on_tcp, error))
        return false;
    int descriptor = listen_on_unix(plan->socket, error);
    server->is_running = descriptor >= 0;
    if (!start_listener(server, &server->on_socket, descriptor, budget.on_socket, error))
        return false;
    serve_log(TIDEGATE_LOG_INFO, "listening on %s%s%s", plan->socket, plan->uses_tcp ? " and " : "",
              server->tcp_address.text);
    return true;
}

/* As a container's first process, the daemon inherits what its commands leave behind. The commands
 * themselves are other threads' children, which this leaves alone. */
static void reap_orphans(void)
{
    while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0)
        continue;
}

static void keep_up(void *context)
{
    struct server *server = context;

    atomic_store(&server->upkeep_is_queued, false);
    if (atomic_exchange(&server->wants_reload, false))
        (void)tidegate_reload(server->pacer.library, NULL);
    tidegate_upkeep(server->pacer.library);
}

static void run_until_told_to_stop(struct server *server, const sigset_t *signals)
{
    const struct timespec pause = timespec_of_ms(UPKEEP_MS);

    for (;;) {
        int caught = sigtimedwait(signals, NULL, &pause);

        if (caught == SIGINT || caught == SIGTERM)
            break;
        if (caught == SIGHUP)
            atomic_store(&server->wants_reload, true);
        if (!atomic_exchange(&server->upkeep_is_queued, true) &&
            !work_queue_add(&server->caretaker, &server->upkeep))
            atomic_store(&server->upkeep_is_queued, false);
        reap_orphans();
    }
    serve_log(TIDEGATE_LOG_INFO, "stopping; each job keeps the limit that it has");
}

static int serve(struct server *server, const char *config_path, const sigset_t *signals)
{
    static const struct tidegate_host_group group = {sizeof group, SERVE_GROUP, serve_settings,
                                                     prepare_group, commit_group};
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = config_path,
        .host_group = &group,
        .log = log_line,
        .context = server,
        .uses_library_clock = true,
        .publish = publish,
    };
    struct tidegate_error error;

    server->pacer.library = command_open(&options);
    if (!server->pacer.library)
        return EXIT_REFUSED;
    /* From its first call on, no tick writes to the store. */
    tidegate_upkeep(server->pacer.library);
    if (!fetch_start(&error) || !folder_enter(server->config_path, &error) ||
        !start_listening(server, &error) || !pacer_start(&server->pacer, &error)) {
        serve_log_flush();
        return command_fail(EXIT_REFUSED, "%s", error.message);
    }
    notify_ready();
    run_until_told_to_stop(server, signals);
    return EXIT_OK;
}

/* Blocked before any thread starts, so that only the main loop sees them. */
static void take_signals(sigset_t *set)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(set);
    sigaddset(set, SIGHUP);
    sigaddset(set, SIGINT);
    sigaddset(set, SIGTERM);
    sigprocmask(SIG_BLOCK, set, NULL);
}

/* With stderr closed, the log would go to whatever was opened next. */
static void fill_standard_descriptors(void)
{
    int descriptor = open("/dev/null", O_RDWR);

    while (descriptor >= 0 && descriptor <= STDERR_FILENO)
        descriptor = dup(descriptor);
    if (descriptor >= 0)
        close(descriptor);
}

static void *shut_down(void *context)
{
    struct server *server = context;

    if (server->is_running)
        unlink(server->running.socket);
    http_stop(&server->on_tcp);
    http_stop(&server->on_socket);
    work_queue_close(&server->caretaker);
    /* The clock may have stepped since the last one. */
    if (server->is_running)
        tidegate_upkeep(server->pacer.library);
    pacer_stop(&server->pacer);
    tidegate_close(server->pacer.library);
    return NULL;
}

static bool shut_down_in_time(struct server *server)
{
    const struct timespec deadline = wall_deadline(STOP_PATIENCE_MS);
    pthread_t thread;

    return !pthread_create(&thread, NULL, shut_down, server) &&
           !pthread_timedjoin_np(thread, NULL, &deadline);
}

static int run_serve(const struct arguments *arguments)
{
    static struct server server = {
        .pacer.lock = PTHREAD_MUTEX_INITIALIZER,
        .pacer.ticking = PTHREAD_MUTEX_INITIALIZER,
        .keeper.lock = PTHREAD_MUTEX_INITIALIZER,
        .upkeep = {keep_up, &server},
    };
    sigset_t signals;

    fill_standard_descriptors();
    take_signals(&signals);
    work_queue_open(&server.caretaker, 1);
    server.config_path = path_absolute(arguments->options[CONFIG]);
    server.pacer.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!server.config_path || server.pacer.wake < 0 || !serve_log_start())
        return command_fail(EXIT_REFUSED, "cannot start: %m");
    int code = serve(&server, arguments->options[CONFIG], &signals);

    bool is_down = shut_down_in_time(&server);
    serve_log_flush();
    /* A stuck thread may be inside a library that exit would tear down. */
    if (!is_down)
        _exit(code);
    return code;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Run the daemon: read signals, pace jobs, and answer over HTTP.",
    .details = "The file's `serve` group sets its sockets, sources and actuators. It stays in the\n"
               "foreground and logs to stderr. SIGHUP reloads, and SIGTERM or SIGINT stops it.\n",
    .options = {[CONFIG] = CONFIG_OPTION},
    .run = run_serve,
};
