/* Files that libconfig alone would misread, hang on or die on. */
#include "support/test.h"

#include <locale.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

TEST(an_include_is_refused_even_of_a_directory)
{
    start(MONITOR(""));
    write_file("other.conf", MONITOR(""));
    expect_refusal("@include \"other.conf\"\n", "test.conf:1: @include is not supported");
    expect_refusal(MONITOR("") "  @include \".\"\n", "test.conf:2: @include is not supported");
    reload("# @include \".\"\n/*\n@include \".\"\n*/ other = { a = \"@include\"; };" MONITOR(""));
}

TEST(a_path_that_is_no_regular_file_is_refused_without_blocking)
{
    start(MONITOR(""));
    assert_int_equal(unlink(CONFIG_FILE), 0);
    expect_refusal(NULL, "test.conf: cannot open it: No such file");
    assert_int_equal(mkfifo(CONFIG_FILE, 0600), 0);
    expect_refusal(NULL, "test.conf: it is not a regular file");
    assert_int_equal(unlink(CONFIG_FILE), 0);
    assert_int_equal(mkdir(CONFIG_FILE, 0700), 0);
    expect_refusal(NULL, "test.conf: it is a directory");
}

static void expect_limit(const char *written, int64_t limit)
{
    reload(text("monitors = { m = { limit = %s; }; };", written));
    expect_pace(tick("m", 0, 0), "off", limit);
}

TEST(integers_are_never_wrapped)
{
    start(MONITOR(""));
    expect_limit("4294967297", 4294967297);
    expect_limit("3000000000L", 3000000000);
    expect_limit("0xFFFFFFFF", 4294967295);
    expect_limit("0x7fffffffffffffffLL", INT64_MAX);
    expect_limit("9223372036854775807", INT64_MAX);
    expect_refusal(MONITOR("limit = 9223372036854775808;"), "limit: 9223372036854775808 is out of");
    expect_refusal(MONITOR("limit = 18446744073709551617;"), "out of range");
    expect_refusal(MONITOR("limit = 0xFFFFFFFFFFFFFFFF;"), "out of range");
    expect_refusal(MONITOR("limit = 0x10000000000000001;"), "out of range");
    expect_refusal(MONITOR("limit = 010;"), "010 has a leading zero");
    expect_refusal(MONITOR("limit = 0x;"), "must be a whole number, not 0x");
}

TEST(whole_and_real_numbers_mix_but_are_never_rounded)
{
    start(MONITOR("busy = 70;"));
    expect_metric("monitor_busy_level{monitor='m'}", 70);
    expect_limit("50.0", 50);
    expect_limit("5e3", 5000);
    expect_limit("9007199254740993.0", 9007199254740993);
    expect_refusal(MONITOR("limit = 1.9;"), "must be a whole number, not 1.9");
    expect_refusal(MONITOR("busy = 9007199254740993;"), "cannot be held exactly");
    expect_refusal(MONITOR("busy = 1e999;"), "busy: 1e999 is out of range");
    expect_refusal(MONITOR("healthy = 1e-999;"), "out of range");
    expect_refusal(MONITOR("busy = nan;"), "must be a number, not nan");
    expect_refusal(MONITOR("busy = \"50\";"), "must be a number, not \"50\"");
}

TEST(files_from_any_editor_are_read_whole)
{
    const char *const files[] = {
        "\xEF\xBB\xBFmonitors = { m = { limit = 7; }; };",
        "# note\r\nmonitors = {\r\n m = { limit = 7; };\r\n};\r\n",
        "monitors = { m = { # note\r limit = 7; // note\r }; };\r",
        "monitors = { m = { limit = 7; }; }; # no newline",
        "monitors = { m = { limit = 7; }; }; // it's \"odd",
        "monitors : { m : { limit /* = 5 */ : 7 } } /**/",
    };

    for (size_t index = 0; index < COUNT_OF(files); index++) {
        start(files[index]);
        expect_pace(tick("m", 0, 0), "off", 7);
    }
}

TEST(a_refusal_names_the_line_however_lines_end)
{
    const char *const ends[] = {"\n", "\r\n", "\r"};

    start(MONITOR(""));
    for (size_t index = 0; index < COUNT_OF(ends); index++) {
        const char *above = text("# one%s/* two%s*/%s", ends[index], ends[index], ends[index]);

        expect_refusal(text("%soops = 1;", above), "test.conf:4: oops: unknown key");
        expect_refusal(text("%s a = = 1;", above), "test.conf:4: syntax error: a = = 1;");
        write_bytes(CONFIG_FILE, above, strlen(above) + 1);
        expect_refusal(NULL, "test.conf:4: the file holds a NUL");
    }
    expect_refusal(text("%soops = 1;", repeated("\n", 70000)), "test.conf:70001: oops");
    expect_refusal("\xEF\xBB\xBF a = = 1;", "test.conf:1: syntax error: a = = 1;");
}

