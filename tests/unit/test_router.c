/* Rules, refusals, warnings and counts. Each test is told through a caller, then by name. */
#include "support/routers.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#define RULES(list) ROUTER(A_AND_B "rules = (" list ");")

TEST(the_first_rule_whose_conditions_all_hold_wins)
{
    start_router(ROUTER(
        A_AND_B "rules = (\n"
                "{ equals = { x = \"1\"; }; prefix = { y = \"http:\"; }; reject = \"use TCP\"; },\n"
                "{ equals = { x = \"1\"; }; to = \"b\"; });\n"
                "default = \"a\";"));
    expect_route("reject use TCP", .x = "1", .y = "http://h");
    assert_int_equal(routing.answer.rejection, TIDEGATE_REJECTED_BY_RULE);
    expect_route("send b", .x = "1", .y = "HTTP://h");
    assert_int_equal(routing.answer.rule, 2);
    assert_int_equal(routing.answer.line, 3);
    assert_int_equal(routing.answer.generation, 1);
    expect_route("send a", .x = "11", .y = "http://h");
    assert_int_equal(routing.answer.rule, 0);
    assert_int_equal(routing.answer.line, 4);
}

TEST(a_rule_is_given_on_one_line_while_the_file_has_it)
{
    start_router(RULES("{ to = \"a\"; equals = { x = \"1\\n\"; }; },\n"
                       "{ by = \"z\";\n split = { a = 1; b = 3; }; }"));
    char *first = tidegate_router_rule_text(routing.router, 1);
    char *second = tidegate_router_rule_text(routing.router, 2);

    assert_string_equal(first, "{ equals = { x = \"1\\x0a\"; }; to = \"a\"; }");
    assert_string_equal(second, "{ split = { a = 1; b = 3; }; by = \"z\"; }");
    free(first);
    free(second);
    assert_null(tidegate_router_rule_text(routing.router, 0));
    assert_null(tidegate_router_rule_text(routing.router, 3));
    open_router("absent");
    assert_null(tidegate_router_rule_text(routing.router, 1));
}

static void append_name(void *names, const char *name)
{
    stpcpy(stpcpy((char *)names + strlen(names), name), ";");
}

TEST(it_lists_each_attribute_once_and_needs_no_ticket)
{
    const struct tidegate_text values[ROUTE_ATTRIBUTES] = {value_of("1")};
    struct tidegate_route route = {.size = sizeof route};
    char names[16] = "";

    start_router(RULES("{ equals = { x = \"1\"; }; to = \"b\"; },"
                       "{ prefix = { x = \"2\"; }; split = { a = 1; }; by = \"z\"; }"));
    assert_int_equal(tidegate_router_each_attribute(routing.router, append_name, names, NULL),
                     TIDEGATE_OK);
    assert_string_equal(names, "x;z;");
    assert_int_equal(tidegate_route_ticket(routing.caller, values, NULL, &route, NULL),
                     TIDEGATE_OK);
    assert_int_equal(route.routing, TIDEGATE_SEND);
    set_backend(0, "b", TIDEGATE_BACKEND_CONNECTING);
    assert_int_equal(tidegate_route_ticket(routing.caller, values, NULL, &route, NULL),
                     TIDEGATE_OK);
    assert_int_equal(route.routing, TIDEGATE_QUEUE);
    assert_string_equal(route.backend, "b");

    open_router("absent");
    assert_int_equal(tidegate_router_each_attribute(routing.router, append_name, names, NULL),
                     TIDEGATE_NOT_FOUND);
}

TEST(an_absent_or_empty_attribute_matches_nothing)
{
    start_router(RULES("{ equals = { unsent = \"\"; }; reject = \"unsent\"; },"
                       "{ equals = { x = \"\"; }; reject = \"empty\"; },"
                       "{ prefix = { y = \"\"; }; to = \"a\"; },"
                       "{ split = { a = 0; b = 1; }; by = \"z\"; }"));
    expect_text(host.log, "can never match: an empty attribute is an absent one");
    expect_route("reject no_route", .x = "", .y = "", .z = "");
    expect_route("reject no_route", .x = "", .y = "", .z = "", .pin = "p");
    expect_route("send a", .y = "1");
    expect_route("send b", .z = "1");
    expect_route("reject no_route", .x = "1");
}

