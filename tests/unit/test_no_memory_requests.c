/* Each allocation behind a conversation with the dispatcher fails in turn. A request that it
 * strikes must say so and change nothing: asked again, it and all the rest get the usual answers.
 */
#include "support/disk.h"
#include "support/gates.h"
#include "support/no_memory.h"
#include "support/routers.h"
#include "support/runs.h"
#include "support/test.h"

#include <unistd.h>

enum {
    REQUESTS_MAX = 20
};

/* Both have ' for ". */
struct exchange {
    const char *request;
    const char *part_of_answer;
    bool varies; /* so only that part is compared */
};

static struct tidegate_dispatcher *dispatcher;

static const char *quoted(const char *line)
{
    char *copy = (char *)text("%s", line);

    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    return copy;
}

static void start_afresh(const char *config)
{
    stop();
    (void)unlink("state/tidegate.db");
    host.options.policy_dir = ".";
    start(text("plugin = \"%s\"; %s", CLASSIC_POLICY, config));
    tidegate_dispatcher_close(dispatcher);
    dispatcher = tidegate_dispatcher_open(host.library, NULL, NULL);
    assert_non_null(dispatcher);
}

/* `nth` is 0 to fail none. */
static const char *ask(const struct exchange *exchange, long nth, bool *was_struck)
{
    const char *request = quoted(exchange->request);

    memory_break(nth);
    (void)tidegate_dispatch_json(dispatcher, NULL, request, strlen(request), NULL);
    struct tidegate_response response = tidegate_answer_json(dispatcher);
    *was_struck = memory_mend() && nth;
    return text("%.*s", (int)response.length, response.text);
}

/* Gives whether the request at `struck` has as many as `nth` allocations. */
static bool converse(const struct exchange *script, const char **usual, size_t struck, long nth)
{
    bool has_failed = false;

    for (size_t index = 0; script[index].request; index++) {
        bool was_struck = false;
        const char *answer = ask(&script[index], index == struck ? nth : 0, &was_struck);

        has_failed |= was_struck;
        if (was_struck && strstr(answer, "which are lost"))
            break;
        if (was_struck && strstr(answer, "out of memory"))
            answer = ask(&script[index], 0, &was_struck);
        usual[index] = usual[index] ? usual[index] : answer;
        if (!strstr(answer, quoted(script[index].part_of_answer)) ||
            (!script[index].varies && strcmp(answer, usual[index]) != 0))
            fail_test("after allocation %ld of request %zu, %s gave %s, not %s", nth, struck,
                      script[index].request, answer, usual[index]);
    }
    return has_failed;
}

static void fail_each_allocation(const char *config, const struct exchange *script)
{
    const char *usual[REQUESTS_MAX] = {0};
    size_t descriptors = open_descriptors();

    start_afresh(config);
    converse(script, usual, 0, 0);
    for (size_t struck = 0; script[struck].request; struck++) {
        long nth = 0;

        do
            start_afresh(config);
        while (converse(script, usual, struck, ++nth));
        assert_true(nth > 1);
    }
    tidegate_dispatcher_close(dispatcher);
    dispatcher = NULL;
    stop();
    assert_int_equal(open_descriptors(), descriptors);
}

TEST(a_monitor)
{
    /* A tick is answered even with no room to remember it, so the history may lack one. */
    static const struct exchange script[] = {
        {"{'op':'tick','name':'m','now':0,'signal':60,'signals':{'lag':9}}", "'limit':8000"},
        {"{'op':'set_limit','name':'m','limit':7,'reason':'why'}", "'action':'manual'"},
        {"{'op':'pace','name':'m','client':'a','remaining':9}", "'batch':1"},
        {"{'op':'status'}", "'reason':'why'"},
        {"{'op':'resume','name':'m'}", "'limit':100"},
        {"{'op':'history','name':'m'}", "'event':'resume'", .varies = true},
        {"{'op':'metrics'}", "tidegate_monitor_limit{monitor=\\'m\\'} 100\\n", .varies = true},
        {"{'op':'tick','name':'absent'}", "not_found"},
        {"{'op':'reload'}", "'generation':2"},
        {"{'op':'tick','name':'m','signal':0,'signals':{'lag':0}}", "'limit':600"},
        {0},
    };

    fail_each_allocation(
        MONITOR("busy = 50; shadow = \"" CLASSIC_POLICY "\"; signals = { lag = { busy = 9; }; };"),
        script);
}

#define CUT_OVER(id, frontier)                                                                     \
    "{'op':'cutover','name':'g','id':'" id "','now':0,'replicas':["                                \
    "{'id':'old','role':'outgoing','collections':{'log':{'frontier':100}}},"                       \
    "{'id':'new','role':'target','collections':{'log':{'frontier':" frontier "}}}]}"