TEST(nothing_makes_the_rest_of_a_file_vanish)
{
    static const char with_nul[] = MONITOR("") "\0plugin = \"other\";";

    start(MONITOR(""));
    expect_refusal("", "test.conf:1: the file defines no monitor, gate or router");
    expect_refusal("monitors = {};", "defines no monitor");
    expect_refusal(MONITOR("") "/* open\n\n", "test.conf:2: this /* comment is never closed");
    expect_refusal(MONITOR("") "/*/", "never closed");
    expect_refusal(MONITOR("") "\"\nplugin = \"x\";", "test.conf:2: a quote on this line");
    expect_refusal(MONITOR("") "plugin = \"x\\", "a quote on this line is never closed");
    expect_refusal(MONITOR("") "plugin = \"classic\\x00x\";", "may not hold a NUL");
    expect_refusal(MONITOR("") "other = {\n", "test.conf:2: this { is never closed");
    expect_refusal(MONITOR("") "};", "test.conf:2: this } closes nothing");
    write_bytes(CONFIG_FILE, with_nul, sizeof with_nul - 1);
    expect_refusal(NULL, "test.conf:2: the file holds a NUL");
}

TEST(common_slips_are_explained)
{
    start(MONITOR(""));
    expect_refusal("plugin = 'classic';", "double quotes, not single");
    expect_refusal("plugin = \xE2\x80\x9Cx\xE2\x80\x9D;", "a curly quote");
    expect_refusal("plugin = classic;", "must be text in double quotes, not classic");
    expect_refusal("plugin = ./mine.so;", "paths take double quotes");
    expect_refusal("plugin \"classic\";", "\"classic\" stands where no value can");
    expect_refusal("plugin = \"caf\xE9\";", "plugin: is not UTF-8");
    expect_refusal(MONITOR("observe = yes;"), "must be true or false, not yes");
    expect_refusal(MONITOR("smoothing = 5s;"), "must be a duration in quotes");
    expect_refusal(MONITOR("limit = 10,000;"), "a number takes no commas or spaces");
    expect_refusal(MONITOR("limit = 10 000;"), "a number takes no commas or spaces");
    expect_refusal(MONITOR("busy = 0,5;"), "a number takes no commas or spaces");
    expect_refusal("monitors = { \"my job\" = {}; };", "a name takes no quotes or spaces");
    expect_refusal("plugin = \"\";" MONITOR(""), "test.conf:1: plugin: is empty");
    expect_refusal("monitors = { 1st = {}; };", "1st stands where a name should");
}

static void *reload_file(void *result)
{
    *(int *)result = tidegate_reload(host.library, &host.error);
    return NULL;
}

static int reload_on_a_small_stack(const char *config)
{
    pthread_attr_t attributes;
    pthread_t thread;
    int result = -1;

    write_file(CONFIG_FILE, config);
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, MAX(128 << 10, PTHREAD_STACK_MIN)), 0);
    assert_int_equal(pthread_create(&thread, &attributes, reload_file, &result), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    return result;
}

static const char *nested(const char *opener, const char *closer, size_t depth)
{
    return text("other = { a = %s 1 %s };" MONITOR(""), repeated(opener, depth),
                repeated(closer, depth));
}

TEST(deep_nesting_cannot_overflow_a_small_stack)
{
    start(MONITOR(""));
    assert_int_equal(reload_on_a_small_stack(nested("{ a = ", "}", 15)), TIDEGATE_OK);
    assert_int_equal(reload_on_a_small_stack(nested("{ a = ", "}", 4000)), TIDEGATE_BAD_CONFIG);
    expect_text(host.error.message, "nest more than");
    assert_int_equal(reload_on_a_small_stack(nested("(", ")", 4000)), TIDEGATE_BAD_CONFIG);
    expect_text(host.error.message, "nest more than");
}

static void expect_next_name(void *context, const char *name)
{
    size_t *count = context;

    assert_string_equal(name, text("m%zu", (*count)++));
}

TEST(a_large_group_keeps_every_key_in_order_and_on_its_line)
{
    const char *const endings[] = {" = {};\n", "={}\n", ":{},\n"};

    start(MONITOR(""));
    for (size_t keys = 63; keys <= 130; keys++) {
        const char *group = numbered("m", endings[keys % COUNT_OF(endings)], keys);
        size_t count = 0;

        reload(text("monitors = {\n%s};", group));
        tidegate_each_instance(host.library, "monitors", expect_next_name, &count);
        assert_int_equal(count, keys);
        expect_refusal(text("monitors = {\n%slast = 1; };", group),
                       text("test.conf:%zu: monitors.last: must be a group", keys + 2));
        reload(text("%s" MONITOR(""), numbered("other", " = {}\n", keys)));
    }
}

