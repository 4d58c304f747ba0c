#include "util/moment.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* Moves past the first format that fits. */
static bool read_any(const char **text, const char *const *formats, struct tm *parts)
{
    for (; *formats; formats++) {
        struct tm attempt = *parts;
        const char *rest = strptime(*text, *formats, &attempt);

        if (rest) {
            *parts = attempt;
            *text = rest;
            return true;
        }
    }
    return false;
}

static int64_t read_fraction(const char **text)
{
    int64_t milliseconds = 0;

    if (**text != '.' && **text != ',')
        return 0;
    ++*text;
    for (int weight = 100; **text >= '0' && **text <= '9'; weight /= 10, ++*text)
        milliseconds += (int64_t)weight * (**text - '0');
    return milliseconds;
}

static bool read_utc(const char **text)
{
    static const char *const names[] = {"Z", "UTC", "GMT", NULL};

    for (const char *const *name = names; *name; name++) {
        if (!strncasecmp(*text, *name, strlen(*name))) {
            *text += strlen(*name);
            return true;
        }
    }
    return false;
}

enum moment_fault moment_parse(const char *text, int64_t *milliseconds)
{
    static const char *const dates[] = {"%Y-%m-%d", "%Y/%m/%d", NULL};
    static const char *const times[] = {"%H:%M:%S", "%H:%M", NULL};
    static const char *const offsets[] = {"%z", NULL};
    struct tm parts = {0};
    struct tm zone = {0};

    if (!read_any(&text, dates, &parts) || parts.tm_year < 70)
        return MOMENT_MALFORMED;
    text += *text == 'T' || *text == 't';
    int64_t fraction = read_any(&text, times, &parts) ? read_fraction(&text) : 0;
    text += strspn(text, " ");
    bool has_zone = read_utc(&text) || read_any(&text, offsets, &zone);
    if (text[strspn(text, " ")])
        return MOMENT_MALFORMED;

    int day = parts.tm_mday;
    int64_t seconds = timegm(&parts) - zone.tm_gmtoff;
    if (parts.tm_mday != day || seconds < 0)
        return MOMENT_MALFORMED;
    *milliseconds = seconds * 1000 + fraction;
    return has_zone ? MOMENT_OK : MOMENT_LACKS_ZONE;
}
