#include "route/shares.h"

#include "output/table.h"
#include "util/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LABEL_BYTES = TIDEGATE_NAME_MAX + TIDEGATE_REJECTION_MAX + sizeof "rejected for : "
};

/* What both tables' entries start with. */
struct count {
    struct id_link link;
    int64_t requests;
};

/* Its id is its label. Sending and queueing are one, because a queued request gets there too. */
struct outcome {
    struct count count;
    int64_t other_requests;
    struct tidegate_route route;
};

struct move {
    struct count count;
    const struct outcome *from;
    const struct outcome *to;
};

static void *find_or_create(struct id_table *table, size_t size, const char *id)
{
    void *entry = id_find(table, id);

    return entry ? entry : id_create(table, size, id);
}

static struct outcome *outcome_of(struct shares *shares, const struct tidegate_route *route)
{
    const char *label = route->backend;
    char rejection[LABEL_BYTES];

    if (route->routing == TIDEGATE_REJECT) {
        char *end = stpcpy(rejection, *route->backend ? "rejected for " : "rejected");
        stpcpy(stpcpy(stpcpy(end, route->backend), ": "), route->reason);
        label = rejection;
    }
    struct outcome *outcome = find_or_create(&shares->outcomes, sizeof *outcome, label);
    if (outcome && !outcome->route.size)
        outcome->route = *route;
    return outcome;
}

static bool add_move(struct shares *shares, const struct outcome *from, const struct outcome *to)
{
    char id[2 * LABEL_BYTES];

    /* No label holds that byte, since it is not UTF-8. */
    stpcpy(stpcpy(stpcpy(id, id_of(from)), "\xFF"), id_of(to));
    struct move *move = find_or_create(&shares->moves, sizeof *move, id);
    if (!move)
        return false;
    move->from = from;
    move->to = to;
    move->count.requests++;
    shares->moved++;
    return true;
}

bool shares_add(struct shares *shares, const struct tidegate_route *route,
                const struct tidegate_route *other)
{
    struct outcome *from = outcome_of(shares, route);
    struct outcome *to = other ? outcome_of(shares, other) : from;

    if (!from || !to)
        return false;
    shares->requests++;
    shares->compares = other != NULL;
    from->count.requests++;
    to->other_requests++;
    return from == to || add_move(shares, from, to);
}

static int largest_first(const void *left_entry, const void *right_entry)
{
    const struct count *left = *(void *const *)left_entry;
    const struct count *right = *(void *const *)right_entry;

    if (left->requests != right->requests)
        return left->requests < right->requests ? 1 : -1;
    return strcmp(id_of(left), id_of(right));
}

static bool sort(struct id_table *table)
{
    void **entries = calloc(id_count(table) + 1, sizeof *entries);
    size_t count = 0;
    bool worked = true;

    if (!entries)
        return false;
    EACH_ID (struct count, entry, table)
        entries[count++] = entry;
    qsort(entries, count, sizeof *entries, largest_first);
    id_table_clear(table);
    for (size_t index = 0; worked && index < count; index++)
        worked = id_add(table, entries[index], id_of(entries[index]));
    free(entries);
    return worked;
}

bool shares_sort(struct shares *shares)
{
    return sort(&shares->outcomes) && sort(&shares->moves);
}

static double share_of(const struct shares *shares, int64_t requests)
{
    return (double)requests / (double)shares->requests;
}

/* Shows 0% and 100% only when they are exact. */
static struct number_text percent_of(const struct shares *shares, int64_t requests)
{
    double percent = 100 * share_of(shares, requests);
    struct number_text text;

    if (requests && percent < 0.01)
        return (struct number_text){"<0.01%"};
    if (requests < shares->requests && percent > 99.99)
        return (struct number_text){">99.99%"};
    snprintf(text.text, sizeof text.text, "%.2f%%", percent);
    return text;
}

static void add_share(struct table *table, const struct shares *shares, int64_t requests)
{
    struct number_text count;

    snprintf(count.text, sizeof count.text, "%" PRId64, requests);
    table_add(table, count.text);
    table_add(table, percent_of(shares, requests).text);
}

void shares_print(const struct shares *shares)
{
    struct table outcomes = {
        {"OUTCOME", "REQUESTS", "SHARE", shares->compares ? "OTHER" : NULL, "OTHER-SHARE"}};
    struct table moves = {{"FROM", "TO", "REQUESTS", "SHARE"}};

    if (shares->compares)
        print_line("%" PRId64 " of %" PRId64 " requests would move (%s)", shares->moved,
                   shares->requests, percent_of(shares, shares->moved).text);
    else
        print_line("requests: %" PRId64, shares->requests);
    EACH_ID (struct outcome, outcome, &shares->outcomes) {
        table_add(&outcomes, id_of(outcome));
        add_share(&outcomes, shares, outcome->count.requests);
        if (shares->compares)
            add_share(&outcomes, shares, outcome->other_requests);
    }
    EACH_ID (struct move, move, &shares->moves) {
        table_add(&moves, id_of(move->from));
        table_add(&moves, id_of(move->to));
        add_share(&moves, shares, move->count.requests);
    }
    table_print_apart(&outcomes);
    table_print_apart(&moves);
}

/* It leaves the object open. */
static void reply_outcome(struct tidegate_writer *out, const char *key,
                          const struct outcome *outcome)
{
    tidegate_write_object(out, key);
    tidegate_write_text(out, "backend", *outcome->route.backend ? outcome->route.backend : NULL);
    tidegate_write_text(out, "reason", *outcome->route.reason ? outcome->route.reason : NULL);
}

static void reply_share(struct tidegate_writer *out, const struct shares *shares, int64_t requests)
{
    tidegate_write_integer(out, "requests", requests);
    tidegate_write_reading(
        out, "share",
        (struct tidegate_reading){.known = true, .value = share_of(shares, requests)});
}

static void reply_moves(const struct shares *shares, struct tidegate_writer *out)
{
    tidegate_write_object(out, "moved");
    reply_share(out, shares, shares->moved);
    tidegate_write_end(out);
    tidegate_write_array(out, "moves");
    EACH_ID (struct move, move, &shares->moves) {
        tidegate_write_object(out, NULL);
        reply_outcome(out, "from", move->from);
        tidegate_write_end(out);
        reply_outcome(out, "to", move->to);
        tidegate_write_end(out);
        reply_share(out, shares, move->count.requests);
        tidegate_write_end(out);
    }
    tidegate_write_end(out);
}

void shares_reply(const struct shares *shares, struct tidegate_writer *out)
{
    tidegate_write_integer(out, "requests", shares->requests);
    tidegate_write_array(out, "outcomes");
    EACH_ID (struct outcome, outcome, &shares->outcomes) {
        reply_outcome(out, NULL, outcome);
        reply_share(out, shares, outcome->count.requests);
        if (shares->compares) {
            tidegate_write_object(out, "other");
            reply_share(out, shares, outcome->other_requests);
            tidegate_write_end(out);
        }
        tidegate_write_end(out);
    }
    tidegate_write_end(out);
    if (shares->compares)
        reply_moves(shares, out);
}

void shares_free(struct shares *shares)
{
    id_table_free(&shares->outcomes);
    id_table_free(&shares->moves);
}
