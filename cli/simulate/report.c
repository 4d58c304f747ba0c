#include "simulate/report.h"

#include "output/table.h"
#include "util/number.h"
#include "util/text.h"

#include <inttypes.h>

static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<style>\n"
    ":root{color-scheme:light dark;--page:#fff;--ink:#1c2128;--soft:#59636e;--rule:#dde1e6;"
    "--c0:#0b63c5;--c1:#d2600a;--c2:#7d8792;--busy:#c4162a}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#14171c;--ink:#e4e8ee;--soft:#9ba5b1;"
    "--rule:#303741;--c0:#5aabff;--c1:#ffa44f;--c2:#8c96a3;--busy:#ff6b7a}}\n"
    "body{max-width:60rem;margin:2rem auto;padding:0 1rem;background:var(--page);"
    "color:var(--ink);font:15px/1.5 system-ui,sans-serif}\n"
    "h1,p,span{overflow-wrap:anywhere}h1{font-size:1.5rem}div{overflow-x:auto}\n"
    ".caveat{border-left:4px solid var(--soft);padding-left:.8rem}\n"
    "table{border-collapse:collapse;width:100%}thead{font-size:.8rem;color:var(--soft)}\n"
    "th,td{padding:.4rem .6rem;border-bottom:1px solid var(--rule);text-align:right}\n"
    "th:first-child{text-align:left}figure{margin:1.8rem 0}span{margin-left:1rem}\n"
    "i{display:inline-block;width:1.1rem;margin-right:.4rem;vertical-align:middle;"
    "border-top:3px solid}i.busy{border-top:2px dashed}\n"
    ".c0{color:var(--c0)}.c1{color:var(--c1)}.c2{color:var(--c2)}.grid{color:var(--rule)}\n"
    ".busy{color:var(--busy);stroke-dasharray:6 4}svg{min-width:40rem}\n"
    "path{fill:none;stroke:currentColor}text{fill:var(--soft);font-size:12px}\n"
    ".mean{stroke-width:1.5;stroke-linejoin:round;stroke-linecap:round}\n"
    ".range{stroke-width:2;opacity:.25}footer{color:var(--soft);font-size:.85rem}\n</style>\n";

struct sentence {
    char text[2048];
};

static struct sentence headline(const struct simulation *simulation)
{
    struct sentence out;

    snprintf(
        out.text, sizeof out.text, "%" PRId64 " ticks over %s, %s", simulation->candidates->ticks,
        duration_round(simulation->axis.end - simulation->axis.start).text, simulation->subject);
    return out;
}

static struct number_text figure_text(const struct figure *figure, size_t candidate)
{
    double value = figure->values[candidate];
    struct number_text out;

    if (figure->is_share)
        snprintf(out.text, sizeof out.text, "%.1f%%", 100 * value);
    else
        snprintf(out.text, sizeof out.text, "%.*f", value < 100, value);
    return out;
}

int report_text(const struct simulation *simulation)
{
    const char *path = simulation->arguments->options[SIMULATION_REPORT];
    struct table table = {{"POLICY"}};

    print_line("%s: %s", simulation->candidates->name, headline(simulation).text);
    for (size_t figure = 0; figure < simulation->figure_count; figure++)
        table.headings[figure + 1] = simulation->figures[figure].heading;
    for (size_t index = 0; index < simulation->candidate_count; index++) {
        table_add(&table, simulation->candidates[index].label);
        for (size_t figure = 0; figure < simulation->figure_count; figure++)
            table_add(&table, figure_text(&simulation->figures[figure], index).text);
    }
    table_print_apart(&table);
    putchar('\n');
    for (size_t index = 0; index < simulation->note_count; index++)
        print_line("%s", simulation->notes[index]);
    print_line("%s", simulation->caveat);
    if (path)
        print_line("The report is in %s.", path);
    return EXIT_OK;
}

/* A file's name need not be UTF-8. */
static void reply_printable(struct tidegate_writer *out, const char *key, const char *text)
{
    struct sentence printable;

    text_printable(printable.text, sizeof printable.text, text);
    tidegate_write_text(out, key, printable.text);
}

