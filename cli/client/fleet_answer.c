#include "client/fleet_answer.h"

#include "command.h"
#include "input/answer.h"

bool fleet_answer_is_shared(const struct json *answer)
{
    return answer_flag(json_member(answer, "fleet"), "shared");
}

int fleet_answer_report(const struct json *answer)
{
    const struct json *fleet = json_member(answer, "fleet");
    const char *error = answer_text(fleet, "error");
    int code = EXIT_OK;

    if (error && !fleet_answer_is_shared(answer))
        return command_fail(EXIT_ATTENTION,
                            "this holds only on this member, which will pass it on to the fleet "
                            "once etcd takes it: %s",
                            error);
    if (error)
        code = command_fail(EXIT_ATTENTION, "the fleet has it, but %s", error);
    EACH_JSON (member, json_member(fleet, "unapplied"))
        code = command_fail(EXIT_ATTENTION, "the member %s has not applied it yet", member->text);
    return code;
}
