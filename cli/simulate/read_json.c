/* A recording in JSON: a saved `history` answer, or else a Prometheus range. */
#include "input/answer.h"
#include "simulate/formats.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

static void read_history(struct recording *recording, struct lines *lines,
                         const struct json *entries)
{
    const char *cells[RECORDING_FIELDS_MAX] = {0};

    if (recording->filter_count || recording->time_column) {
        lines_fault(lines, 1, "a history has one series and its own times, so choose neither");
        return;
    }
    recording->notation = (struct notation){'.', 1};
    EACH_JSON (entry, entries) {
        const char *event = answer_text(entry, "event");

        if (event && is_operator_event(event))
            continue;
        if (event && strcmp(event, "tick") != 0) {
            lines_fault(lines, 1, "an entry has the unknown event \"%.60s\"", event);
            return;
        }
        for (size_t field = 0; field < recording->field_count; field++) {
            const char *name = recording_column(recording, field);
            const char *named = answer_text(json_member(entry, "signals"), name);
            cells[field] = named ? named : answer_text(entry, name);
        }
        if (!recording_add_text(recording, lines, 1, answer_text(entry, "now"), cells))
            return;
    }
}

static void read_minutes(struct recording *recording, struct lines *lines, const struct json *root)
{
    bool has_choice = recording->filter_count || recording->time_column;

    for (size_t field = 0; field < recording->field_count; field++)
        has_choice |= recording->columns[field] != NULL;
    recording->is_by_minute = true;
    if (!recording->take_minutes)
        lines_fault(lines, 1, "this history has minutes, not ticks; save it without --minutes");
    else if (has_choice)
        lines_fault(lines, 1, "a history by the minute has no columns or series to choose from");
    else
        recording->take_minutes(recording->context, root);
}

static void read_tree(struct recording *recording, struct lines *lines, const struct json *root)
{
    const struct json *data = json_member(root, "data");
    const char *type = answer_text(data, "resultType");

    if (json_member(root, "entries"))
        read_history(recording, lines, json_member(root, "entries"));
    else if (json_member(root, "minutes"))
        read_minutes(recording, lines, root);
    else if (answer_text(root, "errorType") && answer_text(root, "error"))
        lines_fault(lines, 1, "the query failed: %.300s", answer_text(root, "error"));
    else if (type && strcmp(type, "matrix") != 0)
        lines_fault(lines, 1, "this is a %.20s, for one instant; ask /api/v1/query_range", type);
    else if (type)
        read_prometheus(recording, lines, json_member(data, "result"));
    else if (root->type == JSON_ARRAY && (!root->first || json_member(root->first, "metric")))
        read_prometheus(recording, lines, root); /* as promtool prints it */
    else
        lines_fault(lines, 1,
                    "this JSON has no entries and no range; save `tidegate history --json`, "
                    "Prometheus's query_range, or CSV");
}

void read_json(struct recording *recording, struct lines *lines)
{
    const struct json *root = NULL;
    struct tidegate_error fault;
    struct text_stream stream;
    struct arena arena = {0};
    size_t bytes = 0;

    if (!text_stream_open(&stream)) {
        lines_fault(lines, 1, "out of memory");
        return;
    }
    while (bytes <= RECORDING_JSON_MAX && lines_next(lines))
        bytes += fwrite(lines->text, 1, lines->length, stream.file);
    char *text = text_stream_finish(&stream);
    if (!text || bytes > RECORDING_JSON_MAX)
        lines_fault(lines, 1, "a recording in JSON has at most %d MiB", RECORDING_JSON_MAX >> 20);
    else if (json_parse(&arena, text, bytes, &root, &fault))
        lines_fault(lines, 1, "this is not one history answer or range: %s", fault.message);
    else
        read_tree(recording, lines, root);
    arena_free(&arena);
    free(text);
}
