/* What requests to gates of every kind share. */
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
