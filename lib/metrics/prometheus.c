/* Samples in the Prometheus text format. */
#include "util/number.h"
#include "util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tidegate/host/metrics.h>

struct exposition {
    FILE *out;
    const struct tidegate_metric *metric; /* the one whose heading was written last */
};

static void write_escaped(FILE *out, const char *text, const char *special)
{
    for (;;) {
        size_t plain = strcspn(text, special);

        fwrite_unlocked(text, 1, plain, out);
        text += plain;
        if (!*text)
            return;
        fprintf(out, "\\%c", *text == '\n' ? 'n' : *text);
        text++;
    }
}

static void write_value(FILE *out, double value)
{
    if (isnan(value))
        fputs_unlocked("NaN", out);
    else if (isinf(value))
        fputs_unlocked(value > 0 ? "+Inf" : "-Inf", out);
    else
        fputs_unlocked(real_format(value).text, out);
}

static void write_sample(void *context, const struct tidegate_sample *sample)
{
    struct exposition *exposition = context;
    const struct tidegate_metric *metric = sample->metric;
    FILE *out = exposition->out;

    if (exposition->metric != metric) {
        exposition->metric = metric;
        fprintf(out, "# HELP %s ", metric->name);
        write_escaped(out, metric->help, "\\\n");
        fprintf(out, "\n# TYPE %s %s\n", metric->name,
                metric->type == TIDEGATE_COUNTER ? "counter" : "gauge");
    }
    fputs_unlocked(metric->name, out);
    for (size_t index = 0; index < sample->label_count; index++) {
        fputc_unlocked(index ? ',' : '{', out);
        fputs_unlocked(sample->labels[index].name, out);
        fputs_unlocked("=\"", out);
        write_escaped(out, sample->labels[index].value, "\\\n\"");
        fputc_unlocked('"', out);
    }
    fputs_unlocked(sample->label_count ? "} " : " ", out);
    write_value(out, sample->value);
    fputc_unlocked('\n', out);
}

char *tidegate_metrics_text(struct tidegate *library)
{
    struct text_stream stream;

    if (!text_stream_open(&stream))
        return NULL;
    struct exposition exposition = {.out = stream.file};
    int result = tidegate_each_sample(library, write_sample, &exposition);
    char *text = text_stream_finish(&stream);
    if (result == TIDEGATE_OK)
        return text;
    free(text);
    return NULL;
}
