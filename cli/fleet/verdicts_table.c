#include "fleet/verdicts_table.h"

#include "fleet/keys.h"
#include "fleet/verdicts_json.h"
#include "util/caps.h"
#include "util/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* Part of the keys' format, as is the hash. */
    SHARD_COUNT = 64,
    SHARDS_PER_REQUEST = 4,
    /* So that a caller has its answer within two seconds. */
    CALL_TIMEOUT_MS = 1500,
};

struct key {
    char text[sizeof KEY_CUTOVER_HEADS KEY_CUTOVER_MARKS + TIDEGATE_NAME_MAX + TIDEGATE_ID_MAX];
};

/* FNV-1a. Its low bits mix poorly. */
static unsigned shard_of(const char *id)
{
    uint32_t hash = 2166136261U;

    for (; *id; id++)
        hash = (uint32_t)((uint64_t)(hash ^ (unsigned char)*id) * 16777619U);
    return (hash ^ hash >> 16) % SHARD_COUNT;
}

static struct key record_key(const char *gate, const char *id)
{
    struct key key;

    snprintf(key.text, sizeof key.text, KEY_CUTOVERS "%s/%02x/%s", gate, shard_of(id), id);
    return key;
}

/* The id is all that follows the shard, whatever it holds. */
static const char *id_in(const char *key)
{
    const char *shard = strchr(key + strlen(KEY_CUTOVERS), '/');
    const char *id = shard ? strchr(shard + 1, '/') : NULL;

    return id ? id + 1 : "";
}

bool verdicts_decode(const struct etcd_pair *pair, struct tidegate_cutover_record *record)
{
    *record = (struct tidegate_cutover_record){sizeof *record, .version = pair->mod_revision};
    snprintf(record->id, sizeof record->id, "%s", id_in(pair->key));
    return verdict_from_json(pair->value, record);
}

static int take_found(const struct etcd_op *get, struct tidegate_cutover_record *record,
                      struct tidegate_error *error)
{
    record->version = 0;
    return !get->found.count || verdicts_decode(get->found.items, record) ? TIDEGATE_OK
                                                                          : error_no_memory(error);
}

int verdicts_read(struct etcd *etcd, const char *gate, struct tidegate_cutover_record *record,
                  struct tidegate_error *error)
{
    const struct key key = record_key(gate, record->id);
    struct etcd_op get = {ETCD_GET, key.text};
    struct etcd_txn txn = {.ops = &get, .op_count = 1, .timeout_ms = CALL_TIMEOUT_MS};
    struct arena arena = {0};
    int result = etcd_run(etcd, &arena, &txn, error);

    result = result ? result : take_found(&get, record, error);
    arena_free(&arena);
    return result;
}

int verdicts_replace(struct etcd *etcd, const char *gate, struct tidegate_cutover_record *record,
                     bool *replaced, struct tidegate_error *error)
{
    struct tidegate_writer *out = tidegate_writer_open();
    const char *value = out ? verdict_to_json(out, record) : NULL;
    const struct key key = record_key(gate, record->id);
    struct key mark;
    struct key head;

    snprintf(mark.text, sizeof mark.text, KEY_CUTOVER_MARKS "%s/%02x", gate, shard_of(record->id));
    snprintf(head.text, sizeof head.text, KEY_CUTOVER_HEADS "%s", gate);
    const struct etcd_compare unchanged = {key.text, record->version};
    struct etcd_op puts[] = {
        {ETCD_PUT, key.text, value}, {ETCD_PUT, mark.text, "{}"}, {ETCD_PUT, head.text, "{}"}};
    struct etcd_op get = {ETCD_GET, key.text};
    struct etcd_txn txn = {&unchanged, 1, puts,           sizeof puts / sizeof *puts,
                           &get,       1, CALL_TIMEOUT_MS};
    struct arena arena = {0};
    int result = value ? etcd_run(etcd, &arena, &txn, error) : error_no_memory(error);

    *replaced = !result && txn.succeeded;
    if (*replaced)
        record->version = txn.revision;
    else if (!result)
        result = take_found(&get, record, error);
    arena_free(&arena);
    tidegate_writer_close(out);
    return result;
}

static int compare_revisions(const void *left, const void *right)
{
    const struct etcd_pair *first = left;
    const struct etcd_pair *second = right;

    return (first->mod_revision > second->mod_revision) -
           (first->mod_revision < second->mod_revision);
}

static bool gather(struct arena *arena, const struct etcd_op *gets, size_t count,
                   struct verdict_list *list)
{
    size_t total = 0;

