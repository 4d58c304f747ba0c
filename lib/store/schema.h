/* The store's format. docs/store.md says how users upgrade it. */
#ifndef LIB_STORE_SCHEMA_H
#define LIB_STORE_SCHEMA_H

/* "tdgt" */
#define STORE_APPLICATION_ID 1952737140
#define STORE_FORMAT 2

/* Makes an empty database into an empty store. */
extern const char store_schema[];

#endif
