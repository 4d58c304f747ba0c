#include "command.h"

#include "util/error.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

/* getopt's code for the option at index 0, above every letter. */
enum {
    FIRST_LONG_OPTION = 256
};

int command_fail(int code, const char *format, ...)
{
    struct tidegate_error line;
    va_list arguments;

    va_start(arguments, format);
    error_format_list(&line, code, format, arguments);
    va_end(arguments);
    fprintf(stderr, "tidegate: %s\n", line.message);
    return code;
}

int command_misused(const struct command *command, const char *format, ...)
{
    struct tidegate_error line;
    va_list arguments;

    va_start(arguments, format);
    error_format_list(&line, EXIT_USAGE, format, arguments);
    va_end(arguments);
    return command_fail(EXIT_USAGE, "%s (see `tidegate %s --help`)", line.message, command->name);
}

void command_log(void *context, enum tidegate_log_level level, const char *message)
{
    (void)context;
    if (level != TIDEGATE_LOG_INFO)
        fprintf(stderr, "%s%s\n", message, level == TIDEGATE_LOG_WARNING ? " (warning)" : "");
}

struct tidegate *command_open(const struct tidegate_options *options)
{
    struct tidegate_error error;
    struct tidegate *library = tidegate_open(options, &error);

    if (!library) {
        command_fail(EXIT_REFUSED, "%s", error.message);
    } else if (error.code) {
        tidegate_close(library);
        return NULL;
    }
    return library;
}

static int print_help(const struct command *command)
{
    printf("Usage: tidegate %s", command->name);
    for (const struct command_option *option = command->options; option->name; option++)
        if (option->required && option->letter)
            printf(" -%c %s", option->letter, option->argument);
        else if (option->required)
            printf(" --%s %s", option->name, option->argument);
    printf(" [OPTIONS]%s%s\n\n%s\n\n%s\nOptions:\n", command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary, command->details);
    for (const struct command_option *option = command->options; option->name; option++) {
        char spelled[64];

        snprintf(spelled, sizeof spelled, "--%s %s", option->name,
                 option->argument ? option->argument : "");
        if (option->letter)
            printf("  -%c, %-22s %s\n", option->letter, spelled, option->help);
        else
            printf("      %-22s %s\n", spelled, option->help);
    }
    printf("  -h, %-22s %s\n", "--help", "print this help");
    return EXIT_OK;
}

static void declare_options(const struct command *command, struct option *longs, char *shorts)
{
    int count = 0;

    shorts = stpcpy(shorts, ":h");
    for (; command->options[count].name; count++) {
        const struct command_option *option = &command->options[count];

        longs[count] = (struct option){option->name, option->argument != NULL, NULL,
                                       option->letter ? option->letter : FIRST_LONG_OPTION + count};
        if (option->letter) {
            *shorts++ = option->letter;
            shorts = stpcpy(shorts, option->argument ? ":" : "");
        }
    }
    longs[count] = (struct option){"help", no_argument, NULL, 'h'};
}

static int check_and_run(const struct arguments *arguments)
{
    const struct command *command = arguments->command;

    for (int index = 0; command->options[index].name; index++)
        if (command->options[index].required && !arguments->options[index])
            return command_misused(command, "--%s is required", command->options[index].name);
    if (arguments->operand_count < command->least_operands)
        return command_misused(command, "%s takes %s", command->name, command->operands);
    if (arguments->operand_count > command->most_operands)
        return command_misused(command, "unexpected argument \"%s\"",
                               arguments->operands[command->most_operands]);
    return command->run(arguments);
}

static bool note_option(struct arguments *arguments, int index, const char *value)
{
    arguments->options[index] = value;
    if (!arguments->command->options[index].repeats)
        return true;
    if (arguments->repeat_count == REPEATS_MAX)
        return false;
    arguments->repeats[arguments->repeat_count++] = (struct repeat){index, value};
    return true;
}

struct command command_expanded(const struct command *command)
{
    struct command expanded = *command;
    int count = 0;

    if (!command->shared_options)
        return expanded;
    while (expanded.options[count].name)
        count++;
    for (const struct command_option *option = command->shared_options(); option->name; option++) {
        assert(count < OPTIONS_MAX - 1);
        expanded.options[count++] = *option;
    }
    return expanded;
}

const char *command_option_value(const struct arguments *arguments, const char *name)
{
    for (int index = 0; arguments->command->options[index].name; index++)
        if (!strcmp(arguments->command->options[index].name, name))
            return arguments->options[index];
    return NULL;
}

/* The value is left out, since it may be a URL with a password. */
static int refuse_unknown(const struct command *command, const char *word)
{
    int length = (int)strcspn(word, "=");

    return command_misused(command, "unknown option %.*s%s", length, word,
                           word[length] ? "=..." : "");
}

int command_main(const struct command *declared, int argc, char **argv)
{
    const struct command expanded = command_expanded(declared);
    const struct command *command = &expanded;
    struct option longs[OPTIONS_MAX + 2] = {{0}};
    char shorts[2 * OPTIONS_MAX + 4] = "";
    struct arguments arguments = {.command = command};

    declare_options(command, longs, shorts);
    for (int code = 0; (code = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
        if (code == 'h')
            return print_help(command);
        if (code == ':')
            return command_misused(command, "%s needs a value", argv[optind - 1]);
        if (code == '?' && optopt > 0 && optopt < FIRST_LONG_OPTION)
            return command_misused(command, "unknown option -%c", optopt);
        if (code == '?')
            return refuse_unknown(command, argv[optind - 1]);
        for (int index = 0; command->options[index].name; index++)
            if (longs[index].val == code && !note_option(&arguments, index, optarg ? optarg : ""))
                return command_misused(command, "--%s is given too often", longs[index].name);
    }
    arguments.operands = argv + optind;
    arguments.operand_count = argc - optind;
    arguments.has_separator = !strcmp(argv[optind - 1], "--");
    return check_and_run(&arguments);
}

int command_print_json(struct tidegate_writer *out)
{
    const char *json = tidegate_writer_json(out);

    if (!json)
        return command_fail(EXIT_REFUSED, "out of memory");
    puts(json);
    return EXIT_OK;
}
