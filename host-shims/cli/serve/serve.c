/* `tidegate serve`: start-up, reloads and shutdown. */
#include "command.h"
#include "error.h"
#include "fetch.h"
#include "path.h"
#include "reply.h"
#include "serve/http.h"
#include "serve/log.h"
#include "serve/pacer.h"
#include "serve/settings.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CONFIG
};

struct server {
    char *config_path; /* absolute */
    bool is_running;

    /* The library's reload lock guards both. Only the addresses in `running` are kept. */
    struct serve_plan running;
    struct serve_plan prepared;

    struct pacer pacer;
    struct token_keeper keeper;
    struct duty_ledger *ledger;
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
    pacer_replace_jobs(&server->pacer, server->prepared.jobs);
    server->prepared.jobs = NULL;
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

static void extend_status(void *context, yajl_gen out)
{
    const struct server *server = context;

    reply_text(out, "listen", server->running.uses_tcp ? server->tcp_address.text : NULL);
}

static void extend_monitor_status(void *server, const char *name, yajl_gen out)
{
    pacer_reply_status(&((struct server *)server)->pacer, name, out);
}

static void limit_moved(void *server, const char *name)
{
    pacer_limit_moved(&((struct server *)server)->pacer, name);
}

static bool start_listener(struct server *server, struct http_listener *listener, int descriptor,
                           struct tidegate_error *error)
{
    listener->ledger = server->ledger;
    listener->dispatcher = (struct dispatcher){
        .library = server->pacer.library,
        .keeps_time = true,
        .hooks = {server, extend_status, extend_monitor_status, limit_moved},
    };
    return descriptor >= 0 && http_start(listener, descriptor, error);
}

/* TCP comes first, so that a daemon whose socket answers is whole. */
static bool start_listening(struct server *server, struct tidegate_error *error)
{
    const struct serve_plan *plan = &server->running;

    server->on_tcp.keeper = &server->keeper;
    if (plan->uses_tcp &&
        !start_listener(server, &server->on_tcp,
                        listen_on_tcp(&plan->tcp, &server->tcp_address, error), error))
        return false;
    int descriptor = listen_on_unix(plan->socket, error);
    server->is_running = descriptor >= 0;
    if (!start_listener(server, &server->on_socket, descriptor, error))
        return false;
    serve_log(TIDEGATE_LOG_INFO, "listening on %s%s%s", plan->socket, plan->uses_tcp ? " and " : "",
              server->tcp_address.text);
    return true;
}

/* Every relative path in the group, a command's too, is relative to the file. */
static bool enter_config_folder(const struct server *server, struct tidegate_error *error)
{
    char *folder = path_beside(server->config_path, ".");
    bool entered = folder && chdir(folder) == 0;

    if (!entered)
        error_format(error, TIDEGATE_BAD_CONFIG, "cannot enter the configuration's folder: %m");
    free(folder);
    return entered;
}

/* As a container's first process, the daemon inherits what its commands leave behind. The commands
 * themselves are other threads' children, which this leaves alone. */
static void reap_orphans(void)
{
    while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0)
        continue;
}

static void run_until_told_to_stop(struct server *server, int signals)
{
    struct pollfd waits[] = {{signals, POLLIN}, {server->pacer.wake, POLLIN}};
    struct signalfd_siginfo caught;

    for (;;) {
        poll(waits, 2, pacer_advance(&server->pacer));
        reap_orphans();
        if (read(signals, &caught, sizeof caught) != sizeof caught)
            continue;
        if (caught.ssi_signo != SIGHUP)
            break;
        (void)tidegate_reload(server->pacer.library, NULL);
    }
    serve_log(TIDEGATE_LOG_INFO, "stopping; each job keeps the limit that it has");
}

static int serve(struct server *server, const char *config_path, int signals)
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
    if (!fetch_start(&error) || !enter_config_folder(server, &error) ||
        !start_listening(server, &error))
        return command_fail(EXIT_REFUSED, "%s", error.message);
    notify_ready();
    run_until_told_to_stop(server, signals);
    return EXIT_OK;
}

/* Blocked before any thread starts, so that only the main loop sees them. */
static int take_signals(void)
{
    sigset_t set;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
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

static int run_serve(const struct arguments *arguments)
{
    /* Static, because a stuck errand may outlive this call. */
    static struct duty_ledger ledger = {.lock = PTHREAD_MUTEX_INITIALIZER};
    static struct server server = {
        .pacer.ledger = &ledger,
        .pacer.lock = PTHREAD_MUTEX_INITIALIZER,
        .keeper.lock = PTHREAD_MUTEX_INITIALIZER,
        .ledger = &ledger,
    };

    fill_standard_descriptors();
    int signals = take_signals();
    server.config_path = path_absolute(arguments->options[CONFIG]);
    server.pacer.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (signals < 0 || !server.config_path || server.pacer.wake < 0)
        return command_fail(EXIT_REFUSED, "cannot start: %m");
    int code = serve(&server, arguments->options[CONFIG], signals);

    if (server.is_running)
        unlink(server.running.socket);
    http_stop(&server.on_tcp);
    http_stop(&server.on_socket);
    bool all_returned = pacer_stop(&server.pacer);
    tidegate_close(server.pacer.library);
    /* A stuck thread may be inside a library that exit would tear down. */
    if (!all_returned)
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
