/* States, queues and pins. Each test is told through a caller, then by name. */
#include "support/routers.h"
#include "support/test.h"

#define WAITING "{ initial = \"connecting\"; }"
#define X_GOES_TO_B "rules = ({ prefix = { x = \"\"; }; to = \"b\"; }); default = \"a\";"
#define BOTH_WAITING(keys)                                                                         \
    ROUTER("backends = { a = " WAITING "; b = " WAITING "; };" X_GOES_TO_B keys)
#define ONLY_A ROUTER("backends = { a = {}; }; default = \"a\";")

TEST(each_state_sends_queues_or_rejects)
{
    static const char *const answers[] = {"send a",          "queue a",          "queue a",
                                          "reject a failed", "reject a closing", "reject a closed"};

    for (uint32_t given = 0; given < COUNT_OF(answers); given++) {
        start_router(text(ROUTER("backends = { a = { initial = \"%s\"; }; }; default = \"a\";"),
                          tidegate_backend_state_name(given)));
        expect_route(answers[given], .x = "1");
        reload(ONLY_A);
        expect_route(answers[given], .id = "1");
        assert_string_equal(set_backend(0, "a", TIDEGATE_BACKEND_READY),
                            *answers[given] == 'q' ? "released 1 a;" : "");
    }
}

TEST(ids_come_back_once_in_arrival_order_and_a_repeat_keeps_its_place)
{
    start_router(BOTH_WAITING("queue_limit = 3;"));
    expect_route("queue a", .id = "9");
    expect_route("queue b", .id = "5", .x = "1");
    expect_route("queue a", .id = "1");
    expect_route("queue a", .id = "9", .x = "1");
    expect_route("reject b queue_full", .id = "7", .x = "1", .pin = "p");
    assert_false(unpin("p"));
    expect_route("queue b", .x = "1");
    reload(NULL);
    assert_string_equal(set_backend(0, "a", TIDEGATE_BACKEND_UNINITIALIZED), "");
    assert_string_equal(set_backend(0, "a", TIDEGATE_BACKEND_READY), "released 9 a;released 1 a;");
    expect_route("queue b", .id = "5");
    assert_string_equal(set_backend(0, "b", TIDEGATE_BACKEND_CLOSING), "failed 5 b;");
    assert_string_equal(sweep(99999), "");
}

TEST(expiry_counts_from_the_first_arrival_and_outranks_release)
{
    start_router(BOTH_WAITING("queue_timeout = \"1s\";"));
    expect_route("queue a", .id = "1", .now = 0);
    expect_route("queue a", .id = "2", .now = 1);
    expect_route("queue a", .id = "3", .now = 2);
    expect_route("queue a", .id = "1", .now = 900);
    assert_string_equal(sweep(999), "");
    assert_string_equal(sweep(1000), "expired 1 a;");
    assert_string_equal(set_backend(1001, "a", TIDEGATE_BACKEND_READY),
                        "expired 2 a;released 3 a;");
}

TEST(with_no_visitor_ids_stay_for_the_next_sweep)
{
    start_router(BOTH_WAITING(""));
    expect_route("queue a", .id = "1");
    expect_route("queue b", .id = "2", .x = "1");
    assert_int_equal(tidegate_router_set_backend(routing.router, 0, "b", TIDEGATE_BACKEND_READY,
                                                 NULL, NULL, NULL),
                     TIDEGATE_OK);
    expect_route("send b", .x = "1");
    assert_string_equal(sweep(0), "released 2 b;");
}

TEST(ids_fail_when_their_backend_is_removed_or_disabled_however_briefly)
{
    static const char *const files[] = {
        ONLY_A, ROUTER("backends = { a = {}; b = { enabled = false; }; };")};

    for (size_t index = 0; index < COUNT_OF(files); index++) {
        start_router(BOTH_WAITING(""));
        expect_route("queue a", .id = "1");
        expect_route("queue b", .id = "2", .x = "1");
        reload(files[index]);
        reload(BOTH_WAITING(""));
        assert_string_equal(set_backend(0, "b", TIDEGATE_BACKEND_READY), "failed 2 b;");
        assert_int_equal(backend_status("a").queue_depth, 1);
        assert_int_equal(backend_status("b").queue_depth, 0);
    }
}

TEST(a_dropped_router_fails_its_ids_and_forgets_its_pins_and_states)
{
    start_router(BOTH_WAITING(""));
    expect_route("queue b", .id = "1", .x = "1", .pin = "p");
    set_backend(0, "a", TIDEGATE_BACKEND_FAILED);
    reload(MONITOR(""));
    assert_string_equal(sweep(0), "failed 1 b;");
    assert_int_equal(host.error.code, TIDEGATE_NOT_FOUND);
    assert_string_equal(sweep(0), "");
    reload(BOTH_WAITING(""));
    expect_route("queue a", .pin = "p");
}

