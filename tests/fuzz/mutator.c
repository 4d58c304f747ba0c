/* Changing bytes mostly breaks a text's syntax, and so never reaches what lies behind the parser.
 * Half of these mutations keep the syntax: they replace one number or word, or repeat a line. */
#include "stand_ins.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

enum {
    REPLACEMENT_MAX = 1024
};

static const char *const edges[] = {
    "0",      "1",     "2",     "-1",    "0.5",      "4294967296",           "281474976710656",
    "1e18",   "1e300", "1e308", "1e999", "1e-300",   "9223372036854775807",  "9223372036854775808",
    "5e-324", "1000",  "60000", "null",  "86400000", "-9223372036854775808",
};

static bool is_in_word(char letter)
{
    return isalpha((unsigned char)letter) || letter == '_';
}

static bool is_in_number(char letter)
{
    return isdigit((unsigned char)letter) || letter == '.';
}

static bool is_in_line(char letter)
{
    return letter != '\n';
}

/* Some run of such letters. It is empty if there is none after the place that was drawn. */
static struct span pick(struct span text, bool (*belongs)(char), unsigned *seed)
{
    size_t start = (size_t)rand_r(seed) % text.length;

    while (start < text.length && !belongs(text.bytes[start]))
        start++;
    size_t end = start;
    while (end < text.length && belongs(text.bytes[end]))
        end++;
    while (start && end > start && belongs(text.bytes[start - 1]))
        start--;
    return (struct span){text.bytes + start, end - start};
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    struct span text = {(const char *)data, size};
    int choice = rand_r(&seed) % 8;
    char kept[REPLACEMENT_MAX];
    struct span old;
    struct span new;

    if (!size || choice >= 4)
        return LLVMFuzzerMutate(data, size, most);
    if (choice == 0) {
        old = pick(text, is_in_word, &seed);
        new = pick(text, is_in_word, &seed);
    } else if (choice == 1) {
        old = (struct span){pick(text, is_in_line, &seed).bytes, 0};
        new = pick(text, is_in_line, &seed);
        new.length += new.bytes + new.length < text.bytes + size;
    } else {
        old = pick(text, is_in_number, &seed);
        new = span_of(edges[(size_t)rand_r(&seed) % (sizeof edges / sizeof *edges)]);
    }
    size_t at = (size_t)(old.bytes - text.bytes);
    if (at == size || new.length > sizeof kept || size - old.length + new.length > most)
        return LLVMFuzzerMutate(data, size, most);
    memcpy(kept, new.bytes, new.length);
    memmove(data + at + new.length, data + at + old.length, size - at - old.length);
    memcpy(data + at, kept, new.length);
    return size - old.length + new.length;
}
