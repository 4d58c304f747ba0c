/* The cut-over table: a gate's records, in memory and in the store.
 *
 * Each record is in a hash by id, and in one of two queues: the open ones, longest idle first, or
 * the ended ones, oldest first. A full queue evicts from its head, but never a verdict that a route
 * waits for. A change first allocates all that it needs, then goes to the store in one transaction,
 * and only then reaches memory, which cannot fail. So no host sees a verdict that a restart would
 * lose. Only what an arbiter already has reaches memory first. It all runs under the gate's lock.
 */
#include "gate/cutover/cutover.h"
#include "gate/cutover/milestone.h"
#include "util/caps.h"
#include "util/error.h"

#include <endian.h>
#include <inttypes.h>
#include <sha2.h>
#include <stdio.h>

uint64_t target_hash(const char *id)
{
    uint64_t hash[SHA256_DIGEST_LENGTH / sizeof(uint64_t)];
    SHA2_CTX context;

    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)id, strlen(id));
    SHA256Final((uint8_t *)hash, &context);
    return be64toh(*hash);
}

/* A sum, so that their order does not matter. It is stored, so it is part of the store's format. */
struct target_digest target_set_digest(const struct target_set *targets)
{
    struct target_digest digest = {0};
    uint64_t sum = 0;

    for (size_t index = 0; index < targets->count; index++)
        sum += target_hash(targets->ids[index]);
    if (targets->count)
        snprintf(digest.text, sizeof digest.text, "%016" PRIx64, sum);
    return digest;
}

void cutover_table_start(struct cutover_state *state)
{
    TAILQ_INIT(&state->open.records);
    TAILQ_INIT(&state->ended.records);
}

static struct record_queue *queue_of(struct cutover_state *state,
                                     const struct cutover_record *record)
{
    return is_final(record) ? &state->ended : &state->open;
}

static void enqueue(struct cutover_state *state, struct cutover_record *record)
{
    struct record_queue *queue = queue_of(state, record);

    TAILQ_INSERT_TAIL(&queue->records, record, queued);
    queue->count++;
}

static void dequeue(struct cutover_state *state, struct cutover_record *record)
{
    struct record_queue *queue = queue_of(state, record);

    TAILQ_REMOVE(&queue->records, record, queued);
    queue->count--;
}

static void replace_targets(struct cutover_state *state, struct cutover_record *record,
                            struct target_set targets)
{
    state->target_count += targets.count - record->targets.count;
    free(record->targets.memory);
    record->targets = targets;
}

static void forget(struct cutover_state *state, struct cutover_record *record)
{
    dequeue(state, record);
    replace_targets(state, record, (struct target_set){0});
    divergences_free(state, record);
    id_remove(&state->records, record);
    free(record);
}

void cutover_table_free(struct cutover_state *state)
{
    EACH_ID (struct cutover_record, record, &state->records) {
        free(record->targets.memory);
        divergences_free(state, record);
    }
    id_table_free(&state->records);
    id_table_free(&state->milestones);
    audit_free(&state->audit);
}

void cutover_table_touch(struct cutover_state *state, struct cutover_record *record,
                         struct target_set targets)
{
    dequeue(state, record);
    enqueue(state, record);
    replace_targets(state, record, targets);
    record->called_at = state->clock.elapsed;

    /* Losing a trend only puts off giving up, so the records themselves stay. */
    for (struct cutover_record *idle = TAILQ_FIRST(&state->open.records);
         state->target_count > TRACKED_TARGETS_MAX; idle = TAILQ_NEXT(idle, queued))
        replace_targets(state, idle, (struct target_set){0});
}

static struct cutover_record *add_record(struct cutover_state *state, const char *id)
{
    struct cutover_record *record = id_create(&state->records, sizeof *record, id);

    if (record) {
        record->ready_since = TIDEGATE_NONE;
        record->called_at = state->clock.elapsed;
        enqueue(state, record);
    }
    return record;
}

static void install(struct cutover_state *state, struct cutover_record *record,
                    const struct stored_cutover *stored)
{
    struct milestone *milestone = id_find(&state->milestones, id_of(record));

    dequeue(state, record);
    record->stored = *stored;
    enqueue(state, record);
    state->sequence = stored->sequence;
    if (is_final(record)) {
        replace_targets(state, record, (struct target_set){0});
        divergences_free(state, record);
    }
    if (milestone && stored->verdict.ruling == TIDEGATE_CUTOVER_COMMIT)
        atomic_store(milestone->reached, true);
    if (milestone && is_final(record))
        atomic_store(&milestone->is_known, true);
}

static struct milestone *add_milestone(const struct binding *gate, const char *id)
{
    struct cutover_state *state = binding_state(gate);
    struct instance *instance = gate->instance;
    atomic_bool *shared = NULL;

