/* The TIDEGATE command: it finds the subcommand, checks the caller's rights and reads arguments. */
#ifndef REDIS_COMMANDS_H
#define REDIS_COMMANDS_H

#include "api.h"

#include <tidegate/base.h>

struct call {
    struct context *context;
    struct string **words; /* those after the subcommand */
    int count;
    struct tidegate_error *error;
};

enum {
    STOCK_WORDS_MAX = 4
};

/* Redis 7.0 leaves modules out of every ACL category, so `+@all -@admin` would not keep a user
 * from these. The caller must therefore also be allowed a stock command of the same weight. */
struct rights {
    const char *flags;
    const char *stock_command[STOCK_WORDS_MAX + 1];
    const char *stock_name;
};

#define ANY_SERVER "deny-script allow-stale"

extern const struct rights rights_to_look, rights_to_control;

struct subcommand {
    const char *name;
    int (*run)(const struct call *); /* replies unless it fails */
    const struct rights *rights;
    int least_words;
    int most_words;
    const char *usage;
    const char *help;
};

bool commands_start(struct context *);
/* The table ends with a row of zeros. */
bool commands_add(struct context *, const struct subcommand *table);
int commands_help(const struct call *);

bool word_is(const struct string *word, const char *expected);
/* `what` names the argument in a refusal. */
int call_read_text(const struct call *, int index, const char *what, const char **text);
int call_read_count(const struct call *, int index, const char *what, int64_t *count);
/* Reads REASON and FOR from `first` on. With no `duration`, FOR is refused. */
int call_read_options(const struct call *, int first, const char **reason, int64_t *duration);
int call_refuse_word(const struct call *, int index);
/* Replies OK if `result` is, and returns it. */
int call_ok_unless(const struct call *, int result);

#endif
