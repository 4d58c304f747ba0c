/* Spelling an enum's values, for the tables that have one name per value. */
#ifndef LIB_UTIL_NAMES_H
#define LIB_UTIL_NAMES_H

#include <stddef.h>

/* NULL past the table's end. */
#define NAME_IN(table, value)                                                                      \
    ((size_t)(value) < sizeof(table) / sizeof *(table) ? (table)[value] : NULL)

#endif
