/* Where a sample of requests goes, and what another file would move. */
#include "command.h"
#include "route/reports.h"
#include "route/sample.h"
#include "route/shares.h"
#include "util/error.h"

#include <assert.h>
#include <inttypes.h>

static_assert((int)ATTRIBUTE_NAMES_MAX <= (int)COLUMNS_WANTED_MAX, "each can have a column");

struct survey {
    struct attribute_names wanted;
    bool seen[ATTRIBUTE_NAMES_MAX];
    struct sample sample;
    struct shares shares;
    struct tidegate_error error;
};

/* False means no memory. */
static bool count_routes(struct survey *survey, struct tidegate_caller *caller,
                         struct tidegate_caller *other_caller)
{
    struct tidegate_route route = {.size = sizeof route};
    struct tidegate_route other = {.size = sizeof other};

    for (const struct tidegate_text *values = NULL; (values = sample_next(&survey->sample));) {
        for (size_t index = 0; index < survey->wanted.count; index++)
            survey->seen[index] |= values[index].bytes != NULL;
        (void)tidegate_route(caller, values, &route);
        if (other_caller)
            (void)tidegate_route(other_caller, values, &other);
        if (!shares_add(&survey->shares, &route, other_caller ? &other : NULL))
            return false;
    }
    return shares_sort(&survey->shares);
}

static void route_sample(struct survey *survey, const struct preview *preview,
                         const struct preview *other)
{
    const char *const *names = survey->wanted.names;
    struct tidegate_caller *caller = tidegate_caller_open(preview->router, names, NULL);
    struct tidegate_caller *other_caller =
        other ? tidegate_caller_open(other->router, names, NULL) : NULL;

    if (!caller || (other && !other_caller) || !count_routes(survey, caller, other_caller))
        (void)error_no_memory(&survey->error);
    else if (!survey->error.code && !survey->shares.requests)
        error_format(&survey->error, TIDEGATE_BAD_REQUEST, "%s holds no request for %s",
                     survey->sample.lines.name, preview->name);
    tidegate_caller_close(caller);
    tidegate_caller_close(other_caller);
}

static void print_survey(const struct survey *survey, struct tidegate_writer *out)
{
    const struct columns *columns = &survey->sample.columns;

    for (size_t index = 0; index < survey->wanted.count; index++)
        if (!survey->seen[index])
            command_fail(EXIT_OK, "a rule reads the attribute \"%s\", but no request has it",
                         survey->wanted.names[index]);
    if (survey->sample.skipped)
        command_fail(EXIT_OK, "lines skipped for another op or router: %" PRId64,
                     survey->sample.skipped);
    if (columns->skipped)
        command_fail(EXIT_OK, "rows skipped as units or totals: %zu, from line %zu",
                     columns->skipped, columns->first_skipped_line);
    if (out) {
        tidegate_write_integer(out, "skipped", survey->sample.skipped + (int64_t)columns->skipped);
        shares_reply(&survey->shares, out);
    } else {
        shares_print(&survey->shares);
    }
}

int report_sample(const struct preview *preview, const struct preview *other, const char *path,
                  struct tidegate_writer *out)
{
    struct survey survey = {.wanted = preview->read};

    for (size_t index = 0; other && index < other->read.count; index++)
        attribute_add(&survey.wanted, other->read.names[index]);
    if (!survey.wanted.count)
        return command_fail(
            EXIT_REFUSED, "no rule of %s has equals, prefix or by, so a sample would tell nothing",
            preview->name);
    if (sample_open(&survey.sample, path, preview->name, &survey.wanted, &survey.error))
        route_sample(&survey, preview, other);
    if (!survey.error.code)
        print_survey(&survey, out);
    sample_close(&survey.sample);
    shares_free(&survey.shares);
    return survey.error.code ? command_fail(EXIT_REFUSED, "%s", survey.error.message) : EXIT_OK;
}
