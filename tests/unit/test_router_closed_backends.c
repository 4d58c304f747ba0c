/* Which of a backend's states survive a restart. */
#include "support/disk.h"
#include "support/routers.h"
#include "support/test.h"

#define DURABLE(keys) "state_dir = \"state\";" ROUTER(keys)
#define BOTH DURABLE(A_AND_B "default = \"a\";")

TEST(only_an_operators_close_survives_and_only_until_another_state)
{
    uint32_t state_now = TIDEGATE_BACKEND_READY;
    bool is_stored = false;

    start_router(BOTH);
    for (int step = 0; step < 400; step++) {
        if (one_in(4)) {
            assert_int_equal(try_close_backend("a"), TIDEGATE_OK);
            state_now = TIDEGATE_BACKEND_CLOSED;
            is_stored = true;
        } else if (one_in(2)) {
            state_now = (uint32_t)random_between(0, TIDEGATE_BACKEND_CLOSED);
            set_backend(0, "a", state_now);
            is_stored &= state_now == TIDEGATE_BACKEND_CLOSED;
        } else if (one_in(4)) {
            reload(BOTH);
        } else {
            if (one_in(2))
                start_router(DURABLE("backends = { b = {}; };"));
            else
                reload(one_in(2) ? DURABLE("backends = { b = {}; };")
                                 : "state_dir = \"state\";" MONITOR(""));
            if (one_in(2))
                start_router(BOTH);
            else
                reload(BOTH);
            state_now = is_stored ? TIDEGATE_BACKEND_CLOSED : TIDEGATE_BACKEND_READY;
        }
        assert_int_equal(backend_status("a").state, state_now);
        assert_int_equal(backend_status("b").state, TIDEGATE_BACKEND_READY);
    }
}

TEST(a_mistyped_backend_leaves_no_record)
{
    start_router(DURABLE("backends = { b = {}; };"));
    assert_int_equal(try_close_backend("a"), TIDEGATE_NOT_FOUND);
    assert_int_equal(try_close_backend(NULL), TIDEGATE_BAD_REQUEST);
    start_router(BOTH);
    expect_route("send a", .x = "1");
}

TEST(a_full_disk_holds_up_no_close_and_allows_no_reopening_that_a_restart_would_undo)
{
    start_router(BOTH);
    assert_int_equal(try_close_backend("a"), TIDEGATE_OK);
    disk_break(DISK_FULL, 1, true);
    set_backend(0, "a", TIDEGATE_BACKEND_READY);
    assert_int_equal(host.error.code, TIDEGATE_STORE_FAILED);
    expect_route("reject a closed", .x = "1");

    assert_int_equal(try_close_backend("b"), TIDEGATE_STORE_FAILED);
    expect_text(host.error.message, "b is closed, but that will not survive a restart");
    assert_int_equal(backend_status("b").state, TIDEGATE_BACKEND_CLOSED);
    set_backend(0, "b", TIDEGATE_BACKEND_READY);
    assert_int_equal(backend_status("b").state, TIDEGATE_BACKEND_READY);
    disk_mend();
}

TEST(a_peek_sees_the_close_and_cannot_lift_it)
{
    start_router(BOTH);
    assert_int_equal(try_close_backend("a"), TIDEGATE_OK);
    host.options.peek_state_dir = true;
    start_router(NULL);
    expect_route("reject a closed", .x = "1");
    set_backend(0, "a", TIDEGATE_BACKEND_READY);
    expect_route("send a", .x = "1");
    start_router(NULL);
    expect_route("reject a closed", .x = "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(only_an_operators_close_survives_and_only_until_another_state),
        RUN_TEST(a_mistyped_backend_leaves_no_record),
        RUN_TEST(a_full_disk_holds_up_no_close_and_allows_no_reopening_that_a_restart_would_undo),
        RUN_TEST(a_peek_sees_the_close_and_cannot_lift_it),
    };

    disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
