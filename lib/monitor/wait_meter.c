/* A meter of waits that corrects for coordinated omission.
 *
 * Behind a pool of 8 connections, a stall delays hundreds of requests, but the server sees only 8
 * long ones: the rest wait in the client, and are quick once sent. So a long request also counts
 * for those that its connection would have sent meanwhile, at its usual rate.
 *
 * That would be wrong for a slow query in a pool with room, whose other connections take over its
 * share. The two differ in whether the server as a whole fell behind. So each connection also keeps
 * the usual rate of all requests, and the correction needs a shortfall too large for chance. */
#include "monitor/buckets.h"

#include <string.h>
#include <tidegate/host/pacer.h>

enum {
    /* A request's weight in the histogram, which holds fractions as integers. */
    WHOLE = 4096,
    /* A connection's rates cover about this many microseconds, or requests if that is longer. */
    USUAL_SPAN = 250000,
    USUAL_REQUESTS = 16,
    /* The microseconds between a connection's requests, until it has shown its own. */
    ASSUMED_INTERVAL = 10000,
    /* A wait holds up at most this many microseconds of requests, or the least active connection
     * would outweigh all others in the end. */
    LONGEST_HOLD = 1000000,
    /* A connection learns no rates while its request runs. After this long they are out of date,
     * and traffic that has merely fallen since would look held up until a long report ended. */
    RATES_LIFETIME = 10000000,
    /* With fewer requests beyond it, a quantile is mostly noise. */
    TAIL_WANTED = 5,
    /* How long earlier waits may make up the number, in microseconds. */
    EARLIER_SPAN = 1000000,
};

static const double CHANCE_DEVIATIONS = 3;

static uint64_t weight_of(double requests)
{
    return (uint64_t)(MIN(requests, 0x1p32) * WHOLE + 0.5);
}

static void add_at(struct tidegate_meter *meter, int bucket, double requests)
{
    __atomic_fetch_add(&meter->weights[bucket], weight_of(requests), __ATOMIC_RELAXED);
}

void tidegate_meter_add_waits(struct tidegate_meter *meter, double requests, int64_t shortest,
                              int64_t longest)
{
    if (!(requests > 0))
        return;
    shortest = MAX(shortest, 0);
    longest = MAX(longest, shortest);
    int last = bucket_of(longest);
    double from = (double)shortest;
    double density = fmin(requests, 0x1p32) / (double)MAX(longest - shortest, 1);

    for (int bucket = bucket_of(shortest); bucket < last; bucket++) {
        double end = bucket_start(bucket + 1);

        add_at(meter, bucket, density * (end - from));
        requests -= density * (end - from);
        from = end;
    }
    add_at(meter, last, fmax(requests, 0));
}

/* Whether too few of everyone's requests have ended since this connection's last timed one. The
 * square root of a Poisson count deviates by a half, and the usual rate has an error of its own. */
static bool has_fallen_behind(const struct tidegate_connection *connection, int64_t now,
                              uint64_t ended)
{
    if (!(connection->span > 0) || now <= connection->timed_at)
        return false;
    double spans = (double)(now - connection->timed_at) / connection->span;
    double expected = connection->all_requests * spans;
    double actual = (double)(ended - connection->meter_ended);

    return sqrt(expected) - sqrt(actual) > CHANCE_DEVIATIONS / 2 * sqrt(1 + spans);
}

static void add_held_up(struct tidegate_meter *meter, const struct tidegate_connection *connection,
                        int64_t now, int64_t waited, double stands_for)
{
    waited = MAX(waited, 0);
    /* Requests that overlap on one connection must not each claim the same time. */
    int64_t hold = MAX(MIN(MIN(waited, now - connection->timed_at), LONGEST_HOLD), 0);
    double interval = (connection->span + ASSUMED_INTERVAL) / (connection->own_requests + 1);
    double requests = stands_for * (double)hold / interval;

    tidegate_meter_add_waits(meter, requests, waited - hold, waited);
    __atomic_fetch_add(&meter->held_up, weight_of(requests), __ATOMIC_RELAXED);
}

static void learn_rates(struct tidegate_connection *connection, int64_t now, uint64_t ended)
{
    if (connection->span > USUAL_SPAN && connection->own_requests > USUAL_REQUESTS) {
        connection->span /= 2;
        connection->own_requests /= 2;
        connection->all_requests /= 2;
    }
    if (connection->timed_at) {
        connection->span += (double)MAX(now - connection->timed_at, 0);
        connection->own_requests += (double)(connection->skipped + 1);
        connection->all_requests += (double)(ended - connection->meter_ended);
    }
    connection->timed_at = MAX(now, connection->timed_at);
    connection->meter_ended = ended;
    connection->skipped = 0;
}