TEST(a_cutover_gate)
{
    static const struct exchange script[] = {
        {CUT_OVER("x", "1"), "'reason':'lagging'"},
        {"{'op':'approve','name':'g','id':'x'}", "'approved':true"},
        {"{'op':'status'}", "'open':[{'id':'x'"},
        {"{'op':'abort','name':'g','id':'x','reason':'why'}", "'reason':'aborted'"},
        {CUT_OVER("y", "100"), "'verdict':'commit'"},
        {"{'op':'audit','name':'g'}", "'event':'commit'"},
        {"{'op':'audit','name':'absent'}", "not_found"},
        {0},
    };

    fail_each_allocation(CUTOVER("allowed_lag = 10;"), script);
}

TEST(a_reassign_gate)
{
    static const struct exchange script[] = {
        {"{'op':'reassign','name':'g','event':'start','target':[0,2],"
         "'partition':{'storage':'classic','replicas':[0,1],'isr':[0,1]}}",
         "'adding':[2],'removing':[1]"},
        {"{'op':'reload'}", "'generation':2"},
        {0},
    };

    fail_each_allocation(REASSIGN(""), script);
}

TEST(a_maintenance_gate)
{
    /* The nonce is random. */
    static const struct exchange script[] = {
        {"{'op':'submit','name':'g','id':'a','now':0,'resource':'r','principal':'p','work':'w',"
         "'units':[{'name':'t','bytes':1}]}",
         "'state':'accepted'"},
        {"{'op':'next','name':'g','id':'a'}", "'unit':'t'"},
        {"{'op':'status'}", "'state':'running'"},
        {"{'op':'next','name':'g','id':'a','unit':'t','outcome':'optimized'}", "'unit':null"},
        {"{'op':'publish','name':'g','id':'a','head':'h0'}", "'publishing'", .varies = true},
        /* So late that it abandons the first run. */
        {"{'op':'submit','name':'g','id':'b','now':999999,'resource':'r',"
         "'units':[{'name':'t','bytes':1}]}",
         "'state':'accepted'"},
        {"{'op':'resolve','name':'g','id':'a','resource':'r','commits':[{'id':'h1','parent':'h0'}]"
         "}",
         "'state':'failed'", .varies = true},
        {"{'op':'next','name':'g','id':'b'}", "'unit':'t'"},
        {"{'op':'next','name':'g','id':'b','unit':'t','outcome':'optimized'}", "'unit':null"},
        {"{'op':'publish','name':'g','id':'b','head':'h1'}", "'publishing'", .varies = true},
        {"{'op':'finish','name':'g','id':'b','result':'committed'}", "'succeeded'", .varies = true},
        {"{'op':'submit','name':'g','id':'c','resource':'r','units':[]}", "'state':'accepted'"},
        {"{'op':'cancel','name':'g','id':'c'}", "'state':'cancelled'"},
        {"{'op':'lookup','name':'g','id':'a'}", "'state':'failed'"},
        {"{'op':'runs','name':'g'}", "'id':'c'"},
        {0},
    };

    fail_each_allocation(MAINTENANCE("keep_records = 1;"), script);
}

TEST(a_router)
{
    static const struct exchange script[] = {
        {"{'op':'route','name':'r','now':0,'attrs':{'x':'y'},'id':'1','pin':'p'}", "'queue'"},
        {"{'op':'route','name':'r','id':'2'}", "'queue'"},
        {"{'op':'status'}", "'queue_depth':2,'pins':1"},
        {"{'op':'status','name':'r'}", "'queue_depth':2,'pins':1"},
        {"{'op':'backend','name':'r','backend':'a','state':'ready'}", "'released':['1','2']"},
        {"{'op':'sweep','name':'r'}", "'released':[]"},
        {"{'op':'unpin','name':'r','pin':'p'}", "'unpinned':true"},
        {"{'op':'sweep','name':'absent'}", "not_found"},
        {0},
    };

    fail_each_allocation(
        ROUTER("backends = { a = { initial = \"connecting\"; }; }; default = \"a\";"), script);
}

/* Past the room that the parser and the answer start with. */
TEST(a_large_request_and_answer)
{
    const struct exchange script[] = {
        {text("{'op':'route','name':'r','attrs':{'x':'%020000d'}}", 0), "'verdict':'send'"},
        {"{'op':'status','name':'r'}", "'sent':1"},
        {0},
    };
    const char *backends = "a = {};";

    for (int index = 0; index < 150; index++)
        backends = text("%s b%d = {};", backends, index);
    fail_each_allocation(text(ROUTER("backends = { %s }; default = \"a\";"), backends), script);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_monitor),       RUN_TEST(a_cutover_gate),
        RUN_TEST(a_reassign_gate), RUN_TEST(a_maintenance_gate),
        RUN_TEST(a_router),        RUN_TEST(a_large_request_and_answer),
    };

    disk_install();
    return cmocka_run_group_tests(tests, NULL, memory_report);
}
