/* calls_in_c CONFIG WORKLOAD...: reads files of requests into the C API's structs. Each line of
 * input is then a file's number, or -1 for the baseline, and how often to make its calls. */
#include "bench.h"

#include "requests/replicas.h"
#include "util/number.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    ATTRIBUTES_MAX = 8
};

struct call {
    int (*make)(struct call *);
    struct call *next;
    struct tidegate_monitor *monitor;
    struct tidegate_gate *gate;
    void *arguments;
};

struct move {
    struct tidegate_reassignment event;
    struct tidegate_partition partition;
};

static struct tidegate *library;
static struct tidegate_caller *caller;
static struct tidegate_error error;
static struct arena arena;
static char run_id[32];

static void *allocate(size_t bytes)
{
    void *memory = arena_allocate(&arena, bytes);

    bench_require(memory, "allocating a call");
    return memory;
}

static const char *text_at(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);

    return member ? member->text : NULL;
}

static int64_t integer_at(const struct json *object, const char *key)
{
    return json_to_integer(json_member(object, key), key, 0, &error);
}

static struct tidegate_reading reading_at(const struct json *object, const char *key)
{
    return json_to_reading(json_member(object, key), key, &error);
}

static struct tidegate_members members_at(const struct json *object, const char *key)
{
    struct tidegate_members members = {0};

    EACH_JSON (member, json_member(object, key))
        members.ids[members.count++] = json_to_integer(member, key, 0, &error);
    return members;
}

static void *read_readings(const struct json *request)
{
    struct tidegate_readings *readings = allocate(sizeof *readings);
    struct tidegate_signal *signals = allocate(TIDEGATE_SIGNALS_MAX * sizeof *signals);

    *readings =
        (struct tidegate_readings){sizeof *readings, .signal = reading_at(request, "signal"),
                                   .used = reading_at(request, "used"),
                                   .demand = reading_at(request, "demand"), .signals = signals};
    EACH_JSON (signal, json_member(request, "signals"))
        signals[readings->signal_count++] =
            (struct tidegate_signal){signal->key, json_to_reading(signal, signal->key, &error)};
    return readings;
}

static int tick(struct call *call)
{
    struct tidegate_pace pace = {.size = sizeof pace};

    return tidegate_monitor_tick(call->monitor, TIDEGATE_NOW, call->arguments, &pace, &error);
}

static void *read_cutover(const struct json *request)
{
    struct tidegate_cutover *cutover = allocate(sizeof *cutover);

    *cutover = (struct tidegate_cutover){sizeof *cutover, .id = text_at(request, "id")};
    replicas_read(json_member(request, "replicas"), &arena, cutover, &error);
    return cutover;
}

static int decide(struct call *call)
{
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    return tidegate_cutover_decide(call->gate, TIDEGATE_NOW, call->arguments, &verdict, &error) ||
           verdict.lag <= 0;
}

static void *read_move(const struct json *request)
{
    const struct json *given = json_member(request, "partition");
    struct move *move = allocate(sizeof *move);

    *move = (struct move){
        {sizeof move->event, TIDEGATE_REASSIGN_PROGRESS, .replica = integer_at(request, "replica"),
         .offset = integer_at(request, "offset")},
        {sizeof move->partition, TIDEGATE_SWITCHED, .seal = integer_at(given, "seal"),
         .min_isr = integer_at(given, "min_isr"), .leader = integer_at(given, "leader"),
         .replicas = members_at(given, "replicas"), .isr = members_at(given, "isr"),
         .adding = members_at(given, "adding"), .removing = members_at(given, "removing")}};
    return move;
}

static int reassign(struct call *call)
{
    const struct move *move = call->arguments;
    struct tidegate_partition partition = move->partition;

    return tidegate_reassign(call->gate, &move->event, &partition, &error) ||
           tidegate_partition_is_staged(&partition);
}

static void *read_submission(const struct json *request)
{
    const struct json *given = json_member(request, "units");
    struct tidegate_submission *submission = allocate(sizeof *submission);
    struct tidegate_work_unit *units = allocate(given->count * sizeof *units);

    *submission = (struct tidegate_submission){
        sizeof *submission, .id = run_id, .resource = text_at(request, "resource"), .units = units};
    EACH_JSON (unit, given)
        units[submission->unit_count++] =
            (struct tidegate_work_unit){text_at(unit, "name"), integer_at(unit, "bytes")};
    return submission;
}

static int submit(struct call *call)
{
    static long submitted;
    const struct tidegate_run *run = NULL;

    snprintf(run_id, sizeof run_id, "%ld", submitted++);
    int result = tidegate_run_submit(call->gate, TIDEGATE_NOW, call->arguments, &run, &error);
    tidegate_run_release(run);
    return result;
}

static void *read_event(const struct json *request)
{
    struct tidegate_run_event *event = allocate(sizeof *event);

    *event = (struct tidegate_run_event){
        sizeof *event, .id = run_id, .unit = text_at(request, "unit"),
        .head = text_at(request, "head"), .publication = TIDEGATE_COMMITTED};
    event->outcome = event->unit ? TIDEGATE_UNIT_OPTIMIZED : TIDEGATE_UNIT_PENDING;
    while (strcmp(tidegate_run_op_name(event->op), text_at(request, "op")) != 0)
        event->op++;
    return event;
}

