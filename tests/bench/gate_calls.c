/* A large cut-over and a reassign event, through the C API and through `tidegate pipe`. */
#include "bench.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    REPLICAS = 8, /* the first half are outgoing */
    COLLECTIONS = 10000,
    WORST_LAG = 70000,
    CALLS = 20,
    PIPED_CALLS = 5,
    EVENTS = 20000,
    ROUNDS = 9,
};

struct deciding {
    struct tidegate_gate *gate;
    struct tidegate_cutover cutover;
    struct tidegate_replica replicas[REPLICAS];
    struct tidegate_position *positions;
};

struct piped {
    const char *config_path;
    FILE *requests;
    const char *wanted;
    long count;
};

/* Every target is hydrated and lags most on the last collection, so that nothing can be skipped. */
static struct tidegate_position position_of(size_t replica, size_t collection, size_t count)
{
    int64_t frontier = 1700000000000 + (int64_t)collection;
    int64_t lag = (int64_t)((collection * 7919 + replica * 104729) % 1009 * (replica != 0));

    if (replica >= REPLICAS / 2 && collection == count - 1)
        lag = WORST_LAG;
    return (struct tidegate_position){TIDEGATE_AT, replica >= REPLICAS / 2, frontier - lag,
                                      1600000000000};
}

static void prepare(struct deciding *deciding, struct tidegate_gate *gate, size_t count)
{
    static const char *const ids[REPLICAS] = {"a", "b", "c", "d", "e", "f", "g", "h"};

    deciding->gate = gate;
    deciding->positions = calloc(count * REPLICAS, sizeof *deciding->positions);
    bench_require(deciding->positions, "allocating positions");
    for (size_t replica = 0; replica < REPLICAS; replica++) {
        struct tidegate_position *positions = deciding->positions + replica * count;

        for (size_t collection = 0; collection < count; collection++)
            positions[collection] = position_of(replica, collection, count);
        deciding->replicas[replica] = (struct tidegate_replica){
            ids[replica], replica < REPLICAS / 2 ? TIDEGATE_OUTGOING : TIDEGATE_TARGET, 0,
            positions};
    }
    deciding->cutover =
        (struct tidegate_cutover){sizeof deciding->cutover, "x", .replica_count = REPLICAS,
                                  .replicas = deciding->replicas, .collection_count = count};
}

static void run_cutovers(void *context)
{
    struct deciding *deciding = context;
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    for (int call = 0; call < CALLS; call++)
        bench_require(
            !tidegate_cutover_decide(deciding->gate, 0, &deciding->cutover, &verdict, NULL) &&
                verdict.lag == WORST_LAG,
            "the gate finds the worst lag");
}

static void run_events(void *gate)
{
    static const struct tidegate_partition staged = {
        sizeof staged,
        TIDEGATE_SWITCHED,
        .seal = 100,
        .min_isr = 2,
        .replicas = {4, {0, 1, 3, 2}},
        .isr = {3, {0, 1, 2}},
        .adding = {1, {3}},
        .removing = {1, {2}},
    };
    static const struct tidegate_reassignment event = {sizeof event, TIDEGATE_REASSIGN_PROGRESS,
                                                       .replica = 3, .offset = 100};

    for (int count = 0; count < EVENTS; count++) {
        struct tidegate_partition partition = staged;
        bench_require(!tidegate_reassign(gate, &event, &partition, NULL) &&
                          partition.replicas.count == 3,
                      "the move completes");
    }
}

static void write_event(FILE *out)
{
    fputs("{\"op\":\"reassign\",\"name\":\"move\",\"event\":\"progress\",\"replica\":3,\"offset\":"
          "100,"
          "\"partition\":{\"storage\":\"switched\",\"seal\":100,\"min_isr\":2,\"leader\":0,"
          "\"replicas\":[0,1,3,2],\"isr\":[0,1,2],\"adding\":[3],\"removing\":[2]}}\n",
          out);
}

static void write_cutover(FILE *out)
{
    fputs("{\"op\":\"cutover\",\"name\":\"cut\",\"id\":\"x\",\"now\":0,\"replicas\":[", out);
    for (size_t replica = 0; replica < REPLICAS; replica++) {
        fprintf(out, "%s{\"id\":\"%zu\",\"role\":\"%s\",\"collections\":{", replica ? "," : "",
                replica, replica < REPLICAS / 2 ? "outgoing" : "target");
        for (size_t collection = 0; collection < COLLECTIONS; collection++) {
            struct tidegate_position position = position_of(replica, collection, COLLECTIONS);

            fprintf(out, "%s\"table%zu\":{\"frontier\":%lld%s}", collection ? "," : "", collection,
                    (long long)position.frontier,
                    position.has_as_of ? ",\"as_of\":1600000000000" : "");
        }
        fputs("}}", out);
    }
    fputs("]}\n", out);
}

static struct piped piped_of(const char *config_path, void (*write_one)(FILE *), long count,
                             const char *wanted)
{
    struct piped piped = {config_path, tmpfile(), wanted, count};

    bench_require(piped.requests, "making a temporary file");
    while (count--)
        write_one(piped.requests);
    bench_require(!fflush(piped.requests), "writing the requests");
    return piped;
}

static void run_piped(void *context)
{
    const struct piped *piped = context;

    bench_require(bench_pipe_answers(piped->config_path, piped->requests, piped->wanted) ==
                      piped->count,
                  "every request gets the right answer");
}

bool bench_gate_calls(void)
{
    struct bench_file file = bench_file_of(
        "gates = { cut = { kind = \"cutover\"; }; move = { kind = \"reassign\"; }; };");
    struct tidegate *library = bench_open(file.path);
    struct tidegate_gate *cut = tidegate_gate_open(library, "cut");
    struct tidegate_gate *move = tidegate_gate_open(library, "move");
    struct piped cutovers = piped_of(file.path, write_cutover, PIPED_CALLS, "\"lag\":70000,");
    struct piped events = piped_of(file.path, write_event, EVENTS, "\"settled\"");
    struct deciding small;
    struct deciding large;

    bench_require(cut && move, "opening the gates");
    prepare(&small, cut, COLLECTIONS);
    prepare(&large, cut, (size_t)10 * COLLECTIONS);
    const struct trial trials[] = {
        {"cut-over of 10,000 collections on 8", run_cutovers, &small, CALLS, 1e6},
        {"cut-over of 100,000 collections on 8", run_cutovers, &large, CALLS, 1e7},
        {"cut-over of 10,000 through pipe", run_piped, &cutovers, PIPED_CALLS},
        {"reassign event", run_events, move, EVENTS},
        {"reassign event through pipe", run_piped, &events, EVENTS},
    };
    /* Only the smaller fits the cache, so linear is over 10. Quadratic would be 100. */
    bool passed = bench_compare(&trials[1], &trials[0], ROUNDS, 30);
    passed &= bench_compare(&trials[2], &trials[0], ROUNDS, 400);
    passed &= bench_compare(&trials[4], &trials[3], ROUNDS, 50);

    free(small.positions);
    free(large.positions);
    (void)fclose(cutovers.requests);
    (void)fclose(events.requests);
    tidegate_close(library);
    unlink(file.path);
    return passed;
}
