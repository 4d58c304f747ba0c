/* Append-only key=value logs in a git repository, compacted while writers commit to them. */
#include "compactor.h"
#include "writer.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "Usage: kvlog append REPOSITORY LOG < LINES\n"
                            "       kvlog compact REPOSITORY CONFIG ID\n";

static int fail(const char *message)
{
    fprintf(stderr, "kvlog: %s\n", message);
    return EXIT_FAILURE;
}

/* Each *.log at the top of the tree is a unit. The names live until the branch is released. */
static struct tidegate_work_unit *list_logs(const struct branch *branch, size_t *count)
{
    size_t entries = git_tree_entrycount(branch->tree);
    git_odb *objects = NULL;
    struct tidegate_work_unit *units = git_repository_odb(&objects, branch->repository)
                                           ? NULL
                                           : calloc(entries + 1, sizeof *units);

    for (size_t index = 0; units && index < entries; index++) {
        const git_tree_entry *entry = git_tree_entry_byindex(branch->tree, index);
        const char *name = git_tree_entry_name(entry);
        git_object_t type = GIT_OBJECT_BLOB;
        size_t bytes = 0;

        if (git_tree_entry_filemode(entry) != GIT_FILEMODE_BLOB || fnmatch("*.log", name, 0))
            continue;
        /* One that cannot be read is listed too, so that the record shows it as failed. */
        git_odb_read_header(&bytes, &type, objects, git_tree_entry_id(entry));
        units[(*count)++] = (struct tidegate_work_unit){name, (int64_t)bytes};
    }
    git_odb_free(objects);
    return units;
}

/* Releases the record. */
static int report(const struct tidegate_run *run)
{
    uint32_t state = run->progress->state;
    struct tidegate_explanation why;

    tidegate_run_explain(run, &why);
    printf("%s: %s\n", tidegate_run_state_name(state), why.text);
    tidegate_run_release(run);
    return state == TIDEGATE_RUN_SUCCEEDED ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int start_run(struct tidegate_gate *gate, struct branch *branch, const char *id)
{
    const struct tidegate_maintainer compactor = compactor_of(branch);
    struct tidegate_submission submission = {
        .size = sizeof submission,
        .id = id,
        .resource = git_repository_path(branch->repository),
        .work = "compact",
    };
    struct branch listed; /* read with no lock, so listing delays no writer */
    struct tidegate_work_unit *units = NULL;
    const struct tidegate_run *run = NULL;
    struct tidegate_error error;

    if (branch_open(&listed, submission.resource) && branch_read(&listed))
        submission.units = units = list_logs(&listed, &submission.unit_count);
    if (!units)
        fail(branch_fault());
    else if (tidegate_maintain(gate, &compactor, &submission, &run, &error))
        fail(error.message);
    free(units);
    branch_close(&listed);
    return run ? report(run) : EXIT_FAILURE;
}

static int compact(struct tidegate_gate *gate, struct branch *branch, const char *id)
{
    const struct tidegate_maintainer compactor = compactor_of(NULL);
    const struct tidegate_run *run = NULL;
    struct tidegate_error error;

    if (tidegate_settle(gate, &compactor, &error))
        fail(error.message);
    /* The logs have grown since an earlier try, so submitting its id again would be a conflict. */
    if (!tidegate_run_lookup(gate, id, &run, &error))
        return report(run);
    return error.code == TIDEGATE_NOT_FOUND ? start_run(gate, branch, id) : fail(error.message);
}

static int open_and_compact(struct branch *branch, const char *config_path, const char *id)
{
    const struct tidegate_options options = {.size = sizeof options, .config_path = config_path};
    struct tidegate_error error;
    struct tidegate *library = tidegate_open(&options, &error);
    struct tidegate_gate *gate = error.code ? NULL : tidegate_gate_open(library, "compaction");
    int status = gate ? compact(gate, branch, id) : fail(error.code ? error.message : "no memory");

    tidegate_close(library);
    return status;
}

int main(int argc, char **argv)
{
    bool appends = argc == 4 && !strcmp(argv[1], "append");
    struct branch branch;
    int status = EXIT_SUCCESS;

    if (!appends && (argc != 5 || strcmp(argv[1], "compact") != 0)) {
        fputs(usage, stderr);
        return 2;
    }
    git_libgit2_init();
    /* A record must not say "succeeded" of a commit that a power cut could take back. */
    git_libgit2_opts(GIT_OPT_ENABLE_FSYNC_GITDIR, 1);
    if (!branch_open(&branch, argv[2]) || (appends && !append_lines(&branch, argv[3])))
        status = fail(branch_fault());
    else if (!appends)
        status = open_and_compact(&branch, argv[3], argv[4]);
    branch_close(&branch);
    git_libgit2_shutdown();
    return status;
}
