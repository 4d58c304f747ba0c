/* Policy files that are replaced, damaged or open to anyone, under a running host. */
#include "support/test.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROOM "limit = 100; max_limit = 1000000;"
#define TALLY "plugin = \"./tally.so\";\n" MONITOR(ROOM)

/* A tally policy raises the limit by its version. */
static int64_t running_version(void)
{
    int64_t before = tick("m", 0, 0).limit;

    return tick("m", 0, 0).limit - before;
}

static void start_tally(const char *forged)
{
    install_policy(forged, "tally.so");
    start(TALLY);
}

static void swap_to(const char *forged)
{
    install_policy(forged, "tally.so");
    reload(NULL);
}

static void refused_while_version_1_runs(const char *config, const char *reason)
{
    expect_refusal(config, reason);
    assert_int_equal(running_version(), 1);
}

TEST(a_file_replaced_by_rename_gives_the_new_code)
{
    start_tally("tally_1");
    install_policy("tally_2", "next.so");
    assert_int_equal(rename("next.so", "tally.so"), 0);
    assert_int_equal(running_version(), 1);
    reload(NULL);
    assert_int_equal(running_version(), 2);
    assert_string_equal(current_status().plugin, "tally");
    assert_string_equal(current_status().version, "2");
}

TEST(a_moved_symlink_gives_the_new_code)
{
    install_policy("tally_1", "one.so");
    install_policy("tally_2", "two.so");
    assert_int_equal(symlink("one.so", "tally.so"), 0);
    start(TALLY);
    assert_int_equal(symlink("two.so", "next"), 0);
    assert_int_equal(rename("next", "tally.so"), 0);
    reload(NULL);
    assert_int_equal(running_version(), 2);
}

TEST(nothing_done_to_a_loaded_file_reaches_the_host)
{
    start_tally("tally_1");
    install_policy("tally_1", "tally.so");
    assert_int_equal(running_version(), 1);
    install_policy("tally_2", "tally.so");
    assert_int_equal(running_version(), 1);
    assert_int_equal(truncate("tally.so", 1000), 0);
    refused_while_version_1_runs(NULL, "tally.so: it is truncated at 1000 bytes");
    assert_int_equal(unlink("tally.so"), 0);
    refused_while_version_1_runs(NULL, "tally.so: cannot open it");
    swap_to("tally_2");
    assert_int_equal(running_version(), 2);
}

TEST(a_half_copied_file_is_refused_at_any_length)
{
    struct bytes whole = read_bytes(forged_policy_path("tally_2"));

    start_tally("tally_1");
    for (size_t length = 0; length < whole.length; length += length < 80 ? 1 : 97) {
        write_bytes("tally.so", whole.data, length);
        refused_while_version_1_runs(NULL, "half copied?");
    }
    write_bytes("tally.so", whole.data, whole.length - 1);
    refused_while_version_1_runs(NULL, "half copied?");
    free(whole.data);
}

static void write_with_zeros(const char *path, struct bytes whole, size_t from, size_t length)
{
    char *damaged = calloc(whole.length, 1);
    size_t to = MIN(from + length, whole.length);

    if (!damaged)
        fail_test("out of memory");
    memcpy(damaged, whole.data, from);
    memcpy(damaged + to, whole.data + to, whole.length - to);
    write_bytes(path, damaged, whole.length);
    free(damaged);
}

TEST(a_zero_filled_tail_is_refused_at_any_length)
{
    struct bytes whole = read_bytes(forged_policy_path("tally_2"));

    start_tally("tally_1");
    /* The end of the last section header means nothing to a loader. */
    for (size_t kept = 0; kept <= whole.length - sizeof(ElfW(Shdr)); kept += kept < 80 ? 1 : 97) {
        write_with_zeros("tally.so", whole, kept, whole.length);
        refused_while_version_1_runs(NULL, "zero-filled");
    }
    free(whole.data);
}

/* A hole in padding or debugging data is harmless, so the file may load, but must then work. */
static size_t count_refused_holes(struct bytes whole, size_t hole)
{
    size_t refused = 0;

    for (size_t from = 0; from < whole.length; from += hole) {
        start_tally("tally_1");
        write_with_zeros("tally.so", whole, from, hole);
        bool accepted = try_reload(NULL) == TIDEGATE_OK;
        assert_int_equal(running_version(), accepted ? 2 : 1);
        refused += !accepted;
    }
    return refused;
}

TEST(a_file_with_a_hole_is_refused_or_works)
{
    struct bytes whole = read_bytes(forged_policy_path("tally_2"));

    assert_true(count_refused_holes(whole, 4096) >= 2);
    assert_true(count_refused_holes(whole, 512) >= 4);
    free(whole.data);
}