    if (instance->library->options.shared_memory) {
        shared = shared_state_commit_flag(instance->library, instance->name, id);
        if (!shared)
            return NULL;
    }
    struct milestone *milestone = id_create(&state->milestones, sizeof *milestone, id);
    if (milestone) {
        milestone->gate = instance->name;
        milestone->reached = shared ? shared : &milestone->reached_here;
    }
    return milestone;
}

struct milestone *milestone_watch(const struct binding *gate, const char *id)
{
    struct cutover_state *state = binding_state(gate);

    instance_lock(gate->instance);
    struct milestone *milestone = id_find(&state->milestones, id);
    const struct cutover_record *record = id_find(&state->records, id);
    if (!milestone)
        milestone = add_milestone(gate, id);
    if (milestone) {
        atomic_fetch_add(&milestone->watchers, 1);
        if (record && record->stored.verdict.ruling == TIDEGATE_CUTOVER_COMMIT)
            atomic_store(milestone->reached, true);
        if (is_final(record) || state->news.is_complete)
            atomic_store(&milestone->is_known, true);
    }
    instance_unlock(gate->instance);
    return milestone;
}

bool cutover_is_watched(const struct cutover_state *state, const char *id)
{
    const struct milestone *milestone = id_find(&state->milestones, id);

    return milestone && atomic_load(&milestone->watchers);
}

/* The record that must go before another can stand as `ruling`, or NULL. */
static struct cutover_record *choose_eviction(const struct cutover_state *state, uint32_t ruling)
{
    struct cutover_record *record = NULL;

    if (ruling == TIDEGATE_CUTOVER_HOLD)
        return state->open.count > OPEN_CUTOVERS_MAX ? TAILQ_FIRST(&state->open.records) : NULL;
    if (state->ended.count < VERDICTS_MAX)
        return NULL;
    TAILQ_FOREACH (record, &state->ended.records, queued)
        if (!record->agreed.kept && !cutover_is_watched(state, id_of(record)))
            break;
    return record;
}

static void store_record(struct store *store, const char *gate, const char *id,
                         const struct stored_cutover *stored)
{
    const struct tidegate_verdict *verdict = &stored->verdict;

    store_execute(store, "INSERT OR REPLACE INTO cutovers VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                  "ttiiitti", gate, id, stored->sequence, stored->started,
                  (int64_t)stored->approved, tidegate_ruling_name(verdict->ruling),
                  tidegate_cutover_reason_name(verdict->reason), verdict->lag);
    if (verdict->ruling == TIDEGATE_CUTOVER_HOLD)
        return;
    divergences_delete(store, gate, id);
    /* A verdict of format 1 may have no time. */
    if (verdict->decided != TIDEGATE_NONE)
        store_execute(store, "INSERT OR REPLACE INTO cutover_endings VALUES (?, ?, ?, ?)", "ttit",
                      gate, id, verdict->decided, stored->targets.text);
}

static void delete_record(struct store *store, const char *gate,
                          const struct cutover_record *record)
{
    if (is_final(record))
        store_execute(store, "DELETE FROM cutover_endings WHERE gate = ? AND id = ?", "tt", gate,
                      id_of(record));
    else
        divergences_delete(store, gate, id_of(record));
    store_execute(store, "DELETE FROM cutovers WHERE gate = ? AND id = ?", "tt", gate,
                  id_of(record));
}

/* A record's next state, and what goes with it. */
struct change {
    struct cutover_record *record;
    struct stored_cutover stored;
    struct audit_entry *entry;
    struct cutover_record *evicted;
};

static struct change plan_change(const struct cutover_state *state, struct cutover_record *record,
                                 struct stored_cutover stored, struct audit_entry *entry)
{
    struct cutover_record *evicted = choose_eviction(state, stored.verdict.ruling);

    stored.sequence = state->sequence + 1;
    return (struct change){record, stored, entry, evicted == record ? NULL : evicted};
}

static void store_change(struct store *store, const char *gate, const struct change *change)
{
    store_record(store, gate, id_of(change->record), &change->stored);
    if (change->entry)
        audit_store(store, gate, change->stored.sequence, change->entry);
    if (change->evicted)
        delete_record(store, gate, change->evicted);
}

static void apply_change(struct cutover_state *state, const struct change *change)
{
    install(state, change->record, &change->stored);
    if (change->entry)
        audit_add(&state->audit, change->entry);
    if (change->evicted) {
        state->forgotten_open += !is_final(change->evicted);
        forget(state, change->evicted);
    }
}

int cutover_table_write(const struct binding *binding, const char *id, struct stored_cutover stored,
                        const char *event, const char *why, struct tidegate_error *error)
{
    struct cutover_state *state = binding_state(binding);
    struct cutover_record *known = id_find(&state->records, id);
    struct cutover_record *record = known ? known : add_record(state, id);
    struct audit_entry *entry = event ? audit_draft(state->clock.now, id, event, why) : NULL;
    const struct change change = plan_change(state, record, stored, entry);
    struct store *store = binding->instance->library->store;
    int result = !record || (event && !entry) ? error_no_memory(error) : TIDEGATE_OK;

    if (!result && store) {
        store_begin(store);
        store_change(store, binding->instance->name, &change);
        result = store_end(store, error);
    }
    if (result) {
        if (record && !known)
            forget(state, record);
        free(entry);
        return result;
    }
    apply_change(state, &change);
    return TIDEGATE_OK;
}

