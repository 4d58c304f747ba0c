#include "fleet/verdicts.h"

#include "fleet/etcd_split.h"
#include "fleet/keys.h"
#include "fleet/verdicts_table.h"
#include "serve/log.h"
#include "serve/work_queue.h"
#include "util/error.h"
#include "util/id_table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* Records in one hold of a gate's lock, and one transaction of the store. */
    PAGE_RECORDS = 1024,
    /* A sweep reads all of a gate's records, so this spreads its cost. */
    WRITES_PER_SWEEP = 500,
};

struct gate_notes {
    struct id_link link;
    size_t writes;        /* this member's, since it last swept the gate */
    int64_t head_created; /* the revision that made the head which the gate follows */
};

struct verdicts {
    struct fleet *fleet;
    struct work_queue threads;

    pthread_mutex_t lock; /* guards these two; no other is taken under it */
    /* Has a code from a call that etcd did not answer until the next round that it does. Calls
     * fail at once meanwhile, or they would take up every worker. */
    struct tidegate_error outage;
    struct id_table notes;

    /* The follower has these for as long as `is_following` is set. */
    atomic_bool is_following;
    struct work following;
    struct arena heads_arena;
    struct etcd_pairs heads;
    struct tidegate_error fault;
    bool had_fault;

    /* Likewise. */
    atomic_bool is_sweeping;
    struct work sweeping;
    char swept_gate[TIDEGATE_NAME_MAX + 1];
};

/* They last as long as the member. NULL means no memory. */
static struct gate_notes *notes_of(struct verdicts *verdicts, const char *gate)
{
    pthread_mutex_lock(&verdicts->lock);
    struct gate_notes *notes = id_find(&verdicts->notes, gate);
    notes = notes ? notes : id_create(&verdicts->notes, sizeof *notes, gate);
    pthread_mutex_unlock(&verdicts->lock);
    return notes;
}

static void add_litter(struct verdicts *verdicts, const char *gate, size_t writes)
{
    struct gate_notes *notes = notes_of(verdicts, gate);

    pthread_mutex_lock(&verdicts->lock);
    if (notes)
        notes->writes += writes;
    pthread_mutex_unlock(&verdicts->lock);
}

static int check_outage(struct verdicts *verdicts, struct tidegate_error *error)
{
    pthread_mutex_lock(&verdicts->lock);
    *error = verdicts->outage;
    pthread_mutex_unlock(&verdicts->lock);
    if (split_check_result(verdicts->fleet->split_check, error) || error->code)
        error_prefix(error, "this member is cut off from its fleet, and decides nothing: ");
    return error->code;
}

/* `consequence` goes before the cause. */
static int end_call(struct verdicts *verdicts, int result, const char *consequence,
                    struct tidegate_error *error)
{
    if (!result)
        return TIDEGATE_OK;
    /* A refusal of etcd's is no fault of the request, which may be sent again. */
    error->code = result == TIDEGATE_NO_MEMORY ? result : TIDEGATE_BUSY;
    pthread_mutex_lock(&verdicts->lock);
    verdicts->outage = *error;
    pthread_mutex_unlock(&verdicts->lock);
    error_prefix(error, "%s: ", consequence);
    return error->code;
}

static int read_record(void *context, const char *gate, struct tidegate_cutover_record *record,
                       struct tidegate_error *error)
{
    struct verdicts *verdicts = context;

    if (check_outage(verdicts, error))
        return error->code;
    return end_call(verdicts, verdicts_read(verdicts->fleet->etcd, gate, record, error),
                    "this member cannot ask its fleet about the cut-over", error);
}

static int replace_record(void *context, const char *gate, struct tidegate_cutover_record *record,
                          bool *replaced, struct tidegate_error *error)
{
    struct verdicts *verdicts = context;

    if (check_outage(verdicts, error))
        return error->code;
    int result = verdicts_replace(verdicts->fleet->etcd, gate, record, replaced, error);
    if (*replaced)
        add_litter(verdicts, gate, 1);
    return end_call(verdicts, result,
                    "the fleet has not confirmed this, and it may yet take effect; ask again",
                    error);
}

