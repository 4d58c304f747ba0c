#include "run/hold.h"

#include "io/lifeline.h"
#include "util/monotonic.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    /* A process that cannot be stopped could fork for ever. */
    SCANS_MAX = 32,
    /* How long one sweep waits in all for parents to stop. */
    PARENT_PATIENCE_US = 30000,
    PARENT_CHECK_US = 50,
};

static bool is_forbidden(pid_t id, int number)
{
    return kill(id, number) && errno == EPERM;
}

/* A shell, or su, that saw its child stop would take that for Ctrl-Z. So a parent stops before its
 * children, and continues after them, by when the kernel has no stop left to report. */
static void await_parent(const struct hold *hold, const struct process *child, int64_t deadline)
{
    struct process *parent = process_tree_find(&hold->tree, child->parent);

    if (!parent || !parent->is_stopped_by_us || parent->is_awaited)
        return;
    parent->is_awaited = true;
    while (process_refresh(parent) && (parent->state == 'R' || parent->state == 'S') &&
           monotonic_us() < deadline)
        usleep(PARENT_CHECK_US);
}

static void insure_group(struct hold *hold, const struct process *process)
{
    if (process->group == hold->group || hold->lifeline_count == HOLD_LIFELINES_MAX)
        return;
    const struct process *parent = process_tree_find(&hold->tree, process->parent);
    if (parent && parent->is_stopped_by_us && parent->group == process->group)
        return;
    if (!pipe2(hold->lifelines[hold->lifeline_count], O_CLOEXEC))
        lifeline_tie(hold->lifelines[hold->lifeline_count++], -process->group, SIGCONT);
}

static void stop_process(struct hold *hold, struct process *process, int64_t deadline)
{
    if (process->is_in_cgroup || process->state == 'T')
        return;
    await_parent(hold, process, deadline);
    if (!process->is_stopped_by_us)
        insure_group(hold, process);
    if (!kill(process->id, SIGSTOP))
        process->is_stopped_by_us = true;
    else if (errno == EPERM && process->state != 'Z')
        hold->cannot_stop(hold->context, process);
}

/* A fork fails while a signal is pending. So once a scan finds nobody new, nobody is left. */
static void sweep(struct hold *hold)
{
    struct process_tree *tree = &hold->tree;
    int64_t deadline = monotonic_us() + PARENT_PATIENCE_US;
    size_t next = 0;

    process_tree_refresh(tree);
    for (int scans = 0;; scans++) {
        for (; next < tree->count; next++) {
            struct process *process = &tree->members[next];

            process->is_in_cgroup = freezer_contains(&hold->freezer, process->id);
            /* One that we had stopped is kept though it may have ended. */
            if (!process->is_stopped_by_us || process_refresh(process))
                stop_process(hold, process, deadline);
        }
        if (scans == SCANS_MAX || !process_tree_scan_if_changed(tree))
            return;
    }
}

void hold_stop(struct hold *hold)
{
    hold->is_held = true;
    if (!freezer_set(&hold->freezer, true) || hold->has_left_cgroup)
        sweep(hold);
}

/* SIGCONT discards a Ctrl-Z that came while the process was stopped, so that is sent again. */
static void continue_process(const struct hold *hold, struct process *process)
{
    bool has_ctrl_z = hold->has_terminal && process_pending_signals(process) >> (SIGTSTP - 1) & 1;

    process->is_stopped_by_us = process->is_awaited = false;
    /* It may have been killed during a long hold. */
    if (process_is_replaced(process))
        return;
    if (is_forbidden(process->id, SIGCONT))
        hold->cannot_continue(hold->context, process);
    if (has_ctrl_z)
        kill(process->id, SIGTSTP);
}

void hold_release(struct hold *hold)
{
    if (!hold->is_held)
        return;
    hold->is_held = false;
    for (size_t index = hold->tree.count; index--;)
        if (hold->tree.members[index].is_stopped_by_us)
            continue_process(hold, &hold->tree.members[index]);
    while (hold->lifeline_count)
        lifeline_cut(hold->lifelines[--hold->lifeline_count]);
    freezer_set(&hold->freezer, false);
}

static void find_members(struct hold *hold)
{
    for (int scans = 0; scans < SCANS_MAX && process_tree_scan(&hold->tree); scans++)
        continue;
    process_tree_refresh(&hold->tree);
}

void hold_patrol(struct hold *hold)
{
    find_members(hold);
    hold->has_left_cgroup = false;
    for (size_t index = 0; index < hold->tree.count; index++) {
        struct process *process = &hold->tree.members[index];

        if (process->state == 'Z' || freezer_contains(&hold->freezer, process->id) ||
            !process_refresh(process))
            continue;
        hold->has_left_cgroup = true;
        if (is_forbidden(process->id, 0))
            hold->cannot_stop(hold->context, process);
    }
    /* Mounted with hidepid, /proc does not show a setuid program. */
    if (hold->command && !*hold->freezer.folder && !process_tree_find(&hold->tree, hold->command)) {
        hold->hidden_command.id = hold->command;
        strcpy(hold->hidden_command.name, "hidden");
        hold->cannot_stop(hold->context, &hold->hidden_command);
    }
    if (hold->is_held)
        hold_stop(hold);
}

void hold_signal_group(struct hold *hold, int number, pid_t also)
{
    find_members(hold);
    for (size_t index = hold->tree.count; index--;) {
        struct process *process = &hold->tree.members[index];

        if (process->id == also || (process->group == hold->group && process_refresh(process)))
            kill(process->id, number);
    }
}

void hold_signal_all(struct hold *hold, int number)
{
    find_members(hold);
    for (size_t index = 0; index < hold->tree.count; index++)
        if (process_refresh(&hold->tree.members[index]))
            kill(hold->tree.members[index].id, number);
}

/* SIGTERM goes first, while a held job cannot fork. What it starts in order to clean up is spared.
 */
void hold_terminate(struct hold *hold)
{
    hold_signal_all(hold, SIGTERM);
    hold->has_terminal = false;
    hold->is_held = true;
    for (size_t index = 0; index < hold->tree.count; index++)
        hold->tree.members[index].is_stopped_by_us = true;
    hold_release(hold);
    freezer_remove(&hold->freezer);
}