TEST(nothing_falls_back_from_a_disabled_backend)
{
    start_router(ROUTER("backends = { a = {}; b = { enabled = false; }; }; default = \"a\";"
                        "rules = ({ equals = { x = \"1\"; }; to = \"b\"; },"
                        "{ split = { b = 1; a = 0; }; by = \"y\"; });"));
    set_backend(0, "b", TIDEGATE_BACKEND_READY);
    expect_route("reject b disabled", .x = "1");
    expect_route("reject b disabled", .y = "key");
    expect_metric("router_backend_state{router='r',backend='b',state='disabled'}", 1);
}

TEST(a_handle_follows_its_name_through_reloads)
{
    assert_int_equal(try_start("broken"), TIDEGATE_BAD_CONFIG);
    open_router("r");
    for (int round = 0; round < 2; round++) {
        assert_int_equal(try_route((struct route_request){0}), TIDEGATE_NOT_FOUND);
        assert_string_equal(answer_text(), "reject unavailable");
        assert_int_equal(try_route((struct route_request){.id = "1"}), TIDEGATE_NOT_FOUND);
        assert_string_equal(answer_text(), "reject unavailable");
        reload(RULES("{ equals = { z = \"1\"; x = \"2\"; }; to = \"b\"; }"));
        expect_route("send b", .z = "1", .x = "2");
        reload(RULES("{ equals = { unsent = \"1\"; }; to = \"b\"; }"));
        expect_route("reject no_route", .z = "1", .x = "2");
        reload(MONITOR(""));
    }
}

TEST(a_faulty_rule_refuses_the_file)
{
    static const char *const faults[][2] = {
        {RULES("{ to = \"bb\"; }"), "no backend \"bb\"; the nearest known one is b"},
        {ROUTER(A_AND_B "default = \"c\";"), "no backend \"c\""},
        {RULES("{ split = { a = 1; c = 0; }; by = \"x\"; }"), "no backend \"c\""},
        {RULES("{ split = { a = 0; }; by = \"x\"; }"), "a weight above 0"},
        {RULES("{ split = {}; by = \"x\"; }"), "a weight above 0"},
        {RULES("{ split = { a = -1; b = 2; }; by = \"x\"; }"), "at least 0"},
        {RULES("{ split = { a = 0.5; }; by = \"x\"; }"), "whole"},
        {RULES("{ split = { a = 1; }; }"), "is required"},
        {RULES("{ split = { a = 1; }; by = \"\"; }"), "is empty"},
        {RULES("{ to = \"a\"; by = \"x\"; }"), "goes only with split"},
        {RULES("{ to = \"a\"; reject = \"no\"; }"), "exactly one of"},
        {RULES("{ equals = { x = \"1\"; }; }"), "exactly one of"},
        {RULES("{ reject = \"\"; }"), "a reason"},
        {RULES("{ equal = { x = \"1\"; }; to = \"a\"; }"), "equals"},
        {RULES("{ other = { x = \"1\"; }; to = \"a\"; }"), "other"},
        {RULES("{ equals = { x = true; }; to = \"a\"; }"), "equals.x"},
        {RULES("{ prefix = { x = \"\\xFF\"; }; to = \"a\"; }"), "UTF-8"},
        {ROUTER("backends = {};"), "1 to 1024"},
        {ROUTER("default = \"a\";"), "backends"},
        {ROUTER("backends = { a = { initial = \"up\"; }; };"), "initial"},
        {ROUTER(A_AND_B "queue_timeout = 30;"), "queue_timeout"},
    };

    start_router(ROUTER(A_AND_B "default = \"a\";"));
    for (size_t index = 0; index < COUNT_OF(faults); index++) {
        expect_refusal(faults[index][0], faults[index][1]);
        expect_route("send a", .x = "1");
    }
}

/* Accepts a file with `most` of something, and refuses one with more. */
static void expect_cap(const char *(*file)(size_t count), size_t most, const char *reason)
{
    reload(file(most));
    expect_refusal(file(most + 1), reason);
}

