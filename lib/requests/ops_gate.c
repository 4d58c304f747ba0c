/* What requests to gates of every kind share. */
#include "requests/ops.h"
#include "util/error.h"

#include <string.h>

struct tidegate_gate *request_gate(struct request *request)
{
    if (fields_end(&request->fields))
        return NULL;
    request->gate = tidegate_gate_open(request->library, request->name);
    if (!request->gate)
        (void)error_no_memory(request->error);
    return request->gate;
}

bool reply_gate_status(struct request *request, const char *name)
{
    struct tidegate_gate *gate = tidegate_gate_open(request->library, name);
    const char *kind = gate ? tidegate_gate_kind(gate) : NULL;

    if (kind) {
        tidegate_write_object(request->out, name);
        tidegate_write_text(request->out, "kind", kind);
        if (!strcmp(kind, "cutover"))
            reply_cutover_status(request, gate);
        if (!strcmp(kind, "maintenance"))
            reply_maintenance_status(request, gate);
        tidegate_write_end(request->out);
    }
    tidegate_gate_close(gate);
    return kind != NULL;
}
