#include "fleet/verdicts_json.h"

#include "input/answer.h"

#include <stdio.h>
#include <string.h>

const char *verdict_to_json(struct tidegate_writer *out,
                            const struct tidegate_cutover_record *record)
{
    tidegate_write_text(out, "verdict", tidegate_ruling_name(record->ruling));
    tidegate_write_text(out, "reason", tidegate_cutover_reason_name(record->reason));
    tidegate_write_boolean(out, "approved", record->approved);
    tidegate_write_integer(out, "started", record->started);
    tidegate_write_integer(out, "changed", record->changed);
    tidegate_write_integer(out, "lag", record->lag);
    tidegate_write_text(out, "why", record->why);
    if (record->ruling != TIDEGATE_CUTOVER_HOLD) {
        tidegate_write_text(out, "targets", record->targets);
        tidegate_write_boolean(out, "kept", record->kept);
        return tidegate_writer_json(out);
    }
    tidegate_write_integer(out, "settling", record->settling);
    tidegate_write_array(out, "diverged");
    for (size_t index = 0; index < TIDEGATE_DIVERGENCES_MAX; index++) {
        if (!record->diverged[index].frontier)
            continue;
        tidegate_write_object(out, NULL);
        tidegate_write_integer(out, "target", record->diverged[index].target);
        tidegate_write_integer(out, "frontier", record->diverged[index].frontier);
        tidegate_write_end(out);
    }
    return tidegate_writer_json(out);
}

/* Any other text gives the first value that has no name. */
static uint32_t read_choice(const struct json *object, const char *key,
                            const char *(*name_of)(uint32_t))
{
    const char *text = answer_text(object, key);
    uint32_t value = 0;

    while (name_of(value) && !(text && !strcmp(text, name_of(value))))
        value++;
    return value;
}

static void read_text(const struct json *object, const char *key, char *out, size_t room)
{
    const char *text = answer_text(object, key);

    snprintf(out, room, "%s", text ? text : "");
}

bool verdict_from_json(const char *value, struct tidegate_cutover_record *record)
{
    struct arena arena = {0};
    const struct json *root = NULL;
    int result = json_parse(&arena, value, strlen(value), &root, NULL);
    size_t count = 0;

    root = result || !answer_text(root, "started") ? NULL : root;
    record->ruling = read_choice(root, "verdict", tidegate_ruling_name);
    record->reason = read_choice(root, "reason", tidegate_cutover_reason_name);
    record->approved = answer_flag(root, "approved");
    record->kept = answer_flag(root, "kept");
    record->started = answer_integer(root, "started");
    record->changed = answer_integer(root, "changed");
    record->lag = answer_integer(root, "lag");
    record->settling = answer_integer(root, "settling");
    read_text(root, "targets", record->targets, sizeof record->targets);
    read_text(root, "why", record->why, sizeof record->why);
    EACH_JSON (each, json_member(root, "diverged"))
        if (count < TIDEGATE_DIVERGENCES_MAX)
            record->diverged[count++] = (struct tidegate_divergence){
                answer_integer(each, "target"), answer_integer(each, "frontier")};
    arena_free(&arena);
    return result != TIDEGATE_NO_MEMORY;
}