static void sweep(void *context)
{
    struct verdicts *verdicts = context;
    struct tidegate_error error;

    if (verdicts_sweep(verdicts->fleet->etcd, verdicts->swept_gate, &error))
        serve_log(TIDEGATE_LOG_WARNING, "gate %s: its oldest cut-overs stay in etcd for now: %s",
                  verdicts->swept_gate, error.message);
    atomic_store(&verdicts->is_sweeping, false);
}

static void sweep_if_due(struct verdicts *verdicts, const char *gate)
{
    pthread_mutex_lock(&verdicts->lock);
    struct gate_notes *notes = id_find(&verdicts->notes, gate);
    bool starts = notes && notes->writes >= WRITES_PER_SWEEP &&
                  !atomic_exchange(&verdicts->is_sweeping, true);
    if (starts)
        notes->writes = 0;
    pthread_mutex_unlock(&verdicts->lock);
    if (!starts)
        return;
    snprintf(verdicts->swept_gate, sizeof verdicts->swept_gate, "%s", gate);
    if (!work_queue_add(&verdicts->threads, &verdicts->sweeping))
        atomic_store(&verdicts->is_sweeping, false);
}

/* The list may go past `head`, but it is only known to be whole up to there. */
static int hand_over(struct tidegate_gate *gate, struct arena *arena, struct verdict_list list,
                     int64_t after, int64_t head, struct tidegate_error *error)
{
    size_t room = MIN(list.count, PAGE_RECORDS) + 1;
    struct tidegate_cutover_record *records = arena_array(arena, room, sizeof *records);
    const struct tidegate_cutover_record **page =
        arena_array(arena, room, sizeof(const struct tidegate_cutover_record *));
    struct tidegate_cutover_news news = {sizeof news, .through = after, .records = page};
    int result = records && page ? TIDEGATE_OK : error_no_memory(error);

    for (size_t first = 0; !result && !news.is_complete; first += news.count) {
        news.count = MIN(list.count - first, PAGE_RECORDS);
        for (size_t index = 0; index < news.count; index++) {
            if (!verdicts_decode(&list.items[first + index], &records[index]))
                return error_no_memory(error);
            page[index] = &records[index];
        }
        news.is_complete = first + news.count == list.count;
        news.after = news.through;
        news.through = news.is_complete ? head : MIN(records[news.count - 1].version, head);
        result = tidegate_cutover_learn(gate, TIDEGATE_NOW, &news, error);
    }
    return result;
}

static int catch_up(struct verdicts *verdicts, struct tidegate_gate *gate, const char *name,
                    int64_t after, struct tidegate_error *error)
{
    const struct etcd_pair *found = etcd_find(verdicts->heads, name);
    int64_t head = found ? found->mod_revision : 0;
    int64_t head_created = found ? found->create_revision : 0;
    struct gate_notes *notes = notes_of(verdicts, name);
    struct verdict_list list = {0};
    struct verdict_list excess = {0};
    struct arena arena = {0};

    if (!notes)
        return error_no_memory(error);
    /* A head only goes back, or is made anew, if etcd has lost its data. */
    after = head < after || head_created != notes->head_created ? 0 : after;
    int result =
        head > after ? verdicts_fetch(verdicts->fleet->etcd, &arena, name, after, &list, error) : 0;
    if (!result && !after && !verdicts_split_excess(&arena, &list, &excess))
        result = error_no_memory(error);
    if (excess.count)
        add_litter(verdicts, name, WRITES_PER_SWEEP);
    result = result ? result : hand_over(gate, &arena, list, after, head, error);
    if (!result)
        notes->head_created = head_created;
    arena_free(&arena);
    return result;
}

