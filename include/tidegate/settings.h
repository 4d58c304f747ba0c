/* Declaring settings, and receiving them once the library has validated them. */
#ifndef TIDEGATE_SETTINGS_H
#define TIDEGATE_SETTINGS_H

#include <tidegate/base.h>

enum tidegate_type {
    TIDEGATE_BOOLEAN = 1,
    TIDEGATE_INTEGER,             /* exact over all of int64_t */
    TIDEGATE_NUMBER,              /* a finite double */
    TIDEGATE_DURATION,            /* "30s" in the file, milliseconds in the tree */
    TIDEGATE_INTEGER_OR_DURATION, /* the value's `type` says which was written */
    TIDEGATE_TEXT,                /* valid UTF-8 */
    TIDEGATE_CHOICE,              /* one of `choices` */
    TIDEGATE_GROUP,               /* the keys that `members` declares */
    TIDEGATE_MAP,                 /* keys that the user names, each as `members[0]` declares */
    TIDEGATE_LIST,                /* items in order, each as `members[0]` declares */
};

/* One row of a constant table, which ends with a row of zeros. A malformed table refuses the
 * policy at load. Defaults and bounds are spelled as in a file, less the quotes: "500", "5m". */
struct tidegate_setting {
    uint32_t size;
    uint32_t type; /* enum tidegate_type */
    const char *name;
    const char *help;
    bool required;
    const char *preset;         /* the default; NULL leaves the value unset */
    const char *at_least;       /* NULL for no such bound */
    const char *above;          /* likewise */
    const char *at_most;        /* likewise */
    const char *const *choices; /* ends with NULL */
    const struct tidegate_setting *members;
};

/* The rest are designated initialisers. C++ wants them in the order of the members. */
#define TIDEGATE_SETTING(key, key_type, ...)                                                       \
    {                                                                                              \
        .size = sizeof(struct tidegate_setting), .type = (key_type), .name = (key), __VA_ARGS__    \
    }

enum tidegate_origin {
    TIDEGATE_UNSET,
    TIDEGATE_DEFAULTED,
    TIDEGATE_WRITTEN,
};

/* A read-only node owned by the library. It lives as long as what `prepare` builds from it. */
struct tidegate_value {
    uint32_t size;
    uint32_t type;    /* enum tidegate_type */
    uint32_t origin;  /* enum tidegate_origin */
    uint32_t line;    /* where it is written, else where its group is */
    const char *name; /* NULL in a list */
    int64_t integer;  /* an integer, a duration, a boolean, or the index of a choice */
    double number;
    const char *text; /* text or a choice; NULL when unset */
    /* A group has one item per declared row, in the table's order, whether written or not. */
    size_t count;
    const struct tidegate_value *const *items;
};

static inline bool tidegate_is_written(const struct tidegate_value *value)
{
    return value->origin == TIDEGATE_WRITTEN;
}

/* Passed to a `prepare` call, on the thread that reloads. Valid only during that call. */
struct tidegate_prepare {
    uint32_t size;
    const char *name; /* of the instance */
    const struct tidegate_value *settings;
    /* Set by the callee, and handed to each later call. Constant once `prepare` returns. */
    const void *config;

    /* Zeroed memory that the library frees after the last call that could see it. On NULL,
     * return TIDEGATE_NO_MEMORY. [reload-thread] */
    void *(*allocate)(struct tidegate_prepare *prepare, size_t bytes);
    /* Records a default that depends on other keys, so that `check` shows what is in effect.
     * [reload-thread] */
    void (*derive_integer)(struct tidegate_prepare *prepare, const struct tidegate_value *key,
                           int64_t integer);
    /* [reload-thread] */
    void (*derive_number)(struct tidegate_prepare *prepare, const struct tidegate_value *key,
                          double number);
    /* Gives the reason for refusing the file, and returns the code for `prepare` to return.
     * The library puts the file, line and key of `at` in front. [reload-thread] */
    int (*refuse)(struct tidegate_prepare *prepare, const struct tidegate_value *at,
                  const char *format, ...) TIDEGATE_PRINTF(3, 4);
    /* The same for a remark, which is logged if the file is accepted. [reload-thread] */
    void (*warn)(struct tidegate_prepare *prepare, const struct tidegate_value *at,
                 const char *format, ...) TIDEGATE_PRINTF(3, 4);
    /* Whether the file has this instance in "monitors", "gates" or "routers". [reload-thread] */
    bool (*defines)(struct tidegate_prepare *prepare, const char *section, const char *name);
};

#endif
