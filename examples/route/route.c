/* Routes each line of stdin as a tenant's name, and prints where it goes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tidegate/host.h>

static const char *const attributes[] = {"tenant", NULL};
static const char *const backends[] = {"stable", "canary", NULL};
static const int ports[] = {8080, 8081};

static void serve(struct tidegate_caller *caller, const char *tenant)
{
    const struct tidegate_text values[] = {{tenant, strlen(tenant)}};
    struct tidegate_route route = {.size = sizeof route};

    (void)tidegate_route(caller, values, &route); /* a failure leaves a rejection */
    if (route.routing == TIDEGATE_REJECT)
        printf("%s: rejected: %s\n", tenant, route.reason);
    else if (route.backend_index == TIDEGATE_NONE)
        printf("%s: this program has no backend %s\n", tenant, route.backend);
    else if (route.routing == TIDEGATE_QUEUE)
        printf("%s: try again when %s is ready\n", tenant, route.backend);
    else
        printf("%s: port %d\n", tenant, ports[route.backend_index]);
}

int main(int argc, char **argv)
{
    struct tidegate_options options = {.size = sizeof options};
    struct tidegate_error error;
    char line[256];

    options.config_path = argc > 1 ? argv[1] : "canary.conf";
    struct tidegate *library = tidegate_open(&options, &error);
    struct tidegate_router *router = library ? tidegate_router_open(library, "web") : NULL;
    /* Each thread opens its own, once. It follows reloads. */
    struct tidegate_caller *caller =
        router ? tidegate_caller_open(router, attributes, backends) : NULL;
    int status = caller && !error.code ? EXIT_SUCCESS : EXIT_FAILURE;

    if (status)
        (void)fprintf(stderr, "%s\n", error.code ? error.message : "out of memory");
    while (!status && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\r\n")] = '\0';
        serve(caller, line);
    }
    tidegate_close(library); /* ends the router's handle and the caller too */
    return status;
}
