#include "run/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum kinship {
    UNKNOWN,
    STRANGER,
    MEMBER,
};

/* A process of the machine. They are kept in the order of their ids, as /proc lists them. */
struct sighting {
    struct process process;
    ino_t inode; /* of its folder, which changes if the id is used again */
    enum kinship kinship;
};

/* The fields of /proc/ID/stat, as proc(5) numbers them. */
enum {
    STATE_FIELD = 3,
    PARENT_FIELD = 4,
    GROUP_FIELD = 5,
    STARTED_FIELD = 22,
};

static bool read_text(const char *path, char *text, size_t size)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return false;
    ssize_t length = read(file, text, size - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static bool read_stat(struct process *process)
{
    char path[32];
    char text[1024];

    snprintf(path, sizeof path, "/proc/%d/stat", process->id);
    if (!read_text(path, text, sizeof text))
        return false;
    /* The name may hold spaces and brackets. */
    const char *name = strchr(text, '(');
    char *rest = strrchr(text, ')');
    if (!name || !rest || !rest[1])
        return false;
    snprintf(process->name, sizeof process->name, "%.*s", (int)(rest - name - 1), name + 1);
    rest += 2;
    for (int field = STATE_FIELD; rest && field <= STARTED_FIELD; field++) {
        const char *value = strsep(&rest, " ");

        if (field == STATE_FIELD)
            process->state = *value;
        else if (field == PARENT_FIELD)
            process->parent = (pid_t)strtol(value, NULL, 10);
        else if (field == GROUP_FIELD)
            process->group = (pid_t)strtol(value, NULL, 10);
        else if (field == STARTED_FIELD)
            process->started = strtoull(value, NULL, 10);
    }
    return process->state != 'X';
}

bool process_refresh(struct process *process)
{
    struct process fresh = *process;

    if (!read_stat(&fresh) || fresh.started != process->started)
        return false;
    *process = fresh;
    return true;
}

bool process_is_replaced(const struct process *process)
{
    struct process fresh = *process;

    return read_stat(&fresh) && fresh.started != process->started;
}

bool process_read_line(pid_t id, const char *file, const char *start, char *rest, size_t size)
{
    char path[64];
    char *line = NULL;
    size_t room = 0;
    bool is_found = false;

    snprintf(path, sizeof path, "/proc/%d/%s", id, file);
    FILE *lines = fopen(path, "re");
    if (!lines)
        return false;
    while (!is_found && getline(&line, &room, lines) > 0)
        is_found = !strncmp(line, start, strlen(start));
    if (is_found) {
        line[strcspn(line, "\n")] = '\0';
        is_found = (size_t)snprintf(rest, size, "%s", line + strlen(start)) < size;
    }
    free(line);
    fclose(lines);
    return is_found;
}

unsigned long long process_pending_signals(const struct process *process)
{
    char mask[64];

    return process_read_line(process->id, "status", "ShdPnd:", mask, sizeof mask)
               ? strtoull(mask, NULL, 16)
               : 0;
}

static int compare_ids(const void *id, const void *sighting)
{
    return *(const pid_t *)id - ((const struct sighting *)sighting)->process.id;
}

static struct sighting *find_sighting(const struct process_tree *tree, pid_t id)
{
    if (!tree->sighting_count)
        return NULL;
    return bsearch(&id, tree->sightings, tree->sighting_count, sizeof *tree->sightings,
                   compare_ids);
}

static bool sight(const struct process_tree *tree, const struct dirent *entry, struct sighting *now)
{
    pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
    const struct sighting *before = find_sighting(tree, id);

    if (before && before->kinship != UNKNOWN && before->inode == entry->d_ino) {
        *now = *before;
        return true;
    }
    *now = (struct sighting){.process.id = id, .inode = entry->d_ino};
    if (id <= 0 || !read_stat(&now->process))
        return false;
    if (before && before->process.started == now->process.started)
        now->kinship = before->kinship;
    return true;
}

/* If it fails, the last list stays. */
static void list_processes(struct process_tree *tree)
{
    DIR *folder = opendir("/proc");
    struct sighting *list = NULL;
    size_t count = 0;
    size_t room = 0;

    if (!folder)
        return;
    const struct dirent *entry = readdir(folder);
    for (; entry; entry = readdir(folder)) {
        if (count == room) {
            room = 2 * room + tree->sighting_count + 64;
            struct sighting *larger = reallocarray(list, room, sizeof *list);
            if (!larger)
                break;
            list = larger;
        }
        count += sight(tree, entry, &list[count]);
    }
    if (entry) {
        free(list);
    } else {
        free(tree->sightings);
        tree->sightings = list;
        tree->sighting_count = count;
    }
    closedir(folder);
}

/* If its parent has just ended, the next scan will see who adopted it. */
static enum kinship kinship_of(const struct process_tree *tree, const struct process *process)
{
    if (!tree->root || !process->parent || process->id == tree->root)
        return STRANGER;
    if (process->parent == tree->root)
        return MEMBER;
    const struct sighting *parent = find_sighting(tree, process->parent);
    return parent ? parent->kinship : UNKNOWN;
}

static bool add_member(struct process_tree *tree, const struct process *process)
{
    struct process *members = reallocarray(tree->members, tree->count + 1, sizeof *members);

    if (!members)
        return false;
    members[tree->count++] = *process;
    tree->members = members;
    return true;
}

bool process_tree_scan(struct process_tree *tree)
{
    size_t count_before = tree->count;

    list_processes(tree);
    /* Ids wrap around, so a child may be listed before its parent. */
    for (bool has_learned = true; has_learned;) {
        has_learned = false;
        for (size_t index = 0; index < tree->sighting_count; index++) {
            struct sighting *sighting = &tree->sightings[index];

            if (sighting->kinship != UNKNOWN)
                continue;
            enum kinship kinship = kinship_of(tree, &sighting->process);
            if (kinship == STRANGER ||
                (kinship == MEMBER && add_member(tree, &sighting->process))) {
                sighting->kinship = kinship;
                has_learned = true;
            }
        }
    }
    tree->newest_id = 0;
    return tree->count > count_before;
}

bool process_tree_scan_if_changed(struct process_tree *tree)
{
    char text[128];
    const char *last_field =
        read_text("/proc/loadavg", text, sizeof text) ? strrchr(text, ' ') : NULL;
    long newest_id = last_field ? strtol(last_field, NULL, 10) : 0;

    if (newest_id && newest_id == tree->newest_id)
        return false;
    /* A new member may be in the middle of a fork, whose child has an id but is not yet listed. */
    if (process_tree_scan(tree))
        return true;
    tree->newest_id = newest_id;
    return false;
}

void process_tree_refresh(struct process_tree *tree)
{
    size_t kept = 0;

    for (size_t index = 0; index < tree->count; index++) {
        struct process *member = &tree->members[index];
        struct sighting *sighting = find_sighting(tree, member->id);

        if (process_refresh(member) || member->is_stopped_by_us)
            tree->members[kept++] = *member;
        else if (sighting && sighting->process.started == member->started)
            sighting->kinship = UNKNOWN; /* in case it lives, and only the reading failed */
    }
    tree->count = kept;
}

struct process *process_tree_find(const struct process_tree *tree, pid_t id)
{
    for (size_t index = tree->count; index--;)
        if (tree->members[index].id == id)
            return &tree->members[index];
    return NULL;
}

void process_tree_free(struct process_tree *tree)
{
    free(tree->members);
    free(tree->sightings);
}
