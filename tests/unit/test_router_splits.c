/* Which keys a split gives to which backend. */
#include "support/routers.h"
#include "support/test.h"

enum {
    KEYS = 20000,
    FROZEN_KEYS = 100000,
    FROZEN_LENGTHS = 64,
};

static void start_split(const char *router, const char *weights)
{
    start(
        text("routers = { %s = { backends = { j = {}; i = {}; h = {}; g = {}; f = {}; e = {};"
             "d = {}; c = {}; b = {}; a = {}; }; rules = ({ split = { %s }; by = \"x\"; }); }; };",
             router, weights));
    open_router(router);
}

/* Backends have one-letter names. */
static char backend_of(struct tidegate_text key)
{
    const struct tidegate_text values[ROUTE_ATTRIBUTES] = {key};

    assert_int_equal(try_route_values(values, NULL), TIDEGATE_OK);
    return *routing.answer.backend;
}

/* A letter for each key. */
static const char *placement(const char *router, const char *weights, size_t count)
{
    char *letters = calloc(count + 1, 1);
    char key[32];

    start_split(router, weights);
    for (size_t index = 0; letters && index < count; index++) {
        snprintf(key, sizeof key, "tenant-%zu", index);
        letters[index] = backend_of(value_of(key));
    }
    return keep(letters);
}

/* Never change these: if they fail, an upgrade would move users' keys. They come from a separate
 * implementation in exact fractions. The lengths reach every branch of XXH3. */
TEST(no_release_moves_a_key)
{
    static const struct {
        const char *router;
        const char *weights;
        const char *by_length;
        uint64_t digest;
    } vectors[] = {
        {"r", "a = 1; b = 1;", "bbaababbbbbabbabbbaabbbababbaabaaaaaaabbaaabbbaaabbaabbbabbabbaa",
         0x00AF145F529CD192},
        {"web", "a = 90; b = 10;",
         "aaaaaababaaaaaaaaaaaaaaaababaaaaaaaabaaaaaabbaaaaaaaaaaaaaaaabaa", 0x96C2AE6BE3F11ADF},
        {"txn", "a = 5; b = 0; c = 3; d = 2;",
         "acaaacaaadaaacacdaccadaaaaaacaaaaddadaaddaaacacacaaacdcdadadcadc", 0xBC67DDD8AFFF41C7},
        {"r", "a = 1; b = 2; c = 3; d = 4; e = 5; f = 6; g = 7; h = 8; i = 9; j = 10;",
         "jchjgaejhebjbcidjjieffhjehjegfgaaejjdgcdjfdidfddeffjhhhigfijejij", 0xC18BFD253C5A9676},
        {"r", "a = 9223372036854775807L; b = 4611686018427387904L;",
         "aaaababaabbabbabaaaabaaaaabbaabaaaaaaabbaaabbbaaabbaabababbabbaa", 0x31CA241B228A98FC},
    };
    unsigned char bytes[1024];

    for (size_t at = 0; at < sizeof bytes; at++)
        bytes[at] = (unsigned char)(at * 37);
    for (size_t index = 0; index < COUNT_OF(vectors); index++) {
        const char *letters = placement(vectors[index].router, vectors[index].weights, FROZEN_KEYS);
        char by_length[FROZEN_LENGTHS + 1] = "";
        uint64_t digest = 0;

        /* An empty key is an absent one, so it has no place. */
        for (size_t step = 1; step < FROZEN_LENGTHS; step++)
            by_length[step] =
                backend_of((struct tidegate_text){(char *)bytes, step * step / 8 + step});
        assert_string_equal(by_length + 1, vectors[index].by_length + 1);
        for (; *letters; letters++)
            digest = digest * 31 + (unsigned char)*letters;
        assert_int_equal(digest, vectors[index].digest);
    }
}

TEST(only_ratios_matter_and_not_the_order_in_the_file)
{
    static const char *const alike[] = {
        "c = 7; a = 1; b = 2;",
        "a = 10; b = 20.0; c = 70; d = 0;",
        "a = 1000000000000000001L; b = 2000000000000000002L; c = 7000000000000000007L;",
    };
    const char *expected = placement("r", "a = 1; b = 2; c = 7;", KEYS);

    for (size_t index = 0; index < COUNT_OF(alike); index++)
        assert_memory_equal(placement("r", alike[index], KEYS), expected, KEYS);
}

/* 1.5 points is over four standard errors. */
static void expect_share(size_t count, double share)
{
    assert_float_equal((double)count / KEYS, share, 0.015);
}

TEST(routers_with_different_names_split_independently)
{
    const char *first = placement("r1", "a = 7; b = 3;", KEYS);
    const char *second = placement("r2", "a = 7; b = 3;", KEYS);
    size_t both = 0;

    for (size_t key = 0; key < KEYS; key++)
        both += first[key] == 'b' && second[key] == 'b';
    expect_share(both, 0.3 * 0.3);
}

TEST(of_two_arms_the_one_that_grows_loses_no_key)
{
    const char *before = repeated("a", KEYS);

    for (int percent = 0; percent <= 100; percent += 5) {
        const char *after = placement("r", text("a = %d; b = %d;", 100 - percent, percent), KEYS);
        size_t grown = 0;

        for (size_t key = 0; key < KEYS; key++) {
            assert_false(before[key] == 'b' && after[key] != 'b');
            grown += after[key] == 'b';
        }
        expect_share(grown, percent / 100.0);
        before = after;
    }
}

TEST(a_change_to_one_weight_moves_no_key_between_the_others)
{
    const char *weights = "a = 3;";
    const char *before = repeated("a", KEYS);
    int64_t total = 3;

    for (int arm = 'b'; arm <= 'j'; arm++) {
        int64_t weight = random_between(1, 9);
        size_t moved = 0;

        weights = text("%s %c = %d;", weights, arm, (int)weight);
        total += weight;
        const char *after = placement("r", weights, KEYS);
        for (size_t key = 0; key < KEYS; key++) {
            assert_true(after[key] == before[key] || after[key] == arm);
            moved += after[key] != before[key];
        }
        expect_share(moved, (double)weight / (double)total);
        before = after;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(no_release_moves_a_key),
        RUN_TEST(only_ratios_matter_and_not_the_order_in_the_file),
        RUN_TEST(routers_with_different_names_split_independently),
        RUN_TEST(of_two_arms_the_one_that_grows_loses_no_key),
        RUN_TEST(a_change_to_one_weight_moves_no_key_between_the_others),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
