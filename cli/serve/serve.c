/* `tidegate serve`: start-up, reloads and shutdown.
 *
 * Anything outside the daemon may hang: a source, an actuator, the disk or the log's reader. So
 * each has its own thread, and none can delay a tick or keep the daemon from stopping.
 *
 *   main        takes signals, and queues upkeep four times a second (this file)
 *   upkeep      reloads, and retries writes to the store (this file)
 *   scheduler   starts tasks when they are due, and ticks each job's monitor (scheduler.c)
 *   tasks       one for each read of a source or run of an actuator (task.c)
 *   listeners   one for each socket; it answers checks, paces, ticks and routes itself (http.c)
 *   workers     answer the requests that may wait for the disk (work_queue.c)
 *   fleet       exchanges readings, shares and controls with etcd (fleet/fleet.c)
 *   log         writes to stderr (log.c)
 *
 * Locks are taken in this order: the library's reload lock, under which commit_group runs; the
 * lock of a fleet's controls; the scheduler's `lock`, which guards every job; its `ticking`; the
 * library's locks on instances. Nobody waits for the outside under either of the scheduler's. A
 * task works with no lock, and takes `lock` to record its result. It holds a reference to its job,
 * so a reload need not wait for it. The token, the log and each work queue have a lock under which
 * no other is taken.
 *
 * A policy that never returns would keep its monitor's lock for ever. So a check first waits for
 * `ticking`, with a timeout, and answers that the ticks have stopped if that passes. */
#include "command.h"
#include "fleet/controls_request.h"
#include "fleet/fleet.h"
#include "fleet/report.h"
#include "io/fetch.h"
#include "serve/handover.h"
#include "serve/http.h"
#include "serve/log.h"
#include "serve/scheduler.h"
#include "serve/settings.h"
#include "serve/working_directory.h"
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

    struct scheduler scheduler;
    struct fleet *fleet; /* NULL unless the file joins one */
    struct shared_token bearer;
    struct work_queue upkeep_queue;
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
    bool has_moved = server->running.socket &&
                     working_directory_follow(server->config_path, server->running.socket);
    hand_over_manual_limits(&server->scheduler, server->fleet, server->prepared.jobs);
    scheduler_replace_jobs(&server->scheduler, server->prepared.jobs);
    server->prepared.jobs = NULL;
    if (has_moved)
        scheduler_apply_again(&server->scheduler);
    pthread_mutex_lock(&server->bearer.lock);
    server->bearer.token = server->prepared.token;
    server->bearer.pace_token = server->prepared.pace_token;
    pthread_mutex_unlock(&server->bearer.lock);
    if (server->fleet) {
        etcd_reconfigure(server->fleet->etcd, &server->prepared.fleet);
        /* What the file has added waits for a round. */
        eventfd_write(server->fleet->wake, 1);
    }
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

static void publish(void *context, void (*add)(void *sink, const struct tidegate_sample *),
                    void *sink)
{
    struct server *server = context;

    scheduler_publish(&server->scheduler, add, sink);
    if (server->fleet)
        fleet_publish(server->fleet, add, sink);
}

static void extend_status(void *context, struct tidegate_writer *out)
{
    const struct server *server = context;

    tidegate_write_text(out, "listen", server->running.uses_tcp ? server->tcp_address.text : NULL);
    if (server->fleet)
        fleet_reply_status(server->fleet, out);
}

static void extend_monitor_status(void *context, const char *name, struct tidegate_writer *out)
{
    struct server *server = context;

    scheduler_reply_status(&server->scheduler, name, out);
    if (server->fleet)
        fleet_reply_monitor_status(server->fleet, name, out);
}

static void limit_moved(void *server, const char *name)
{
    scheduler_limit_moved(&((struct server *)server)->scheduler, name);
}

static void resumed(void *server, const char *name)
{
    scheduler_resumed(&((struct server *)server)->scheduler, name);
}

static int control(void *server, const struct tidegate_control *asked, struct tidegate_writer *out,
                   struct tidegate_error *error)
{
    return controls_request(((struct server *)server)->fleet, asked, out, error);
}

static bool keeps_limit(void *server, const char *name)
{
    return controls_keep_limit(((struct server *)server)->fleet, name);
}

static bool start_listener(struct server *server, struct http_listener *listener, int descriptor,
                           size_t connections_max, struct tidegate_error *error)
{
    listener->scheduler = &server->scheduler;
    listener->options = (struct tidegate_dispatcher_options){
        .size = sizeof listener->options,
        .keeps_time = true,
        .context = server,
        .extend_status = extend_status,
        .extend_monitor_status = extend_monitor_status,
        .limit_moved = limit_moved,
        .resumed = resumed,
        .control = server->fleet ? control : NULL,
        .keeps_limit = server->fleet ? keeps_limit : NULL,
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
    server->on_tcp.bearer = &server->bearer;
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

static void run_upkeep(void *context)
{
    struct server *server = context;

    atomic_store(&server->upkeep_is_queued, false);
    if (atomic_exchange(&server->wants_reload, false))
        (void)tidegate_reload(server->scheduler.library, NULL);
    tidegate_upkeep(server->scheduler.library);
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
            !work_queue_add(&server->upkeep_queue, &server->upkeep))
            atomic_store(&server->upkeep_is_queued, false);
        reap_orphans();
    }
    serve_log(TIDEGATE_LOG_INFO, "stopping; each job %s",
              server->fleet ? "falls to this member's part of the floor"
                            : "keeps the limit that it has");
}

/* Before anything can ask a monitor for its limit. */
static bool open_fleet(struct server *server, struct tidegate_error *error)
{
    if (!*server->running.fleet.name)
        return true;
    server->fleet = fleet_open(&server->running.fleet, &server->scheduler);
    return server->fleet || error_false(error, "cannot join the fleet: %m");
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

    server->scheduler.library = command_open(&options);
    if (!server->scheduler.library)
        return EXIT_REFUSED;
    /* From its first call on, no tick writes to the store. */
    tidegate_upkeep(server->scheduler.library);
    if (!fetch_start(&error) || !working_directory_enter(server->config_path, &error) ||
        !open_fleet(server, &error) || !start_listening(server, &error) ||
        !scheduler_start(&server->scheduler, &error) ||
        (server->fleet && !fleet_start(server->fleet, &error))) {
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
    work_queue_close(&server->upkeep_queue);
    /* The clock may have stepped since the last one. */
    if (server->is_running)
        tidegate_upkeep(server->scheduler.library);
    fleet_close(server->fleet);
    scheduler_stop(&server->scheduler);
    tidegate_close(server->scheduler.library);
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
        .scheduler.lock = PTHREAD_MUTEX_INITIALIZER,
        .scheduler.ticking = PTHREAD_MUTEX_INITIALIZER,
        .bearer.lock = PTHREAD_MUTEX_INITIALIZER,
        .upkeep = {run_upkeep, &server},
    };
    sigset_t signals;

    fill_standard_descriptors();
    take_signals(&signals);
    work_queue_open(&server.upkeep_queue, 1);
    server.config_path = path_absolute(arguments->options[CONFIG]);
    server.scheduler.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!server.config_path || server.scheduler.wake < 0 || !serve_log_start())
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
