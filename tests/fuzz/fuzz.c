#include "fuzz.h"

#include "stand_ins.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

void broken(const char *condition, const char *evidence)
{
    fprintf(stderr, "not true: %s\n%s\n", condition, evidence);
    abort();
}

void require_message(const char *message)
{
    require(*message && text_is_valid(message, strlen(message)), message);
    for (const char *at = message; *at; at++)
        require((unsigned char)*at >= ' ', message);
}

static void check_log(void *context, enum tidegate_log_level level, const char *message)
{
    (void)context;
    (void)level;
    require_message(message);
}

struct tidegate *open_library(struct tidegate_options options, struct tidegate_error *error)
{
    options.size = sizeof options;
    options.config_path = CONFIG_NAME;
    options.policy_dir = POLICY_DIR;
    options.log = check_log;

    struct tidegate *library = tidegate_open(&options, error);
    require(library, error->message);
    return library;
}
