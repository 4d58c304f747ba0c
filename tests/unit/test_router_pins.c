/* Pins that end because they are idle. */
#include "support/metrics.h"
#include "support/random.h"
#include "support/routers.h"
#include "support/test.h"

#define PINNING(keys)                                                                              \
    ROUTER(A_AND_B "rules = ({ prefix = { x = \"\"; }; to = \"b\"; }); default = \"a\";"           \
                   "queue_timeout = \"10ms\";" keys)
#define TIMEOUT "pin_timeout = \"100ms\";"

enum {
    TIMEOUT_MS = 100,
    PINS = 12,
    PIN_LIMIT = 6,
};

TEST(with_no_timeout_a_pin_stays_and_a_later_one_counts_from_its_last_use)
{
    start_router(PINNING(""));
    expect_route("send b", .x = "1", .pin = "used");
    expect_route("send b", .x = "1", .pin = "idle");
    sweep(1000000000);
    expect_route("send b", .pin = "used", .now = 1000000000);
    reload(PINNING(TIMEOUT));
    expect_route("send a", .pin = "idle", .now = 1000000001);
    expect_route("send b", .pin = "used", .now = 1000000099);
    expect_route("send a", .pin = "used", .now = 1000000199);
}

TEST(a_rejected_request_keeps_its_pin_alive)
{
    start_router(PINNING(TIMEOUT));
    expect_route("send b", .x = "1", .pin = "p");
    set_backend(0, "b", TIDEGATE_BACKEND_CLOSING);
    expect_route("reject b closing", .pin = "p", .now = 99);
    expect_route("reject b closing", .pin = "p", .now = 198);
}

TEST(upkeep_ends_idle_pins_with_no_request)
{
    start_router(PINNING(TIMEOUT));
    for (int pin = 0; pin < 1000; pin++)
        expect_route("send a", .pin = text("%d", pin));
    expect_route("send b", .x = "1", .pin = "p", .now = TIMEOUT_MS - 1);
    expect_route("send b", .pin = "p", .now = TIMEOUT_MS);
    tidegate_upkeep(host.library);
    assert_int_equal(backend_status("a").pins, 0);
    assert_int_equal(backend_status("b").pins, 1);
    expect_metric("router_pins_expired_total{router='r'}", 1000);
}

TEST(a_timeout_that_a_queued_request_can_outlast_is_warned_of)
{
    start_router(PINNING("pin_timeout = \"10ms\";"));
    expect_text(host.log, "a pin can end while its request waits");
    expect_refusal(PINNING("pin_timeout = \"0s\";"), "pin_timeout");
}

TEST(pins_are_as_a_plain_table_says)
{
    struct {
        const char *answer; /* NULL for no pin */
        int64_t used_at;
    } model[PINS] = {0};
    int64_t now = 0;

    start_router(PINNING(TIMEOUT "pin_limit = 6;"));
    for (int step = 0; step < 5000; step++) {
        int pin = (int)random_between(0, PINS - 1);
        bool wants_b = one_in(2);
        uint64_t live = 0;

        now += one_in(3) ? 0 : random_between(1, 30);
        for (int each = 0; each < PINS; each++) {
            if (now - model[each].used_at >= TIMEOUT_MS)
                model[each].answer = NULL;
            live += model[each].answer != NULL;
        }
        if (one_in(8)) {
            sweep(now);
            assert_int_equal(backend_status("a").pins + backend_status("b").pins, live);
            assert_int_equal(unpin(text("%d", pin)), model[pin].answer != NULL);
            model[pin].answer = NULL;
            continue;
        }
        if (!model[pin].answer && live < PIN_LIMIT)
            model[pin].answer = wants_b ? "send b" : "send a";
        model[pin].used_at = now;
        const char *full = wants_b ? "reject b pins_full" : "reject a pins_full";
        expect_route(model[pin].answer ? model[pin].answer : full, .x = wants_b ? "1" : NULL,
                     .pin = text("%d", pin), .now = now);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(with_no_timeout_a_pin_stays_and_a_later_one_counts_from_its_last_use),
        RUN_TEST(a_rejected_request_keeps_its_pin_alive),
        RUN_TEST(upkeep_ends_idle_pins_with_no_request),
        RUN_TEST(a_timeout_that_a_queued_request_can_outlast_is_warned_of),
        RUN_TEST(pins_are_as_a_plain_table_says),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
