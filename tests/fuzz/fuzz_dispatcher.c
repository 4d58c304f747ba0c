/* An input is requests, one a line, to a new host. A first line of "+" gives the host a store,
 * which is slower; an empty line before a request then restarts it. Each `reload` swaps the policy.
 */
#include "fuzz.h"
#include "requests.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILE_WITH(top, gates, rules)                                                               \
    top "monitors = {"                                                                             \
        "  m = { enabled = true; busy = 50; max_limit = 20000; smoothing = \"2s\";"                \
        "        force_min_at = 9; shadow = \"adaptive\"; deadline = \"2030-01-01 00:00 UTC\";"    \
        "        signals = { lag = { busy = 5; stop_at = 60; }; }; };"                             \
        "  o = { enabled = true; observe = true; }; };"                                            \
        "gates = { " gates "  moves = { kind = \"reassign\"; };"                                   \
        "  g = { kind = \"cutover\"; allowed_lag = 100; settle = \"1s\"; give_up_after = \"5s\"; " \
        "};"                                                                                       \
        "  h = { kind = \"cutover\"; approval = \"manual\"; on_timeout = \"commit\"; }; };"        \
        "routers = { r = { queue_limit = 2; pin_limit = 2; default = \"a\";"                       \
        "  backends = { a = {}; b = { initial = \"connecting\"; }; c = { enabled = false; }; };"   \
        "  rules = ( " rules " { equals = { k = \"no\"; }; reject = \"no\"; },"                    \
        "            { prefix = { k = \"b\"; }; to = \"b\"; },"                                    \
        "            { split = { a = 2; b = 1; c = 1; }; by = \"t\"; } ); }; };"

#define STORED_FILE_WITH(top)                                                                      \
    FILE_WITH(top "state_dir = \"state\";",                                                        \
              "w = { kind = \"maintenance\"; max_unit_bytes = 100; max_run_bytes = 150;"           \
              "      keep_records = 2; max_unresolved = 2; walk_limit = 3; };",                    \
              "{ after = { gate = \"g\"; id = \"x\"; }; to = \"b\"; },")

#define SWAPPED "plugin = \"adaptive\";"

static const char *const files[2][2] = {
    {FILE_WITH("", "", ""), FILE_WITH(SWAPPED, "", "")},
    {STORED_FILE_WITH(""), STORED_FILE_WITH(SWAPPED)},
};

/* Whatever the requests were, the store that they left must open. */
static struct tidegate *start(void)
{
    struct tidegate_error error;
    struct tidegate *library = open_library((struct tidegate_options){0}, &error);

    require(!error.code, error.message);
    return library;
}

/* From a copy, so that a read past the line's end is caught. */
static void send_line(struct tidegate *library, struct span line)
{
    char *copy = malloc(line.length);

    require(copy, "no memory");
    ask(library, (struct span){memcpy(copy, line.bytes, line.length), line.length});
    free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span rest = {(const char *)data, size};
    bool is_stored = size && *data == '+';
    size_t swaps = 0;

    if (is_stored)
        unlink("state/tidegate.db");
    stand_ins.config = span_of(files[is_stored][0]);
    struct tidegate *library = start();
    while (rest.length) {
        struct span line = span_take(&rest, '\n');

        if (memmem(line.bytes, line.length, "reload", strlen("reload")))
            stand_ins.config = span_of(files[is_stored][++swaps % 2]);
        if (line.length) {
            send_line(library, line);
        } else if (is_stored && rest.length && *rest.bytes == '{') {
            tidegate_close(library);
            library = start();
        }
    }
    tidegate_close(library);
    return 0;
}
