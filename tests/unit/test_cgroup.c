/* The cgroup reader and the quota meter, on made-up /proc and /sys folders. */
#include "support/test.h"
#include "util/cgroup.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <tidegate/host/pacer.h>
#include <time.h>
#include <unistd.h>

#define V2 "./sys/fs/cgroup"
#define V1 V2 "/cpu"

/* The linker sends the meter's search here, so that it looks in the test's folder. */
struct cpu_quota find_under(const char *root) __asm__("__real_cgroup_find_quota");
struct cpu_quota find_here(const char *root) __asm__("__wrap_cgroup_find_quota");

struct cpu_quota find_here(const char *root)
{
    return find_under(text(".%s", root));
}

static void put(const char *path, const char *content)
{
    for (const char *end = strchr(path, '/'); end; end = strchr(end + 1, '/'))
        (void)mkdir(text("%.*s", (int)(end - path), path), 0700);
    write_file(path, content);
}

static void belong_to(const char *list)
{
    put("proc/self/cgroup", list);
}

static void put_v1_quota(const char *folder, const char *time)
{
    put(text("%s/cpu.cfs_quota_us", folder), time);
    put(text("%s/cpu.cfs_period_us", folder), "100000\n");
}

static void expect_quota(double cores, const char *folder)
{
    struct cpu_quota quota = find_here("");

    assert_float_equal(quota.cores, cores, 0);
    assert_string_equal(quota.folder, folder);
}

TEST(a_container_with_a_namespace_has_its_quota_at_the_mount_point)
{
    belong_to("0::/\n");
    put(V2 "/cpu.max", "25000 50000\n");
    expect_quota(0.5, V2);
    assert_int_equal(find_here("").period, 50000);
}

TEST(the_tightest_quota_above_counts_and_the_outer_of_two_equal_ones)
{
    belong_to("0::/db.slice/pod:a b/db.scope\n");
    put(V2 "/db.slice/pod:a b/db.scope/cpu.max", "max 100000\n");
    expect_quota(0, "");
    put(V2 "/db.slice/cpu.max", "200000 100000\n");
    expect_quota(2, V2 "/db.slice");
    put(V2 "/db.slice/pod:a b/db.scope/cpu.max", "150000 100000\n");
    expect_quota(1.5, V2 "/db.slice/pod:a b/db.scope");
    put(V2 "/db.slice/pod:a b/cpu.max", "15000 10000\n");
    expect_quota(1.5, V2 "/db.slice/pod:a b");
}

TEST(version_1_counts_if_it_has_the_processor)
{
    put(V2 "/other/cpu.max", "10000 100000\n");
    put_v1_quota(V1, "-1\n");
    put_v1_quota(V1 "/other", "10000\n");
    put_v1_quota(V1 "/db", "50000\n");
    belong_to("0::/other\n4:cpuset:/other\n3:cpuacct,cpu:/db\n1:name=systemd:/other\n");
    expect_quota(0.5, V1 "/db");
    belong_to("2:cpuacct:/other\n1:cpu:/\n0::/other\n");
    expect_quota(0, "");
}

TEST(a_container_with_no_namespace_is_listed_by_a_path_that_it_cannot_see)
{
    belong_to("3:cpu,cpuacct:/docker/0123abcd\n");
    put_v1_quota(V1, "300000\n");
    expect_quota(3, V1);
}

TEST(a_deleted_cgroup_leaves_its_parents_quota)
{
    belong_to("0::/db.slice/old.scope (deleted)\n");
    put(V2 "/db.slice/cpu.max", "100000 100000\n");
    expect_quota(1, V2 "/db.slice");
}

TEST(a_process_outside_its_namespace_takes_no_quota_from_it)
{
    put(V2 "/cpu.max", "100000 100000\n");
    belong_to("0::/../other\n");
    expect_quota(0, "");
    belong_to("0::/..\n");
    expect_quota(0, "");
    belong_to("0::/..other\n");
    expect_quota(1, V2);
}

TEST(files_that_are_absent_or_malformed_give_no_quota)
{
    const char *const lists[] = {"", "\n", "0:\n", text("0::%s\n", repeated("/long", 2000))};
    static const char *const quotas[] = {"", "\n", "5000\n", "5000 0\n", "0 5000\n", "-5 -5\n"};

    expect_quota(0, "");
    put(V2 "/cpu.max", "100000 100000\n");
    for (size_t index = 0; index < COUNT_OF(lists); index++) {
        belong_to(lists[index]);
        expect_quota(0, "");
    }
    belong_to("0::/\n");
    for (size_t index = 0; index < COUNT_OF(quotas); index++) {
        put(V2 "/cpu.max", quotas[index]);
        expect_quota(0, "");
    }
}

