/* What `state_dir` keeps, who may own it, and what becomes of a store that cannot be trusted. */
#include "support/test.h"

#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define STORE "state/tidegate.db"
#define RANGE "limit = 1000; max_limit = 5000;"
#define DURABLE "state_dir = \"state\";\n" CLASSIC_MONITOR(RANGE)

enum {
    STEADY = 10,
    ACTIONS_KEPT = 64,
};

static void leave_a_paused_store(void)
{
    stop();
    unlink(STORE);
    start(DURABLE);
    set_limit(0, 0, UNTIL_RESUMED, "incident");
    stop();
}

static sqlite3 *open_and_run(const char *sql)
{
    sqlite3 *database = NULL;

    assert_int_equal(sqlite3_open(STORE, &database), SQLITE_OK);
    if (sqlite3_exec(database, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_test("%s: %s", sql, sqlite3_errmsg(database));
    return database;
}

static void edit_store(const char *sql)
{
    assert_int_equal(sqlite3_close(open_and_run(sql)), SQLITE_OK);
}

/* Runs `deed` in a process that then dies with no chance to tidy up. */
static void do_and_die(void (*deed)(void))
{
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        deed();
        (void)raise(SIGKILL);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

/* Frees `before`. */
static void expect_unchanged(const char *path, struct bytes before)
{
    struct bytes after = read_bytes(path);

    assert_int_equal(after.length, before.length);
    assert_memory_equal(after.data, before.data, before.length);
    free(after.data);
    free(before.data);
}

static void expect_refused_and_untouched(const char *reason)
{
    struct bytes before = read_bytes(STORE);

    assert_int_equal(try_start(DURABLE), TIDEGATE_STORE_FAILED);
    expect_text(host.error.message, "test.conf:1: state_dir: the store ");
    expect_text(host.error.message, text("/" STORE " %s", reason));
    assert_int_equal(current_status().generation, 0);
    stop();
    expect_unchanged(STORE, before);
}

static void start_and_pause(void)
{
    start(DURABLE);
    set_limit(5, 0, UNTIL_RESUMED, "it's \"bad\";\n--");
}

TEST(a_pause_survives_a_kill)
{
    do_and_die(start_and_pause);
    start(NULL);
    expect_metric("monitor_limit{monitor='m'}", 0);
    assert_true(monitor_status(TIDEGATE_NOW).durable);
    assert_string_equal(history(), "5 set_limit 0: it's \"bad\";\n--\n");
    expect_pace(tick("m", 9, STEADY), "manual", 0);
}

static void die_in_a_write(void)
{
    assert_int_equal(sqlite3_db_cacheflush(open_and_run("BEGIN; DELETE FROM monitor_actions")), 0);
}

TEST(a_write_that_was_cut_short_is_undone)
{
    leave_a_paused_store();
    do_and_die(die_in_a_write);
    start(NULL);
    expect_pace(tick("m", 0, STEADY), "manual", 0);
}

TEST(the_end_of_a_limit_survives_a_restart_too)
{
    leave_a_paused_store();
    start(NULL);
    resume(1, "over");
    start(NULL);
    expect_pace(tick("m", 2, STEADY), "hold", 1000);

    set_limit(2, INT64_MAX, 10, "burst");
    tick("m", 12, STEADY);
    start(NULL);
    assert_string_equal(history(), "0 set_limit 0: incident\n1 resume 100: over\n"
                                   "2 set_limit 9223372036854775807 for 10: burst\n"
                                   "12 expire 5000: burst\n");
    expect_pace(tick("m", 3, STEADY), "hold", 1000);
}

TEST(the_time_that_the_host_was_down_counts_towards_an_expiry)
{
    start(DURABLE);
    set_limit(1000, 3000, 500, NULL);
    start(NULL);
    assert_int_equal(monitor_status(TIDEGATE_NOW).limit, 3000);
    assert_int_equal(monitor_status(1400).remaining, 100);
    start(NULL);
    expect_pace(tick("m", 1499, STEADY), "manual", 3000);
    start(NULL);
    expect_pace(tick("m", 1500, STEADY), "hold", 3000);
}

TEST(a_monitor_that_leaves_the_file_comes_back_paused)
{
    leave_a_paused_store();
    start(NULL);
    reload("state_dir = \"state\"; monitors = { other = { limit = 7; }; };");
    expect_pace(tick("other", 0, STEADY), "off", 7);
    reload(DURABLE);
    expect_pace(tick("m", 0, STEADY), "manual", 0);
}

TEST(the_store_keeps_only_the_newest_actions)
{
    start(DURABLE);
    for (int64_t now = 0; now < ACTIONS_KEPT + 6; now++) {
        set_limit(now, now, UNTIL_RESUMED, "step");
        if (now == ACTIONS_KEPT + 2)
            start(NULL);
    }
    const char *before = history();
    stop();

    sqlite3 *database = open_and_run("BEGIN; DELETE FROM monitor_actions WHERE true");
    assert_int_equal(sqlite3_changes(database), ACTIONS_KEPT);
    sqlite3_close(database);
    start(NULL);
    assert_string_equal(history(), before);
    assert_int_equal(strncmp(before, "6 set_limit 6", strlen("6 set_limit 6")), 0);
}

TEST(a_child_that_left_the_library_does_not_keep_the_store)
{
    int status = 0;

    start_and_pause();
    pid_t child = fork();
    if (child == 0) {
        tidegate_leave_to_parent(NULL);
        tidegate_leave_to_parent(host.library);
        (void)raise(SIGSTOP);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    stop();
    int result = try_start(DURABLE);
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(result, TIDEGATE_OK);
    expect_pace(tick("m", 9, STEADY), "manual", 0);
}

TEST(a_second_owner_is_refused_until_the_first_has_gone)
{
    struct tidegate_error error;

    start_and_pause();
    struct tidegate *first = host.library;
    host.library = tidegate_open(&host.options, &error);
    assert_int_equal(error.code, TIDEGATE_BUSY);
    expect_text(error.message, "/state is in use");
    assert_int_equal(try_set_limit(0, 9, UNTIL_RESUMED, NULL), TIDEGATE_NOT_FOUND);
    assert_int_equal(try_reload("state_dir = \"./state/../state\";" CLASSIC_MONITOR("")),
                     TIDEGATE_BUSY);

    tidegate_close(first);
    reload(DURABLE);
    expect_pace(tick("m", 9, STEADY), "manual", 0);
}

TEST(a_tool_that_only_looks_neither_makes_nor_locks_nor_reads_a_store)
{
    struct tidegate_options looking = host.options;
    struct tidegate_error error;

    looking.ignore_state_dir = true;
    write_file(CONFIG_FILE, DURABLE);
    struct tidegate *tool = tidegate_open(&looking, &error);
    assert_int_equal(error.code, TIDEGATE_OK);
    assert_int_equal(access("state", F_OK), -1);

    start_and_pause();
    assert_int_equal(tidegate_reload(tool, &error), TIDEGATE_OK);
    stop();
    host.library = tool;
    assert_string_equal(history(), "");
}

TEST(a_store_is_made_only_for_an_accepted_file_and_only_for_its_owner)
{
    struct stat status;

    assert_int_equal(try_start("state_dir = \"a/b\";" CLASSIC_MONITOR("oops = 1;")),
                     TIDEGATE_BAD_CONFIG);
    assert_int_equal(access("a", F_OK), -1);
    reload("state_dir = \"a/b\";" CLASSIC_MONITOR(""));
    assert_int_equal(stat("a/b", &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, 0700);
    assert_int_equal(stat("a/b/tidegate.db", &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, 0600);
}

static void expect_unusable(const char *reason)
{
    assert_int_equal(try_start(DURABLE), TIDEGATE_STORE_FAILED);
    expect_text(host.error.message, reason);
}

TEST(a_state_dir_that_cannot_hold_a_store_is_named)
{
    size_t descriptors = open_descriptors();

    write_file("state", "");
    expect_unusable("/state: Not a directory");
    assert_int_equal(unlink("state") || mkdir("state", 0700) || chmod("state", 0777), 0);
    expect_unusable("/state is world-writable");
    assert_int_equal(chmod("state", 0700) || mkfifo(STORE, 0600), 0);
    expect_unusable("tidegate.db is not a regular file");
    assert_int_equal(unlink(STORE) || symlink("unmounted", STORE), 0);
    expect_unusable("tidegate.db is not a regular file");
    assert_int_equal(open_descriptors(), descriptors);

    assert_int_equal(unlink(STORE), 0);
    write_file(STORE ".new", "left by a crash");
    reload(NULL);
}

static void die_as_a_newer_release_with_a_log(void)
{
    open_and_run("PRAGMA journal_mode = WAL; PRAGMA user_version = 9999");
}

TEST(a_newer_store_is_refused_and_untouched)
{
    leave_a_paused_store();
    edit_store("PRAGMA user_version = 9999");
    expect_refused_and_untouched("is newer than this release: its format is 9999");

    leave_a_paused_store();
    do_and_die(die_as_a_newer_release_with_a_log);
    struct bytes log = read_bytes(STORE "-wal");
    expect_refused_and_untouched("is newer than this release");
    expect_unchanged(STORE "-wal", log);
}

TEST(a_store_that_was_edited_into_nonsense_is_refused_and_untouched)
{
    const char *const edits[] = {
        "PRAGMA application_id = 7",
        "PRAGMA user_version = 0",
        "DROP TABLE monitor_actions",
        "UPDATE monitor_actions SET event = 'tick'",
        "UPDATE monitor_actions SET reason = CAST(x'E9' AS TEXT)",
        "UPDATE monitor_actions SET reason = hex(zeroblob(1000))",
        "UPDATE monitor_actions SET limit_after = 'many'",
        "UPDATE monitor_actions SET sequence = 9223372036854775807",
        "PRAGMA ignore_check_constraints = 1; UPDATE monitor_actions SET limit_after = -1",
    };

    for (size_t index = 0; index < COUNT_OF(edits); index++) {
        leave_a_paused_store();
        edit_store(edits[index]);
        expect_refused_and_untouched("is damaged");
    }
}

TEST(a_store_that_is_cut_short_or_zero_filled_is_refused_and_untouched)
{
    leave_a_paused_store();
    struct bytes whole = read_bytes(STORE);

    for (size_t length = 0; length < whole.length; length += 509) {
        write_bytes(STORE, whole.data, length);
        expect_refused_and_untouched("is damaged");
    }
    write_file(STORE,
               "a file of some other kind, which is long enough to have a header of its own");
    expect_refused_and_untouched("is damaged");
    for (size_t kept = whole.length; kept >= 4096; kept -= 4096) {
        memset(whole.data + kept - 4096, 0, 4096);
        write_bytes(STORE, whole.data, whole.length);
        expect_refused_and_untouched("is damaged");
    }
    free(whole.data);
}

TEST(a_change_that_cannot_be_stored_is_refused_and_can_be_tried_again)
{
    struct rlimit usual;

    start(DURABLE);
    set_limit(0, 7, UNTIL_RESUMED, "kept");
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max}), 0);
    int resumed = try_resume(0, "lost");
    int raised = try_set_limit(0, 9, UNTIL_RESUMED, "lost");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);

    assert_int_equal(resumed, TIDEGATE_STORE_FAILED);
    assert_int_equal(raised, TIDEGATE_STORE_FAILED);
    expect_text(host.error.message, "tidegate.db failed");
    expect_pace(tick("m", 0, STEADY), "manual", 7);
    resume(1, "again");
    start(NULL);
    assert_string_equal(history(), "0 set_limit 7: kept\n1 resume 100: again\n");
}

TEST(a_store_that_is_deleted_under_its_owner_is_not_written_in_silence)
{
    start(DURABLE);
    set_limit(0, 7, UNTIL_RESUMED, NULL);
    assert_int_equal(unlink(STORE), 0);
    assert_int_equal(try_set_limit(0, 9, UNTIL_RESUMED, NULL), TIDEGATE_STORE_FAILED);
    expect_text(host.error.message, "tidegate.db was moved or deleted");
    set_limit(0, 0, UNTIL_RESUMED, NULL);
    expect_text(monitor_status(0).store_doubt.message, "tidegate.db was moved or deleted");
}

TEST(a_locked_store_does_not_hold_up_a_reload_that_adds_nothing)
{
    start(DURABLE);
    sqlite3 *outsider = open_and_run("BEGIN EXCLUSIVE");
    reload(NULL);
    expect_pace(tick("m", 0, STEADY), "hold", 1000);
    sqlite3_close(outsider);
}

static void deploy(const char *release)
{
    (void)mkdir(release, 0700);
    write_file(text("%s/" CONFIG_FILE, release), DURABLE);
    assert_int_equal(symlink(release, "next") || rename("next", "current"), 0);
}

TEST(the_store_follows_a_swapped_link_there_and_back)
{
    host.options.config_path = "current/" CONFIG_FILE;
    deploy("one");
    start(NULL);
    set_limit(0, 7, UNTIL_RESUMED, "one");
    deploy("two");
    reload(NULL);
    set_limit(1, 0, UNTIL_RESUMED, "two");
    deploy("one");
    reload(NULL);
    start(NULL);
    assert_string_equal(history(), "0 set_limit 7: one\n1 set_limit 0: two\n");

    assert_int_equal(rename("two/" STORE ".moved", "two/" STORE), 0);
    deploy("two");
    struct bytes before = read_bytes("two/" STORE);
    assert_int_equal(try_reload(NULL), TIDEGATE_STORE_FAILED);
    expect_text(host.error.message, "is now another folder, with a store of its own");
    expect_unchanged("two/" STORE, before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_pause_survives_a_kill),
        RUN_TEST(a_write_that_was_cut_short_is_undone),
        RUN_TEST(the_end_of_a_limit_survives_a_restart_too),
        RUN_TEST(the_time_that_the_host_was_down_counts_towards_an_expiry),
        RUN_TEST(a_monitor_that_leaves_the_file_comes_back_paused),
        RUN_TEST(the_store_keeps_only_the_newest_actions),
        RUN_TEST(a_child_that_left_the_library_does_not_keep_the_store),
        RUN_TEST(a_second_owner_is_refused_until_the_first_has_gone),
        RUN_TEST(a_tool_that_only_looks_neither_makes_nor_locks_nor_reads_a_store),
        RUN_TEST(a_store_is_made_only_for_an_accepted_file_and_only_for_its_owner),
        RUN_TEST(a_state_dir_that_cannot_hold_a_store_is_named),
        RUN_TEST(a_newer_store_is_refused_and_untouched),
        RUN_TEST(a_store_that_was_edited_into_nonsense_is_refused_and_untouched),
        RUN_TEST(a_store_that_is_cut_short_or_zero_filled_is_refused_and_untouched),
        RUN_TEST(a_change_that_cannot_be_stored_is_refused_and_can_be_tried_again),
        RUN_TEST(a_store_that_is_deleted_under_its_owner_is_not_written_in_silence),
        RUN_TEST(a_locked_store_does_not_hold_up_a_reload_that_adds_nothing),
        RUN_TEST(the_store_follows_a_swapped_link_there_and_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
