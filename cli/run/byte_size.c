#include "run/byte_size.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char prefixes[] = "KMGTPE";

static bool skip(const char **text, const char *start)
{
    bool is_there = !strncmp(*text, start, strlen(start));

    *text += is_there ? strlen(start) : 0;
    return is_there;
}

bool byte_rate_parse(const char *text, int64_t *rate)
{
    size_t length = strspn(text, "0123456789.");
    struct number_text digits;
    double value = 0;

    if (length >= sizeof digits.text)
        return false;
    snprintf(digits.text, sizeof digits.text, "%.*s", (int)length, text);
    if (real_parse(digits.text, &value))
        return false;
    text += length;
    skip(&text, " ");

    const char *prefix = *text ? strchr(prefixes, toupper((unsigned char)*text)) : NULL;
    text += prefix != NULL;
    bool is_decimal = skip(&text, "B");
    if (prefix && !is_decimal)
        skip(&text, "iB");
    if (prefix)
        value *= pow(is_decimal ? 1000 : 1024, (double)(prefix - prefixes + 1));
    skip(&text, "/s");
    if (*text || value < 1 || value > (double)BYTE_RATE_MAX)
        return false;
    *rate = llround(value);
    return true;
}

struct number_text byte_size_format(double bytes)
{
    struct number_text size;
    size_t power = 0;

    for (; bytes >= 1024 && power < strlen(prefixes); power++)
        bytes /= 1024;
    if (power)
        snprintf(size.text, sizeof size.text, "%.1f %ciB", bytes, prefixes[power - 1]);
    else
        snprintf(size.text, sizeof size.text, "%.0f B", bytes);
    return size;
}