static int64_t own_usage(void)
{
    struct timespec time;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

TEST(usage_comes_from_either_versions_counter_or_else_from_the_processes)
{
    assert_int_equal(cgroup_cpu_usage(V1), -1);
    put(V1 "/cpu.stat", "nr_periods 7\n");
    put(V1 "/cgroup.procs", "");
    assert_int_equal(cgroup_cpu_usage(V1), -1);
    put(V1 "/cgroup.procs", repeated("0\n", 2001));
    assert_int_equal(cgroup_cpu_usage(V1), -1);

    put(V1 "/cgroup.procs", text("%d\n", getpid()));
    int64_t before = own_usage();
    int64_t usage = cgroup_cpu_usage(V1);
    assert_in_range(usage, before, own_usage());

    put(V1 "/cpuacct.usage", "9000000000000000\n");
    assert_int_equal(cgroup_cpu_usage(V1), 9000000000000);
    put(V2 "/cpu.stat", "usage_usec 5000000000\nuser_usec 1\n");
    assert_int_equal(cgroup_cpu_usage(V2), 5000000000);
}

/* Times are in milliseconds, and -1 is a missing reading. */
static void expect_use(struct tidegate_quota_meter *meter, int64_t now, int usage, double use)
{
    put(V2 "/cpu.stat", usage < 0 ? "" : text("usage_usec %d000\n", usage));
    struct tidegate_reading reading = tidegate_quota_meter_take(meter, now * 1000);
    assert_float_equal(reading.known ? reading.value : -1, use, 1e-6);
}

TEST(the_meter_gives_the_share_in_use_and_follows_the_quota)
{
    struct tidegate_quota_meter meter = {0};

    belong_to("0::/\n");
    expect_use(&meter, 1000, 0, -1);
    put(V2 "/cpu.max", "50000 100000\n");
    expect_use(&meter, 3000, 100, -1);
    expect_use(&meter, 3100, 140, 0.8);
    /* Too short a time, then a counter that falls, then one that cannot be read. */
    expect_use(&meter, 3110, 150, 0.8);
    expect_use(&meter, 3200, 160, 0.4);
    expect_use(&meter, 3300, 10, -1);
    expect_use(&meter, 3400, -1, -1);
    expect_use(&meter, 3500, 50, -1);
    put(V2 "/cpu.max", "200000 100000\n");
    expect_use(&meter, 5500, 1050, 0.25);
    put(V2 "/cpu.max", "max 100000\n");
    expect_use(&meter, 7500, 2000, -1);
}

TEST(a_named_cgroup_is_measured_by_its_tightest_quota)
{
    struct tidegate_quota_meter meter = {0};

    put("slice/cpu.max", "50000 100000\n");
    put("slice/cpu.stat", "usage_usec 0\n");
    put("slice/server/cpu.max", "200000 100000\n");
    char *server = realpath("slice/server", NULL);
    assert_false(tidegate_quota_meter_take_from(&meter, server, 1000000).known);
    put("slice/cpu.stat", "usage_usec 40000\n");
    assert_float_equal(tidegate_quota_meter_take_from(&meter, server, 1100000).value, 0.8, 1e-6);
    assert_float_equal(cgroup_find_quota_above(text("%s/gone", server)).cores, 0, 0);
    assert_float_equal(cgroup_find_quota_above("slice").cores, 0, 0);
    free(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_container_with_a_namespace_has_its_quota_at_the_mount_point),
        RUN_TEST(the_tightest_quota_above_counts_and_the_outer_of_two_equal_ones),
        RUN_TEST(version_1_counts_if_it_has_the_processor),
        RUN_TEST(a_container_with_no_namespace_is_listed_by_a_path_that_it_cannot_see),
        RUN_TEST(a_deleted_cgroup_leaves_its_parents_quota),
        RUN_TEST(a_process_outside_its_namespace_takes_no_quota_from_it),
        RUN_TEST(files_that_are_absent_or_malformed_give_no_quota),
        RUN_TEST(usage_comes_from_either_versions_counter_or_else_from_the_processes),
        RUN_TEST(a_named_cgroup_is_measured_by_its_tightest_quota),
        RUN_TEST(the_meter_gives_the_share_in_use_and_follows_the_quota),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
