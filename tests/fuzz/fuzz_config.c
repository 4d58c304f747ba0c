/* An input is a configuration file. It is refused at a line, or it is accepted and then works. */
#include "fuzz.h"
#include "requests.h"
#include "serve/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REPLICAS                                                                                   \
    "\"replicas\":[{\"id\":\"a\",\"role\":\"outgoing\",\"collections\":{\"c\":{\"frontier\":"      \
    "99999}}},{\"id\":\"b\",\"role\":\"target\",\"collections\":{\"c\":{\"frontier\":1}}}]"

/* Enough to put each accepted value through the arithmetic that uses it. */
static const struct probe {
    const char *section;
    const char *fields[5];
} probes[] = {
    {"monitors",
     {"\"op\":\"tick\",\"now\":0,\"signal\":0,\"remaining\":9",
      "\"op\":\"tick\",\"now\":1000,\"signal\":1e9,\"remaining\":5",
      "\"op\":\"tick\",\"now\":2000,\"signal\":1", "\"op\":\"tick\",\"now\":9000000"}},
    {"gates",
     {"\"op\":\"cutover\",\"id\":\"x\",\"now\":5," REPLICAS,
      "\"op\":\"cutover\",\"id\":\"x\",\"now\":9000," REPLICAS}},
    {"routers",
     {"\"op\":\"route\",\"now\":5,\"id\":\"x\",\"attrs\":{\"tenant\":\"t\",\"topic\":\"s\"}",
      "\"op\":\"sweep\",\"now\":9000"}},
};

struct visit {
    struct tidegate *library;
    const struct probe *probe;
};

static void try_instance(void *context, const char *name)
{
    const struct visit *visit = context;
    char request[512];

    for (const char *const *fields = visit->probe->fields; *fields; fields++) {
        snprintf(request, sizeof request, "{\"name\":\"%s\",%s}", name, *fields);
        ask(visit->library, span_of(request));
    }
}

static void try_accepted(struct tidegate *library)
{
    struct tidegate_error error;

    for (size_t index = 0; index < sizeof probes / sizeof *probes; index++)
        tidegate_each_instance(library, probes[index].section, try_instance,
                               &(struct visit){library, &probes[index]});
    ask(library, span_of("{\"op\":\"status\"}"));

    /* What `tidegate check` prints is itself a file to accept. */
    char *described = tidegate_describe(library);
    require(described, "no memory");
    require(!tidegate_reload_bytes(library, described, strlen(described), &error), error.message);
    free(described);
}

static int prepare_serve(void *context, struct tidegate_prepare *prepare)
{
    struct serve_plan plan;
    int result = serve_plan_prepare(prepare, CONFIG_NAME, NULL, &plan);

    (void)context;
    serve_plan_free(&plan);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct tidegate_host_group group = {.size = sizeof group,
                                                     .name = SERVE_GROUP,
                                                     .settings = serve_settings,
                                                     .prepare = prepare_serve};
    static const char place[] = CONFIG_NAME ":";
    struct tidegate_error error;

    stand_ins.config = (struct span){(const char *)data, size};
    struct tidegate *library = open_library(
        (struct tidegate_options){.host_group = &group, .ignore_state_dir = true}, &error);
    if (error.code) {
        require(error.code == TIDEGATE_BAD_CONFIG, error.message);
        require(!strncmp(error.message, place, strlen(place)), error.message);
        require(isdigit((unsigned char)error.message[strlen(place)]), error.message);
    } else {
        try_accepted(library);
    }
    tidegate_close(library);
    return 0;
}
