#include "api.h"

#include "util/text.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

struct api redis;

#define API_ROW(type, name, ...) {"RedisModule_" #name, &redis.name},

static const struct {
    const char *name;
    void *slot;
} functions[] = {API_FUNCTIONS(API_ROW)};

const char *api_resolve(struct context *context)
{
    int (*get_api)(const char *name, void *slot) = NULL;
    const char *missing = NULL;

    /* The ABI puts this function first in every context. */
    memcpy(&get_api, context, sizeof get_api);
    for (size_t index = 0; index < sizeof functions / sizeof *functions; index++)
        if (get_api(functions[index].name, functions[index].slot) != API_OK)
            missing = functions[index].name;
    return missing;
}

bool reply_is_refusal(struct reply *reply, char *message, size_t room)
{
    char text[256];
    size_t length = 0;

    if (!reply) {
        snprintf(message, room, "the server refused a call: %s", strerror(errno));
        return true;
    }
    if (redis.CallReplyType(reply) != API_REPLY_ERROR)
        return false;
    const char *bytes = redis.CallReplyStringPtr(reply, &length);
    snprintf(text, sizeof text, "%.*s", (int)MIN(length, sizeof text), bytes);
    text_printable(message, room, text);
    return true;
}
