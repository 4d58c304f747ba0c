/* `tidegate reference`: the declarations, sorted into one page. */
#include "command.h"
#include "fleet/report.h"
#include "postgres_group.h"
#include "pulsar_group.h"
#include "redis_group.h"
#include "reference/tables.h"
#include "serve/scheduler.h"
#include "serve/settings.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    POLICIES_MAX = 8
};

static const char introduction[] =
    "# Reference\n\n"
    "Every setting and metric. `tidegate reference` prints this page from the declarations, and\n"
    "`tidegate reference ./POLICY.so` prints your own policy's.\n\n"
    "[Configuration](configuration.md#values) says how each type is written. A map is a group "
    "whose\n"
    "keys you name, shown as `NAME`, and `[]` is an item of a list. A key with no default is "
    "unset,\n"
    "unless its meaning gives one. A metric's further labels are in backquotes after \"by\".\n";

static const struct part {
    const char *name; /* the kind, or the host's group */
    const char *heading;
    const char *place;
    const struct tidegate_setting *settings; /* a host's */
    const struct tidegate_metric *metrics;
} parts[] = {
    {"", "The file",
     "These stand at the top, beside `monitors`, `gates`, `routers` and the hosts' groups.\n"
     "A monitor, gate or router may have its own `plugin` and `plugin_sha256`."},
    {"monitor", "Monitor",
     "Each [monitor](monitor.md) is a group in `monitors`. Its metrics have the label `monitor`."},
    {"cutover", "Cut-over gate",
     "Each [gate](gates.md#cut-over) is a group in `gates`. Its metrics have the label `gate`."},
    {"reassign", "Reassign gate",
     "Each [gate](gates.md#reassign) is a group in `gates`. Its metrics have the label `gate`."},
    {"maintenance", "Maintenance gate",
     "Each [gate](maintenance.md) is a group in `gates`. Its metrics have the label `gate`."},
    {"router", "Router",
     "Each [router](router.md) is a group in `routers`. Its metrics have the label `router`."},
    {SERVE_GROUP, "The daemon", "The group `serve` is for [`tidegate serve`](serve.md).",
     serve_settings, scheduler_metrics},
    {"fleet", "A fleet's metrics", "A daemon has these while it is in a [fleet](fleet.md).",
     .metrics = fleet_metrics},
    {POSTGRES_GROUP, "PostgreSQL", "The group `postgres` is for [the extension](postgres.md).",
     postgres_settings},
    {REDIS_GROUP, "Redis and Valkey", "The group `redis` is for [the module](redis.md).",
     redis_settings, redis_metrics},
    {PULSAR_GROUP, "Pulsar", "The group `pulsar` is for [the interceptor](pulsar.md).",
     pulsar_settings},
};

enum {
    PART_COUNT = sizeof parts / sizeof *parts
};

/* What the library with its hosts, or one policy, declares for one part. */
struct share {
    char policy[TIDEGATE_NAME_MAX + 1];
    struct text_stream keys;
    struct text_stream metrics;
};

struct page {
    size_t source; /* 0 for the library, then each policy */
    struct share shares[PART_COUNT][POLICIES_MAX + 1];
    bool lacked_memory;
};

static void add(struct page *page, size_t part, const struct tidegate_declarations *tables)
{
    struct share *share = &page->shares[part][page->source];

    if (!(share->keys.file || text_stream_open(&share->keys)) ||
        !(share->metrics.file || text_stream_open(&share->metrics))) {
        page->lacked_memory = true;
        return;
    }
    stpcpy(share->policy, tables->policy ? tables->policy : "");
    write_setting_rows(share->keys.file, tables->settings);
    write_metric_rows(share->metrics.file, tables->metrics, tables->policy);
}

static void collect(void *page, const struct tidegate_declarations *tables)
{
    for (size_t part = 0; part < PART_COUNT; part++)
        if (!strcmp(parts[part].name, tables->kind ? tables->kind : ""))
            add(page, part, tables);
}