static const char *with_backends(size_t count)
{
    return text(ROUTER("backends = { %s }; default = \"n1023\";"), numbered("n", "={};", count));
}

static const char *with_attributes(size_t count)
{
    return text(RULES("{ equals = { %s }; to = \"a\"; }"), numbered("n", "=\"\";", count));
}

static const char *with_reason(size_t length)
{
    return text(RULES("{ reject = \"%s\"; }"), repeated("r", length));
}

static const char *with_name(size_t length)
{
    const char *name = repeated("n", length);

    return text(ROUTER("backends = { %s = {}; }; default = \"%s\";"), name, name);
}

TEST(each_cap_is_reached_and_not_passed)
{
    start_router(ROUTER(A_AND_B));
    expect_cap(with_backends, TIDEGATE_BACKENDS_MAX, "1 to 1024");
    expect_route("send n1023", .x = "");
    expect_cap(with_attributes, TIDEGATE_ATTRIBUTES_MAX, "at most 64 attributes");
    expect_route("reject no_route", .x = "");
    expect_cap(with_reason, TIDEGATE_REJECTION_MAX, "511");
    expect_route(text("reject %s", repeated("r", TIDEGATE_REJECTION_MAX)), .x = "");
    expect_cap(with_name, TIDEGATE_NAME_MAX, text("%d", TIDEGATE_NAME_MAX));
    expect_route(text("send %s", repeated("n", TIDEGATE_NAME_MAX)), .x = "");
}

TEST(names_and_reasons_of_any_length_arrive_whole)
{
    start_router(ROUTER(A_AND_B));
    for (size_t length = 1; length <= 40; length++) {
        reload(with_reason(length));
        expect_route(text("reject %s", repeated("r", length)), .x = "");
        reload(with_name(length));
        expect_route(text("send %s", repeated("n", length)), .x = "");
    }
}

TEST(a_backend_that_takes_over_a_slot_starts_from_nothing)
{
    start_router(ROUTER(A_AND_B));
    for (int round = 0; round < 5; round++) {
        const char *first = text("n%d_0", round);

        reload(text(ROUTER("backends = { %s }; default = \"%s\";"),
                    numbered(text("n%d_", round), "={};", TIDEGATE_BACKENDS_MAX), first));
        expect_route(text("send %s", first), .x = "");
        set_backend(0, first, TIDEGATE_BACKEND_FAILED);
        expect_route(text("reject %s failed", first), .x = "");
        assert_int_equal(backend_status(first).sent, 1);
        assert_int_equal(backend_status(first).rejected, 1);
    }
}

TEST(a_bad_call_is_refused)
{
    start_router(ROUTER(A_AND_B "default = \"a\";"));
    const struct route_request requests[] = {
        {.id = ""}, {.pin = ""}, {.id = repeated("i", TIDEGATE_ID_MAX + 1)}};
    const struct tidegate_text values[ROUTE_ATTRIBUTES] = {{0}};

    for (size_t index = 0; index < COUNT_OF(requests); index++) {
        assert_int_not_equal(try_route(requests[index]), TIDEGATE_OK);
        assert_string_equal(answer_text(), "reject unavailable");
    }
    assert_int_equal(try_route_values(values, &(struct tidegate_ticket){0}), TIDEGATE_BAD_REQUEST);
    assert_int_equal(tidegate_route(routing.caller, values, &(struct tidegate_route){0}),
                     TIDEGATE_BAD_REQUEST);
    set_backend(0, "c", TIDEGATE_BACKEND_READY);
    assert_int_equal(host.error.code, TIDEGATE_NOT_FOUND);
    set_backend(0, "a", TIDEGATE_BACKEND_CLOSED + 1);
    assert_int_equal(host.error.code, TIDEGATE_BAD_REQUEST);
    assert_int_equal(backend_status("a").sent, 0);
}

