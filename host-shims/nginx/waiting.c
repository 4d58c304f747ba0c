#include "waiting.h"

#include "worker.h"

enum {
    SWEEP_MS = 10
};

static ngx_rbtree_node_t sentinel;
static ngx_rbtree_t waiters = {&sentinel, &sentinel, ngx_rbtree_insert_value};

void waiter_assign_id(struct waiter *waiter)
{
    static ngx_uint_t last_id;

    last_id = last_id % NGX_MAX_INT_T_VALUE + 1;
    waiter->node.key = last_id;
    ngx_sprintf((u_char *)waiter->id, "%ui%Z", last_id);
}

static struct waiter *find(const char *id)
{
    ngx_rbtree_key_t key = (ngx_rbtree_key_t)ngx_atoi((u_char *)id, strlen(id));
    ngx_rbtree_node_t *node = waiters.root;

    while (node != &sentinel && node->key != key)
        node = key < node->key ? node->left : node->right;
    return node == &sentinel ? NULL : (struct waiter *)node;
}

static void remove_waiter(struct waiter *waiter)
{
    ngx_rbtree_delete(&waiters, &waiter->node);
    waiter->is_waiting = false;
}

static void wake(void *context, const char *id, const char *backend, enum tidegate_release release)
{
    struct waiter *waiter = find(id);

    (void)context, (void)backend;
    /* Waking one may end another of the same connection. */
    if (!waiter)
        return;
    ngx_http_request_t *request = waiter->request;
    ngx_connection_t *connection = request->connection;

    remove_waiter(waiter);
    waiter->release = release;
    request->read_event_handler = ngx_http_block_reading;
    if (ngx_http_post_request(request, NULL) != NGX_OK)
        ngx_http_finalize_request(request, NGX_ERROR);
    ngx_http_run_posted_requests(connection);
}

static void sweep(ngx_event_t *timer)
{
    const struct main_conf *settings = main_conf_of(ngx_cycle);
    struct router **routers = settings->routers.elts;

    (void)worker_library();
    for (ngx_uint_t index = 0; index < settings->routers.nelts; index++)
        if (routers[index]->handle)
            (void)tidegate_router_sweep(routers[index]->handle, TIDEGATE_NOW, wake, NULL, NULL);
    if (waiters.root != &sentinel)
        ngx_add_timer(timer, SWEEP_MS);
}

/* The timer is not cancelable, so a worker that is shutting down stays for its waiters. */
static void keep_sweeping(void)
{
    static ngx_event_t timer = {.handler = sweep};

    if (timer.timer_set)
        return;
    timer.log = ngx_cycle->log;
    timer.data = ngx_cycle->connections;
    ngx_add_timer(&timer, SWEEP_MS);
}

bool waiter_start(struct waiter *waiter)
{
    ngx_event_t *reading = waiter->request->connection->read;

    ngx_rbtree_insert(&waiters, &waiter->node);
    waiter->is_waiting = true;
    keep_sweeping();

    /* The client may have left already. */
    if (reading->ready) {
        ngx_post_event(reading, &ngx_posted_events);
    } else if (ngx_handle_read_event(reading, 0) != NGX_OK) {
        waiter_leave(waiter);
        return false;
    }
    waiter->request->read_event_handler = ngx_http_test_reading;
    return true;
}

void waiter_leave(struct waiter *waiter)
{
    if (!waiter->is_waiting)
        return;
    remove_waiter(waiter);
    (void)tidegate_router_withdraw(waiter->router->handle, waiter->id);
}