TEST(a_pin_keeps_its_backend_through_reloads_and_swaps)
{
    start_router(ROUTER(A_AND_B X_GOES_TO_B));
    expect_route("send b", .x = "1", .pin = "p");
    install_policy("signpost_1", "1.so");
    reload("plugin = \"./1.so\";" ROUTER(A_AND_B "default = \"a\";"));
    expect_route("send b", .pin = "p");
    set_backend(0, "b", TIDEGATE_BACKEND_CLOSED);
    expect_route("reject b closed", .pin = "p");
    reload(ONLY_A);
    expect_route("reject b backend_removed", .pin = "p");
    expect_metric("router_pins{router='r',backend='b'}", 1);
    reload(ROUTER(A_AND_B "rules = ({ reject = \"no\"; });"));
    expect_route("send b", .pin = "p");
    reload(ONLY_A);
    assert_true(unpin("p"));
    assert_false(unpin("p"));
    assert_int_equal(backend_status("b").size, 0);
    expect_route("send a", .pin = "p");
}

TEST(pins_stop_at_their_limit_and_none_is_evicted)
{
    start_router(BOTH_WAITING("pin_limit = 1;"));
    expect_route("queue b", .x = "1", .pin = "p");
    expect_route("reject a pins_full", .pin = "q", .id = "1");
    assert_int_equal(backend_status("a").queue_depth, 0);
    expect_route("queue b", .pin = "p");
    assert_true(unpin("p"));
    expect_route("queue a", .pin = "q");
}

TEST(a_refused_reload_changes_nothing)
{
    start_router(BOTH_WAITING(""));
    expect_route("queue b", .x = "1", .pin = "p");
    expect_route("queue a", .id = "1");
    reload(ONLY_A);
    const char *before = strstr(keep(tidegate_metrics_text(host.library)), "tidegate_router_");
    uint32_t removed_state = backend_status("b").state;

    expect_refusal(ROUTER("backends = { a = { enabled = false; }; b = { initial = \"failed\"; };"
                          "c = { initial = \"failed\"; }; }; default = \"d\";"),
                   "no backend");
    assert_string_equal(strstr(keep(tidegate_metrics_text(host.library)), "tidegate_router_"),
                        before);
    assert_int_equal(backend_status("b").state, removed_state);
    assert_string_equal(sweep(0), "");
    reload(ROUTER("backends = { a = {}; c = {}; }; default = \"c\";"));
    expect_route("send c", .x = "1");
}

enum {
    BACKENDS = 2,
    IDS = 12,
    PINS = 5,
    QUEUE_LIMIT = 5,
    PIN_LIMIT = 3,
    TIMEOUT = 40,
};

enum presence {
    ENABLED,
    DISABLED,
    REMOVED,
};

struct waiting {
    int id;
    int backend;
    int64_t since;
    bool is_disowned;
};

static struct {
    int64_t now;
    enum presence presence[BACKENDS];
    uint32_t states[BACKENDS];
    struct waiting queue[QUEUE_LIMIT];
    int depth;
    int pinned_to[PINS]; /* one more than the backend, or 0 */
    int pin_count;
} model;

static const char *const backend_names[BACKENDS] = {"a", "b"};

static bool makes_wait(uint32_t state)
{
    return state == TIDEGATE_BACKEND_UNINITIALIZED || state == TIDEGATE_BACKEND_CONNECTING;
}

static const char *model_rejection(int backend, bool pins)
{
    uint32_t state = model.states[backend];

    if (model.presence[backend] != ENABLED)
        return model.presence[backend] == REMOVED ? "backend_removed" : "disabled";
    if (state != TIDEGATE_BACKEND_READY && !makes_wait(state))
        return tidegate_backend_state_name(state);
    if (makes_wait(state) && model.depth == QUEUE_LIMIT)
        return "queue_full";
    return pins && model.pin_count == PIN_LIMIT ? "pins_full" : NULL;
}

static const char *model_route(int backend, int id, int *pin)
{
    for (int place = 0; place < model.depth; place++)
        if (model.queue[place].id == id)
            return text("queue %s", backend_names[model.queue[place].backend]);
    if (pin && *pin)
        backend = *pin - 1;
    else if (model.presence[backend] == REMOVED)
        return "reject no_route";

    const char *rejection = model_rejection(backend, pin && !*pin);
    if (rejection)
        return text("reject %s %s", backend_names[backend], rejection);
    if (pin) {
        model.pin_count += !*pin;
        *pin = backend + 1;
    }
    if (!makes_wait(model.states[backend]))
        return text("send %s", backend_names[backend]);
    model.queue[model.depth++] = (struct waiting){id, backend, model.now};
    return text("queue %s", backend_names[backend]);
}

