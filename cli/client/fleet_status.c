#include "client/fleet_status.h"

#include "input/answer.h"
#include "output/table.h"

#include <string.h>

static bool lists(const struct json *names, const char *name)
{
    EACH_JSON (each, names)
        if (each->text && name && !strcmp(each->text, name))
            return true;
    return false;
}

static void add_row(struct table *table, const struct json *fleet, const struct json *member,
                    const struct json *share)
{
    const char *name = answer_text(member, "name");
    const struct json *monitor =
        share ? json_member(json_member(fleet, "monitors"), share->key) : NULL;
    const char *leader = answer_text(monitor, "leader");
    bool lacks = share && lists(json_member(member, "lacks_readings"), share->key);

    table_add(table, name);
    table_add(table, share ? share->key : NULL);
    table_add(table, share ? share->text : NULL);
    table_add(table, leader && name && !strcmp(leader, name) ? "yes" : NULL);
    table_add(table, lists(json_member(monitor, "stopped_by"), name) ? "at stop_at"
                     : lacks                                         ? "missing"
                                                                     : NULL);
    table_add(table, answer_flag(member, "file_differs") ? "differs" : NULL);
}

void fleet_status_print(const struct json *fleet)
{
    struct table table = {{"MEMBER", "MONITOR", "SHARE", "LEADER", "SIGNAL", "FILE"}};

    if (!fleet)
        return;
    EACH_JSON (member, json_member(fleet, "members")) {
        const struct json *shares = json_member(member, "shares");

        EACH_JSON (share, shares)
            add_row(&table, fleet, member, share);
        if (!shares || !shares->count)
            add_row(&table, fleet, member, NULL);
    }
    table_print_apart(&table);
    print_line("this is member %s of the fleet %s", answer_text(fleet, "member"),
               answer_text(fleet, "name"));
    if (answer_text(fleet, "error"))
        print_line("%s: %s",
                   answer_flag(fleet, "connected") ? "its last request to etcd failed"
                                                   : "it is cut off",
                   answer_text(fleet, "error"));
    EACH_JSON (monitor, json_member(fleet, "monitors")) {
        EACH_JSON (member, json_member(monitor, "stopped_by_gone"))
            print_line("%s stopped %s and has gone; `tidegate resume %s` ends that stop",
                       member->text ? member->text : "a member", monitor->key, monitor->key);
    }
}

bool fleet_status_needs_attention(const struct json *fleet)
{
    bool needs = answer_text(fleet, "error") != NULL;

    EACH_JSON (member, json_member(fleet, "members"))
        needs |= answer_flag(member, "file_differs");
    EACH_JSON (monitor, json_member(fleet, "monitors")) {
        const struct json *gone = json_member(monitor, "stopped_by_gone");

        needs |= gone && gone->count;
    }
    return needs;
}
