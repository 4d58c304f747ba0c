/* What every subcommand of `tidegate` shares: its options, its help and its exit codes. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <tidegate/host.h>

enum exit_code {
    EXIT_OK = 0,
    EXIT_REFUSED = 1,
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3,
    EXIT_NOT_FOUND = 4,
    EXIT_ATTENTION = 5, /* done, but something is failing */
    EXIT_FORCED = 10,
    EXIT_ROLLBACK = 11,
    EXIT_SIGNAL = 128, /* plus its number, as in a shell */
};

enum {
    OPTIONS_MAX = 48, /* with the empty one that ends a list */
    REPEATS_MAX = 32,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): tables list these in this order. */
struct command_option {
    const char *name;
    char letter;          /* 0 for none */
    const char *argument; /* its name in the help; NULL for a flag */
    const char *help;
    bool required;
    bool repeats;
};

#define CONFIG_OPTION                                                                              \
    {                                                                                              \
        "config", 'c', "FILE", "the configuration file", true                                      \
    }

struct arguments {
    const struct command *command;
    /* In the order declared. NULL when not given; "" for a flag that is. */
    const char *options[OPTIONS_MAX];
    /* Each use of an option that repeats. */
    struct repeat {
        int option;
        const char *value;
    } repeats[REPEATS_MAX];
    size_t repeat_count;
    char **operands; /* ends with NULL */
    int operand_count;
    bool has_separator; /* a -- ended the options */
};

struct command {
    const char *name;
    const char *operands; /* for the help, as in "NAME LIMIT" */
    int least_operands;
    int most_operands;
    const char *summary;
    const char *details;
    struct command_option options[OPTIONS_MAX];
    int (*run)(const struct arguments *);
    /* If set, gives more options, which follow its own. */
    const struct command_option *(*shared_options)(void);
};

extern const struct command abort_command;
extern const struct command approve_command;
extern const struct command audit_command;
extern const struct command backend_command;
extern const struct command check_command;
extern const struct command history_command;
extern const struct command ops_command;
extern const struct command pause_command;
extern const struct command pipe_command;
extern const struct command reference_command;
extern const struct command reload_command;
extern const struct command replay_command;
extern const struct command resume_command;
extern const struct command route_command;
extern const struct command run_command;
extern const struct command serve_command;
extern const struct command set_limit_command;
extern const struct command simulate_command;
extern const struct command status_command;
extern const struct command suggest_command;
extern const struct command throttle_command;
extern const struct command unpin_command;
extern const struct command wait_command;

/* Parses `argv`, which starts with the command's name, and runs it or prints its help. */
int command_main(const struct command *, int argc, char **argv);

/* The command with its shared options among its own. */
struct command command_expanded(const struct command *);

/* The value of the option with this name, as in `options`. */
const char *command_option_value(const struct arguments *, const char *name);

/* Each prints one line on stderr and returns `code`, or EXIT_USAGE. */
int command_fail(int code, const char *format, ...) TIDEGATE_PRINTF(2, 3);
int command_misused(const struct command *, const char *format, ...) TIDEGATE_PRINTF(2, 3);

/* Logs errors and warnings to stderr, each starting with its FILE:LINE. */
void command_log(void *context, enum tidegate_log_level, const char *message);

/* Returns NULL, with the reason on stderr, unless the file is accepted. */
struct tidegate *command_open(const struct tidegate_options *);

/* Prints one line of JSON, and returns an exit code. */
int command_print_json(struct tidegate_writer *);

#endif