static void collect_library_and_hosts(struct page *page)
{
    (void)tidegate_each_declaration(NULL, collect, page, NULL);
    for (size_t part = 0; part < PART_COUNT; part++)
        if (parts[part].settings || parts[part].metrics)
            add(page, part,
                &(struct tidegate_declarations){.settings = parts[part].settings,
                                                .metrics = parts[part].metrics});
}

static char *finish(struct page *page, struct text_stream *stream)
{
    if (!stream->file)
        return NULL;
    char *text = text_stream_finish(stream);
    page->lacked_memory |= !text;
    return text;
}

static bool is_same(const char *text, const char *other)
{
    return text && other && !strcmp(text, other);
}

/* Policies that declare the same keys share a table. */
static void print_keys(const struct share *shares, char *const *keys, size_t source)
{
    if (!keys[source] || !*keys[source])
        return;
    for (size_t earlier = 1; earlier < source; earlier++)
        if (is_same(keys[earlier], keys[source]))
            return;
    if (source) {
        printf("\nWith `%s`", shares[source].policy);
        for (size_t later = source + 1; later <= POLICIES_MAX; later++)
            if (is_same(keys[later], keys[source]))
                printf(" or `%s`", shares[later].policy);
        puts(":");
    }
    printf("\n" SETTINGS_HEADER "%s", keys[source]);
}

/* Also frees its shares. */
static void print_part(struct page *page, size_t part, bool is_whole_page)
{
    struct share *shares = page->shares[part];
    char *keys[POLICIES_MAX + 1];
    const char *header = "\n" METRICS_HEADER;
    bool is_declared = false;

    for (size_t source = 0; source <= POLICIES_MAX; source++) {
        keys[source] = finish(page, &shares[source].keys);
        is_declared |= keys[source] != NULL;
    }
    if (is_declared)
        printf("\n## %s\n", parts[part].heading);
    if (is_whole_page)
        printf("\n%s\n", parts[part].place);
    for (size_t source = 0; source <= POLICIES_MAX; source++)
        print_keys(shares, keys, source);
    for (size_t source = 0; source <= POLICIES_MAX; source++) {
        char *metrics = finish(page, &shares[source].metrics);

        if (metrics && *metrics) {
            printf("%s%s", header, metrics);
            header = "";
        }
        free(metrics);
        free(keys[source]);
    }
}

static void discard(struct page *page)
{
    for (size_t part = 0; part < PART_COUNT; part++) {
        for (size_t source = 0; source <= POLICIES_MAX; source++) {
            free(finish(page, &page->shares[part][source].keys));
            free(finish(page, &page->shares[part][source].metrics));
        }
    }
}

static int run_reference(const struct arguments *arguments)
{
    static char *shipped[] = {"classic", "adaptive", NULL};
    bool is_whole_page = !arguments->operand_count;
    struct tidegate_error error;
    struct page page = {0};

    if (is_whole_page)
        collect_library_and_hosts(&page);
    for (char **plugin = is_whole_page ? shipped : arguments->operands; *plugin; plugin++) {
        page.source++;
        if (tidegate_each_declaration(*plugin, collect, &page, &error)) {
            discard(&page);
            return command_fail(EXIT_REFUSED, "%s%s", **plugin ? "" : "POLICY ", error.message);
        }
    }
    fputs(is_whole_page ? introduction : "# Reference\n", stdout);
    for (size_t part = 0; part < PART_COUNT; part++)
        print_part(&page, part, is_whole_page);
    return page.lacked_memory ? command_fail(EXIT_REFUSED, "out of memory") : EXIT_OK;
}

const struct command reference_command = {
    .name = "reference",
    .operands = "[POLICY...]",
    .most_operands = POLICIES_MAX,
    .summary = "Print the declared settings and metrics, in Markdown.",
    .details =
        "With no POLICY, those of the library, the shipped policies and the hosts. A POLICY is\n"
        "a shipped one's name or, with a slash, a path. It is loaded, so you must trust it.\n",
    .run = run_reference,
};
