#include "client/positions.h"

#include "input/answer.h"
#include "io/process.h"
#include "requests/fields.h"
#include "util/error.h"
#include "util/monotonic.h"
#include "util/number.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Half a request, which leaves room for what is added. */
    OUTPUT_BYTES_MAX = 8 << 20
};

static bool parse(struct positions *positions, const struct capture *output,
                  struct tidegate_error *error)
{
    const char *text = capture_text(output);
    const struct json *root = NULL;
    struct fields fields;

    if (strspn(text, " \t\r\n") == output->length)
        return error_false(error, "it is empty");
    if (json_parse(&positions->arena, text, output->length, &root, error))
        return false;
    positions->replicas = root;
    positions->throttled = false;
    if (root->type == JSON_ARRAY)
        return true;
    if (root->type != JSON_OBJECT)
        return error_false(error, "it must be an array of replicas, or an object with replicas");
    error->code = TIDEGATE_OK;
    fields_begin(&fields, root, "it", error);
    positions->replicas = field(&fields, "replicas", JSON_ARRAY, REQUIRED);
    positions->throttled = field_flag(&fields, "throttled");
    return !fields_end(&fields);
}

bool positions_read(struct positions *positions, char *const *command, int64_t timeout_ms,
                    const atomic_bool *cancelled, struct tidegate_error *error)
{
    struct capture output = {.most = OUTPUT_BYTES_MAX};

    arena_reset(&positions->arena);
    positions->asked_at = monotonic_ms();
    bool ran = process_run(command, timeout_ms, cancelled, &output, error);
    bool parsed = ran && parse(positions, &output, error);
    if (ran && !parsed)
        error_prefix(error, "the output of %s: ", command[0]);
    free(output.bytes);
    return parsed;
}

/* An age that is no count goes as it came, for the gate to refuse. */
static void write_replica(struct tidegate_writer *request, const struct json *replica,
                          int64_t delay)
{
    const struct json *given = json_member(replica, "age");
    int64_t age = 0;

    if (replica->type != JSON_OBJECT ||
        (given && given->type != JSON_NULL &&
         (given->type != JSON_NUMBER || integer_parse(given->text, &age) || age < 0))) {
        answer_copy(request, replica);
        return;
    }
    tidegate_write_object(request, NULL);
    tidegate_write_integer(request, "age", age > INT64_MAX - delay ? INT64_MAX : age + delay);
    EACH_JSON (member, replica)
        if (member != given)
            answer_copy(request, member);
    tidegate_write_end(request);
}

void positions_write(const struct positions *positions, struct tidegate_writer *request)
{
    int64_t delay = monotonic_ms() - positions->asked_at;

    tidegate_write_boolean(request, "throttled", positions->throttled);
    tidegate_write_array(request, "replicas");
    EACH_JSON (replica, positions->replicas)
        write_replica(request, replica, delay);
    tidegate_write_end(request);
}

void positions_write_unknown(const struct positions *positions, struct tidegate_writer *request)
{
    tidegate_write_boolean(request, "unread", true);
    tidegate_write_boolean(request, "throttled", positions->throttled);
    tidegate_write_array(request, "replicas");
    EACH_JSON (replica, positions->replicas) {
        tidegate_write_object(request, NULL);
        answer_copy(request, json_member(replica, "id"));
        answer_copy(request, json_member(replica, "role"));
        tidegate_write_end(request);
    }
    tidegate_write_end(request);
}
