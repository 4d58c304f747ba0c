#include "check.h"

#include "util/error.h"
#include "worker.h"

static bool become_worker(ngx_cycle_t *cycle)
{
    const ngx_core_conf_t *core = (ngx_core_conf_t *)ngx_get_conf(cycle->conf_ctx, ngx_core_module);

    ngx_cycle = cycle;
    ngx_pid = ngx_getpid();
    if (geteuid() != 0 || !core->master)
        return true;
    /* nginx's workers, too, go on without their other groups. */
    (void)initgroups(core->username, core->group);
    return !setgid(core->group) && !setuid(core->user);
}

/* In a child, because a policy's code must never run in the master, nor as root. */
static void check_in_child(ngx_cycle_t *cycle, struct tidegate_error *outcome)
{
    ngx_shm_t shared = {.size = sizeof *outcome, .log = cycle->log};

    if (ngx_shm_alloc(&shared) != NGX_OK) {
        (void)error_no_memory(outcome);
        return;
    }
    struct tidegate_error *report = (struct tidegate_error *)shared.addr;
    error_format(report, TIDEGATE_POLICY_FAILED, "the process that was loading the file died");

    pid_t child = fork();
    if (child == 0) {
        if (become_worker(cycle))
            worker_check(cycle, outcome);
        else
            error_format(outcome, TIDEGATE_HOST_FAILED, "cannot become the workers' user: %m");
        *report = *outcome;
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        error_format(report, TIDEGATE_HOST_FAILED, "cannot check the file: fork: %m");
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    error_format(outcome, report->code, "%.*s", (int)sizeof report->message, report->message);
    ngx_shm_free(&shared);
}

bool check_file(ngx_cycle_t *cycle)
{
    struct tidegate_error outcome = {0};

    check_in_child(cycle, &outcome);
    /* A service runs `nginx -t` before it starts, when the store may not be readable yet. */
    bool may_pass =
        ngx_test_config && (outcome.code == TIDEGATE_STORE_FAILED || outcome.code == TIDEGATE_BUSY);
    ngx_uint_t level = may_pass ? NGX_LOG_ERR : NGX_LOG_EMERG;

    if (outcome.code)
        ngx_log_error(level, cycle->log, 0, "tidegate: %s", outcome.message);
    return !outcome.code || may_pass;
}