TEST(a_hole_that_starts_inside_the_dynamic_section_is_refused)
{
    struct bytes whole = read_bytes(forged_policy_path("tally_2"));
    const ElfW(Ehdr) *header = (const void *)whole.data;
    const ElfW(Phdr) *segment = (const void *)(whole.data + header->e_phoff);

    while (segment->p_type != PT_DYNAMIC)
        segment++;
    start_tally("tally_1");
    /* Of what follows the symbols' entry, some may be lost with no harm. */
    const ElfW(Dyn) *entry = (const void *)(whole.data + segment->p_offset);
    do {
        write_with_zeros("tally.so", whole, (size_t)((const char *)entry - whole.data), 512);
        refused_while_version_1_runs(NULL, "zero-filled");
    } while (entry++->d_tag != DT_SYMTAB);
    free(whole.data);
}

TEST(a_digest_pins_the_policy_to_the_byte)
{
    start_tally("tally_1");
    const char *digest = text("%.64s", strstr(describe(), "sha256 ") + strlen("sha256 "));

    reload(text("plugin_sha256 = \"%s\";" TALLY, digest));
    append_file("tally.so", "x");
    refused_while_version_1_runs(NULL, "which is not plugin_sha256");
    install_policy("tally_1", "tally.so");
    refused_while_version_1_runs("plugin = \"./tally.so\";" MONITOR("plugin_sha256 = \"00\";"),
                                 text("its SHA-256 digest is %s", digest));
    write_file("tally.so", "abc");
    refused_while_version_1_runs(
        "plugin_sha256 = \"\";" TALLY,
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(what_is_no_policy_is_refused_before_any_of_it_runs)
{
    start_tally("tally_1");
    install_policy("no_policy", "tally.so");
    refused_while_version_1_runs(NULL, "it is not a tidegate policy");
    assert_int_equal(access("constructor-ran", F_OK), -1);
    write_file("tally.so", "#!/bin/sh\n");
    refused_while_version_1_runs(NULL, "it is not a shared library");
    refused_while_version_1_runs("plugin = \"./\";" MONITOR(""), "it is a directory");
    refused_while_version_1_runs("plugin = \"absent\";" MONITOR(""), "/tidegate/absent.so");
    refused_while_version_1_runs("plugin = \"tally.so\";" MONITOR(""), "a path needs a slash");
}

TEST(a_policy_for_another_machine_is_named_as_such)
{
    struct bytes foreign = read_bytes(forged_policy_path("tally_2"));

    start_tally("tally_1");
    ((ElfW(Ehdr) *)(void *)foreign.data)->e_machine = EM_VAX;
    write_bytes("tally.so", foreign.data, foreign.length);
    free(foreign.data);
    refused_while_version_1_runs(NULL, "it was built for another architecture");
}

static void refused_while_open_to_all(const char *path, mode_t mode, const char *reason)
{
    assert_int_equal(chmod(path, mode | S_IWOTH), 0);
    refused_while_version_1_runs(NULL, reason);
    assert_int_equal(chmod(path, mode), 0);
    reload(NULL);
}

TEST(what_anyone_could_replace_is_refused)
{
    assert_int_equal(mkdir("policies", 0755), 0);
    install_policy("tally_1", "policies/tally.so");
    start("plugin = \"policies/tally.so\";" MONITOR(ROOM));
    refused_while_open_to_all(CONFIG_FILE, 0664, "test.conf: it is world-writable");
    refused_while_open_to_all("policies/tally.so", 0775, "tally.so: it is world-writable");
    refused_while_open_to_all("policies", 0775, "/policies is world-writable");
    refused_while_open_to_all(".", 0700, "test.conf: its folder");

    assert_int_equal(symlink("policies/tally.so", "tally.so"), 0);
    reload(TALLY);
    refused_while_open_to_all("policies", 0775, "/policies is world-writable");
}

TEST(a_sticky_folder_is_no_reason_to_refuse)
{
    assert_int_equal(mkdir("shared", 0700), 0);
    assert_int_equal(chmod("shared", 01777), 0);
    install_policy("tally_1", "shared/tally.so");
    host.options.config_path = "shared/test.conf";
    start(TALLY);
    assert_int_equal(running_version(), 1);
}

TEST(a_retired_or_refused_policy_is_unloaded)
{
    size_t descriptors = open_descriptors();
    size_t mappings = mappings_of("tidegate-policy");

    start_tally("tally_1");
    size_t with_one_policy = mappings_of("tidegate-policy");
    assert_true(with_one_policy > mappings);
    swap_to("tally_2");
    install_policy("tally_3", "tally.so");
    expect_refusal("plugin = \"./tally.so\";" MONITOR("oops = 1;"), "unknown key");
    assert_int_equal(mappings_of("tidegate-policy"), with_one_policy);
    stop();
    assert_int_equal(mappings_of("tidegate-policy"), mappings);
    assert_int_equal(open_descriptors(), descriptors);
}

TEST(a_policy_that_cannot_unload_does_not_answer_for_its_successors)
{
    start_tally("tally_1");
    for (int round = 0; round < 4; round++) {
        swap_to("tally_nodelete");
        assert_int_equal(running_version(), 4);
        for (int version = 1; version <= 3; version++) {
            swap_to(text("tally_%d", version));
            assert_int_equal(running_version(), version);
        }
    }
}

TEST(a_version_that_the_host_loaded_globally_captures_nothing)
{
    void *other = dlopen(forged_policy_path("tally_exposed"), RTLD_NOW | RTLD_GLOBAL);

    assert_non_null(dlsym(RTLD_DEFAULT, "tally_step"));
    start_tally("tally_1");
    assert_int_equal(running_version(), 1);
    assert_string_equal(current_status().version, "1");
    assert_int_equal(dlclose(other), 0);
}

TEST(after_a_fork_each_process_swaps_for_itself)
{
    int status = 0;

    start_tally("tally_1");
    install_policy("tally_2", "tally.so");
    pid_t child = fork();
    if (child == 0) {
        /* A failed assertion would otherwise run the remaining tests in the child. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        assert_int_equal(running_version(), 1);
        reload(NULL);
        _exit((int)running_version());
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 2);
    assert_int_equal(running_version(), 1);
}

TEST(a_daemon_that_closed_every_descriptor_keeps_the_ones_it_opens_next)
{
    enum {
        FIRST = 3,
        REUSED = 16
    };
    int own[REUSED];

    start_tally("tally_1");
    closefrom(FIRST);
    for (int index = 0; index < REUSED; index++)
        own[index] = open(CONFIG_FILE, O_RDONLY | O_CLOEXEC);
    swap_to("tally_2");
    assert_int_equal(running_version(), 2);
    for (int index = 0; index < REUSED; index++)
        assert_int_equal(close(own[index]), 0);
}

static const char *read_only_mount;

/* Mounting takes privileges that a test may lack, so the library gets this in place of libc's. */
__attribute__((visibility("default"))) int statvfs(const char *file, struct statvfs *buf)
{
    *buf = (struct statvfs){.f_flag =
                                read_only_mount && strstr(file, read_only_mount) ? ST_RDONLY : 0};
    return 0;
}

TEST(a_mode_on_a_read_only_mount_is_no_reason_to_refuse)
{
    assert_int_equal(mkdir("mount", 0700) || mkdir("mount/..data", 0700), 0);
    install_policy("tally_1", "mount/tally.so");
    write_file("mount/..data/test.conf", TALLY);
    assert_int_equal(symlink("..data/test.conf", "mount/test.conf") || chmod("mount", 0777) ||
                         chmod("mount/test.conf", 0777) || chmod("mount/tally.so", 0777),
                     0);
    host.options.config_path = "mount/test.conf";
    assert_int_equal(try_start(NULL), TIDEGATE_BAD_CONFIG);

    read_only_mount = "/mount";
    reload(NULL);
    assert_int_equal(running_version(), 1);
    assert_int_equal(
        symlink("mount/test.conf", CONFIG_FILE) || chmod(CONFIG_FILE, 0644) || chmod(".", 0777), 0);
    host.options.config_path = CONFIG_FILE;
    assert_int_equal(try_start(NULL), TIDEGATE_BAD_CONFIG);
    expect_text(host.error.message, "test.conf: its folder");
    read_only_mount = NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_file_replaced_by_rename_gives_the_new_code),
        RUN_TEST(a_moved_symlink_gives_the_new_code),
        RUN_TEST(nothing_done_to_a_loaded_file_reaches_the_host),
        RUN_TEST(a_half_copied_file_is_refused_at_any_length),
        RUN_TEST(a_zero_filled_tail_is_refused_at_any_length),
        RUN_TEST(a_file_with_a_hole_is_refused_or_works),
        RUN_TEST(a_hole_that_starts_inside_the_dynamic_section_is_refused),
        RUN_TEST(a_digest_pins_the_policy_to_the_byte),
        RUN_TEST(what_is_no_policy_is_refused_before_any_of_it_runs),
        RUN_TEST(a_policy_for_another_machine_is_named_as_such),
        RUN_TEST(what_anyone_could_replace_is_refused),
        RUN_TEST(a_sticky_folder_is_no_reason_to_refuse),
        RUN_TEST(a_retired_or_refused_policy_is_unloaded),
        RUN_TEST(a_policy_that_cannot_unload_does_not_answer_for_its_successors),
        RUN_TEST(a_version_that_the_host_loaded_globally_captures_nothing),
        RUN_TEST(after_a_fork_each_process_swaps_for_itself),
        RUN_TEST(a_daemon_that_closed_every_descriptor_keeps_the_ones_it_opens_next),
        RUN_TEST(a_mode_on_a_read_only_mount_is_no_reason_to_refuse),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
