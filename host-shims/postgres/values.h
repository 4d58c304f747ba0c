/* An answer as typed values, packed into one block that can be copied between processes. */
#ifndef POSTGRES_VALUES_H
#define POSTGRES_VALUES_H

#include <postgres.h>

#include <lib/stringinfo.h>
#include <tidegate/host/requests.h>

enum value_type {
    VALUE_NULL,
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_TEXT,
    VALUE_OBJECT,
    VALUE_ARRAY,
};

/* The members of an object or an array follow it directly. */
struct value {
    enum value_type type;
    int own_size;
    int size; /* with its members */
    union {
        int64 integer; /* also a boolean, and in the outermost object the request's result */
        double real;
    };
    char key[FLEXIBLE_ARRAY_MEMBER]; /* empty in an array; a text follows its NUL */
};

/* The worker's. Each fills an empty buffer. */
void values_pack_answer(StringInfo out, const struct tidegate_dispatcher *, int result);
/* The object has `samples`, each with `name`, `labels` and `value`. */
void values_pack_samples(StringInfo out, struct tidegate *);

static inline const char *value_text(const struct value *value)
{
    return value->key + strlen(value->key) + 1;
}

/* The member that follows `previous`, or the first if that is NULL. NULL after the last. */
static inline const struct value *value_next(const struct value *parent,
                                             const struct value *previous)
{
    const char *next = previous ? (const char *)previous + previous->size
                                : (const char *)parent + parent->own_size;

    return next < (const char *)parent + parent->size ? (const struct value *)next : NULL;
}

#define EACH_MEMBER(member, parent)                                                                \
    for (const struct value *(member) = NULL; ((member) = value_next(parent, member));)

#endif
