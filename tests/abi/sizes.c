/* A host that passes each size-first struct at five sizes, and prints what became of each. The
 * struct ends at an unreadable page, so a library that goes past its `size` crashes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tidegate/host.h>

enum {
    ROOM = 65536,  /* whole pages */
    GROWTH = 2048, /* past all that any struct has really gained */
};

#define SIZED(type, ...) (&(struct type){.size = sizeof(struct type), __VA_ARGS__})
#define OPTIONS(...) SIZED(tidegate_options, .config_path = "sizes.conf", __VA_ARGS__)
#define READINGS SIZED(tidegate_readings, .signal = {true, 1})
#define CUTOVER SIZED(tidegate_cutover, .id = "x")
#define REASSIGNMENT SIZED(tidegate_reassignment, .target = {1, {7}})
#define PARTITION SIZED(tidegate_partition, .min_isr = 1, .replicas = {1, {7}})

struct attempt {
    size_t size;
    char new_member;
    char *given;
};

static char *edge;

static void *place(struct attempt *attempt, const void *model, size_t released)
{
    uint32_t size = (uint32_t)attempt->size;

    attempt->given = memset(edge - size, 0, size);
    memcpy(attempt->given, model, size < released ? size : released);
    memcpy(attempt->given, &size, sizeof size);
    if (size > released)
        edge[-1] = attempt->new_member;
    return attempt->given;
}

static void report(const struct attempt *attempt, size_t released, int result)
{
    uint32_t size = 0;

    memcpy(&size, attempt->given, sizeof size);
    if (size != attempt->size || (size > released && edge[-1] != attempt->new_member))
        printf(" overwritten");
    else if (result)
        printf(" %s", result == TIDEGATE_BAD_REQUEST ? "refused" : tidegate_result_name(result));
    else
        printf(" taken");
}

