/* What the server loads: its parameters, hooks and worker. */
#include "commands.h"
#include "foreground.h"
#include "worker.h"

#include <fmgr.h>
#include <miscadmin.h>
#include <utils/guc.h>

PG_MODULE_MAGIC;

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,readability-redundant-declaration) */
PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    if (!process_shared_preload_libraries_in_progress)
        return;
    DefineCustomIntVariable(
        "tidegate.worker_timeout", "How long a call waits for a worker that does not answer.", NULL,
        &worker_timeout, worker_timeout, 1, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
    shared_install();
    foreground_install();
    commands_install();
    worker_install();
    MarkGUCPrefixReserved("tidegate");
}
