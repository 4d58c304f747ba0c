/* bench_maintenance: what past ids and long runs cost. The stores are on tmpfs, since a disk's
 * syncs would hide any difference. Exits with 1 if a ratio is out of bounds, 2 if it cannot run. */
#include "bench.h"

#include <malloc.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ROUNDS = 9,
    CALLS = 200,
    FEW_IDS = 100,
    MANY_IDS = 100000,
    FEW_UNITS = 10,
    MANY_UNITS = 10000,
};

struct bench_store {
    char folder[64];
    char config[96];
    char database[96];
    struct tidegate *library;
    struct tidegate_gate *gate;
    long past_ids;
    long submitted;
    long looked_up;
    size_t unit_count;
    char active[32];
    int64_t unit; /* of the active run, or TIDEGATE_NONE */
};

static struct tidegate_work_unit units[MANY_UNITS];
static struct tidegate_error error;

/* Scattered, as callers' ids are. */
static void name_id(char id[32], long number)
{
    snprintf(id, 32, "%08lx", number * 2654435761 % 4294967296);
}

static void open_store(struct bench_store *store)
{
    store->library = bench_open(store->config);
    store->gate = tidegate_gate_open(store->library, "g");
}

static void close_store(const struct bench_store *store)
{
    tidegate_gate_close(store->gate);
    tidegate_close(store->library);
}

static void add_past_ids(const struct bench_store *store)
{
    sqlite3 *database = NULL;
    char *sql = sqlite3_mprintf(
        "WITH RECURSIVE past(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM past LIMIT %ld) "
        "INSERT INTO runs SELECT 'g', printf('%%08x', n * 2654435761 %% 4294967296), "
        "hex(randomblob(32)), 'succeeded' FROM past",
        store->past_ids);

    bench_require(!sqlite3_open(store->database, &database) &&
                      !sqlite3_exec(database, sql, NULL, NULL, NULL),
                  "filling a store");
    sqlite3_free(sql);
    sqlite3_close(database);
}

static struct bench_store make_store(long past_ids, size_t unit_count)
{
    struct bench_store store = {"/dev/shm/tidegate-bench-XXXXXX", .past_ids = past_ids,
                                .unit_count = unit_count, .unit = TIDEGATE_NONE};

    bench_require(mkdtemp(store.folder), "making a folder in /dev/shm");
    snprintf(store.config, sizeof store.config, "%s/bench.conf", store.folder);
    snprintf(store.database, sizeof store.database, "%s/tidegate.db", store.folder);
    FILE *file = fopen(store.config, "w");
    bench_require(
        file &&
            fputs("state_dir = \".\"; gates = { g = { kind = \"maintenance\"; }; };", file) >= 0 &&
            !fclose(file),
        "writing a file");
    open_store(&store);
    close_store(&store);
    add_past_ids(&store);
    open_store(&store);
    return store;
}

static void remove_store(const struct bench_store *store)
{
    char journal[128];

    close_store(store);
    snprintf(journal, sizeof journal, "%s-journal", store->database);
    unlink(journal);
    unlink(store->database);
    unlink(store->config);
    rmdir(store->folder);
}

static void step(struct bench_store *store, struct tidegate_run_event event)
{
    const struct tidegate_run *run = NULL;

    event.size = sizeof event;
    event.id = store->active;
    bench_require(!tidegate_run_step(store->gate, 0, &event, &run, &error), error.message);
    store->unit = run->progress->unit;
    tidegate_run_release(run);
}

static void submit(struct bench_store *store)
{
    const struct tidegate_submission submission = {sizeof submission, store->active, "r",
                                                   .unit_count = store->unit_count, .units = units};
    const struct tidegate_run *run = NULL;

    name_id(store->active, store->past_ids + store->submitted++);
    bench_require(!tidegate_run_submit(store->gate, 0, &submission, &run, &error), error.message);
    tidegate_run_release(run);
}

static void submit_and_cancel(void *store)
{
    for (int call = 0; call < CALLS; call++) {
        submit(store);
        step(store, (struct tidegate_run_event){.op = TIDEGATE_RUN_CANCEL});
    }
}

static void look_up(void *context)
{
    struct bench_store *store = context;

    for (int call = 0; call < CALLS; call++) {
        const struct tidegate_run *run = NULL;
        char id[32];

        name_id(id, store->looked_up++ % store->past_ids);
        bench_require(!tidegate_run_lookup(store->gate, id, &run, &error), error.message);
        tidegate_run_release(run);
    }
}

static void restart(void *store)
{
    close_store(store);
    open_store(store);
}

static void begin_run(struct bench_store *store)
{
    submit(store);
    step(store, (struct tidegate_run_event){.op = TIDEGATE_RUN_NEXT});
}

/* One, so that the rounds fit in the short run. */
static void report_unit(void *context)
{
    struct bench_store *store = context;

    step(store, (struct tidegate_run_event){.op = TIDEGATE_RUN_NEXT,
                                            .unit = units[store->unit].name,
                                            .outcome = TIDEGATE_UNIT_OPTIMIZED});
}

static size_t heap_held(struct bench_store *store)
{
    close_store(store);
    struct mallinfo2 before = mallinfo2();
    open_store(store);
    for (int round = 0; round < 50; round++)
        look_up(store);
    struct mallinfo2 after = mallinfo2();
    return after.uordblks + after.hblkhd - before.uordblks - before.hblkhd;
}

static bool compare(const char *what, void (*run)(void *), long operations,
                    struct bench_store stores[2], double ratio_max)
{
    char names[2][64];
    struct benchmark benchmarks[2];

    for (int index = 0; index < 2; index++) {
        snprintf(names[index], sizeof *names, "%s, %ld ids, %zu units", what,
                 stores[index].past_ids, stores[index].unit_count);
        benchmarks[index] = (struct benchmark){names[index], run, &stores[index], operations};
    }
    return bench_compare(&benchmarks[0], &benchmarks[1], ROUNDS, ratio_max);
}

int main(void)
{
    static char names[MANY_UNITS][16];

    for (int unit = 0; unit < MANY_UNITS; unit++) {
        snprintf(names[unit], sizeof *names, "table%d", unit);
        units[unit] = (struct tidegate_work_unit){names[unit], 1};
    }
    struct bench_store by_ids[] = {make_store(MANY_IDS, FEW_UNITS), make_store(FEW_IDS, FEW_UNITS)};
    size_t many = heap_held(&by_ids[0]);
    size_t few = heap_held(&by_ids[1]);
    printf("heap after 10,000 lookups: %zu KiB with %d ids, %zu KiB with %d\n\n", many >> 10,
           MANY_IDS, few >> 10, FEW_IDS);
    bench_heading();
    /* A start checks the whole file, so it may grow with the ids, but no faster. */
    bool passed = compare("start", restart, 1, by_ids, (double)MANY_IDS / FEW_IDS);
    passed &= compare("lookup", look_up, CALLS, by_ids, 2);
    passed &= compare("submit and cancel", submit_and_cancel, CALLS, by_ids, 1.5);

    struct bench_store by_units[] = {make_store(FEW_IDS, MANY_UNITS),
                                     make_store(FEW_IDS, FEW_UNITS)};
    begin_run(&by_units[0]);
    begin_run(&by_units[1]);
    passed &= compare("next", report_unit, 1, by_units, 1.5);
    for (int index = 0; index < 2; index++) {
        remove_store(&by_ids[index]);
        remove_store(&by_units[index]);
    }
    return passed ? 0 : 1;
}
