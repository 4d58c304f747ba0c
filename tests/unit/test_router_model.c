/* Random rule sets against a naive matcher, for answers and for warnings. */
#include "support/gates.h"
#include "support/routers.h"
#include "support/test.h"
#include "util/text.h"

enum {
    RULES_MAX = 4000,
    VALUE_MAX = 96,
    CUTOVERS = 2,
    /* With the default, no more warnings than are logged. */
    LINTED_RULES_MAX = 19,
};

/* NULL stands for no condition. */
struct naive_rule {
    const char *equals[ROUTE_ATTRIBUTES];
    const char *prefix[ROUTE_ATTRIBUTES];
    const char *by;
    unsigned after; /* a bit for each cut-over */
};

static struct naive_rule rules[RULES_MAX];
static size_t rule_count;

static bool starts_with(struct tidegate_text value, const char *prefix)
{
    return value.length && value.length >= strlen(prefix) &&
           !memcmp(value.bytes, prefix, strlen(prefix));
}

static bool holds(const struct naive_rule *rule, const struct tidegate_text *values,
                  unsigned committed)
{
    for (size_t each = 0; each < ROUTE_ATTRIBUTES; each++) {
        const char *equals = rule->equals[each];

        if (equals && (values[each].length != strlen(equals) || !starts_with(values[each], equals)))
            return false;
        if (rule->prefix[each] && !starts_with(values[each], rule->prefix[each]))
            return false;
        if (rule->by == route_attributes[each] && !values[each].length)
            return false;
    }
    return !(rule->after & ~committed);
}

/* Gives `rule_count` for the default. */
static size_t first_holding(const struct tidegate_text *values, unsigned committed)
{
    size_t index = 0;

    while (index < rule_count && !holds(&rules[index], values, committed))
        index++;
    return index;
}

static void write_conditions(FILE *file, const char *key, const char *const *texts)
{
    fprintf(file, "%s = {", key);
    for (size_t each = 0; each < ROUTE_ATTRIBUTES; each++)
        if (texts[each])
            fprintf(file, "%s = \"%s\";", route_attributes[each], texts[each]);
    fputs("};", file);
}

/* The first rule is on line 2, and the default follows the last. */
static void load_rules(void)
{
    struct text_stream stream;

    assert_true(text_stream_open(&stream));
    fputs("state_dir = \"state\"; routers = { r = {" A_AND_B "rules = (", stream.file);
    for (const struct naive_rule *rule = rules; rule < rules + rule_count; rule++) {
        fputs(rule == rules ? "\n{" : ",\n{", stream.file);
        write_conditions(stream.file, "equals", rule->equals);
        write_conditions(stream.file, "prefix", rule->prefix);
        if (rule->after)
            fprintf(stream.file, "after = { gate = \"g\"; id = \"%u\"; };", rule->after);
        if (rule->by)
            fprintf(stream.file, "split = { b = 1; }; by = \"%s\"; }", rule->by);
        else
            fputs("to = \"b\"; }", stream.file);
    }
    fputs(");\ndefault = \"a\"; }; };" CUTOVER(""), stream.file);
    *host.log = '\0';
    reload(keep(text_stream_finish(&stream)));
}

static void start_with_no_store(void)
{
    host.options.ignore_state_dir = true;
    start_router("state_dir = \"state\";" CUTOVER(""));
}

static const struct naive_rule *any_rule(size_t count)
{
    return &rules[random_between(0, (int64_t)count - 1)];
}

/* Often it extends an earlier text, so that prefixes nest deeply. */
static const char *random_text(size_t made, size_t attribute)
{
    static const char *const pieces[] = {"a", "b", "c", "/", "é", "0123456", "segment://tenant/"};
    const char *result = made && !one_in(4) ? any_rule(made)->prefix[attribute] : NULL;

    if (!result || strlen(result) > VALUE_MAX / 2)
        result = "";
    for (int64_t count = one_in(50) ? 0 : random_between(1, 2); count > 0; count--)
        result = text("%s%s", result, pieces[random_bits() % COUNT_OF(pieces)]);
    return result;
}

