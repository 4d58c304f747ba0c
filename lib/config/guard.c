#include "config/guard.h"

#include "util/caps.h"
#include "util/error.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

/* libconfig searches a group on every insert, so a large one goes to it in chunks. */
enum {
    KEYS_PER_CHUNK = 64
};

enum {
    QUOTED_TEXT_MAX = 80
};

struct level {
    char opener;
    unsigned line;
    size_t keys;
};

struct scanner {
    const char *start;
    const char *at;
    const char *end;
    FILE *out;
    struct tidegate_error *error;
    unsigned line;
    bool value_is_next;
    char previous; /* the first letter of the last token */
    size_t values;
    size_t depth;
    struct level levels[CONFIG_DEPTH_MAX + 1];
};

#define refuse(scanner, ...) error_set((scanner)->error, TIDEGATE_BAD_CONFIG, __VA_ARGS__)

static bool is_letter(char letter)
{
    return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
}

static bool is_token_letter(char letter)
{
    return is_letter(letter) || is_digit(letter) || letter == '_' || letter == '-' ||
           letter == '+' || letter == '.';
}

size_t guard_token_length(const char *at, const char *end)
{
    size_t length = 0;

    while (at + length < end && is_token_letter(at[length]))
        length++;
    return length;
}

static bool looking_at(const struct scanner *scanner, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(scanner->end - scanner->at) >= length &&
           !strncasecmp(scanner->at, text, length);
}

static bool at_line_end(const struct scanner *scanner)
{
    return scanner->at == scanner->end || *scanner->at == '\n' || *scanner->at == '\r';
}

static void copy(struct scanner *scanner, size_t length)
{
    fwrite_unlocked(scanner->at, 1, length, scanner->out);
    scanner->at += length;
}

/* LF, CRLF and a lone CR each end a line. A comment would run past the last otherwise. */
static void take_line_end(struct scanner *scanner)
{
    scanner->at += looking_at(scanner, "\r\n") ? 2 : 1;
    scanner->line++;
    fputc_unlocked('\n', scanner->out);
}

static int take_comment(struct scanner *scanner)
{
    unsigned opened = scanner->line;

    if (!looking_at(scanner, "/*")) {
        while (!at_line_end(scanner))
            scanner->at++;
        return TIDEGATE_OK;
    }
    for (scanner->at += 2; !looking_at(scanner, "*/");) {
        if (scanner->at == scanner->end) {
            scanner->line = opened;
            return refuse(scanner, "this /* comment is never closed");
        }
        if (at_line_end(scanner))
            take_line_end(scanner);
        else
            scanner->at++;
    }
    scanner->at += 2;
    fputc_unlocked(' ', scanner->out);
    return TIDEGATE_OK;
}

static int count_value(struct scanner *scanner)
{
    scanner->value_is_next = false;
    if (++scanner->values > CONFIG_VALUES_MAX)
        return refuse(scanner, "the file has more than %d values", CONFIG_VALUES_MAX);
    return TIDEGATE_OK;
}

/* libconfig 1.5 leaks a string that it does not expect, so it is never shown one. */
static bool string_may_follow(const struct scanner *scanner)
{
    bool in_list = scanner->levels[scanner->depth].opener != '{';

    return strchr(in_list ? "([,\"" : "=:\"", scanner->previous) != NULL;
}

static int take_string(struct scanner *scanner)
{
    const char *opening = scanner->at++;

    while (!at_line_end(scanner) && *scanner->at != '"') {
        if (*scanner->at == '\\' && looking_at(scanner, "\\x00"))
            return refuse(scanner, "a string may not hold a NUL (\\x00)");
        bool escape = *scanner->at++ == '\\';
        scanner->at += escape && !at_line_end(scanner);
    }
    if (at_line_end(scanner))
        return refuse(scanner, "a quote on this line is never closed");
    size_t length = (size_t)(scanner->at - opening) + 1;
    if (scanner->levels[scanner->depth].opener == '{' && strchr("{;", scanner->previous))
        return refuse(scanner, "%.*s stands where a name should; a name takes no quotes or spaces",
                      (int)MIN(length, QUOTED_TEXT_MAX), opening);
    if (!string_may_follow(scanner))
        return refuse(scanner, "%.*s stands where no value can; is an = or a comma missing?",
                      (int)MIN(length, QUOTED_TEXT_MAX), opening);
    scanner->at = opening;
    copy(scanner, length);
    return count_value(scanner);
}

/* 10,000 or 0,5 or 10 000: the number has ended, and its rest stands where the next name would. */
static bool continues_a_number(const struct scanner *scanner)
{
    const char *at = scanner->at;

    return at - scanner->start >= 2 && is_digit(at[-2]) && (at[-1] == ',' || at[-1] == ' ') &&
           is_digit(*at);
}

