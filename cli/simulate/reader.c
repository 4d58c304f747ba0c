#include "simulate/reader.h"

#include "simulate/formats.h"
#include "util/error.h"

#include <string.h>

/* A CSV's title may start with a bracket too. */
static bool starts_json(const char *line)
{
    line += strspn(line, " \t");
    return *line == '{' || (*line == '[' && strchr("{]\n", line[1 + strspn(line + 1, " \t")]));
}

bool recording_read(struct recording *recording, const char *path, struct tidegate_error *error)
{
    struct lines lines;

    *error = (struct tidegate_error){0};
    if (lines_open(&lines, path, RECORDING_JSON_MAX, error) && lines_next_filled(&lines)) {
        lines.is_held = true;
        (starts_json(lines.text) ? read_json : read_csv)(recording, &lines);
    }
    if (!error->code && !recording->direction && !recording->is_by_minute)
        (void)error_false(error, "%s needs readings at two or more different times%s", lines.name,
                          recording->filter_count ? " that --where keeps" : "");
    lines_close(&lines);
    return !error->code;
}