    for (size_t index = 0; index < count; index++)
        total += gets[index].found.count;
    *list = (struct verdict_list){0, arena_array(arena, total + 1, sizeof *list->items)};
    if (!list->items)
        return false;
    for (size_t index = 0; index < count; index++)
        for (size_t at = 0; at < gets[index].found.count; at++)
            list->items[list->count++] = gets[index].found.items[at];
    qsort(list->items, list->count, sizeof *list->items, compare_revisions);
    return true;
}

int verdicts_fetch(struct etcd *etcd, struct arena *arena, const char *gate, int64_t after,
                   struct verdict_list *list, struct tidegate_error *error)
{
    struct key key;
    struct etcd_op marks = {ETCD_GET_PREFIX, key.text, .min_mod_revision = after + 1};
    struct etcd_txn txn = {.ops = &marks, .op_count = 1};

    snprintf(key.text, sizeof key.text, KEY_CUTOVER_MARKS "%s/", gate);
    int result = etcd_run(etcd, arena, &txn, error);
    if (result)
        return result;

    size_t count = marks.found.count;
    struct etcd_op *gets = arena_array(arena, count + 1, sizeof *gets);
    for (size_t index = 0; gets && index < count; index++) {
        snprintf(key.text, sizeof key.text, KEY_CUTOVERS "%s/",
                 marks.found.items[index].key + strlen(KEY_CUTOVER_MARKS));
        gets[index] = (struct etcd_op){ETCD_GET_PREFIX, arena_copy(arena, key.text),
                                       .min_mod_revision = after + 1};
        if (!gets[index].key)
            return error_no_memory(error);
    }
    for (size_t first = 0; gets && !result && first < count; first += SHARDS_PER_REQUEST) {
        txn = (struct etcd_txn){.ops = gets + first,
                                .op_count = MIN(count - first, SHARDS_PER_REQUEST),
                                .timeout_ms = CALL_TIMEOUT_MS};
        result = etcd_run(etcd, arena, &txn, error);
    }
    if (result)
        return result;
    return gets && gather(arena, gets, count, list) ? TIDEGATE_OK : error_no_memory(error);
}

bool verdicts_split_excess(struct arena *arena, struct verdict_list *all,
                           struct verdict_list *excess)
{
    size_t open_room = OPEN_CUTOVERS_MAX;
    size_t ended_room = VERDICTS_MAX;
    size_t first_kept = all->count;

    *excess = (struct verdict_list){0};
    if (all->count <= open_room && all->count <= ended_room)
        return true;
    excess->items = arena_array(arena, all->count, sizeof *excess->items);
    if (!excess->items)
        return false;
    for (size_t index = all->count; index-- > 0;) {
        struct tidegate_cutover_record record;

        if (!verdicts_decode(&all->items[index], &record))
            return false;
        size_t *room = record.ruling == TIDEGATE_CUTOVER_HOLD ? &open_room : &ended_room;
        if (record.kept || *room) {
            *room -= !record.kept;
            all->items[--first_kept] = all->items[index];
        } else {
            excess->items[excess->count++] = all->items[index];
        }
    }
    *all = (struct verdict_list){all->count - first_kept, all->items + first_kept};
    return true;
}

/* If any has changed since it was read, they all wait for the next sweep. */
static int delete_unchanged(struct etcd *etcd, struct arena *arena, const struct etcd_pair *pairs,
                            size_t count, struct tidegate_error *error)
{
    struct etcd_compare compares[ETCD_OPS_MAX];
    struct etcd_op deletes[ETCD_OPS_MAX];
    struct etcd_txn txn = {compares, count, deletes, count};

    for (size_t index = 0; index < count; index++) {
        compares[index] = (struct etcd_compare){pairs[index].key, pairs[index].mod_revision};
        deletes[index] = (struct etcd_op){ETCD_DELETE, pairs[index].key};
    }
    return etcd_run(etcd, arena, &txn, error);
}

int verdicts_sweep(struct etcd *etcd, const char *gate, struct tidegate_error *error)
{
    struct arena arena = {0};
    struct verdict_list all;
    struct verdict_list excess = {0};
    int result = verdicts_fetch(etcd, &arena, gate, 0, &all, error);

    if (!result && !verdicts_split_excess(&arena, &all, &excess))
        result = error_no_memory(error);
    for (size_t first = 0; !result && first < excess.count; first += ETCD_OPS_MAX)
        result = delete_unchanged(etcd, &arena, excess.items + first,
                                  MIN(excess.count - first, ETCD_OPS_MAX), error);
    arena_free(&arena);
    return result;
}