static int step(struct call *call)
{
    const struct tidegate_run *run = NULL;
    int result = tidegate_run_step(call->gate, TIDEGATE_NOW, call->arguments, &run, &error);

    tidegate_run_release(run);
    return result;
}

/* Every request has the same attributes, for one router. */
static void *read_attributes(const struct json *request)
{
    static const char *names[ATTRIBUTES_MAX + 1];
    const struct json *given = json_member(request, "attrs");
    struct tidegate_text *values = allocate(given->count * sizeof *values);
    size_t count = 0;

    EACH_JSON (attribute, given) {
        names[count] = attribute->key;
        values[count++] = (struct tidegate_text){attribute->text, strlen(attribute->text)};
    }
    if (!caller)
        caller = tidegate_caller_open(tidegate_router_open(library, text_at(request, "name")),
                                      names, NULL);
    return values;
}

static int route(struct call *call)
{
    static struct tidegate_route answer = {.size = sizeof answer};

    return tidegate_route(caller, call->arguments, &answer) || answer.routing != TIDEGATE_SEND;
}

static void ask_monitor(void *failures, const char *name)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(library, name);
    struct tidegate_monitor_status status = {.size = sizeof status};

    *(int *)failures += tidegate_monitor_status(monitor, TIDEGATE_NOW, &status, &error) != 0;
    tidegate_monitor_close(monitor);
}

static int ask_monitors(struct call *call)
{
    int failures = 0;

    (void)call;
    tidegate_each_instance(library, "monitors", ask_monitor, &failures);
    return failures;
}

static void count_entry(void *count, const struct tidegate_history_entry *entry)
{
    *(long *)count += entry->event == TIDEGATE_EVENT_TICK;
}

static int read_history(struct call *call)
{
    long ticks = 0;

    return tidegate_monitor_history(call->monitor, TIDEGATE_NOW, count_entry, &ticks, &error) ||
           !ticks;
}

static int write_metrics(struct call *call)
{
    char *text = tidegate_metrics_text(library);
    bool failed = !text;

    (void)call;
    free(text);
    return failed;
}

static int reload(struct call *call)
{
    (void)call;
    return tidegate_reload(library, &error);
}

static const struct op {
    const char *name;
    int (*make)(struct call *);
    void *(*read)(const struct json *request);
} ops[] = {
    {"tick", tick, read_readings},
    {"cutover", decide, read_cutover},
    {"reassign", reassign, read_move},
    {"submit", submit, read_submission},
    {"next", step, read_event},
    {"publish", step, read_event},
    {"finish", step, read_event},
    {"route", route, read_attributes},
    {"status", ask_monitors},
    {"history", read_history},
    {"metrics", write_metrics},
    {"reload", reload},
    {0},
};

static struct call *read_call(const char *line)
{
    const struct json *request = NULL;
    const struct op *op = ops;
    struct call *call = allocate(sizeof *call);

    bench_require(!json_parse(&arena, line, strlen(line), &request, &error), error.message);
    while (op->name && strcmp(op->name, text_at(request, "op")) != 0)
        op++;
    bench_require(op->name, "knowing the op");
    const char *name = text_at(request, "name");
    *call = (struct call){op->make, NULL, name ? tidegate_monitor_open(library, name) : NULL,
                          name ? tidegate_gate_open(library, name) : NULL,
                          op->read ? op->read(request) : NULL};
    bench_require(!error.code, error.message);
    return call;
}

static struct call *read_workload(const char *path)
{
    FILE *file = fopen(path, "r");
    struct call *first = NULL;
    char *line = NULL;
    size_t room = 0;

    bench_require(file, path);
    for (struct call **end = &first; getline(&line, &room, file) > 0; end = &(*end)->next)
        *end = read_call(line);
    free(line);
    (void)fclose(file);
    return first;
}

static int take_mutex(struct call *call)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    (void)call;
    return pthread_mutex_lock(&lock) || pthread_mutex_unlock(&lock);
}

int main(int argc, char **argv)
{
    char order[64];

    bench_require(argc > 2, "giving a configuration and files of requests");
    bench_become_threaded();
    library = bench_open(argv[1]);
    struct call **workloads = allocate((size_t)argc * sizeof(struct call *));
    workloads[0] = &(struct call){take_mutex};
    for (int index = 2; index < argc; index++)
        workloads[index - 1] = read_workload(argv[index]);

    while (fgets(order, sizeof order, stdin)) {
        char *rest = NULL;
        long number = strtol(order, &rest, 10) + 1;

        bench_require(number >= 0 && number < argc - 1, "naming a workload");
        for (long passes = strtol(rest, NULL, 10); passes > 0; passes--)
            for (struct call *call = workloads[number]; call; call = call->next)
                if (call->make(call))
                    bench_require(false, error.code ? error.message : "getting the right answer");
        puts("done");
        (void)fflush(stdout);
    }
    tidegate_close(library);
    return 0;
}
