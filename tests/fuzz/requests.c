#include "requests.h"

#include "fuzz.h"
#include "requests/dispatcher.h"
#include "util/text.h"

#include <string.h>
#include <yajl/yajl_parse.h>

static bool is_json(struct response response)
{
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    bool parsed = yajl_parse(parser, (const unsigned char *)response.text, response.length) ==
                      yajl_status_ok &&
                  yajl_complete_parse(parser) == yajl_status_ok;

    yajl_free(parser);
    return parsed;
}

void ask(struct tidegate *library, struct span request)
{
    /* It lasts from one input to the next, as a daemon's does. */
    static struct dispatcher dispatcher;
    static bool started;

    dispatcher.library = library;
    if (!started)
        started = dispatcher_start(&dispatcher);
    require(started, "no memory");

    struct response response = dispatch(&dispatcher, NULL, request.bytes, request.length);
    require(text_is_valid(response.text, response.length), response.text);
    require(is_json(response) && !memchr(response.text, '\n', response.length), response.text);
    require(dispatch_http_status(response.code) < 500, response.text);
}
