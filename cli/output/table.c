#include "output/table.h"

#include "command.h"
#include "util/number.h"
#include "util/text.h"

#include <libsmartcols.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>

enum {
    LINE_BYTES_MAX = 8192
};

/* A table that lacked a cell would mislead, so the command ends instead. */
static void require_memory(bool has_memory)
{
    if (!has_memory)
        exit(command_fail(EXIT_REFUSED, "out of memory"));
}

static void start(struct table *table)
{
    table->rows = scols_new_table();
    require_memory(table->rows && !scols_table_set_column_separator(table->rows, "  "));
    /* So that no cell is cut or wrapped to fit a terminal. */
    scols_table_set_termforce(table->rows, SCOLS_TERMFORCE_NEVER);
    for (const char **heading = table->headings; *heading; heading++)
        require_memory(scols_table_new_column(table->rows, *heading, 0, 0));
}

void table_add(struct table *table, const char *text)
{
    char printable[LINE_BYTES_MAX];

    if (!table->rows)
        start(table);
    size_t column = table->cell_count++ % scols_table_get_ncols(table->rows);
    if (!column)
        table->last_row = scols_table_new_line(table->rows, NULL);
    text_printable(printable, sizeof printable, text ? text : "-");
    require_memory(table->last_row && !scols_line_set_data(table->last_row, column, printable));
}

void table_add_number(struct table *table, const char *text)
{
    double value = 0;

    if (text && real_parse(text, &value) == NUMBER_OK)
        table_add(table, real_round(value).text);
    else
        table_add(table, text);
}

/* Cells are UTF-8 whatever the user's locale is, so their widths are measured in C.UTF-8. On a
 * system that lacks it, libsmartcols escapes all but ASCII, which keeps the columns aligned too. */
void table_print(struct table *table)
{
    if (!table->rows)
        return;
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);

    scols_table_enable_noencoding(table->rows, utf8 != NULL);
    require_memory(!scols_print_table(table->rows));
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    table_free(table);
}

void table_free(struct table *table)
{
    scols_unref_table(table->rows);
    table->rows = NULL;
}

void table_print_apart(struct table *table)
{
    if (table->rows)
        putchar('\n');
    table_print(table);
}

void print_line(const char *format, ...)
{
    char raw[LINE_BYTES_MAX];
    char printable[LINE_BYTES_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_printable(printable, sizeof printable, raw);
    puts(printable);
}
