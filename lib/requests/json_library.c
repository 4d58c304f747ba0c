/* The only file that calls Jansson.
 *
 * Jansson is linked statically, with its symbols hidden. Its shared library would not work inside
 * our hosts: PostgreSQL exports a json_object of its own, which would take even Jansson's internal
 * calls, and json-c has a json_object_get. A private copy also has a private allocator and hash
 * seed, so setting them here does not affect a host that uses Jansson itself.
 *
 * Every call runs in a scope, which owns all that Jansson allocates and frees it in one step. When
 * memory runs out the allocator jumps back to the scope, because Jansson's lexer ignores some
 * failed allocations and then reads past its buffer. */
#include "requests/json_library.h"

#include "util/arena.h"
#include "util/error.h"

#include <jansson.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdalign.h>
#include <string.h>
#include <sys/random.h>

struct scope {
    jmp_buf no_memory;
    struct arena overflow;
    size_t used;
    /* Enough for a small request, and for any call of json_library_escape. */
    alignas(max_align_t) char scratch[4 * JSON_ESCAPE_BYTES_MAX];
};

/* With the default model, glibc allocates this on a thread's first use and exits if it cannot. */
static _Thread_local struct scope *current __attribute__((tls_model("initial-exec")));

/* Debian's libjansson.a refers to stdin in a way that a shared library cannot. Only json_loadf
 * does, which we never call, so libtidegate is linked with this in its place. */
FILE *const json_library_stdin __asm__("__wrap_stdin") __attribute__((used)) = NULL;

static void *allocate(size_t bytes)
{
    struct scope *scope = current;
    void *memory = scope->scratch + scope->used;

    if (bytes <= sizeof scope->scratch - scope->used) {
        scope->used += (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
        return memory;
    }
    memory = arena_allocate(&scope->overflow, bytes);
    if (!memory)
        longjmp(scope->no_memory, 1);
    return memory;
}

static void leave_to_scope(void *memory)
{
    (void)memory;
}

static void configure(void)
{
    uint32_t seed = 0;

    json_set_alloc_funcs(allocate, leave_to_scope);
    /* Given 0, Jansson finds a seed by itself. */
    json_object_seed(getrandom(&seed, sizeof seed, GRND_NONBLOCK) > 0 ? seed : 0);
}

/* Returns false if memory ran out. `scope` is the caller's, so that the jump leaves it intact. */
static bool run_in_scope(struct scope *scope, void (*work)(void *), void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, configure);
    scope->overflow = (struct arena){0};
    scope->used = 0;
    current = scope;
    if (setjmp(scope->no_memory)) {
        arena_free(&scope->overflow);
        return false;
    }
    work(argument);
    arena_free(&scope->overflow);
    return true;
}

struct parse {
    const char *bytes;
    size_t length;
    const struct tidegate_visitor *visitor;
    void *context;
    bool is_parsed;
    json_error_t fault;
};

/* NOLINTNEXTLINE(misc-no-recursion): the caller bounds the depth. */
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

static void parse_and_visit(void *argument)
{
    struct parse *parse = argument;
    json_t *root = json_loadb(parse->bytes, parse->length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES,
                              &parse->fault);

    parse->is_parsed = root != NULL;
    if (root)
        visit(parse, NULL, root);
}

/* Jansson stops just after the key, but quotes it only if it is short. */
static int refuse_repeated_key(const struct parse *parse, struct tidegate_error *error)
{
    const char *end = parse->bytes + parse->fault.position - 1;
    const char *key = end;

    while (key[-1] != '"' || key[-2] == '\\')
        key--;
    return error_set(error, TIDEGATE_BAD_REQUEST, "%.*s is given twice, at byte %d",
                     (int)(end - key < 200 ? end - key : 200), key, parse->fault.position);
}

int json_library_parse(const char *bytes, size_t length, const struct tidegate_visitor *visitor,
                       void *context, struct tidegate_error *error)
{
    struct parse parse = {bytes, length, visitor, context};
    struct scope scope;

    if (!run_in_scope(&scope, parse_and_visit, &parse))
        return error_no_memory(error);
    if (parse.is_parsed)
        return TIDEGATE_OK;

    enum json_error_code code = json_error_code(&parse.fault);
    if (code == json_error_duplicate_key)
        return refuse_repeated_key(&parse, error);
    if (code == json_error_invalid_utf8 || code == json_error_null_character ||
        code == json_error_null_byte_in_key)
        return error_set(error, TIDEGATE_BAD_REQUEST, "a string holds a NUL or is not UTF-8");
    /* What it quotes is the masked text, which the user never wrote. */
    char *quotation = strstr(parse.fault.text, " near '");
    if (quotation)
        *quotation = '\0';
    return error_set(error, TIDEGATE_BAD_REQUEST, "not JSON at byte %d: %s", parse.fault.position,
                     parse.fault.text);
}

struct escape {
    char *out;
    const char *ascii;
    size_t length;
};

static void dump_string(void *argument)
{
    struct escape *escape = argument;

    escape->length = json_dumpb(json_stringn_nocheck(escape->ascii, escape->length), escape->out,
                                JSON_ESCAPE_GROWTH * escape->length + 2, JSON_ENCODE_ANY);
}

size_t json_library_escape(char *out, const char *ascii, size_t length)
{
    struct escape escape = {out, ascii, length};
    struct scope scope;

    if (!run_in_scope(&scope, dump_string, &escape) || escape.length < 2)
        return 0;
    memmove(out, out + 1, escape.length - 2);
    return escape.length - 2;
}
