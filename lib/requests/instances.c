/* Opens the instance that a request names. */
#include "requests/ops.h"
#include "util/error.h"

struct tidegate_gate *request_gate(struct request *request)
{
    if (fields_end(&request->fields))
        return NULL;
    request->gate = tidegate_gate_open(request->library, request->name);
    if (!request->gate)
        (void)error_no_memory(request->error);
    return request->gate;
}

struct tidegate_monitor *request_monitor(struct request *request)
{
    if (fields_end(&request->fields))
        return NULL;
    struct tidegate_monitor *monitor = tidegate_monitor_open(request->library, request->name);
    if (!monitor)
        (void)error_no_memory(request->error);
    return monitor;
}