static void make_rules(size_t count, const char *(*make_text)(size_t, size_t), size_t attributes)
{
    int64_t sparseness = random_between(2, 5);

    for (rule_count = 0; rule_count < count; rule_count++) {
        struct naive_rule rule = {.after = one_in(8) ? 1U << random_bits() % CUTOVERS : 0};
        bool is_bare = true;

        /* A rule with no condition hides all later ones, so it must be rare. */
        do {
            for (size_t each = 0; each < attributes; each++) {
                rule.equals[each] = one_in(sparseness + 1) ? make_text(rule_count, each) : NULL;
                rule.prefix[each] = one_in(sparseness) ? make_text(rule_count, each) : NULL;
                is_bare &= !rule.equals[each] && !rule.prefix[each];
            }
        } while (is_bare && !one_in(4 * (int64_t)count));
        rule.by = one_in(8) ? route_attributes[random_bits() % attributes] : NULL;
        rules[rule_count] = rule;
    }
}

/* It meets the rule or just misses it. The block is exact, so that a sanitizer sees an overrun. */
static struct tidegate_text random_value(const struct naive_rule *rule, size_t attribute)
{
    static const char odd_bytes[] = {'\0', '\xFF', 'a', '/'};
    const char *wanted =
        rule->equals[attribute] ? rule->equals[attribute] : rule->prefix[attribute];

    if (wanted ? one_in(20) : !one_in(4))
        return (struct tidegate_text){0};
    wanted = wanted ? wanted : "";
    size_t whole = strlen(wanted);
    size_t length = one_in(4) ? (size_t)random_between(0, (int64_t)whole + 20) : whole;
    char *bytes = malloc(length ? length : 1);
    if (!bytes)
        fail_test("no memory");
    for (size_t at = 0; at < length; at++)
        bytes[at] = *(at < whole ? &wanted[at] : &odd_bytes[random_bits() % COUNT_OF(odd_bytes)]);
    if (length && one_in(6))
        bytes[random_bits() % length] = (char)random_bits();
    return (struct tidegate_text){bytes, length};
}

/* Gives the rule that won. */
static size_t compare_one_request(unsigned committed)
{
    const struct naive_rule *aim = any_rule(rule_count ? rule_count : 1);
    struct tidegate_text values[ROUTE_ATTRIBUTES];

    for (size_t each = 0; each < ROUTE_ATTRIBUTES; each++)
        values[each] = random_value(aim, each);
    size_t expected = first_holding(values, committed);
    routing.by_name = one_in(4);
    assert_int_equal(try_route_values(values, NULL), TIDEGATE_OK);
    assert_int_equal(routing.answer.line, expected + 2);
    assert_string_equal(answer_text(), expected < rule_count ? "send b" : "send a");
    for (size_t each = 0; each < ROUTE_ATTRIBUTES; each++)
        free((char *)values[each].bytes);
    return expected;
}

TEST(answers_agree_with_a_naive_matcher)
{
    static const size_t sizes[] = {0, 1, 2, 5, 8, 12, 15, 16, 50, 200, 1000};
    size_t late_wins = 0;
    size_t defaults = 0;

    start_with_no_store();
    ask_lagging("1", 0, 0);
    for (size_t round = 0; round < 6 * COUNT_OF(sizes); round++) {
        make_rules(round % 40 ? sizes[round % COUNT_OF(sizes)] : RULES_MAX, random_text,
                   (size_t)random_between(1, ROUTE_ATTRIBUTES));
        load_rules();
        for (int request = 0; request < 1000; request++) {
            size_t winner = compare_one_request(1);
            defaults += winner == rule_count;
            late_wins += winner < rule_count && winner > 50;
        }
    }
    print_message("%zu went to a rule past the 50th, and %zu to the default\n", late_wins,
                  defaults);
    assert_true(late_wins > 1000 && defaults > 1000);
}

TEST(the_longest_of_hundreds_of_nested_prefixes_wins)
{
    start_with_no_store();
    for (rule_count = 0; rule_count < 300; rule_count++)
        rules[rule_count] = (struct naive_rule){.prefix = {repeated("a", 300 - rule_count)}};
    load_rules();
    expect_no_text(host.log, "warning");
    for (int request = 0; request < 3000; request++)
        compare_one_request(0);
}

