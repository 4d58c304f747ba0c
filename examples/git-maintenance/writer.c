#include "writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static bool extend(struct branch *branch, const char *name, const char *line, size_t length)
{
    git_blob *log = branch_file(branch, name);
    size_t old_length = log ? git_blob_rawsize(log) : 0;
    const char *old = log ? git_blob_rawcontent(log) : "";
    char *bytes = NULL;
    size_t size = 0;

    if (!log && git_tree_entry_byname(branch->tree, name))
        return false;
    FILE *out = open_memstream(&bytes, &size);
    bool is_whole = out && fwrite(old, 1, old_length, out) == old_length &&
                    (!old_length || old[old_length - 1] == '\n' || fputc('\n', out) != EOF) &&
                    fwrite(line, 1, length, out) == length;
    bool changed = out && !fclose(out) && is_whole && branch_change(branch, name, bytes, size);

    free(bytes);
    git_blob_free(log);
    return changed;
}

bool append_lines(struct branch *branch, const char *name)
{
    char *line = NULL;
    size_t room = 0;
    bool committed = true;

    for (ssize_t length = 0; committed && (length = getline(&line, &room, stdin)) > 0;) {
        double asked = milliseconds();
        bool is_held = branch_hold(branch);
        double waited = milliseconds() - asked;
        git_oid commit;

        committed = is_held && extend(branch, name, line, (size_t)length) &&
                    branch_commit(branch, "Append a line\n", &commit) == TIDEGATE_COMMITTED;
        branch_release(branch);
        if (committed)
            printf("%s %.1f\n", git_oid_tostr_s(&commit), waited);
        fflush(stdout);
    }
    free(line);
    return committed;
}
