#include "store/copies.h"

#include <tidegate/host/copies.h>

static bool has_table(struct store *store)
{
    return store_integer(store, "SELECT 1 FROM sqlite_master WHERE name = 'copies'", 0);
}

/* The sequence of a monitor's manual limit, or 1 for a closed backend; 0 if none is stored. */
static int64_t stored_sequence(struct store *store, const char *name, const char *backend)
{
    int64_t sequence = 0;
    sqlite3_stmt *rows =
        backend
            ? store_query(store, "SELECT 1 FROM closed_backends WHERE router = ? AND backend = ?",
                          "tt", name, backend)
            : store_query(store,
                          "SELECT sequence * (event = 'set_limit') FROM monitor_actions "
                          "WHERE monitor = ? ORDER BY sequence DESC LIMIT 1",
                          "t", name);

    while (store_row(store, rows))
        sequence = sqlite3_column_int64(rows, 0);
    return sequence;
}

static void write_mark(struct store *store, const char *name, const char *backend, int64_t sequence)
{
    store_execute(store, "INSERT OR REPLACE INTO copies VALUES (?, ?, ?)", "tti", name,
                  backend ? backend : "", sequence);
}

void copies_mark(struct store *store, const char *name, const char *backend)
{
    store_script(store, "CREATE TABLE IF NOT EXISTS copies ("
                        "  name TEXT NOT NULL,"
                        "  backend TEXT NOT NULL,"
                        "  sequence INTEGER NOT NULL,"
                        "  PRIMARY KEY (name, backend)"
                        ") STRICT, WITHOUT ROWID");
    write_mark(store, name, backend, stored_sequence(store, name, backend));
}

void copies_unmark_backend(struct store *store, const char *router, const char *backend)
{
    if (has_table(store))
        write_mark(store, router, backend, 0);
}

uint32_t copies_find(struct store *store, const char *name, const char *backend)
{
    int64_t sequence = stored_sequence(store, name, backend);
    uint32_t found = sequence ? TIDEGATE_STORED_OWN : TIDEGATE_STORED_NONE;

    if (!sequence || !has_table(store))
        return found;
    for (sqlite3_stmt *rows =
             store_query(store, "SELECT sequence FROM copies WHERE name = ? AND backend = ?", "tt",
                         name, backend ? backend : "");
         store_row(store, rows);)
        if (sqlite3_column_int64(rows, 0) == sequence)
            found = TIDEGATE_STORED_COPY;
    return found;
}