/* The prefilter takes short texts and few words for each rule, and leaves the rest to the index. */
TEST(every_byte_counts_in_a_text_of_any_length)
{
    char value[140] = "";

    start_with_no_store();
    for (size_t length = 1; length + 1 < sizeof value; length++) {
        value[length - 1] = (char)random_between('a', 'z');
        const char *whole = text("%s", value);
        rules[0] = (struct naive_rule){.equals = {whole, whole, length % 2 ? whole : NULL}};
        rules[1] = (struct naive_rule){.prefix = {whole}};
        rule_count = 2;
        load_rules();
        for (size_t at = 0; at <= length; at++) {
            value[at] ^= 1;
            expect_route(at < length ? "send a" : "send b", .x = value, .y = whole, .z = whole);
            value[at] ^= 1;
        }
        for (int request = 0; request < 50; request++)
            compare_one_request(0);
    }
}

TEST(every_condition_counts_in_a_rule_of_any_width)
{
    const char *names[TIDEGATE_ATTRIBUTES_MAX + 1] = {0};
    struct tidegate_text values[TIDEGATE_ATTRIBUTES_MAX];
    struct tidegate_route route = {.size = sizeof route};

    start_router(ROUTER(A_AND_B));
    for (size_t count = 1; count <= TIDEGATE_ATTRIBUTES_MAX; count++) {
        names[count - 1] = text("n%zu", count - 1);
        reload(text(ROUTER(A_AND_B "rules = ({ equals = { %s }; to = \"b\"; }); default = \"a\";"),
                    numbered("n", " = \"both\";", count)));
        struct tidegate_caller *caller = tidegate_caller_open(routing.router, names, NULL);

        for (size_t wrong = 0; wrong <= count; wrong++) {
            for (size_t each = 0; each < count; each++)
                values[each] = value_of(each == wrong ? "bath" : "both");
            assert_int_equal(tidegate_route(caller, values, &route), TIDEGATE_OK);
            assert_string_equal(route.backend, wrong < count ? "a" : "b");
        }
        tidegate_caller_close(caller);
    }
}

static const char *const short_texts[] = {"", "a", "b", "aa", "ab", "ba", "bb"};

static const char *short_text(size_t made, size_t attribute)
{
    (void)made, (void)attribute;
    return short_texts[random_bits() % COUNT_OF(short_texts)];
}

/* To rules of short texts, every value looks like one of these. */
static void find_reachable(bool *is_reachable)
{
    static const char *const kinds[] = {NULL, "",   "a",  "b",   "aa",  "ab",  "ba", "bb",
                                        "c",  "ac", "bc", "aaa", "aba", "baa", "bba"};

    for (size_t pair = 0; pair < COUNT_OF(kinds) * COUNT_OF(kinds); pair++) {
        const struct tidegate_text values[ROUTE_ATTRIBUTES] = {
            value_of(kinds[pair / COUNT_OF(kinds)]), value_of(kinds[pair % COUNT_OF(kinds)])};

        for (unsigned committed = 0; committed < 1U << CUTOVERS; committed++)
            is_reachable[first_holding(values, committed)] = true;
    }
}

TEST(exactly_the_rules_that_no_request_reaches_are_warned_of)
{
    size_t counts[2] = {0};

    start_with_no_store();
    for (int round = 0; round < 600; round++) {
        bool is_reachable[LINTED_RULES_MAX + 1] = {0};

        make_rules((size_t)random_between(1, LINTED_RULES_MAX), short_text, 2);
        load_rules();
        find_reachable(is_reachable);
        for (size_t index = 0; index <= rule_count; index++) {
            bool is_warned = strstr(host.log, text("warning: test.conf:%zu:", index + 2)) != NULL;

            if (is_warned == is_reachable[index])
                fail_test("line %zu is misjudged:\n%s", index + 2, describe());
            counts[is_warned]++;
        }
    }
    assert_true(counts[false] > 1000 && counts[true] > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(answers_agree_with_a_naive_matcher),
        RUN_TEST(the_longest_of_hundreds_of_nested_prefixes_wins),
        RUN_TEST(every_byte_counts_in_a_text_of_any_length),
        RUN_TEST(every_condition_counts_in_a_rule_of_any_width),
        RUN_TEST(exactly_the_rules_that_no_request_reaches_are_warned_of),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
