#include "requests/replicas.h"

#include "util/error.h"
#include "util/id_table.h"

#include <strings.h>
#include <tidegate/host/cutover.h>

struct column {
    struct id_link link;
    size_t index;
};

struct reader {
    struct arena *arena;
    struct tidegate_error *error;
    struct id_table columns;
    const struct json
        *collections[TIDEGATE_REPLICAS_MAX]; /* NULL for a replica that plays no part */
};

/* Replicas mostly list their collections in one order, which `expected` follows. */
static struct column *find_column(struct reader *reader, struct column *expected, const char *name)
{
    if (expected && !strcmp(id_of(expected), name))
        return expected;
    struct column *column = id_find(&reader->columns, name);
    if (column)
        return column;
    column = arena_allocate(reader->arena, sizeof *column);
    if (column) {
        column->index = id_count(&reader->columns);
        if (id_add(&reader->columns, column, name))
            return column;
    }
    (void)error_no_memory(reader->error);
    return NULL;
}

static void read_position(const struct json *object, struct tidegate_position *position,
                          struct tidegate_error *error)
{
    struct fields fields;

    fields_begin(&fields, object->type == JSON_NULL ? NULL : object, "it", error);
    const struct json *frontier = field_any(&fields, "frontier", OPTIONAL);
    const struct json *as_of = field_any(&fields, "as_of", OPTIONAL);
    bool is_text = frontier && frontier->type == JSON_STRING;

    if (is_text && strcasecmp(frontier->text, "done") != 0)
        fields_fault(error, "frontier must be a number, \"done\" or null, not \"%.40s\"",
                     frontier->text);
    position->mark = is_text ? TIDEGATE_DONE : TIDEGATE_AT;
    position->frontier = is_text ? 0 : json_to_integer(frontier, "frontier", TIDEGATE_NONE, error);
    position->has_as_of = as_of != NULL;
    position->as_of = json_to_integer(as_of, "as_of", 0, error);
    if (fields_end(&fields))
        error_prefix(error, "collection %.80s: ", object->key);
}

/* With no `positions`, it only learns the names. */
static void walk_collections(struct reader *reader, const struct json *collections,
                             struct tidegate_position *positions)
{
    struct column *expected = (struct column *)reader->columns.oldest;

    EACH_JSON (collection, collections) {
        struct column *column = find_column(reader, expected, collection->key);

        if (column && positions)
            read_position(collection, &positions[column->index], reader->error);
        if (!column || reader->error->code)
            return;
        expected = id_next(column);
    }
}

static const struct json *read_replica(struct reader *reader, const struct json *object,
                                       struct tidegate_replica *replica)
{
    struct fields fields;

    fields_begin(&fields, object, "it", reader->error);
    replica->id = field_text(&fields, "id", REQUIRED);
    replica->role = field_choice(&fields, "role", tidegate_role_name);
    replica->age = field_count(&fields, "age", OPTIONAL, 0);
    const struct json *collections = field(&fields, "collections", JSON_OBJECT, OPTIONAL);
    if (fields_end(&fields) || replica->role == TIDEGATE_OTHER)
        return NULL;
    walk_collections(reader, collections, NULL);
    return collections;
}

static void fill_columns(struct reader *reader, struct tidegate_replica *replicas,
                         struct tidegate_cutover *cutover)
{
    size_t count = id_count(&reader->columns);

    if (count * cutover->replica_count > POSITIONS_MAX) {
        error_format(reader->error, TIDEGATE_TOO_LARGE,
                     "%zu replicas times %zu collections is more than %d", cutover->replica_count,
                     count, POSITIONS_MAX);
        return;
    }
    const char **names = arena_array(reader->arena, count, sizeof *names);
    struct tidegate_position *positions =
        arena_array(reader->arena, count * cutover->replica_count, sizeof *positions);
    if (!names || !positions) {
        (void)error_no_memory(reader->error);
        return;
    }
    EACH_ID (struct column, column, &reader->columns)
        names[column->index] = id_of(column);
    cutover->collection_count = count;
    cutover->collection_names = names;

    for (size_t index = 0; index < cutover->replica_count && !reader->error->code; index++) {
        replicas[index].positions = positions + index * count;
        walk_collections(reader, reader->collections[index], positions + index * count);
        if (reader->error->code)
            error_prefix(reader->error, "replicas[%zu]: ", index);
    }
}

void replicas_read(const struct json *array, struct arena *arena, struct tidegate_cutover *cutover,
                   struct tidegate_error *error)
{
    struct reader reader = {.arena = arena, .error = error};

    if (!array || error->code)
        return;
    if (array->count > TIDEGATE_REPLICAS_MAX) {
        error_format(error, TIDEGATE_TOO_LARGE, "a cut-over has at most %d replicas",
                     TIDEGATE_REPLICAS_MAX);
        return;
    }
    struct tidegate_replica *replicas = arena_array(arena, array->count, sizeof *replicas);
    if (!replicas) {
        (void)error_no_memory(error);
        return;
    }
    cutover->replicas = replicas;
    for (const struct json *object = array->first; object && !error->code; object = object->next) {
        size_t index = cutover->replica_count++;

        reader.collections[index] = read_replica(&reader, object, &replicas[index]);
        if (error->code)
            error_prefix(error, "replicas[%zu]: ", index);
    }
    if (!error->code)
        fill_columns(&reader, replicas, cutover);
    id_table_clear(&reader.columns);
}