static const char *model_sweep(void)
{
    const char *told = "";
    int kept = 0;

    for (int place = 0; place < model.depth; place++) {
        struct waiting waiting = model.queue[place];
        uint32_t state =
            waiting.is_disowned ? TIDEGATE_BACKEND_FAILED : model.states[waiting.backend];
        const char *how = state == TIDEGATE_BACKEND_READY ? "released" : "failed";
        bool expired = model.now - waiting.since >= TIMEOUT;

        if (!expired && makes_wait(state))
            model.queue[kept++] = waiting;
        else
            told = text("%s%s %d %s;", told, expired ? "expired" : how, waiting.id,
                        backend_names[waiting.backend]);
    }
    model.depth = kept;
    return told;
}

static void reload_at_random(void)
{
    const char *backends = "";
    const char *rules = "";

    for (int backend = 0; backend < BACKENDS; backend++) {
        const char *name = backend_names[backend];

        if (model.presence[backend] == REMOVED)
            model.states[backend] = TIDEGATE_BACKEND_CONNECTING;
        model.presence[backend] =
            one_in(3) ? (enum presence)random_between(DISABLED, REMOVED) : ENABLED;
        if (model.presence[backend] == REMOVED)
            continue;
        backends = text("%s %s = { initial = \"connecting\"; enabled = %s; };", backends, name,
                        model.presence[backend] == ENABLED ? "true" : "false");
        rules = text("%s { equals = { x = \"%s\"; }; to = \"%s\"; },", rules, name, name);
    }
    for (int place = 0; place < model.depth; place++)
        model.queue[place].is_disowned |= model.presence[model.queue[place].backend] != ENABLED;
    reload(text(ROUTER("backends = { %s c = {}; }; rules = (%s { reject = \"no_route\"; });"
                       "queue_limit = %d; pin_limit = %d; queue_timeout = \"%dms\";"),
                backends, rules, QUEUE_LIMIT, PIN_LIMIT, TIMEOUT));
}

static void step_at_random(void)
{
    int backend = (int)random_between(0, BACKENDS - 1);
    int id = (int)random_between(1, IDS);
    int pin = (int)random_between(0, PINS - 1);
    bool has_pin = one_in(2);

    model.now += random_between(0, 4);
    if (one_in(40)) {
        reload_at_random();
    } else if (one_in(12)) {
        assert_string_equal(sweep(model.now), model_sweep());
    } else if (one_in(8) && model.presence[backend] != REMOVED) {
        model.states[backend] = (uint32_t)random_between(
            0, one_in(2) ? TIDEGATE_BACKEND_CLOSED : TIDEGATE_BACKEND_CONNECTING);
        assert_string_equal(set_backend(model.now, backend_names[backend], model.states[backend]),
                            model_sweep());
    } else if (one_in(6)) {
        assert_int_equal(unpin(text("%d", pin)), model.pinned_to[pin] != 0);
        model.pin_count -= model.pinned_to[pin] != 0;
        model.pinned_to[pin] = 0;
    } else {
        expect_route(model_route(backend, id, has_pin ? &model.pinned_to[pin] : NULL),
                     .x = backend_names[backend], .id = text("%d", id),
                     .pin = has_pin ? text("%d", pin) : NULL, .now = model.now);
    }
}

TEST(random_histories_agree_with_a_model)
{
    memset(&model, 0, sizeof model);
    model.presence[0] = model.presence[1] = REMOVED;
    start_router(MONITOR(""));
    reload_at_random();
    for (int step = 0; step < 20000; step++)
        step_at_random();
    for (uint32_t release = 0; tidegate_release_name(release); release++)
        assert_true(metric(text("router_dequeued_total{router='r',outcome='%s'}",
                                tidegate_release_name(release))) > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(each_state_sends_queues_or_rejects),
        RUN_TEST(ids_come_back_once_in_arrival_order_and_a_repeat_keeps_its_place),
        RUN_TEST(expiry_counts_from_the_first_arrival_and_outranks_release),
        RUN_TEST(with_no_visitor_ids_stay_for_the_next_sweep),
        RUN_TEST(ids_fail_when_their_backend_is_removed_or_disabled_however_briefly),
        RUN_TEST(a_dropped_router_fails_its_ids_and_forgets_its_pins_and_states),
        RUN_TEST(a_pin_keeps_its_backend_through_reloads_and_swaps),
        RUN_TEST(pins_stop_at_their_limit_and_none_is_evicted),
        RUN_TEST(a_refused_reload_changes_nothing),
        RUN_TEST(random_histories_agree_with_a_model),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    return failed + cmocka_run_group_tests(tests, route_by_name, NULL);
}
