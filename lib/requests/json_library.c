/* The only file that calls Jansson.
 *
 * Jansson is linked statically, with its symbols hidden. Its shared library would not work inside
 * our hosts: PostgreSQL exports a json_object of its own, which would take even Jansson's internal
 * calls, and json-c has a json_object_get. A private copy also has a private allocator and hash
 * seed, so setting them here does not affect a host that uses Jansson itself.
 *
 * A parse allocates from the caller's arena, so nothing is freed singly and no string is copied.
 * When memory runs out the allocator jumps back to the caller, because Jansson's lexer ignores some
 * failed allocations and then reads past its buffer. */
#include "requests/json_library.h"

#include "util/error.h"

#include <jansson.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdalign.h>
#include <string.h>
#include <sys/random.h>

struct parse {
    struct json_mask *mask;
    struct arena *arena;
    const struct tidegate_visitor *visitor;
    void *context;
    jmp_buf no_memory;
    json_error_t fault;
};

/* With the default model, glibc allocates this on a thread's first use and exits if it cannot. */
static _Thread_local struct parse *current __attribute__((tls_model("initial-exec")));

/* Debian's libjansson.a refers to stdin in a way that a shared library cannot. Only json_loadf
 * does, which we never call, so libtidegate is linked with this in its place. */
FILE *const json_library_stdin __asm__("__wrap_stdin") __attribute__((used)) = NULL;

static void *allocate(size_t bytes)
{
    void *memory = arena_reserve(current->arena, bytes);

    if (!memory)
        longjmp(current->no_memory, 1);
    return memory;
}

static void never_free(void *memory)
{
    (void)memory;
}

/* Asking Jansson once for each character is much faster than asking for each string. */
static char escapes[128][sizeof "\"\\u001F\""];

/* So that filling `escapes` cannot fail. Jansson takes about 200 bytes for each. */
static struct {
    alignas(max_align_t) char blocks[8][256];
    size_t used;
} scratch;

static void *allocate_scratch(size_t bytes)
{
    bool fits = bytes <= sizeof *scratch.blocks &&
                scratch.used < sizeof scratch.blocks / sizeof *scratch.blocks;

    return fits ? scratch.blocks[scratch.used++] : NULL;
}

static void learn_escape(char ascii)
{
    char *quoted = escapes[(int)ascii];

    scratch.used = 0;
    size_t length =
        json_dumpb(json_stringn_nocheck(&ascii, 1), quoted, sizeof *escapes, JSON_ENCODE_ANY);
    if (length)
        quoted[length - 1] = '\0';
}

static void configure(void)
{
    uint32_t seed = 0;

    /* Given 0, Jansson finds a seed by itself. */
    json_object_seed(getrandom(&seed, sizeof seed, GRND_NONBLOCK) > 0 ? seed : 0);
    json_set_alloc_funcs(allocate_scratch, never_free);
    for (size_t ascii = 1; ascii < sizeof escapes / sizeof *escapes; ascii++)
        learn_escape((char)ascii);
    json_set_alloc_funcs(allocate, never_free);
}

static void configure_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, configure);
}

const char *json_library_escape(char ascii)
{
    configure_once();
    return escapes[(int)ascii] + 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): the mask bounds the depth. */
static void visit(const struct parse *parse, const char *key, json_t *value)
{
    const struct tidegate_visitor *visitor = parse->visitor;

    if (json_is_object(value)) {
        visitor->object(parse->context, key, json_object_size(value));
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
            visit(parse, json_object_iter_key(at), json_object_iter_value(at));
        visitor->end(parse->context, true);
    } else if (json_is_array(value)) {
        visitor->array(parse->context, key, json_array_size(value));
        for (size_t index = 0; index < json_array_size(value); index++)
            visit(parse, NULL, json_array_get(value, index));
        visitor->end(parse->context, false);
    } else if (json_is_string(value)) {
        visitor->text(parse->context, key, json_string_value(value));
    } else if (json_is_number(value)) {
        visitor->integer(parse->context, key, json_integer_value(value));
    } else if (json_is_boolean(value)) {
        visitor->boolean(parse->context, key, json_is_true(value));
    } else {
        visitor->null(parse->context, key);
    }
}

/* Jansson stops just after the key, but quotes it only if it is short. */
static int refuse_repeated_key(const struct parse *parse, size_t position,
                               struct tidegate_error *error)
{
    const char *end = parse->mask->text + parse->fault.position - 1;
    const char *key = end;

    while (key[-1] != '"' || key[-2] == '\\')
        key--;
    return error_set(error, TIDEGATE_BAD_REQUEST, "%.*s is given twice, at byte %zu",
                     (int)(end - key < 200 ? end - key : 200), key, position);
}

static int refuse(struct parse *parse, struct tidegate_error *error)
{
    enum json_error_code code = json_error_code(&parse->fault);
    size_t position = json_mask_locate(parse->mask, (size_t)parse->fault.position);

    if (code == json_error_duplicate_key)
        return refuse_repeated_key(parse, position, error);
    if (code == json_error_invalid_utf8 || code == json_error_null_character ||
        code == json_error_null_byte_in_key)
        return error_set(error, TIDEGATE_BAD_REQUEST, "a string holds a NUL or is not UTF-8");
    /* What it quotes is the masked text, which the user never wrote. */
    char *quotation = strstr(parse->fault.text, " near '");
    if (quotation)
        *quotation = '\0';
    return error_set(error, TIDEGATE_BAD_REQUEST, "not JSON at byte %zu: %s", position,
                     parse->fault.text);
}

int json_library_parse(struct json_mask *mask, struct arena *arena,
                       const struct tidegate_visitor *visitor, void *context,
                       struct tidegate_error *error)
{
    struct parse parse = {mask, arena, visitor, context};

    configure_once();
    current = &parse;
    if (setjmp(parse.no_memory)) {
        current = NULL;
        return error_no_memory(error);
    }
    json_t *root = json_loadb(mask->text, mask->length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES,
                              &parse.fault);
    current = NULL;
    if (!root)
        return refuse(&parse, error);
    visit(&parse, NULL, root);
    return TIDEGATE_OK;
}