static void reply_candidate(struct tidegate_writer *out, const struct simulation *simulation,
                            size_t index)
{
    const struct candidate *candidate = &simulation->candidates[index];

    tidegate_write_object(out, NULL);
    reply_printable(out, "label", candidate->label);
    tidegate_write_text(out, "plugin", candidate->status.plugin);
    tidegate_write_text(out, "version", candidate->status.version);
    for (size_t figure = 0; figure < simulation->figure_count; figure++)
        tidegate_write_reading(
            out, simulation->figures[figure].key,
            (struct tidegate_reading){true, simulation->figures[figure].values[index]});
    tidegate_write_integer(out, "last_limit", candidate->limit);
    tidegate_write_object(out, "actions");
    for (uint32_t action = 0; action <= TIDEGATE_STOP; action++)
        if (candidate->actions[action])
            tidegate_write_integer(out, tidegate_action_name(action), candidate->actions[action]);
    tidegate_write_end(out);
    tidegate_write_end(out);
}

int report_json(const struct simulation *simulation)
{
    struct tidegate_writer *out = tidegate_writer_open();

    if (!out)
        return command_fail(EXIT_REFUSED, "out of memory");
    tidegate_write_text(out, "monitor", simulation->candidates->name);
    reply_printable(out, "subject", simulation->subject);
    tidegate_write_integer(out, "ticks", simulation->candidates->ticks);
    tidegate_write_integer(out, "start", simulation->axis.start);
    tidegate_write_integer(out, "end", simulation->axis.end);
    tidegate_write_array(out, "policies");
    for (size_t index = 0; index < simulation->candidate_count; index++)
        reply_candidate(out, simulation, index);
    tidegate_write_end(out);
    tidegate_write_array(out, "notes");
    for (size_t index = 0; index < simulation->note_count; index++)
        reply_printable(out, NULL, simulation->notes[index]);
    tidegate_write_end(out);
    tidegate_write_text(out, "caveat", simulation->caveat);
    int code = command_print_json(out);
    tidegate_writer_close(out);
    return code;
}

static void write_between(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    html_write_text(out, text);
    fputs(after, out);
}

static void write_table(FILE *out, const struct simulation *simulation)
{
    fputs("<div><table>\n<thead><tr><th>POLICY</th>", out);
    for (size_t figure = 0; figure < simulation->figure_count; figure++)
        write_between(out, "<th>", simulation->figures[figure].heading, "</th>");
    fputs("</tr></thead>\n", out);
    for (size_t index = 0; index < simulation->candidate_count; index++) {
        fprintf(out, "<tr><th><i class=\"c%zu\"></i>", index);
        write_between(out, "", simulation->candidates[index].label, "</th>");
        for (size_t figure = 0; figure < simulation->figure_count; figure++)
            write_between(out, "<td>", figure_text(&simulation->figures[figure], index).text,
                          "</td>");
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

static void write_page(FILE *out, const struct simulation *simulation)
{
    char title[256];

    snprintf(title, sizeof title, "tidegate %s: %s", simulation->arguments->command->name,
             simulation->candidates->name);
    fputs(page_head, out);
    write_between(out, "<title>", title, "</title>\n");
    write_between(out, "<h1>", title, "</h1>\n");
    write_between(out, "<p>", headline(simulation).text, ".</p>\n");
    write_between(out, "<p class=\"caveat\">", simulation->caveat, "</p>\n");
    write_table(out, simulation);
    for (size_t index = 0; index < simulation->note_count; index++)
        write_between(out, "<p>", simulation->notes[index], "</p>\n");
    for (size_t index = 0; index < CHART_COUNT; index++)
        if (simulation->charts[index].title)
            chart_write(out, &simulation->charts[index], &simulation->axis);
    fputs("<footer><p>Time runs from the first tick. A line is the mean of each slice of time, and "
          "its shade is the range.</p>\n",
          out);
    for (size_t figure = 0; figure < simulation->figure_count; figure++) {
        write_between(out, "<b>", simulation->figures[figure].heading, "</b> ");
        write_between(out, "", simulation->figures[figure].meaning, "<br>\n");
    }
    fputs("</footer>\n</html>\n", out);
}

int report_html(const struct simulation *simulation, const char *path)
{
    FILE *out = fopen(path, "we");

    if (out) {
        write_page(out, simulation);
        bool failed = ferror(out);
        if (!fclose(out) && !failed)
            return EXIT_OK;
    }
    return command_fail(EXIT_REFUSED, "cannot write %s: %m", path);
}