/* `call` finds a copy of `model` in `given`. */
#define TRY(role, model, call)                                                                     \
    do {                                                                                           \
        const size_t released = sizeof *(model);                                                   \
        struct attempt attempts[] = {{.size = 8},                                                  \
                                     {.size = released - 8},                                       \
                                     {.size = released},                                           \
                                     {.size = released + GROWTH},                                  \
                                     {.size = released + GROWTH, .new_member = 1}};                \
        printf("line_%d %s", __LINE__, #role);                                                     \
        for (size_t index = 0; index < sizeof attempts / sizeof *attempts; index++) {              \
            void *given = place(&attempts[index], (model), released);                              \
            report(&attempts[index], released, (call));                                            \
        }                                                                                          \
        printf("\n");                                                                              \
    } while (0)

static int open_and_close(const struct tidegate_options *options)
{
    struct tidegate_error error;

    tidegate_close(tidegate_open(options, &error));
    return error.code;
}

static int open_with_list_of(const struct tidegate_setting *item)
{
    const struct tidegate_setting rows[] = {
        TIDEGATE_SETTING("list", TIDEGATE_LIST, .members = item), {0}};
    int result = open_and_close(
        OPTIONS(.host_group = SIZED(tidegate_host_group, .name = "host", .settings = rows)));

    return result == TIDEGATE_BAD_CONFIG ? TIDEGATE_BAD_REQUEST : result;
}

static void do_nothing(void *context)
{
    (void)context;
}

static void *allocate(void *context, size_t bytes)
{
    (void)context;
    return calloc(1, bytes);
}

static void release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

static void try_opening(void)
{
    static void *root;

    TRY(question, OPTIONS(), open_and_close(given));
    TRY(question, SIZED(tidegate_host_group, .name = "host"),
        open_and_close(OPTIONS(.host_group = given)));
    TRY(question, SIZED(tidegate_setting, .type = TIDEGATE_TEXT, .name = "item"),
        open_with_list_of(given));
    TRY(question,
        SIZED(tidegate_shared_memory, .root = &root, .lock = do_nothing, .unlock = do_nothing,
              .allocate = allocate, .release = release),
        open_and_close(OPTIONS(.shared_memory = given)));
}

static void try_monitor(struct tidegate_monitor *monitor)
{
    TRY(question, READINGS, tidegate_monitor_tick(monitor, 0, given, SIZED(tidegate_pace), NULL));
    TRY(answer, SIZED(tidegate_pace), tidegate_monitor_tick(monitor, 0, READINGS, given, NULL));
    TRY(question, SIZED(tidegate_manual_limit),
        tidegate_monitor_set_limit(monitor, 0, given, NULL));
    TRY(answer, SIZED(tidegate_monitor_status), tidegate_monitor_status(monitor, 0, given, NULL));
}

static void try_cutover(struct tidegate_gate *gate)
{
    TRY(question, CUTOVER, tidegate_cutover_decide(gate, 0, given, SIZED(tidegate_verdict), NULL));
    TRY(answer, SIZED(tidegate_verdict), tidegate_cutover_decide(gate, 0, CUTOVER, given, NULL));
    TRY(answer, SIZED(tidegate_verdict), tidegate_cutover_approve(gate, 0, "x", NULL, given, NULL));
    TRY(answer, SIZED(tidegate_verdict), tidegate_cutover_abort(gate, 0, "x", NULL, given, NULL));
}

static void try_reassign(struct tidegate_gate *gate)
{
    TRY(question, REASSIGNMENT, tidegate_reassign(gate, given, PARTITION, NULL));
    TRY(question, PARTITION, tidegate_reassign(gate, REASSIGNMENT, given, NULL));
}

static int check_and_release(int result, const struct tidegate_run *const *run)
{
    if (*run && (*run)->progress->size < sizeof(struct tidegate_progress))
        result = TIDEGATE_POLICY_FAILED;
    tidegate_run_release(*run);
    return result;
}

static bool read_nothing(void *context, const char *resource, const char *from,
                         struct tidegate_page *page, struct tidegate_error *error)
{
    (void)context, (void)resource, (void)from, (void)page, (void)error;
    return true;
}

static void try_maintenance(struct tidegate_gate *gate)
{
    const struct tidegate_run *run = NULL;

    TRY(question, SIZED(tidegate_submission, .id = "x", .resource = "r"),
        check_and_release(tidegate_run_submit(gate, 0, given, &run, NULL), &run));
    TRY(question, SIZED(tidegate_run_event, .op = TIDEGATE_RUN_CANCEL, .id = "x"),
        check_and_release(tidegate_run_step(gate, 0, given, &run, NULL), &run));
    TRY(question, SIZED(tidegate_maintainer, .read_history = read_nothing),
        tidegate_settle(gate, given, NULL));
}

static void try_router(struct tidegate_router *router)
{
    static const char *const none[] = {NULL};
    struct tidegate_caller *caller = tidegate_caller_open(router, none, none);

    TRY(answer, SIZED(tidegate_route), tidegate_route(caller, NULL, given));
    TRY(answer, SIZED(tidegate_route), tidegate_route_ticket(caller, NULL, NULL, given, NULL));
    TRY(answer, SIZED(tidegate_route),
        tidegate_router_route(router, 0, NULL, NULL, NULL, given, NULL));
    TRY(question, SIZED(tidegate_ticket, .pin = "p"),
        tidegate_route_ticket(caller, NULL, given, SIZED(tidegate_route), NULL));
}

int main(void)
{
    char *room = mmap(NULL, 2UL * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (room == MAP_FAILED || mprotect(room, ROOM, PROT_READ | PROT_WRITE))
        return EXIT_FAILURE;
    edge = room + ROOM;
    try_opening();

    struct tidegate *library = tidegate_open(OPTIONS(), NULL);
    if (!library)
        return EXIT_FAILURE;
    TRY(answer, SIZED(tidegate_status), tidegate_status(library, given));
    try_monitor(tidegate_monitor_open(library, "monitor"));
    try_cutover(tidegate_gate_open(library, "cutover"));
    try_reassign(tidegate_gate_open(library, "reassign"));
    try_maintenance(tidegate_gate_open(library, "maintenance"));
    try_router(tidegate_router_open(library, "router"));
    tidegate_close(library);
    return EXIT_SUCCESS;
}
