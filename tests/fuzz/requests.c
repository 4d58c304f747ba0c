#include "requests.h"

#include "fuzz.h"
#include "requests/json_tree.h"
#include "util/text.h"

#include <string.h>

static bool is_json(struct tidegate_response response)
{
    struct arena arena = {0};
    const struct json *root = NULL;
    bool parsed = !json_parse(&arena, response.text, response.length, &root, NULL);

    arena_free(&arena);
    return parsed;
}

void ask(struct tidegate *library, struct span request)
{
    struct tidegate_dispatcher *dispatcher = tidegate_dispatcher_open(library, NULL, NULL);

    require(dispatcher, "no memory");
    (void)tidegate_dispatch_json(dispatcher, NULL, request.bytes, request.length, NULL);
    struct tidegate_response response = tidegate_answer_json(dispatcher);
    require(text_is_valid(response.text, response.length), response.text);
    require(is_json(response) && !memchr(response.text, '\n', response.length), response.text);
    require(tidegate_http_status(response.code) < 500, response.text);
    tidegate_dispatcher_close(dispatcher);
}
