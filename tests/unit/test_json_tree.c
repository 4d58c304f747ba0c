/* Masking must not show: the tree and the place of a fault are those of the text as it was typed.
 */
#include "requests/json_tree.h"
#include "support/test.h"

/* Few choices, so that leaves often repeat and often nearly do. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void write_random(FILE *out, int depth)
{
    static const char *const scalars[] = {"null", "true", "\"null\"",  "\"{}\"",
                                          "0",    "7",    "-1.50e+30", "9007199254740993.0"};
    bool is_object = random_bits() % 2;

    if (!depth || random_bits() % 5 == 0) {
        fputs(scalars[random_bits() % COUNT_OF(scalars)], out);
        return;
    }
    int64_t count = random_between(0, depth == 1 ? 2 : 6);
    fputc(is_object ? '{' : '[', out);
    for (int64_t index = 0; index < count; index++) {
        fputs(index ? "," : "", out);
        if (is_object)
            fprintf(out, "\"k%d\":", (int)index);
        write_random(out, depth - 1);
    }
    fputc(is_object ? '}' : ']', out);
}

static const char *random_text(void)
{
    char *bytes = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&bytes, &length);

    write_random(out, 3);
    assert_int_equal(fclose(out), 0);
    return keep(bytes);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static const char *text_of(const struct json *value)
{
    const char *inside = "";
    uint32_t count = 0;

    EACH_JSON (child, value)
        inside = text("%s%s%s%s", inside, count++ ? "," : "",
                      child->key ? text("\"%s\":", child->key) : "", text_of(child));
    assert_int_equal(count, value->count);
    if (value->type == JSON_OBJECT || value->type == JSON_ARRAY)
        return text(value->type == JSON_OBJECT ? "{%s}" : "[%s]", inside);
    assert_int_equal(value->type == JSON_NULL, value->type != JSON_STRING && *value->text == 'n');
    return text(value->type == JSON_STRING ? "\"%s\"" : "%s", value->text);
}

/* The text again, or the error. */
static const char *parsed(const char *typed)
{
    struct arena arena = {0};
    struct tidegate_error error;
    const struct json *root = NULL;
    const char *result = json_parse(&arena, typed, strlen(typed), &root, &error)
                             ? text("%s", error.message)
                             : text_of(root);

    arena_free(&arena);
    return result;
}

TEST(any_text_gives_its_own_values)
{
    random_seed(1);
    for (int round = 0; round < 500; round++) {
        const char *typed = random_text();

        assert_string_equal(parsed(typed), typed);
    }
}

TEST(a_fault_is_placed_in_the_text_as_typed)
{
    random_seed(2);
    for (int round = 0; round < 500; round++) {
        const char *head = text("[%s,", random_text());

        expect_text(parsed(text("%s!,%s]", head, random_text())),
                    text("not JSON at byte %zu:", strlen(head) + 1));
        assert_string_equal(parsed(text("%s{\"a\":1,\"a\":2}]", head)),
                            text("a is given twice, at byte %zu", strlen(head) + 10));
    }
}

TEST(a_mask_does_not_join_its_neighbour)
{
    static const char *const tails[] = {"{}0",  "0{}",   "{}.5",  "{}e1", "-{}",
                                        "{}{}", "1null", "null1", "nul1", "{{}:1}"};

    for (size_t index = 0; index < COUNT_OF(tails); index++)
        expect_text(parsed(text("[{},%s]", tails[index])), "not JSON");
}

/* Each number grows when it is masked, so the count of values is what bounds the masked text. */
TEST(colons_do_not_hide_values_from_the_count)
{
    assert_string_equal(parsed(repeated("1:", 2100000)), "more than 2000000 JSON values");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(any_text_gives_its_own_values),
        RUN_TEST(a_fault_is_placed_in_the_text_as_typed),
        RUN_TEST(a_mask_does_not_join_its_neighbour),
        RUN_TEST(colons_do_not_hide_values_from_the_count),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
