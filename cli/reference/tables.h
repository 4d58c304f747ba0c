/* Declarations as Markdown tables. */
#ifndef CLI_REFERENCE_TABLES_H
#define CLI_REFERENCE_TABLES_H

#include <stdio.h>
#include <tidegate/metric.h>
#include <tidegate/settings.h>

#define SETTINGS_HEADER "| key | takes | default | meaning |\n|---|---|---|---|\n"
#define METRICS_HEADER "| metric | type | meaning |\n|---|---|---|\n"

/* Each writes rows with no header, and accepts a NULL table. Nested keys get a row each. */
void write_setting_rows(FILE *, const struct tidegate_setting *table);
/* `policy` is NULL for metrics that have their full names. */
void write_metric_rows(FILE *, const struct tidegate_metric *table, const char *policy);

#endif