TEST(a_rule_that_can_never_match_is_pointed_out)
{
    start(ROUTER(A_AND_B "rules = (\n"
                         "{ prefix = { x = \"ab\"; }; to = \"a\"; },\n"
                         "{ prefix = { x = \"a\"; }; to = \"a\"; },\n"
                         "{ split = { a = 1; }; by = \"y\"; }); default = \"a\";"));
    expect_no_text(host.log, "warning");
    reload(RULES("\n{ prefix = { x = \"a\"; }; to = \"a\"; },"
                 "\n{ equals = { x = \"ab\"; }; to = \"b\"; }"));
    expect_text(host.log, "test.conf:3:");
    expect_text(host.log, "can never match: the rule on line 2 takes all its requests");
    reload(RULES("{ equals = { x = \"a\"; }; prefix = { x = \"b\"; }; to = \"a\"; }"));
    expect_text(host.log, "contradict each other");
    reload(ROUTER(A_AND_B "rules = ({ to = \"a\"; }); default = \"b\";"));
    expect_text(host.log, "default: can never match");
}

TEST(counts_outlast_reloads_and_callers)
{
    start_router(RULES("{ equals = { x = \"a\"; }; to = \"a\"; },"
                       "{ equals = { x = \"no\"; }; reject = \"no\"; }"));
    for (int round = 1; round <= 3; round++) {
        expect_route("send a", .x = "a");
        expect_route("reject no", .x = "no");
        expect_route("reject no_route", .x = "");
        set_backend(0, "a", TIDEGATE_BACKEND_CLOSING);
        expect_route("reject a closing", .x = "a");
        set_backend(0, "a", TIDEGATE_BACKEND_CONNECTING);
        expect_route("queue a", .x = "a");
        expect_route("queue a", .x = "a", .id = "1", .pin = text("%d", round));
        expect_metric("router_queue_depth{router='r',backend='a'}", 1);
        set_backend(0, "a", TIDEGATE_BACKEND_READY);
        reload(NULL);
        tidegate_caller_close(routing.caller);
        open_router("r");
    }
    expect_metric("router_sent_total{router='r',backend='a'}", 3);
    expect_metric("router_sent_total{router='r',backend='b'}", 0);
    expect_metric("router_queued_total{router='r',backend='a'}", 6);
    expect_metric("router_rejected_total{router='r',backend='a',reason='closing'}", 3);
    expect_metric("router_rejected_total{router='r',backend='',reason='rule'}", 3);
    expect_metric("router_rejected_total{router='r',backend='',reason='no_route'}", 3);
    expect_metric("router_dequeued_total{router='r',outcome='released'}", 3);
    expect_metric("router_queue_depth{router='r',backend='a'}", 0);
    expect_metric("router_pins{router='r',backend='a'}", 3);
}

static struct tidegate_choice told_choice;
static int told_result;

static int prepare_nothing(struct tidegate_prepare *prepare, struct tidegate_router_setup *setup)
{
    (void)prepare, (void)setup;
    return TIDEGATE_OK;
}

static int choose_as_told(const struct tidegate_route_call *call, struct tidegate_choice *choice)
{
    *choice = told_choice;
    return call->reached(call, 0) || call->reached(call, -1) ? TIDEGATE_BUSY : told_result;
}

TEST(a_policy_that_fails_or_lies_rejects)
{
    static const struct tidegate_router_calls calls = {sizeof calls, prepare_nothing,
                                                       choose_as_told};
    static const struct tidegate_choice lies[] = {
        {2, TIDEGATE_NONE}, {-2, TIDEGATE_NONE}, {TIDEGATE_NONE, 0}, {TIDEGATE_NONE, -2}};

    install_router_puppet(&calls);
    start_router(PUPPET ROUTER(A_AND_B));
    told_choice = (struct tidegate_choice){0, TIDEGATE_NONE};
    told_result = TIDEGATE_OK;
    expect_route("send a", .x = "");
    told_result = TIDEGATE_POLICY_FAILED;
    expect_route("reject policy_failed", .pin = "p");
    assert_false(unpin("p"));
    told_result = TIDEGATE_OK;
    for (size_t index = 0; index < COUNT_OF(lies); index++) {
        told_choice = lies[index];
        expect_route("reject policy_failed", .x = "");
    }
    expect_metric("router_rejected_total{router='r',backend='',reason='policy_failed'}", 5);
}

