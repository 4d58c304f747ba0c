/* Opens the instance that a request names, or leaves it to the host. */
#include "requests/ops.h"
#include "requests/writer.h"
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

int request_host_control(struct request *request, struct tidegate_control control)
{
    const struct tidegate_dispatcher_options *hooks = request->options;
    struct tidegate_error fault = {.message = "the host could not carry it out"};

    control.size = sizeof control;
    control.name = request->name;
    writer_lend(request->out);
    fault.code = hooks->control(hooks->context, &control, request->out, &fault);
    writer_take_back(request->out);
    if (fault.code)
        *request->error = fault;
    return fault.code;
}
