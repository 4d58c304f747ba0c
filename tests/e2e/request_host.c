/* An outside host, for test_request_api.py: request_host CONFIG SCENE. It prints each answer as
 * JSON and then as its visitor's calls. With -DOWN_JANSSON it uses the shared Jansson as well. */
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tidegate/host/requests.h>

static struct tidegate *library;
static struct tidegate_dispatcher *dispatcher;
static struct tidegate_writer *request;

static void print_key(const char *key)
{
    printf(" %s%s", key ? key : "", key ? "=" : "");
}

static void on_object(void *context, const char *key, size_t count)
{
    print_key(key);
    (void)fprintf(context, "{%zu", count);
}

static void on_array(void *context, const char *key, size_t count)
{
    print_key(key);
    (void)fprintf(context, "[%zu", count);
}

static void on_end(void *context, bool is_object)
{
    (void)fputs(is_object ? " }" : " ]", context);
}

static void on_null(void *context, const char *key)
{
    print_key(key);
    (void)fputs("null", context);
}

static void on_boolean(void *context, const char *key, bool value)
{
    print_key(key);
    (void)fputs(value ? "yes" : "no", context);
}

static void on_integer(void *context, const char *key, int64_t value)
{
    print_key(key);
    (void)fprintf(context, "%" PRId64, value);
}

static void on_real(void *context, const char *key, double value)
{
    print_key(key);
    (void)fprintf(context, "%.2f", value);
}

static void on_text(void *context, const char *key, const char *text)
{
    print_key(key);
    (void)fprintf(context, "<%s>", text);
}

static const struct tidegate_visitor printer = {
    sizeof printer, on_object, on_array, on_end, on_null, on_boolean, on_integer, on_real, on_text};

static void print_answer(const char *member)
{
    struct tidegate_response response = tidegate_answer_json(dispatcher);

    printf("%u %.*s\n", tidegate_http_status(response.code), (int)response.length, response.text);
    int result = tidegate_answer_visit(dispatcher, member, &printer, stdout);
    puts(result ? tidegate_result_name(result) : "");
}

static void send(const char *op, const char *member)
{
    (void)tidegate_dispatch_values(dispatcher, op, request, NULL);
    print_answer(member);
    tidegate_writer_reset(request);
}

static void open_with(struct tidegate_dispatcher_options options)
{
    options.size = sizeof options;
    tidegate_dispatcher_close(dispatcher);
    dispatcher = tidegate_dispatcher_open(library, &options, NULL);
}

static void tick(void)
{
    static const char json[] = "{\"op\":\"tick\",\"name\":\"m\",\"signal\":2.5} and more";

    (void)tidegate_dispatch_json(dispatcher, NULL, json, strcspn(json, " "), NULL);
    print_answer(NULL);
    tidegate_write_text(request, "name", "m");
    tidegate_write_real(request, "signal", 2.5);
    tidegate_write_number(request, "now", "9.007199254740993e15");
    send("tick", NULL);
}

static void add_every_type(void *context, struct tidegate_writer *out)
{
    tidegate_write_object(out, "host");
    tidegate_write_text(out, "name", context);
    tidegate_write_array(out, "items");
    tidegate_write_integer(out, "ignored", INT64_MIN);
    tidegate_write_real(out, NULL, 4);
    tidegate_write_real(out, NULL, NAN);
    tidegate_write_optional(out, NULL, TIDEGATE_NONE);
    tidegate_write_number(out, NULL, "1.50");
    tidegate_write_boolean(out, NULL, true);
    tidegate_write_object(out, NULL); /* left open, like the two around it */
}

static void end_too_much(void *context, const char *monitor, struct tidegate_writer *out)
{
    (void)context;
    tidegate_write_end(out);
    tidegate_write_text(out, "seen", monitor);
}

static void tell(void *context, const char *monitor)
{
    printf("%s told of %s\n", (const char *)context, monitor);
}

