#include "suggest/report.h"

#include "command.h"
#include "output/table.h"
#include "output/timestamp.h"
#include "util/number.h"

#include <string.h>

struct setting_text {
    char text[(TIDEGATE_SIGNALS_MAX + 1) * (TIDEGATE_NAME_MAX + 128)];
};

/* The file's syntax wants a suffix on a large integer, but not on a number with a point. */
static struct number_text spell_level(double level)
{
    struct number_text out = real_format(level);

    if (level > INT32_MAX && !strpbrk(out.text, ".e"))
        memcpy(out.text + strlen(out.text), ".0", sizeof ".0");
    return out;
}

#define APPEND(out, ...)                                                                           \
    snprintf((out).text + strlen((out).text), sizeof(out).text - strlen((out).text), __VA_ARGS__)

/* The keys for the monitor's group, with a space before each. It is empty if there are none. */
static struct setting_text spell_settings(const struct evidence *evidence,
                                          const struct suggestion *found)
{
    struct setting_text line = {""};
    struct {
        char text[sizeof line.text - sizeof " signals = { };"];
    } named = {""};

    for (size_t index = 0; index < evidence->signal_count; index++) {
        const struct evidence_signal *signal = &evidence->signals[index];

        if (found[index].refusal)
            continue;
        const struct number_text busy = spell_level(found[index].busy);
        if (strcmp(signal->name, "signal") != 0)
            APPEND(named, " %s = { busy = %s; };", signal->name, busy.text);
        else
            APPEND(line, " busy = %s;", busy.text);
    }
    if (*named.text)
        APPEND(line, " signals = {%s };", named.text);
    return line;
}

static void write_sentences(struct tidegate_writer *out, const char *key,
                            const struct sentences *sentences)
{
    tidegate_write_array(out, key);
    for (size_t index = 0; index < sentences->count; index++)
        tidegate_write_text(out, NULL, sentences->texts[index]);
    tidegate_write_end(out);
}

static void write_signal(struct tidegate_writer *out, const struct evidence_signal *signal,
                         const struct suggestion *found)
{
    struct sentences why = {0};
    struct sentences warnings = {0};

    suggestion_explain(found, &why, &warnings);
    tidegate_write_object(out, signal->name);
    tidegate_write_reading(out, "busy", (struct tidegate_reading){!found->refusal, found->busy});
    tidegate_write_reading(out, "current", signal->busy);
    tidegate_write_text(out, "refusal", refusal_name(found->refusal));
    tidegate_write_reading(out, "peak", (struct tidegate_reading){found->peak > 0, found->peak});
    tidegate_write_object(out, "minutes");
    tidegate_write_integer(out, "read", (int64_t)found->read);
    tidegate_write_integer(out, "used", (int64_t)found->used);
    tidegate_write_integer(out, "with_job", (int64_t)found->with_job);
    tidegate_write_integer(out, "stopped", (int64_t)found->stopped);
    tidegate_write_integer(out, "zero", (int64_t)found->zero);
    tidegate_write_integer(out, "outages", (int64_t)found->outages);
    tidegate_write_end(out);
    write_sentences(out, "why", &why);
    write_sentences(out, "warnings", &warnings);
    tidegate_write_end(out);
}

static int print_json(const struct evidence *evidence, const struct suggestion *found,
                      const struct sentences *notes)
{
    const struct setting_text line = spell_settings(evidence, found);
    struct tidegate_writer *out = tidegate_writer_open();
    size_t count = evidence->minute_count;

    if (!out)
        return command_fail(EXIT_REFUSED, "out of memory");
    tidegate_write_text(out, "line", *line.text ? line.text + 1 : NULL);
    tidegate_write_optional(out, "from", count ? evidence->minutes->at : TIDEGATE_NONE);
    tidegate_write_optional(out, "to", count ? evidence->minutes[count - 1].at : TIDEGATE_NONE);
    tidegate_write_object(out, "signals");
    for (size_t index = 0; index < evidence->signal_count; index++)
        write_signal(out, &evidence->signals[index], &found[index]);
    tidegate_write_end(out);
    write_sentences(out, "notes", notes);
    int code = command_print_json(out);
    tidegate_writer_close(out);
    return code;
}

static void print_sentences(const char *prefix, const struct sentences *sentences)
{
    for (size_t index = 0; index < sentences->count; index++)
        print_line("%s%s", prefix, sentences->texts[index]);
}

static void print_signal(const struct evidence_signal *signal, const struct suggestion *found)
{
    struct sentences why = {0};
    struct sentences warnings = {0};
    char current[64] = "";

    suggestion_explain(found, &why, &warnings);
    if (signal->busy.known)
        snprintf(current, sizeof current, " (busy is now %s)",
                 real_format(signal->busy.value).text);
    print_line("%s: %s%s%s", signal->name, found->refusal ? "no suggestion" : "set busy to ",
               found->refusal ? "" : real_format(found->busy).text, current);
    print_sentences("  ", &why);
    print_sentences("  Warning: ", &warnings);
    putchar('\n');
}

static void print_text(const struct evidence *evidence, const struct suggestion *found,
                       const struct sentences *notes)
{
    const struct setting_text line = spell_settings(evidence, found);
    size_t count = evidence->minute_count;

    for (size_t index = 0; index < evidence->signal_count; index++)
        print_signal(&evidence->signals[index], &found[index]);
    if (count)
        print_line("The readings run from %.16s to %.16s UTC.",
                   timestamp(evidence->minutes->at).text,
                   timestamp(evidence->minutes[count - 1].at).text);
    print_sentences("", notes);
    if (!*line.text)
        return;
    puts("Lower busy if clients already suffer at the peak. Put this in the monitor, and keep its "
         "other keys:\n");
    print_line(" %s", line.text);
}

int report_suggestions(const struct evidence *evidence, const struct sentences *notes, bool as_json)
{
    struct suggestion found[TIDEGATE_SIGNALS_MAX + 1];
    size_t refusals = 0;
    int code = EXIT_OK;

    for (size_t index = 0; index < evidence->signal_count; index++) {
        if (!suggest_busy(evidence, index, &found[index]))
            return command_fail(EXIT_REFUSED, "out of memory");
        refusals += found[index].refusal != REFUSAL_NONE;
    }
    if (as_json)
        code = print_json(evidence, found, notes);
    else
        print_text(evidence, found, notes);
    if (code || !refusals)
        return code;
    fflush(stdout);
    if (refusals == evidence->signal_count)
        return command_fail(EXIT_REFUSED, "these readings cannot show what busy should be");
    return command_fail(EXIT_ATTENTION, "there is no suggestion for %zu of the %zu signals",
                        refusals, evidence->signal_count);
}
