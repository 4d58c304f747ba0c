#include "serve/label_set.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define EXCLUDES "!="

static const char *past_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

/* Returns what follows the name="value" at `at`, or NULL if it is malformed. */
static const char *past_label(const char *at, struct label_pair *label)
{
    label->name = at;
    label->name_length = strspn(at, PROMETHEUS_NAME_LETTERS);
    at = past_blanks(at + label->name_length);
    if (!label->name_length || *at != '=')
        return NULL;
    at = past_blanks(at + 1);
    if (*at != '"')
        return NULL;
    for (label->value = ++at; *at != '"'; at++) {
        at += *at == '\\';
        if (!*at || *at == '\n')
            return NULL;
    }
    label->value_length = (size_t)(at - label->value);
    return past_blanks(at + 1);
}

static int compare_names(const void *first, const void *second)
{
    const struct label_pair *one = first;
    const struct label_pair *other = second;
    int order = memcmp(one->name, other->name, MIN(one->name_length, other->name_length));

    return order
               ? order
               : (one->name_length > other->name_length) - (one->name_length < other->name_length);
}

void label_set_sort(struct label_set *labels)
{
    qsort(labels->items, labels->count, sizeof *labels->items, compare_names);
}

const char *label_set_parse(const char *at, struct label_set *labels)
{
    labels->count = 0;
    at = past_blanks(at);
    if (*at != '{')
        return at;
    for (at = past_blanks(at + 1); *at != '}'; at = past_blanks(at + (*at == ','))) {
        at = labels->count < LABELS_MAX ? past_label(at, &labels->items[labels->count++]) : NULL;
        if (!at)
            return NULL;
    }
    label_set_sort(labels);
    return at + 1;
}

static bool value_is(const struct label_pair *label, const char *text, size_t length)
{
    size_t matched = 0;

    for (size_t index = 0; index < label->value_length; index++) {
        bool is_escaped = label->value[index] == '\\';

        index += is_escaped;
        int letter = is_escaped && label->value[index] == 'n' ? '\n' : label->value[index];
        if (matched == length || text[matched++] != letter)
            return false;
    }
    return matched == length;
}

static bool value_matches(const struct label_pair *label, const char *wanted)
{
    if (strncmp(wanted, EXCLUDES, strlen(EXCLUDES)) != 0)
        return value_is(label, wanted, strlen(wanted));
    for (const char *at = wanted + strlen(EXCLUDES);; at++) {
        size_t length = strcspn(at, "|");

        if (value_is(label, at, length))
            return false;
        at += length;
        if (!*at)
            return true;
    }
}

static bool has_match(const struct label_set *labels, const struct tidegate_value *wanted)
{
    /* As in Prometheus, an absent label is one with an empty value. */
    const struct label_pair absent = {wanted->name, strlen(wanted->name), "", 0};
    bool is_present = false;

    for (const struct label_pair *each = labels->items; each < labels->items + labels->count;
         each++) {
        if (compare_names(each, &absent))
            continue;
        if (value_matches(each, wanted->text))
            return true;
        is_present = true;
    }
    return !is_present && value_matches(&absent, wanted->text);
}

bool label_set_matches(const struct label_set *labels, const struct tidegate_value *wanted)
{
    for (size_t index = 0; index < wanted->count; index++)
        if (!has_match(labels, wanted->items[index]))
            return false;
    return true;
}

const struct label_pair *label_set_repeated(const struct label_set *labels)
{
    for (size_t index = 1; index < labels->count; index++)
        if (!compare_names(&labels->items[index - 1], &labels->items[index]))
            return &labels->items[index];
    return NULL;
}

const char *label_set_text(const struct label_set *labels, struct arena *arena)
{
    const struct label_pair *const last = labels->items + labels->count;
    size_t size = sizeof "}";

    for (const struct label_pair *each = labels->items; each < last; each++)
        size += each->name_length + each->value_length + strlen(",=\"\"");
    char *text = arena_allocate(arena, size);
    char *end = text;
    for (const struct label_pair *each = labels->items; text && each < last; each++) {
        if (!each->value_length)
            continue;
        end = stpcpy(end, end == text ? "{" : ",");
        end = stpcpy(mempcpy(end, each->name, each->name_length), "=\"");
        end = stpcpy(mempcpy(end, each->value, each->value_length), "\"");
    }
    if (end != text)
        *end = '}';
    return text;
}
