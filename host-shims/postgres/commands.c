#include "commands.h"

#include "foreground.h"
#include "records.h"

#include <catalog/namespace.h>
#include <tcop/utility.h>

static ProcessUtility_hook_type next_hook;

/* These take as long as their table is large, which says nothing of the load. */
static bool is_maintenance(const Node *command)
{
    if (IsA(command, CopyStmt))
        return ((const CopyStmt *)command)->relation && !((const CopyStmt *)command)->is_from;
    return IsA(command, VacuumStmt) || IsA(command, IndexStmt) || IsA(command, ReindexStmt) ||
           IsA(command, ClusterStmt);
}

/* The server refuses to truncate a view. Gives what is left for it to do, or NULL. */
static PlannedStmt *truncate_records(const PlannedStmt *statement)
{
    PlannedStmt *rest = copyObjectImpl(statement);
    TruncateStmt *command = (TruncateStmt *)rest->utilityStmt;
    ListCell *cell = NULL;

    foreach(cell, command->relations)
    {
        if (!records_is_view(RangeVarGetRelid(lfirst(cell), NoLock, true)))
            continue;
        records_truncate();
        command->relations = foreach_delete_current(command->relations, cell);
    }
    return command->relations ? rest : NULL;
}

/* A refresh would put the records back as its snapshot saw them, or empty them WITH NO DATA. A
 * backfill would then change rows twice. */
static bool refreshes_records(const Node *command)
{
    return IsA(command, RefreshMatViewStmt) &&
           records_are_in(
               RangeVarGetRelid(((const RefreshMatViewStmt *)command)->relation, NoLock, true));
}

static void run_command(PlannedStmt *statement, const char *text, bool is_read_only,
                        ProcessUtilityContext context, ParamListInfo parameters,
                        QueryEnvironment *environment, DestReceiver *receiver,
                        QueryCompletion *completion)
{
    if (context == PROCESS_UTILITY_TOPLEVEL && is_maintenance(statement->utilityStmt))
        foreground_skip_statement();
    if (IsA(statement->utilityStmt, TruncateStmt))
        statement = truncate_records(statement);
    else if (refreshes_records(statement->utilityStmt))
        statement = NULL;
    if (statement)
        (next_hook ? next_hook : standard_ProcessUtility)(
            statement, text, is_read_only, context, parameters, environment, receiver, completion);
}

void commands_install(void)
{
    next_hook = ProcessUtility_hook;
    ProcessUtility_hook = run_command;
}
