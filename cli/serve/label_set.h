/* The labels of a line of Prometheus text, and whether a source's `labels` selects them. */
#ifndef CLI_SERVE_LABEL_SET_H
#define CLI_SERVE_LABEL_SET_H

#include "util/arena.h"

#include <tidegate/settings.h>

enum {
    LABELS_MAX = 128
};

#define PROMETHEUS_NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

/* It points into the page. */
struct label_pair {
    const char *name;
    size_t name_length;
    const char *value; /* with its escapes */
    size_t value_length;
};

struct label_set {
    size_t count;
    struct label_pair items[LABELS_MAX]; /* sorted by name */
};

/* Reads any {...} at `at`. Returns what follows, or NULL if they are malformed or too many. */
const char *label_set_parse(const char *at, struct label_set *);

/* For labels that were filled in by other means. */
void label_set_sort(struct label_set *);

/* `wanted` is a map of text. A label that is repeated matches if any of its values does. */
bool label_set_matches(const struct label_set *, const struct tidegate_value *wanted);

/* NULL if every name is given once. */
const struct label_pair *label_set_repeated(const struct label_set *);

/* The same text for the same series, in whatever order it is written. NULL means no memory. */
const char *label_set_text(const struct label_set *, struct arena *);

#endif