static void hooks(void)
{
    open_with((struct tidegate_dispatcher_options){.context = "\"é\"",
                                                   .extend_status = add_every_type,
                                                   .extend_monitor_status = end_too_much,
                                                   .limit_moved = tell,
                                                   .resumed = tell});
    send("status", "host");
    send("status", "seen");
    tidegate_write_text(request, "name", "m");
    send("resume", "limit");
}

static void omit_key(void *context, struct tidegate_writer *out)
{
    (void)context;
    tidegate_write_null(out, NULL);
}

static void refusals(void)
{
    char refusal[] = "ask the leader";

    open_with((struct tidegate_dispatcher_options){
        .keeps_time = true, .controls_refusal = refusal, .extend_status = omit_key});
    memset(refusal, 0, sizeof refusal);
    tidegate_write_text(request, "name", "m");
    send("resume", "error");
    tidegate_write_integer(request, "now", 1);
    send("reload", "error");
    tidegate_write_text(request, "name", "\"\xff");
    send("tick", "error");
    tidegate_write_text(request, "name", "m");
    tidegate_write_text(request, "name", "n");
    send("tick", "error");
    tidegate_write_number(request, "now", "1,\"name\":\"m\"");
    send("tick", "error");
    send("status", "error");
    tidegate_answer_refuse(dispatcher, "unauthorized", "who?");
    print_answer("error");
}

static jmp_buf escape;

static void leave(void *context, const char *key, int64_t value)
{
    (void)context, (void)key, (void)value;
    longjmp(escape, 1);
}

static void visitors(void)
{
    static const struct tidegate_visitor leaver = {sizeof leaver, .integer = leave};
    struct tidegate_error error = {0};

    (void)tidegate_dispatch_values(dispatcher, "reload", NULL, NULL);
    if (!setjmp(escape))
        puts(tidegate_result_name(tidegate_answer_visit(dispatcher, NULL, &leaver, NULL)));
    print_answer("generation");
    puts(tidegate_result_name(
        tidegate_answer_visit(dispatcher, NULL, &(struct tidegate_visitor){.size = 8}, NULL)));
    if (!tidegate_dispatcher_open(library, &(struct tidegate_dispatcher_options){0}, &error))
        puts(tidegate_result_name(error.code));
    if (tidegate_dispatch_values(dispatcher, "tikc", NULL, &error))
        puts(error.message);
}

#ifdef OWN_JANSSON
#include <jansson.h>

static long allocations;

static void *count_allocation(size_t bytes)
{
    allocations++;
    return malloc(bytes);
}

static void beside_jansson(void)
{
    json_set_alloc_funcs(count_allocation, free);
    tick();
    long during_requests = allocations;
    json_t *own = json_loads("{\"own\":7}", 0, NULL);
    printf("%ld %d %d\n", during_requests, allocations > 0,
           (int)json_integer_value(json_object_get(own, "own")));
    json_decref(own);
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"tick", tick},
        {"hooks", hooks},
        {"refusals", refusals},
        {"visitors", visitors},
#ifdef OWN_JANSSON
        {"beside_jansson", beside_jansson},
#endif
    };

    if (argc != 3 || !setlocale(LC_NUMERIC, ""))
        return EXIT_FAILURE;
    library = tidegate_open(
        &(struct tidegate_options){sizeof(struct tidegate_options), .config_path = argv[1]}, NULL);
    dispatcher = tidegate_dispatcher_open(library, NULL, NULL);
    request = tidegate_writer_open();
    if (!dispatcher || !request)
        return EXIT_FAILURE;
    for (size_t index = 0; index < sizeof scenes / sizeof *scenes; index++)
        if (!strcmp(scenes[index].name, argv[2]))
            scenes[index].play();
    tidegate_writer_close(request);
    tidegate_close(library);
    tidegate_dispatcher_close(dispatcher);
    return EXIT_SUCCESS;
}