static int tell_state(const struct tidegate_route_call *call, struct tidegate_choice *choice)
{
    choice->rule = call->backend_state(call, told_choice.backend);
    return TIDEGATE_OK;
}

static uint32_t state_seen_by_policy(int32_t backend)
{
    told_choice.backend = backend;
    expect_route("reject no_route", .x = "");
    return routing.answer.rule;
}

TEST(a_policy_sees_each_state_and_an_unknown_backend_as_closed)
{
    static const struct tidegate_router_calls calls = {sizeof calls, prepare_nothing, tell_state};

    install_router_puppet(&calls);
    start_router(PUPPET ROUTER(A_AND_B));
    for (uint32_t each = 0; tidegate_backend_state_name(each); each++) {
        set_backend(0, "b", each);
        assert_int_equal(state_seen_by_policy(0), TIDEGATE_BACKEND_READY);
        assert_int_equal(state_seen_by_policy(1), each);
    }
    set_backend(0, "b", TIDEGATE_BACKEND_READY);
    assert_int_equal(state_seen_by_policy(2), TIDEGATE_BACKEND_CLOSED);
    assert_int_equal(state_seen_by_policy(TIDEGATE_NONE), TIDEGATE_BACKEND_CLOSED);
}

TEST(a_policy_can_fall_back_to_a_backend_that_is_ready)
{
    install_policy("fallback", "fallback.so");
    start_router(A_THEN_B(""));
    expect_route("send a", .pin = "early");
    set_backend(0, "a", TIDEGATE_BACKEND_FAILED);
    expect_route("send b", .x = "");
    expect_route("send b", .pin = "late");
    expect_route("reject a failed", .pin = "early");

    set_backend(0, "b", TIDEGATE_BACKEND_CLOSING);
    expect_route("reject a failed", .x = "");
    set_backend(0, "a", TIDEGATE_BACKEND_CONNECTING);
    expect_route("queue a", .id = "1");
    set_backend(0, "b", TIDEGATE_BACKEND_READY);
    expect_route("send b", .id = "2");
    assert_string_equal(set_backend(0, "a", TIDEGATE_BACKEND_READY), "released 1 a;");
    expect_route("send a", .x = "");
    expect_route("send b", .pin = "late");

    reload(A_THEN_B("enabled = false;"));
    expect_route("send b", .x = "");
}

TEST(a_policy_without_a_whole_hook_is_refused)
{
    static const struct tidegate_router_calls calls = {sizeof calls, prepare_nothing};

    start_router(ROUTER(A_AND_B));
    install_puppet();
    expect_refusal(PUPPET ROUTER(A_AND_B), "lacks the hook " TIDEGATE_ROUTER_HOOK);
    install_router_puppet(&calls);
    expect_refusal(PUPPET ROUTER(A_AND_B), TIDEGATE_ROUTER_HOOK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(the_first_rule_whose_conditions_all_hold_wins),
        RUN_TEST(a_rule_is_given_on_one_line_while_the_file_has_it),
        RUN_TEST(it_lists_each_attribute_once_and_needs_no_ticket),
        RUN_TEST(an_absent_or_empty_attribute_matches_nothing),
        RUN_TEST(nothing_falls_back_from_a_disabled_backend),
        RUN_TEST(a_handle_follows_its_name_through_reloads),
        RUN_TEST(a_faulty_rule_refuses_the_file),
        RUN_TEST(each_cap_is_reached_and_not_passed),
        RUN_TEST(names_and_reasons_of_any_length_arrive_whole),
        RUN_TEST(a_backend_that_takes_over_a_slot_starts_from_nothing),
        RUN_TEST(a_bad_call_is_refused),
        RUN_TEST(a_rule_that_can_never_match_is_pointed_out),
        RUN_TEST(counts_outlast_reloads_and_callers),
        RUN_TEST(a_policy_that_fails_or_lies_rejects),
        RUN_TEST(a_policy_sees_each_state_and_an_unknown_backend_as_closed),
        RUN_TEST(a_policy_can_fall_back_to_a_backend_that_is_ready),
        RUN_TEST(a_policy_without_a_whole_hook_is_refused),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    return failed + cmocka_run_group_tests(tests, route_by_name, NULL);
}
