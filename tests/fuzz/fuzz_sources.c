/* An input is what every source reads, with a form feed between one read and the next. Each read
 * gives a usable number, or says why not. */
#include "fuzz.h"
#include "serve/settings.h"
#include "stand_ins.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#define READING "./reading"
#define PAGE "prometheus = \"http://127.0.0.1/\"; "

enum {
    READS_MAX = 4
};

static const char config[] =
    "monitors = { m = {}; };"
    "serve = { monitors = { m = {"
    "  signal = { file = \"" READING "\"; };"
    "  override = { pressure = \"" READING "\"; };"
    "  used = { pressure = \"" READING "\"; stall = \"full\"; };"
    "  demand = { command = [\"none\"]; scale = 1000; };"
    "  remaining = { command = [\"none\"]; rate = true; };"
    "  quota_use = { " PAGE "query = \"lag\"; idle = 0; };"
    "  signals = {"
    "    one = { " PAGE "metric = \"lag\"; };"
    "    rest = { " PAGE "metric = \"delay|lag\"; combine = \"sum\";"
    "             labels = { db = \"!=a|b\"; path = \"\"; }; };"
    "    some = { " PAGE "metric = \"lag\"; combine = \"max\";"
    "             labels = { db = \"a\"; path = \"\\\\\\n\\\"\"; }; };"
    "    rate = { " PAGE "metric = \"t_count\"; combine = \"sum\"; rate = true; };"
    "    mean = { " PAGE "metric = \"t_sum\"; combine = \"sum\"; per = \"t_count\"; };"
    "    idle = { " PAGE "metric = \"t_sum\"; labels = { db = \"a\"; }; per = \"t_count\";"
    "             idle = 0; scale = 1000; };"
    "    query = { " PAGE "query = \"lag\"; combine = \"sum\"; scale = 1000; };"
    "}; }; }; };";

static struct serve_plan plan;
static int reading_file;

static int prepare_serve(void *context, struct tidegate_prepare *prepare)
{
    (void)context;
    return serve_plan_prepare(prepare, CONFIG_NAME, NULL, &plan);
}

static void start(void)
{
    static const struct tidegate_host_group group = {.size = sizeof group,
                                                     .name = SERVE_GROUP,
                                                     .settings = serve_settings,
                                                     .prepare = prepare_serve};
    struct tidegate_error error;

    stand_ins.config = span_of(config);
    tidegate_close(open_library((struct tidegate_options){.host_group = &group}, &error));
    require(!error.code, error.message);
    reading_file = open(READING, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static void publish(struct span output)
{
    stand_ins.output = output;
    require(pwrite(reading_file, output.bytes, output.length, 0) == (ssize_t)output.length &&
                !ftruncate(reading_file, (off_t)output.length),
            "cannot write " READING);
}

static void read_once(struct source *source)
{
    static const struct source_terms terms = {
        .stale_after = INT64_MAX, .stop_at = {true, 60}, .partial_from = {true, 5}};
    const struct tidegate_value *const *keys = source->keys;
    bool is_counter =
        source->kind == SOURCE_PRESSURE || keys[SOURCE_RATE]->integer || keys[SOURCE_PER]->text;
    struct tidegate_error cause;
    struct tidegate_reading reading = source_read(source, &terms, &plan.jobs->cancelled, &cause);

    if (reading.known)
        require(isfinite(reading.value) && reading.value >= 0, "a reading is unusable");
    if (cause.code) {
        require_message(cause.message);
        require(!reading.known || reading.value >= terms.partial_from.value, cause.message);
    } else {
        require(reading.known || is_counter, "a missing reading has no cause");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span rest = {(const char *)data, size};

    if (!plan.jobs)
        start();
    struct job *job = plan.jobs;
    for (size_t index = 0; index < job->source_count; index++)
        source_forget(&job->sources[index].source);
    for (int reads = 0; reads < READS_MAX && (!reads || rest.length); reads++) {
        publish(span_take(&rest, '\f'));
        for (size_t index = 0; index < job->source_count; index++)
            read_once(&job->sources[index].source);
    }
    return 0;
}
