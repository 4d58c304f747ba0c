/* Reading a recording as a command's options say. Each call that returns an exit code puts any
 * reason on stderr. */
#ifndef CLI_SIMULATE_RECORDING_OPTIONS_H
#define CLI_SIMULATE_RECORDING_OPTIONS_H

#include "command.h"
#include "simulate/recording.h"

enum {
    RECORDING_DECIMAL,
    RECORDING_TIME_UNIT,
    RECORDING_COLUMN,
    RECORDING_WHERE,
    RECORDING_OPTION_COUNT,
};

/* They start at index `first` of the command's options. */
// clang-format off
#define RECORDING_OPTIONS(first)                                                                   \
    [(first) + RECORDING_DECIMAL] =                                                                \
        {"decimal", 0, "point|comma", "the CSV's decimal mark, where it is unclear"},              \
    [(first) + RECORDING_TIME_UNIT] =                                                              \
        {"time-unit", 0, "s|ms", "of its numeric times; by default, by their size"},               \
    [(first) + RECORDING_COLUMN] =                                                                 \
        {"column", 0, "[SIGNAL=]NAME", "take a reading from this column; repeatable",              \
         .repeats = true},                                                                         \
    [(first) + RECORDING_WHERE] =                                                                  \
        {"where", 0, "NAME=VALUE", "keep only these rows or series; repeatable", .repeats = true}
// clang-format on

/* Reads the fields that the recording has been told to want. */
int recording_load(struct recording *, const struct arguments *, int first, const char *path);

/* Refuses a recording for lack of what `lack` says, and lists the columns to choose from. */
int recording_lacks(const struct recording *, const char *path, const char *lack,
                    const char *column);

/* Refuses one that has no readings of a field that is needed, or whose column was chosen. */
int recording_require_values(const struct recording *, const char *path);

/* Gives a sentence for each thing that the user should know about how it was read. */
void recording_describe(const struct recording *, void (*note)(void *context, const char *text),
                        void *context);

#endif
