#include "fleet/roster.h"

#include "fleet/keys.h"
#include "fleet/records.h"
#include "util/error.h"

#include <stdlib.h>
#include <string.h>

static const char *text_or_empty(const struct json *object, const char *key)
{
    const char *text = answer_text(object, key);

    return text ? text : "";
}

int roster_parse(struct arena *arena, struct etcd_pairs pairs, struct roster *roster,
                 struct tidegate_error *error)
{
    *roster = (struct roster){0, arena_array(arena, pairs.count + 1, sizeof *roster->members)};
    if (!roster->members)
        return error_no_memory(error);
    for (const struct etcd_pair *pair = pairs.items; roster->count < pairs.count; pair++) {
        const struct json *report = record_parse(arena, pair);

        /* Passing over it would drop its signal. */
        if (!report)
            return error_set(error, TIDEGATE_BAD_REQUEST,
                             "the key %.100s in etcd does not hold a member's report", pair->key);
        roster->members[roster->count++] = (struct member){
            .lease = pair->lease,
            .name = text_or_empty(report, "name"),
            .process = text_or_empty(report, "process"),
            .digest = text_or_empty(report, "digest"),
            .applied = answer_integer(report, "applied"),
            .monitors = json_member(report, "monitors"),
        };
    }
    return TIDEGATE_OK;
}

int roster_read(struct etcd *etcd, struct arena *arena, struct roster *roster,
                struct tidegate_error *error)
{
    struct etcd_op get = {ETCD_GET_PREFIX, KEY_MEMBERS};
    int result = etcd_run(etcd, arena, &(struct etcd_txn){.ops = &get, .op_count = 1}, error);

    return result ? result : roster_parse(arena, get.found, roster, error);
}

const struct member *roster_find(const struct roster *roster, int64_t lease)
{
    for (size_t index = 0; index < roster->count; index++)
        if (roster->members[index].lease == lease)
            return &roster->members[index];
    return NULL;
}

static int compare_texts(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

const char *roster_usual_digest(const struct roster *roster, struct arena *arena)
{
    const char **digests = arena_array(arena, roster->count + 1, sizeof *digests);
    const char *usual = "";
    size_t most = 0;
    size_t run = 0;

    for (size_t index = 0; digests && index < roster->count; index++)
        digests[index] = roster->members[index].digest;
    if (digests)
        qsort((void *)digests, roster->count, sizeof *digests, compare_texts);
    for (size_t index = 0; digests && index < roster->count; index++) {
        run = index && !strcmp(digests[index], digests[index - 1]) ? run + 1 : 1;
        if (run > most) {
            most = run;
            usual = digests[index];
        }
    }
    return usual;
}
