/* A suggestion in plain words. */
#ifndef CLI_SUGGEST_WORDING_H
#define CLI_SUGGEST_WORDING_H

#include "suggest/rule.h"

enum {
    SENTENCES_MAX = 12,
    SENTENCE_BYTES = 400,
};

/* Zeroed, it is empty. */
struct sentences {
    size_t count;
    char texts[SENTENCES_MAX][SENTENCE_BYTES];
};

void sentences_add(struct sentences *, const char *format, ...) TIDEGATE_PRINTF(2, 3);

/* `why` says how the level was chosen or, for a refusal, why none was and what to do. */
void suggestion_explain(const struct suggestion *, struct sentences *why,
                        struct sentences *warnings);

/* A constant string for programs, such as "too_little"; NULL for no refusal. */
const char *refusal_name(enum refusal);

#endif
