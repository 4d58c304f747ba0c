#include "store/schema.h"

#define QUOTED(token) #token
#define SPELLED(macro) QUOTED(macro)

/* clang-format off */
const char store_schema[] =
    "BEGIN;"
    "PRAGMA application_id = " SPELLED(STORE_APPLICATION_ID) ";"
    "PRAGMA user_version = " SPELLED(STORE_FORMAT) ";"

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

    "COMMIT;";
/* clang-format on */
