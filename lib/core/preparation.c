#include "core/preparation.h"

#include "core/instance.h"
#include "util/error.h"

static void *allocate(struct tidegate_prepare *calls, size_t bytes)
{
    return arena_allocate(preparation_of(calls)->binder->arena, bytes);
}

/* The tree is the library's own memory, and constant only to the callee. */
static struct tidegate_value *defaulted(const struct tidegate_value *value)
{
    struct tidegate_value *writable = (struct tidegate_value *)value;

    if (writable->origin == TIDEGATE_UNSET)
        writable->origin = TIDEGATE_DEFAULTED;
    return writable;
}

static void derive_integer(struct tidegate_prepare *calls, const struct tidegate_value *value,
                           int64_t integer)
{
    (void)calls;
    defaulted(value)->integer = integer;
}

static void derive_number(struct tidegate_prepare *calls, const struct tidegate_value *value,
                          double number)
{
    (void)calls;
    defaulted(value)->number = number;
}

TIDEGATE_PRINTF(3, 4)
static int refuse(struct tidegate_prepare *calls, const struct tidegate_value *at,
                  const char *format, ...)
{
    struct preparation *preparation = preparation_of(calls);
    va_list arguments;

    va_start(arguments, format);
    error_format_list(preparation->binder->error, TIDEGATE_BAD_CONFIG, format, arguments);
    va_end(arguments);
    bind_locate(preparation->binder, at ? at : calls->settings);
    preparation->refused = true;
    return TIDEGATE_BAD_CONFIG;
}

TIDEGATE_PRINTF(3, 4)
static void warn(struct tidegate_prepare *calls, const struct tidegate_value *at,
                 const char *format, ...)
{
    struct tidegate_error warning;
    va_list arguments;

    va_start(arguments, format);
    error_format_list(&warning, TIDEGATE_OK, format, arguments);
    va_end(arguments);
    bind_remark(preparation_of(calls)->binder, REMARK_WARNING, at ? at : calls->settings, "%s",
                warning.message);
}

static bool defines(struct tidegate_prepare *calls, const char *section, const char *name)
{
    const struct node *instances = node_member(preparation_of(calls)->root, section);

    return instances && instances->kind == NODE_GROUP && node_member(instances, name);
}

struct tidegate_prepare *preparation_begin(struct preparation *preparation, const char *name,
                                           const struct tidegate_value *settings)
{
    preparation->calls = (struct tidegate_prepare){
        .size = sizeof preparation->calls,
        .name = name,
        .settings = settings,
        .allocate = allocate,
        .derive_integer = derive_integer,
        .derive_number = derive_number,
        .refuse = refuse,
        .warn = warn,
        .defines = defines,
    };
    return &preparation->calls;
}

int preparation_end(struct preparation *preparation, int returned)
{
    if (preparation->refused)
        return TIDEGATE_BAD_CONFIG;
    if (returned == TIDEGATE_NO_MEMORY)
        return error_no_memory(preparation->binder->error);
    if (returned != TIDEGATE_OK)
        return refuse(&preparation->calls, NULL, "refused with code %d and no reason", returned);
    return TIDEGATE_OK;
}

struct tidegate_prepare *preparation_begin_policy(struct preparation *preparation,
                                                  const struct binding *binding)
{
    return preparation_begin(preparation, binding->instance->name, binding->policy_keys);
}

int preparation_end_policy(struct preparation *preparation, struct binding *binding, int returned)
{
    binding->config = preparation->calls.config;
    return preparation_end(preparation, returned);
}
