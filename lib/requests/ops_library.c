/* Requests about the library as a whole. */
#include "requests/ops.h"
#include "requests/writer.h"
#include "util/error.h"

#include <stdlib.h>
#include <string.h>

static bool reply_gate_status(struct request *request, const char *name)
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

static struct tidegate_status reply_generation(struct request *request)
{
    struct tidegate_status status = {.size = sizeof status};

    (void)tidegate_status(request->library, &status);
    tidegate_write_integer(request->out, "generation", (int64_t)status.generation);
    tidegate_write_text(request->out, "plugin", status.plugin);
    tidegate_write_text(request->out, "version", status.version);
    return status;
}

int op_reload(struct request *request)
{
    if (fields_end(&request->fields) || tidegate_reload(request->library, request->error))
        return request->error->code;
    reply_generation(request);
    return TIDEGATE_OK;
}

static const struct section {
    const char *key;
    bool (*reply)(struct request *, const char *name);
} sections[] = {
    {"monitors", reply_monitor_status},
    {"gates", reply_gate_status},
    {"routers", reply_router_status},
};

struct section_walk {
    struct request *request;
    const struct section *section;
};

static void reply_instance(void *context, const char *name)
{
    const struct section_walk *walk = context;

    walk->section->reply(walk->request, name);
}

static int reply_sections(struct request *request)
{
    bool found = false;

    for (size_t index = 0; index < sizeof sections / sizeof *sections; index++) {
        struct section_walk walk = {request, &sections[index]};

        tidegate_write_object(request->out, walk.section->key);
        if (request->name)
            found |= walk.section->reply(request, request->name);
        else
            tidegate_each_instance(request->library, walk.section->key, reply_instance, &walk);
        tidegate_write_end(request->out);
    }
    if (request->name && !found && !request->error->code)
        return error_set(request->error, TIDEGATE_NOT_FOUND,
                         "there is no instance named \"%.200s\"", request->name);
    return request->error->code;
}

int op_status(struct request *request)
{
    if (fields_end(&request->fields))
        return request->error->code;
    struct tidegate_status status = reply_generation(request);
    tidegate_write_integer(request->out, "failed_reloads", (int64_t)status.failed_reloads);
    tidegate_write_text(request->out, "reload_error",
                        status.last_reload.code ? status.last_reload.message : NULL);

    const struct tidegate_dispatcher_options *hooks = request->options;
    if (hooks->extend_status) {
        writer_lend(request->out);
        hooks->extend_status(hooks->context, request->out);
        writer_take_back(request->out);
    }
    return reply_sections(request);
}

int op_metrics(struct request *request)
{
    if (fields_end(&request->fields))
        return request->error->code;
    char *text = tidegate_metrics_text(request->library);
    if (!text)
        return error_no_memory(request->error);
    tidegate_write_text(request->out, "text", text);
    free(text);
    return TIDEGATE_OK;
}
