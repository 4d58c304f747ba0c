#include "fleet/etcd_split.h"

#include "fleet/keys.h"
#include "serve/work_queue.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LOOK_INTERVAL_MS = 60000,
    SPLIT_INTERVAL_MS = 1000,
    NODE_TIMEOUT_MS = 500,
};

struct split_check {
    struct etcd *etcd;
    struct work_queue thread;
    struct work look;
    atomic_bool is_closing;

    /* The rounds' thread changes these only while `is_looking` is clear. */
    atomic_bool is_looking;
    int64_t lease;
    uint64_t generation;
    int64_t looked_at;

    pthread_mutex_t lock; /* guards `split`; no other is taken under it */
    struct tidegate_error split;
};

/* The first node that answers, and has or lacks the member's key as wanted. */
static const struct etcd_url *find_node(struct split_check *check, const struct etcd_nodes *nodes,
                                        bool has_key)
{
    const struct etcd_url *found = NULL;
    struct arena arena = {0};
    char key[sizeof KEY_MEMBERS + 2 * sizeof check->lease];

    snprintf(key, sizeof key, KEY_MEMBERS "%" PRIx64, (uint64_t)check->lease);
    for (size_t index = 0; !found && index < nodes->count && !check->is_closing; index++) {
        struct etcd_op get = {ETCD_GET, key};
        struct etcd_txn txn = {
            .ops = &get, .op_count = 1, .timeout_ms = NODE_TIMEOUT_MS, .node = &nodes->urls[index]};

        if (!etcd_run(check->etcd, &arena, &txn, &(struct tidegate_error){0}) &&
            (get.found.count > 0) == has_key)
            found = txn.node;
    }
    arena_free(&arena);
    return found;
}

/* The key was there before, and is never made twice. So in one cluster, once a node lacks it, no
 * node has it. */
static void look(void *context)
{
    struct split_check *check = context;
    const struct etcd_nodes nodes = etcd_nodes(check->etcd);
    const struct etcd_url *lacks = nodes.count > 1 ? find_node(check, &nodes, false) : NULL;
    const struct etcd_url *has = lacks ? find_node(check, &nodes, true) : NULL;

    pthread_mutex_lock(&check->lock);
    if (has)
        error_format(&check->split, TIDEGATE_BUSY,
                     "%s and %s are nodes of different etcd clusters; list the nodes of only one",
                     has->text, lacks->text);
    else if (!lacks)
        check->split.code = TIDEGATE_OK;
    pthread_mutex_unlock(&check->lock);
    atomic_store(&check->is_looking, false);
}

struct split_check *split_check_open(struct etcd *etcd)
{
    struct split_check *check = malloc(sizeof *check);

    if (!check)
        return NULL;
    *check = (struct split_check){etcd, .look = {look, check}, .lock = PTHREAD_MUTEX_INITIALIZER};
    work_queue_open(&check->thread, 1);
    return check;
}

void split_check_close(struct split_check *check)
{
    if (!check)
        return;
    atomic_store(&check->is_closing, true);
    work_queue_close(&check->thread);
    free(check);
}

void split_check_advance(struct split_check *check, int64_t lease, uint64_t generation)
{
    int64_t now = monotonic_ms();
    int64_t interval = split_check_result(check, NULL) ? SPLIT_INTERVAL_MS : LOOK_INTERVAL_MS;
    bool is_due = lease != check->lease || generation != check->generation ||
                  now - check->looked_at >= interval;

    if (!is_due || atomic_exchange(&check->is_looking, true))
        return;
    check->lease = lease;
    check->generation = generation;
    check->looked_at = now;
    if (!work_queue_add(&check->thread, &check->look))
        atomic_store(&check->is_looking, false);
}

int split_check_result(struct split_check *check, struct tidegate_error *error)
{
    pthread_mutex_lock(&check->lock);
    int code = check->split.code;
    if (code && error)
        *error = check->split;
    pthread_mutex_unlock(&check->lock);
    return code;
}
