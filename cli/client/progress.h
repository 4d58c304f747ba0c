/* Showing a wait: one updating line on a terminal, a line for each change elsewhere, or JSON. */
#ifndef CLI_CLIENT_PROGRESS_H
#define CLI_CLIENT_PROGRESS_H

#include "requests/json_tree.h"

enum {
    PROGRESS_LINE_MAX = 4096
};

/* Start with only `id` and `as_json` set. */
struct progress {
    const char *id;
    bool as_json;
    bool line_is_open;
    char shown[PROGRESS_LINE_MAX];
};

void progress_start(struct progress *);

/* `verdict` is NULL while no daemon answers. `fault` says why, or why there was no reading, or is
 * NULL. */
void progress_show(struct progress *, const struct json *verdict, const char *fault);

/* Leaves the updating line, so that something else can be printed. */
void progress_end_line(struct progress *);

#endif