static int take_key(struct scanner *scanner, size_t length)
{
    size_t earlier = scanner->levels[scanner->depth].keys++;

    if (earlier == CONFIG_GROUP_KEYS_MAX)
        return refuse(scanner, "a group has more than %d keys", CONFIG_GROUP_KEYS_MAX);
    if (length > TIDEGATE_NAME_MAX)
        return refuse(scanner, "the name %.20s... is longer than %d bytes", scanner->at,
                      TIDEGATE_NAME_MAX);
    if (continues_a_number(scanner))
        return refuse(scanner, "a number takes no commas or spaces: write 10000, or 0.5");
    if (!is_letter(*scanner->at) || memchr(scanner->at, '.', length))
        return refuse(scanner,
                      "%.*s stands where a name should: a letter, then letters, digits, _ and -",
                      (int)length, scanner->at);
    if (earlier && earlier % KEYS_PER_CHUNK == 0)
        fprintf(scanner->out, "%s%c%zu={", earlier > KEYS_PER_CHUNK ? "};" : " ", GUARD_CHUNK_MARK,
                earlier);
    copy(scanner, length);
    return TIDEGATE_OK;
}

static int take_token(struct scanner *scanner)
{
    size_t length = guard_token_length(scanner->at, scanner->end);
    bool boolean = (length == 4 && looking_at(scanner, "true")) ||
                   (length == 5 && looking_at(scanner, "false"));

    if (!scanner->value_is_next && scanner->levels[scanner->depth].opener == '{')
        return take_key(scanner, length);
    if (boolean) {
        copy(scanner, length);
    } else {
        fprintf(scanner->out, " %td ", scanner->at - scanner->start);
        scanner->at += length;
    }
    return count_value(scanner);
}

static int take_opener(struct scanner *scanner)
{
    if (scanner->depth == CONFIG_DEPTH_MAX)
        return refuse(scanner, "groups and lists nest more than %d deep", CONFIG_DEPTH_MAX);
    scanner->levels[++scanner->depth] = (struct level){*scanner->at, scanner->line, 0};
    copy(scanner, 1);
    return count_value(scanner);
}

static void end_last_chunk(struct scanner *scanner)
{
    if (scanner->levels[scanner->depth].keys > KEYS_PER_CHUNK)
        fputs("};", scanner->out);
}

static int take_closer(struct scanner *scanner)
{
    if (!scanner->depth)
        return refuse(scanner, "this %c closes nothing", *scanner->at);
    end_last_chunk(scanner);
    scanner->depth--;
    copy(scanner, 1);
    return TIDEGATE_OK;
}

static int take_punctuation(struct scanner *scanner)
{
    char mark = *scanner->at;

    if (mark == '@')
        return refuse(scanner, "@include is not supported: the configuration is one file");
    if (mark == '\'')
        return refuse(scanner, "text takes double quotes, not single ones");
    if (mark & 0x80)
        return refuse(scanner, "a character outside strings and comments is not ASCII "
                               "(a curly quote or a no-break space?)");
    if (mark == '\x1b')
        return refuse(scanner, "an escape character stands outside strings and comments "
                               "(a terminal's colour code?)");
    if (mark == GUARD_CHUNK_MARK || mark == '/')
        return refuse(scanner, "unexpected %c; text and paths take double quotes", mark);
    scanner->value_is_next |= mark == '=' || mark == ':';
    copy(scanner, 1);
    return TIDEGATE_OK;
}

static int take_syntax(struct scanner *scanner)
{
    char next = *scanner->at;

    if (is_token_letter(next))
        return take_token(scanner);
    if (next == '"')
        return take_string(scanner);
    if (next == '{' || next == '(' || next == '[')
        return take_opener(scanner);
    if (next == '}' || next == ')' || next == ']')
        return take_closer(scanner);
    return take_punctuation(scanner);
}

static int take_next(struct scanner *scanner)
{
    char next = *scanner->at;

    if (at_line_end(scanner)) {
        take_line_end(scanner);
        return TIDEGATE_OK;
    }
    if (next == '#' || (next == '/' && (looking_at(scanner, "//") || looking_at(scanner, "/*"))))
        return take_comment(scanner);
    int result = take_syntax(scanner);
    if (next != ' ' && next != '\t' && next != '\f')
        scanner->previous = next;
    return result;
}

static int scan(struct scanner *scanner)
{
    const char *nul = memchr(scanner->at, '\0', (size_t)(scanner->end - scanner->at));

    if (nul) {
        for (; scanner->at < nul; scanner->at++)
            scanner->line += at_line_end(scanner) && !looking_at(scanner, "\r\n");
        return refuse(scanner, "the file holds a NUL byte: it is damaged, or saved as UTF-16");
    }
    while (scanner->at < scanner->end) {
        int result = take_next(scanner);
        if (result)
            return result;
    }
    if (scanner->depth) {
        scanner->line = scanner->levels[scanner->depth].line;
        return refuse(scanner, "this %c is never closed", scanner->levels[scanner->depth].opener);
    }
    end_last_chunk(scanner);
    return TIDEGATE_OK;
}

int guard_rewrite(const char *file, const char *bytes, size_t length, char **guarded,
                  struct tidegate_error *error)
{
    struct text_stream stream;

    if (!text_stream_open(&stream))
        return error_no_memory(error);
    struct scanner scanner = {
        .start = bytes,
        .at = bytes + text_bom_length(bytes, length),
        .end = bytes + length,
        .out = stream.file,
        .error = error,
        .line = 1,
        .previous = '{',
        .levels = {{.opener = '{'}},
    };
    int result = scan(&scanner);
    *guarded = text_stream_finish(&stream);
    if (result) {
        free(*guarded);
        *guarded = NULL;
        error_prefix(error, "%s:%u: ", file, scanner.line);
        return result;
    }
    return *guarded ? TIDEGATE_OK : error_no_memory(error);
}
