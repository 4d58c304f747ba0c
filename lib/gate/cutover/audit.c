#include "gate/cutover/audit.h"

#include "util/caps.h"
#include "util/error.h"

#include <stdlib.h>
#include <string.h>

struct audit_entry *audit_draft(int64_t at, const char *id, const char *event, const char *why)
{
    struct audit_entry *entry =
        malloc(sizeof *entry + strlen(id) + strlen(event) + strlen(why) + 3);

    if (!entry)
        return NULL;
    char *own_id = (char *)(entry + 1);
    char *own_event = stpcpy(own_id, id) + 1;
    char *own_why = stpcpy(own_event, event) + 1;
    stpcpy(own_why, why);
    *entry = (struct audit_entry){.shown = {sizeof entry->shown, at, own_id, own_event, own_why}};
    return entry;
}

static void drop_oldest(struct audit *audit)
{
    struct audit_entry *oldest = audit->oldest;

    audit->oldest = oldest->next;
    audit->count--;
    free(oldest);
}

void audit_add(struct audit *audit, struct audit_entry *entry)
{
    *(audit->oldest ? &audit->newest->next : &audit->oldest) = entry;
    audit->count++;
    audit->newest = entry;
    if (audit->count > AUDIT_SHOWN_MAX)
        drop_oldest(audit);
}

void audit_free(struct audit *audit)
{
    while (audit->oldest)
        drop_oldest(audit);
}

void audit_store(struct store *store, const char *gate, int64_t sequence,
                 const struct audit_entry *entry)
{
    store_execute(store, "INSERT INTO gate_audit VALUES (?, ?, ?, ?, ?, ?)", "tiittt", gate,
                  sequence, entry->shown.at, entry->shown.id, entry->shown.event, entry->shown.why);
    store_execute(store, "DELETE FROM gate_audit WHERE gate = ? AND sequence <= ?", "ti", gate,
                  sequence - AUDIT_STORED_CHANGES);
}

int audit_restore(struct audit *audit, struct store *store, const char *gate)
{
    sqlite3_stmt *rows = store_query(store,
                                     "SELECT at, id, event, why FROM (SELECT * FROM gate_audit "
                                     "WHERE gate = ? ORDER BY sequence DESC LIMIT ?) "
                                     "ORDER BY sequence",
                                     "ti", gate, (int64_t)AUDIT_SHOWN_MAX);
    int result = TIDEGATE_OK;

    while (store_row(store, rows)) {
        struct audit_entry *entry = audit_draft(sqlite3_column_int64(rows, 0), store_text(rows, 1),
                                                store_text(rows, 2), store_text(rows, 3));
        if (entry)
            audit_add(audit, entry);
        else
            result = TIDEGATE_NO_MEMORY;
    }
    return result;
}