void cutover_table_begin(const struct binding *binding)
{
    if (binding->instance->library->store)
        store_begin(binding->instance->library->store);
}

struct cutover_record *cutover_table_take(const struct binding *binding, const char *id,
                                          struct stored_cutover stored, struct audit_entry *entry)
{
    struct cutover_state *state = binding_state(binding);
    struct cutover_record *known = id_find(&state->records, id);
    struct cutover_record *record = known ? known : add_record(state, id);
    struct store *store = binding->instance->library->store;

    if (!record) {
        free(entry);
        return NULL;
    }
    const struct change change = plan_change(state, record, stored, entry);
    if (store)
        store_change(store, binding->instance->name, &change);
    apply_change(state, &change);
    return record;
}

void cutover_table_end(const struct binding *binding)
{
    struct tidegate *library = binding->instance->library;

    if (!library->store || store_end(library->store, NULL) == TIDEGATE_OK)
        return;
    ((struct cutover_state *)binding_state(binding))->has_unsaved_records = true;
    library_save_soon(library);
}

void cutover_table_drop(const struct binding *binding, struct cutover_record *record)
{
    struct cutover_state *state = binding_state(binding);
    struct store *store = binding->instance->library->store;

    cutover_table_begin(binding);
    if (store)
        delete_record(store, binding->instance->name, record);
    cutover_table_end(binding);
    state->forgotten_open++;
    forget(state, record);
}

int cutover_table_save(const struct binding *binding, struct tidegate_error *error)
{
    struct cutover_state *state = binding_state(binding);
    struct store *store = binding->instance->library->store;
    const char *gate = binding->instance->name;

    if (!state->has_unsaved_records)
        return TIDEGATE_OK;
    store_begin(store);
    store_execute(store, "DELETE FROM cutovers WHERE gate = ?", "t", gate);
    store_execute(store, "DELETE FROM cutover_endings WHERE gate = ?", "t", gate);
    store_execute(store, "DELETE FROM cutover_divergences WHERE gate = ?", "t", gate);
    EACH_ID (struct cutover_record, record, &state->records) {
        store_record(store, gate, id_of(record), &record->stored);
        divergences_insert(store, gate, record);
    }
    int result = store_end(store, error);
    state->has_unsaved_records = result != TIDEGATE_OK;
    return result;
}

static struct stored_cutover read_stored(const struct binding *binding, struct store *store,
                                         sqlite3_stmt *row)
{
    struct stored_cutover stored = {
        .sequence = sqlite3_column_int64(row, 1),
        .started = sqlite3_column_int64(row, 2),
        .approved = sqlite3_column_int64(row, 3),
        .verdict = verdict_blank(binding),
    };
    uint32_t ruling = store_choice(store, row, 4, tidegate_ruling_name);
    uint32_t reason = store_choice(store, row, 5, tidegate_cutover_reason_name);
    const char *targets = store_text(row, 8);

    if (!verdict_is_coherent(ruling, reason) || stored.started < 0 ||
        stored.sequence == INT64_MAX ||
        (*targets && strlen(targets) != sizeof stored.targets.text - 1)) {
        store_reject(store, "a cut-over's record is unreadable");
    } else if (ruling != TIDEGATE_CUTOVER_HOLD) {
        stored.verdict.ruling = ruling;
        stored.verdict.reason = reason;
        stored.verdict.lag = sqlite3_column_int64(row, 6);
        stored.verdict.decided = sqlite3_column_int64(row, 7);
        snprintf(stored.targets.text, sizeof stored.targets.text, "%s", targets);
    }
    return stored;
}

int cutover_table_restore(struct binding *binding, struct store *store)
{
    struct cutover_state *state = binding_state(binding);
    /* A verdict of format 1 has no ending, but the audit may still know its time. */
    sqlite3_stmt *rows =
        store_query(store,
                    "SELECT cutovers.id, sequence, started, approved, verdict, reason, lag, "
                    "  coalesce(decided, at, -1), targets "
                    "FROM cutovers LEFT JOIN cutover_endings USING (gate, id) "
                    "  LEFT JOIN gate_audit USING (gate, sequence) "
                    "WHERE gate = ? ORDER BY sequence",
                    "t", binding->instance->name);
    int result = TIDEGATE_OK;

    while (store_row(store, rows)) {
        struct stored_cutover stored = read_stored(binding, store, rows);
        struct cutover_record *record = add_record(state, store_text(rows, 0));

        if (record)
            install(state, record, &stored);
        else
            result = TIDEGATE_NO_MEMORY;
    }
    result = result ? result : divergences_restore(binding, store);
    return result ? result : audit_restore(&state->audit, store, binding->instance->name);
}
