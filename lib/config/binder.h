/* Binds a document to declarations, giving the validated tree that policies receive. */
#ifndef LIB_CONFIG_BINDER_H
#define LIB_CONFIG_BINDER_H

#include "config/document.h"

#include <stdarg.h>
#include <tidegate/settings.h>

/* What the library keeps around each struct tidegate_value. */
struct bound_value {
    struct tidegate_value value;
    const struct bound_value *parent; /* NULL for the file itself */
    size_t position;                  /* in a list */
    bool required;
};

enum remark_kind {
    REMARK_WARNING, /* logged, too */
    REMARK_NOTE,    /* only for `check` */
};

struct remark {
    struct remark *next;
    enum remark_kind kind;
    char *text;
};

struct binder {
    struct arena *arena; /* holds the values and the remarks */
    const char *file;
    struct tidegate_error *error;
    struct remark **remarks_end;
    bool lost_a_remark;
};

/* The keys that a group may hold. */
struct known_keys {
    const struct tidegate_setting *const *tables; /* an entry may be NULL */
    size_t table_count;
    /* What an unknown subgroup is skipped as, such as "host group". NULL refuses it. */
    const char *skipped_as;
};

/* Makes an empty value that stands for `node`, for messages and as a parent. */
struct tidegate_value *bind_place(struct binder *, const struct tidegate_value *parent,
                                  const struct node *);

int bind_refuse_unknown(struct binder *, const struct tidegate_value *place, const struct node *,
                        const struct known_keys *);

/* Binds the keys of `node` that `table` declares, and leaves its other keys alone. */
int bind_table(struct binder *, const struct tidegate_value *place, const struct node *,
               const struct tidegate_setting *table, const struct tidegate_value **bound);

/* Each puts "FILE:LINE: KEY: " in front of its message. */
void bind_locate(struct binder *, const struct tidegate_value *at);
void bind_remark(struct binder *, enum remark_kind, const struct tidegate_value *at,
                 const char *format, ...) TIDEGATE_PRINTF(4, 5);
#define bind_refuse(binder, at, ...)                                                               \
    (error_format((binder)->error, TIDEGATE_BAD_CONFIG, __VA_ARGS__), bind_locate((binder), (at)), \
     TIDEGATE_BAD_CONFIG)

#endif