/* This fails for the other kinds of gate, and whatever else fails is made up for by the news. */
static void look_up_awaited(void *context, const char *name)
{
    const struct verdicts *verdicts = context;
    struct tidegate_gate *gate = etcd_find(verdicts->heads, name)
                                     ? tidegate_gate_open(verdicts->fleet->library, name)
                                     : NULL;

    if (gate)
        (void)tidegate_cutover_look_up(gate, TIDEGATE_NOW, NULL);
    tidegate_gate_close(gate);
}

static void follow_gate(void *context, const char *name)
{
    struct verdicts *verdicts = context;
    struct tidegate_gate *gate = tidegate_gate_open(verdicts->fleet->library, name);
    struct tidegate_error error;
    int64_t after = 0;

    /* This fails for the other kinds of gate. */
    if (gate && !atomic_load(&verdicts->fleet->is_leaving) &&
        !tidegate_cutover_learnt(gate, &after, NULL)) {
        if (catch_up(verdicts, gate, name, after, &error) ||
            tidegate_cutover_offer(gate, TIDEGATE_NOW, &error))
            error_format(&verdicts->fault, error.code, "gate %s is behind its fleet: %s", name,
                         error.message);
        sweep_if_due(verdicts, name);
    }
    tidegate_gate_close(gate);
}

static void follow(void *context)
{
    struct verdicts *verdicts = context;

    verdicts->fault.code = TIDEGATE_OK;
    tidegate_each_instance(verdicts->fleet->library, "gates", look_up_awaited, verdicts);
    tidegate_each_instance(verdicts->fleet->library, "gates", follow_gate, verdicts);
    if (verdicts->fault.code && !verdicts->had_fault)
        serve_log(TIDEGATE_LOG_WARNING, "%s", verdicts->fault.message);
    verdicts->had_fault = verdicts->fault.code != TIDEGATE_OK;
    atomic_store(&verdicts->is_following, false);
}

/* With the gates' names for keys. False means no memory. */
static bool copy_heads(struct verdicts *verdicts, struct etcd_pairs heads)
{
    arena_reset(&verdicts->heads_arena);
    struct etcd_pair *copies = arena_array(&verdicts->heads_arena, heads.count + 1, sizeof *copies);

    for (size_t index = 0; copies && index < heads.count; index++) {
        const struct etcd_pair *head = &heads.items[index];

        copies[index].create_revision = head->create_revision;
        copies[index].mod_revision = head->mod_revision;
        copies[index].key =
            arena_copy(&verdicts->heads_arena, head->key + strlen(KEY_CUTOVER_HEADS));
        if (!copies[index].key)
            return false;
    }
    verdicts->heads = (struct etcd_pairs){heads.count, copies};
    return copies != NULL;
}

void verdicts_follow(struct fleet *fleet, const struct round *round)
{
    struct verdicts *verdicts = fleet->verdicts;

    pthread_mutex_lock(&verdicts->lock);
    verdicts->outage.code = TIDEGATE_OK;
    pthread_mutex_unlock(&verdicts->lock);
    if (!atomic_exchange(&verdicts->is_following, true) &&
        !(copy_heads(verdicts, etcd_under(round->common, KEY_CUTOVER_HEADS)) &&
          work_queue_add(&verdicts->threads, &verdicts->following)))
        atomic_store(&verdicts->is_following, false);
}

struct verdicts *verdicts_open(struct fleet *fleet)
{
    struct verdicts *verdicts = malloc(sizeof *verdicts);
    const struct tidegate_arbiter arbiter = {sizeof arbiter, verdicts, read_record, replace_record};

    if (!verdicts)
        return NULL;
    *verdicts = (struct verdicts){
        .fleet = fleet,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .following = {follow, verdicts},
        .sweeping = {sweep, verdicts},
    };
    work_queue_open(&verdicts->threads, 2);
    (void)tidegate_set_arbiter(fleet->library, &arbiter, NULL);
    return verdicts;
}

void verdicts_close(struct verdicts *verdicts)
{
    work_queue_close(&verdicts->threads);
    (void)tidegate_set_arbiter(verdicts->fleet->library, NULL, NULL);
    id_table_free(&verdicts->notes);
    arena_free(&verdicts->heads_arena);
    free(verdicts);
}
