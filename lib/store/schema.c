#include "store/schema.h"

#include "store/store.h"

#define QUOTED(token) #token
#define SPELLED(macro) QUOTED(macro)

/* clang-format off */

/* Format 2 is format 1 and these tables, which start empty. `database` is "main" or "temp". */
#define FORMAT_2_TABLES(database) \
    /* When each ended cut-over was decided, and a digest of its targets, empty if unknown. */ \
    "CREATE TABLE " database ".cutover_endings (" \
    "  gate TEXT NOT NULL," \
    "  id TEXT NOT NULL," \
    "  decided INTEGER NOT NULL CHECK (decided >= 0)," \
    "  targets TEXT NOT NULL," \
    "  PRIMARY KEY (gate, id)" \
    ") STRICT, WITHOUT ROWID;" \
    /* The diverged targets of open cut-overs. */ \
    "CREATE TABLE " database ".cutover_divergences (" \
    "  gate TEXT NOT NULL," \
    "  id TEXT NOT NULL," \
    "  target TEXT NOT NULL," \
    "  frontier INTEGER NOT NULL," \
    "  PRIMARY KEY (gate, id, target)" \
    ") STRICT, WITHOUT ROWID;" \
    /* Backends that an operator closed, and that have had no other state since. */ \
    "CREATE TABLE " database ".closed_backends (" \
    "  router TEXT NOT NULL," \
    "  backend TEXT NOT NULL," \
    "  PRIMARY KEY (router, backend)" \
    ") STRICT, WITHOUT ROWID;"

#define SET_FORMAT "PRAGMA user_version = " SPELLED(STORE_FORMAT) ";"

const char store_schema[] =
    "BEGIN;"
    "PRAGMA application_id = " SPELLED(STORE_APPLICATION_ID) ";"
    SET_FORMAT

    /* A monitor is under a manual limit when its latest action is a set_limit. */
    "CREATE TABLE monitor_actions ("
    "  monitor TEXT NOT NULL,"
    "  sequence INTEGER NOT NULL,"
    "  event TEXT NOT NULL,"
    "  at INTEGER NOT NULL CHECK (at >= 0),"
    "  limit_after INTEGER NOT NULL CHECK (limit_after >= 0),"
    "  duration INTEGER NOT NULL CHECK (duration >= 0),"
    "  reason TEXT NOT NULL,"
    "  PRIMARY KEY (monitor, sequence)"
    ") WITHOUT ROWID;"

    /* A cut-over is open while its verdict is a hold. A lag of -1 is none. */
    "CREATE TABLE cutovers ("
    "  gate TEXT NOT NULL,"
    "  id TEXT NOT NULL,"
    "  sequence INTEGER NOT NULL,"
    "  started INTEGER NOT NULL CHECK (started >= 0),"
    "  approved INTEGER NOT NULL CHECK (approved IN (0, 1)),"
    "  verdict TEXT NOT NULL,"
    "  reason TEXT NOT NULL,"
    "  lag INTEGER NOT NULL CHECK (lag >= -1),"
    "  PRIMARY KEY (gate, id)"
    ") STRICT, WITHOUT ROWID;"

    "CREATE TABLE gate_audit ("
    "  gate TEXT NOT NULL,"
    "  sequence INTEGER NOT NULL,"
    "  at INTEGER NOT NULL CHECK (at >= 0),"
    "  id TEXT NOT NULL,"
    "  event TEXT NOT NULL,"
    "  why TEXT NOT NULL,"
    "  PRIMARY KEY (gate, sequence)"
    ") STRICT, WITHOUT ROWID;"

    /* Every run there has been. */
    "CREATE TABLE runs ("
    "  gate TEXT NOT NULL,"
    "  id TEXT NOT NULL,"
    "  digest TEXT NOT NULL,"
    "  state TEXT NOT NULL,"
    "  PRIMARY KEY (gate, id)"
    ") STRICT, WITHOUT ROWID;"

    /* The rest of each record that is kept whole. An integer of -1 is none. */
    "CREATE TABLE run_details ("
    "  gate TEXT NOT NULL,"
    "  id TEXT NOT NULL,"
    "  sequence INTEGER NOT NULL,"
    "  resource TEXT NOT NULL,"
    "  principal TEXT,"
    "  work TEXT,"
    "  asked_hold INTEGER NOT NULL,"
    "  submitted INTEGER NOT NULL,"
    "  updated INTEGER NOT NULL,"
    "  unresolved INTEGER NOT NULL,"
    "  exhausted INTEGER NOT NULL,"
    "  max_hold INTEGER NOT NULL,"
    "  held INTEGER NOT NULL,"
    "  unit INTEGER NOT NULL,"
    "  stopped_at INTEGER NOT NULL,"
    "  head TEXT NOT NULL,"
    "  nonce TEXT NOT NULL,"
    "  cursor TEXT NOT NULL,"
    "  last_call TEXT NOT NULL,"
    "  PRIMARY KEY (gate, id)"
    ") STRICT, WITHOUT ROWID;"

    "CREATE TABLE run_units ("
    "  gate TEXT NOT NULL,"
    "  id TEXT NOT NULL,"
    "  position INTEGER NOT NULL,"
    "  name TEXT NOT NULL,"
    "  bytes INTEGER NOT NULL,"
    "  outcome TEXT NOT NULL,"
    "  PRIMARY KEY (gate, id, position)"
    ") STRICT, WITHOUT ROWID;"

    /* Where a bound stopped the last run on a resource. */
    "CREATE TABLE resume_points ("
    "  gate TEXT NOT NULL,"
    "  resource TEXT NOT NULL,"
    "  unit TEXT NOT NULL,"
    "  PRIMARY KEY (gate, resource)"
    ") STRICT, WITHOUT ROWID;"

    "CREATE TABLE commits (count INTEGER NOT NULL) STRICT;"
    "INSERT INTO commits VALUES (0);"

    FORMAT_2_TABLES("main")

    "COMMIT;";
/* clang-format on */

void store_upgrade(struct store *store)
{
    if (store_integer(store, "PRAGMA user_version", 0) != 1)
        return;
    store_script(store,
                 store->is_peek ? FORMAT_2_TABLES("temp") : FORMAT_2_TABLES("main") SET_FORMAT);
}
