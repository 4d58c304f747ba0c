#include "stand_ins.h"

#include "fuzz.h"
#include "input/credentials.h"
#include "input/small_file.h"
#include "io/fetch.h"
#include "io/process.h"
#include "reload/loader.h"
#include "util/error.h"

#include <stdlib.h>
#include <string.h>

#define STANDS_IN_FOR(function, name) __typeof__(function)(name) __asm__("__wrap_" #function)

STANDS_IN_FOR(trusted_file_read, read_from_memory);
STANDS_IN_FOR(policy_load, load_linked_policy);
STANDS_IN_FOR(token_read, read_no_token);
STANDS_IN_FOR(fetch_run, fetch_output);
STANDS_IN_FOR(process_run, print_output);

extern const struct tidegate_policy adaptive_policy;
extern const struct tidegate_policy classic_policy;

struct stand_ins stand_ins;

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

struct span span_take(struct span *rest, char separator)
{
    const char *end = memchr(rest->bytes, separator, rest->length);
    struct span taken = {rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    size_t used = taken.length + (end != NULL);

    *rest = (struct span){rest->bytes + used, rest->length - used};
    return taken;
}

/* A policy's file holds only its name. */
int read_from_memory(const char *path, size_t most_bytes, struct file_bytes *file,
                     struct tidegate_error *error)
{
    struct span content = stand_ins.config;

    (void)most_bytes;
    *file = (struct file_bytes){0};
    if (!strcmp(path, POLICY_DIR "/adaptive.so"))
        content = span_of("adaptive");
    else if (!strcmp(path, POLICY_DIR "/classic.so"))
        content = span_of("classic");
    else if (strcmp(basename(path), CONFIG_NAME) != 0)
        return error_set(error, TIDEGATE_BAD_CONFIG, "there is no such file");

    /* With no byte to spare, so that a read past the end is caught. */
    *file = (struct file_bytes){malloc(content.length), content.length};
    require(file->bytes, "no memory");
    memcpy(file->bytes, content.bytes, content.length);
    return TIDEGATE_OK;
}

int load_linked_policy(const struct file_bytes *file, const char *sha256, struct policy **loaded,
                       struct tidegate_error *error)
{
    (void)error;
    *loaded = malloc(sizeof **loaded);
    require(*loaded, "no memory");
    **loaded = (struct policy){
        .references = 1,
        .descriptor = *file->bytes == 'a' ? &adaptive_policy : &classic_policy,
        .memory_file = -1,
    };
    memcpy((*loaded)->sha256, sha256, sizeof(*loaded)->sha256);
    return TIDEGATE_OK;
}

bool read_no_token(const char *path, struct token *token, struct tidegate_error *error)
{
    (void)path;
    (void)error;
    *token = (struct token){{0}};
    return true;
}

/* These two are not linked in, so that no input can have a file opened. */
bool password_read(const char *path, struct password *password, struct tidegate_error *error)
{
    (void)path;
    (void)error;
    *password = (struct password){0};
    return true;
}

bool pem_file_check(const char *path, const char *label, struct tidegate_error *error)
{
    (void)path;
    (void)label;
    (void)error;
    return true;
}

static bool give_output(struct capture *capture, struct tidegate_error *error)
{
    capture_append(capture, stand_ins.output.bytes, stand_ins.output.length);
    return !capture->overflowed || error_false(error, "the output is too long");
}

bool fetch_output(struct fetch *fetch, struct tidegate_error *error)
{
    fetch->status = 200;
    return give_output(fetch->body, error);
}

bool print_output(char *const *argv, int64_t timeout_ms, const atomic_bool *cancelled,
                  struct capture *output, struct tidegate_error *error)
{
    (void)argv;
    (void)timeout_ms;
    (void)cancelled;
    return give_output(output, error);
}