TEST(a_key_is_refused_if_repeated_anywhere_in_a_large_group)
{
    start(MONITOR(""));
    for (size_t keys = 63; keys <= 130; keys++) {
        const char *group = numbered("m", " = {};\n", keys);
        const char *reason = text("test.conf:%zu: duplicate setting name", keys + 2);

        expect_refusal(text("monitors = {\n%sm0 = {}; };", group), reason);
        expect_refusal(text("monitors = {\n%sm%zu = {}; };", group, keys - 1), reason);
        expect_refusal(text(MONITOR("") "%sm0 = {};", group), reason);
    }
}

TEST(the_threads_locale_outlives_a_reload)
{
    locale_t own = newlocale(LC_ALL_MASK, "C.UTF-8", (locale_t)0);

    assert_non_null(own);
    uselocale(own);
    start(MONITOR("busy = 0.5;"));
    expect_text(describe(), "busy = 0.5;");
    expect_refusal("a = = 1;", "syntax error");
    assert_ptr_equal(uselocale(LC_GLOBAL_LOCALE), own);
    freelocale(own);
}

/* libconfig 1.5 leaks a string that it did not expect. */
static void refuse_misplaced_strings(int rounds, int repeats)
{
    const char *const files[] = {
        "\"x\"",          "a \"x\"",          "a = 1 \"x\"",      "a = 1; \"x\"",
        "a = 1, \"x\"",   "a = { \"x\" }",    "a = {} \"x\"",     "a = ( 1 \"x\" )",
        "a = (() \"x\")", "a = [ 1, \"x\" ]", "a = [true \"x\"]", "a = \"x\" = \"y\"",
    };

    for (int round = 0; round < rounds; round++) {
        for (size_t index = 0; index < COUNT_OF(files) * (size_t)repeats; index++) {
            const char *file = files[index / (size_t)repeats];
            assert_int_equal(tidegate_reload_bytes(host.library, file, strlen(file), NULL),
                             TIDEGATE_BAD_CONFIG);
        }
    }
}

TEST(syntax_errors_leak_nothing_whether_or_not_the_bytes_change)
{
    start(MONITOR(""));
    refuse_misplaced_strings(20, 2);
    size_t before = heap_in_use();
    refuse_misplaced_strings(1, 200);
    refuse_misplaced_strings(200, 1);
    assert_in_range(heap_in_use(), 0, before + 4096);
}

TEST(the_same_bad_bytes_get_the_same_answer_until_they_are_mended)
{
    start(MONITOR(""));
    expect_refusal("\na = = 1;", "test.conf:2: syntax error");
    expect_refusal(NULL, "test.conf:2: syntax error");
    reload(MONITOR(""));
    expect_refusal("\na = = 1;", "test.conf:2: syntax error");
}

TEST(any_run_of_tokens_is_accepted_or_refused_with_a_line)
{
    const char *const tokens[] = {"a ", "b ",     "= ",    "= ", "; ", ", ", "{ ",
                                  "} ", "( ",     ") ",    "[ ", "] ", "1 ", "\n",
                                  "#",  "\"x\" ", "true ", "\"", "/*", "*/"};

    start(CLASSIC_MONITOR(""));
    for (int round = 0; round < 4000; round++) {
        char file[256] = CLASSIC_MONITOR("") "other = { ";
        size_t length = strlen(file);

        for (int64_t left = random_between(0, 8); left >= 0; left--)
            length += (size_t)snprintf(file + length, sizeof file - length, "%s",
                                       left ? tokens[random_bits() % COUNT_OF(tokens)] : "}");
        if (tidegate_reload_bytes(host.library, file, length, &host.error))
            assert_memory_equal(host.error.message, "test.conf:", strlen("test.conf:"));
        expect_pace(tick("m", 0, 10), "hold", 10000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(an_include_is_refused_even_of_a_directory),
        RUN_TEST(a_path_that_is_no_regular_file_is_refused_without_blocking),
        RUN_TEST(integers_are_never_wrapped),
        RUN_TEST(whole_and_real_numbers_mix_but_are_never_rounded),
        RUN_TEST(files_from_any_editor_are_read_whole),
        RUN_TEST(a_refusal_names_the_line_however_lines_end),
        RUN_TEST(nothing_makes_the_rest_of_a_file_vanish),
        RUN_TEST(common_slips_are_explained),
        RUN_TEST(deep_nesting_cannot_overflow_a_small_stack),
        RUN_TEST(a_large_group_keeps_every_key_in_order_and_on_its_line),
        RUN_TEST(a_key_is_refused_if_repeated_anywhere_in_a_large_group),
        RUN_TEST(the_threads_locale_outlives_a_reload),
        RUN_TEST(syntax_errors_leak_nothing_whether_or_not_the_bytes_change),
        RUN_TEST(the_same_bad_bytes_get_the_same_answer_until_they_are_mended),
        RUN_TEST(any_run_of_tokens_is_accepted_or_refused_with_a_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
