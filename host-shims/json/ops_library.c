/* Requests about the library as a whole. */
#include "error.h"
#include "ops.h"

#include <stdlib.h>

static struct tidegate_status reply_generation(struct request *request)
{
    struct tidegate_status status = {.size = sizeof status};

    (void)tidegate_status(request->library, &status);
    reply_integer(request->out, "generation", (int64_t)status.generation);
    reply_text(request->out, "plugin", status.plugin);
    reply_text(request->out, "version", status.version);
    return status;
}

int op_reload(struct request *request)
{
    if (fields_end(&request->fields) || tidegate_reload(request->library, request->error))
        return request->error->code;
    reply_generation(request);
    return TIDEGATE_OK;
}

int op_status(struct request *request)
{
    if (fields_end(&request->fields))
        return request->error->code;
    struct tidegate_status status = reply_generation(request);
    reply_integer(request->out, "failed_reloads", (int64_t)status.failed_reloads);
    reply_text(request->out, "reload_error",
               status.last_reload.code ? status.last_reload.message : NULL);
    return TIDEGATE_OK;
}

int op_metrics(struct request *request)
{
    if (fields_end(&request->fields))
        return request->error->code;
    char *text = tidegate_metrics_text(request->library);
    if (!text)
        return error_no_memory(request->error);
    reply_text(request->out, "text", text);
    free(text);
    return TIDEGATE_OK;
}
