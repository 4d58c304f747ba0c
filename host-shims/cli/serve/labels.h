/* The labels of a line of Prometheus text, and whether a source's `labels` selects them. */
#ifndef SERVE_LABELS_H
#define SERVE_LABELS_H

#include "arena.h"

#include <tidegate/settings.h>

enum {
    LABELS_MAX = 128
};

#define PROMETHEUS_NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

/* It points into the page. */
struct label {
    const char *name;
    size_t name_length;
    const char *value; /* with its escapes */
    size_t value_length;
};

struct labels {
    size_t count;
    struct label items[LABELS_MAX]; /* sorted by name */
};

/* Reads any {...} at `at`. Returns what follows, or NULL if they are malformed or too many. */
const char *labels_parse(const char *at, struct labels *);

/* `wanted` is a map of text. A label that is repeated matches if any of its values does. */
bool labels_match(const struct labels *, const struct tidegate_value *wanted);

/* NULL if every name is given once. */
const struct label *labels_repeated(const struct labels *);

/* The same text for the same series, in whatever order it is written. NULL means no memory. */
const char *labels_text(const struct labels *, struct arena *);

#endif
