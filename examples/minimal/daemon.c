/* Paces by the load average. SIGHUP reloads, SIGUSR1 prints metrics, SIGTERM or SIGINT ends it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <tidegate/host.h>

static void log_line(void *stream, enum tidegate_log_level level, const char *message)
{
    (void)fprintf(stream, "%s: %s\n", level == TIDEGATE_LOG_ERROR ? "error" : "note", message);
}

int main(int argc, char **argv)
{
    const int wanted[] = {SIGHUP, SIGUSR1, SIGTERM, SIGINT};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t index = 0; index < sizeof wanted / sizeof *wanted; index++)
        sigaddset(&signals, wanted[index]);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    struct tidegate_options options = {.size = sizeof options, .log = log_line, .context = stderr};
    options.config_path = argc > 1 ? argv[1] : "daemon.conf";
    struct tidegate *library = tidegate_open(&options, NULL); /* starts on a broken file too */
    struct tidegate_monitor *monitor = library ? tidegate_monitor_open(library, "backfill") : NULL;

    for (int caught = 0; monitor && caught != SIGTERM && caught != SIGINT;) {
        struct tidegate_readings readings = {.size = sizeof readings};
        struct tidegate_pace pace = {.size = sizeof pace};
        readings.signal.known = getloadavg(&readings.signal.value, 1) == 1;
        (void)tidegate_monitor_tick(monitor, TIDEGATE_NOW, &readings, &pace, NULL);
        printf("limit %lld\n", (long long)pace.limit); /* your work goes here, up to this limit */
        (void)fflush(stdout);

        (void)tidegate_upkeep(library); /* tries a refused file again */
        caught = sigtimedwait(&signals, NULL, &(struct timespec){.tv_sec = 1});
        if (caught == SIGHUP)
            (void)tidegate_reload(library, NULL); /* a refusal is logged, and changes nothing */
        char *metrics = caught == SIGUSR1 ? tidegate_metrics_text(library) : NULL;
        (void)fputs(metrics ? metrics : "", stdout);
        free(metrics);
    }
    int status = monitor ? EXIT_SUCCESS : EXIT_FAILURE;
    tidegate_close(library);
    return status;
}