void tidegate_meter_add(struct tidegate_meter *meter, struct tidegate_connection *connection,
                        int64_t now, int64_t waited)
{
    uint64_t ended = __atomic_add_fetch(&meter->ended, 1, __ATOMIC_RELAXED);
    double stands_for = (double)(connection->skipped + 1);

    add_at(meter, bucket_of(waited), stands_for);
    if (has_fallen_behind(connection, now, ended))
        add_held_up(meter, connection, now, waited, stands_for);
    learn_rates(connection, now, ended);
}

void tidegate_meter_count(struct tidegate_meter *meter, uint64_t requests)
{
    __atomic_fetch_add(&meter->ended, requests, __ATOMIC_RELAXED);
}

void tidegate_meter_skip(struct tidegate_meter *meter, struct tidegate_connection *connection)
{
    tidegate_meter_count(meter, 1);
    connection->skipped++;
}

void tidegate_meter_add_unfinished(struct tidegate_meter *meter,
                                   const struct tidegate_connection *connection, int64_t now,
                                   int64_t waited, bool is_blocked)
{
    static const struct tidegate_connection unknown;
    uint64_t ended = __atomic_load_n(&meter->ended, __ATOMIC_RELAXED);

    connection = connection ? connection : &unknown;
    meter->longest_unfinished = MAX(meter->longest_unfinished, waited);
    if (!is_blocked && !has_fallen_behind(connection, now, ended + 1))
        return;
    add_at(meter, bucket_of(waited), 1);
    if (is_blocked || waited < RATES_LIFETIME)
        add_held_up(meter, connection, now, waited, 1);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the exchange writes it */
static double take_requests(uint64_t *weight)
{
    return (double)__atomic_exchange_n(weight, 0, __ATOMIC_RELAXED) / WHOLE;
}

static double sum(const float *requests)
{
    double total = 0;

    for (int bucket = 0; bucket < BUCKETS; bucket++)
        total += requests[bucket];
    return total;
}

/* The wait that `tail` requests exceed, in milliseconds. */
static double wait_beyond(const float *requests, double tail)
{
    double wait = 0;

    for (int bucket = BUCKETS - 1; bucket >= 0 && tail >= 0; bucket--) {
        if (requests[bucket] > 0)
            wait = bucket ? bucket_milliseconds(bucket, fmax(1 - tail / requests[bucket], 0)) : 0;
        tail -= requests[bucket];
    }
    return wait;
}

/* Adds the fresh waits to as much of the earlier ones as the quantile needs. */
static void pool(float *earlier, const float *fresh, double tail_share, int64_t elapsed)
{
    double lacking = tail_share > 0 ? TAIL_WANTED / tail_share - sum(fresh) : 0;
    double kept = fmin(lacking / fmax(sum(earlier), 1), 1 - (double)elapsed / EARLIER_SPAN);

    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        double rest = earlier[bucket] * kept;

        earlier[bucket] = fresh[bucket] + (rest * WHOLE >= 1 ? (float)rest : 0);
    }
}

static struct tidegate_reading take_signal(struct tidegate_meter *meter, int64_t elapsed,
                                           double tail_share, bool has_ended)
{
    float fresh[BUCKETS];
    double held_up = take_requests(&meter->held_up);
    struct tidegate_reading signal = meter->to_repeat;

    for (int bucket = 0; bucket < BUCKETS; bucket++)
        fresh[bucket] = (float)take_requests(&meter->weights[bucket]);
    double total = sum(fresh);
    double unfinished = (double)meter->longest_unfinished / 1000;

    meter->longest_unfinished = 0;
    meter->to_repeat.known = false;
    if (held_up > 0 && total > 0) {
        /* Those that were held up come again, as quick ones, and must not count twice. */
        double requests = fmax(total - held_up, held_up);

        memset(meter->earlier, 0, sizeof meter->earlier);
        signal.value = wait_beyond(fresh, tail_share * requests);
    } else {
        pool(meter->earlier, fresh, tail_share, elapsed);
        if (total > 0)
            signal.value = wait_beyond(meter->earlier, tail_share * sum(meter->earlier));
        else if (!has_ended && unfinished > 0)
            signal.value = unfinished;
        else
            return signal.known ? signal : (struct tidegate_reading){!has_ended, 0};
    }
    signal.known = true;
    return meter->to_repeat = signal;
}

void tidegate_meter_take(struct tidegate_meter *meter, int64_t now, double quantile,
                         struct tidegate_readings *readings)
{
    uint64_t ended = __atomic_load_n(&meter->ended, __ATOMIC_RELAXED);
    double requests = (double)(ended - meter->ended_at_take);
    int64_t elapsed = MAX(now - meter->taken_at, 0);

    readings->signal = take_signal(meter, elapsed, 1 - fmin(fmax(quantile, 0), 1), requests > 0);
    readings->demand = (struct tidegate_reading){0};
    if (meter->taken_at && elapsed)
        readings->demand = (struct tidegate_reading){true, requests * 1e6 / (double)elapsed};
    meter->taken_at = now;
    meter->ended_at_take = ended;
}
