#include "output/table.h"

#include "util/number.h"
#include "util/text.h"

#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

enum {
    LINE_BYTES_MAX = 8192
};

struct table_cell {
    struct table_cell *next;
    char text[];
};

void table_add(struct table *table, const char *text)
{
    char printable[LINE_BYTES_MAX];

    text_printable(printable, sizeof printable, text ? text : "-");
    size_t size = strlen(printable) + 1;
    struct table_cell *cell = arena_allocate(&table->arena, sizeof *cell + size);
    if (!cell)
        return;
    memcpy(cell->text, printable, size);
    *(table->last ? &table->last->next : &table->first) = cell;
    table->last = cell;
}

void table_add_number(struct table *table, const char *text)
{
    double value = 0;

    if (text && real_parse(text, &value) == NUMBER_OK)
        table_add(table, real_round(value).text);
    else
        table_add(table, text);
}

static void print_cell(const char *text, int width, bool ends_row)
{
    if (ends_row)
        puts(text);
    else
        printf("%-*s  ", width, text);
}

void table_print(struct table *table)
{
    int widths[TABLE_COLUMNS_MAX] = {0};
    size_t columns = 0;
    size_t position = 0;

    for (; table->headings[columns]; columns++)
        widths[columns] = (int)strlen(table->headings[columns]);
    for (const struct table_cell *cell = table->first; cell; cell = cell->next) {
        widths[position] = MAX(widths[position], (int)strlen(cell->text));
        position = position + 1 == columns ? 0 : position + 1;
    }
    for (size_t column = 0; table->first && column < columns; column++)
        print_cell(table->headings[column], widths[column], column + 1 == columns);
    position = 0;
    for (const struct table_cell *cell = table->first; cell; cell = cell->next) {
        print_cell(cell->text, widths[position], position + 1 == columns);
        position = position + 1 == columns ? 0 : position + 1;
    }
    arena_free(&table->arena);
}

void table_print_apart(struct table *table)
{
    if (table->first)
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
