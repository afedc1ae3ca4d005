/* The CPU quota, from made-up copies of /proc/self and of the control groups. */
#define _GNU_SOURCE
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"
#include "cpu/processors.h"

#define OVERLAY "25 1 0:22 / / rw,relatime - overlay overlay rw,lowerdir=/a:/b\n"

static void put(const char *path, const char *text) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char *folder = strndup(path, (size_t)(slash - path));
        mkdir(folder, 0700);
        free(folder);
    }
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static long quota(void) {
    return zt_processor_quota("self");
}

static void test_version_2(void) {
    put("self/cgroup", "0::/\n");
    put("self/mountinfo", OVERLAY "30 25 0:26 / v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
    CHECK(quota() == LONG_MAX);
    put("v2/cpu.max", "max 100000\n");
    CHECK(quota() == LONG_MAX);
    put("v2/cpu.max", "300000 100000\n");
    CHECK(quota() == 3);
    put("v2/cpu.max", "125000 50000\n");
    CHECK(quota() == 3);
    put("v2/cpu.max", "1000 100000\n");
    CHECK(quota() == 1);
}

static void test_the_tightest_ancestor_decides(void) {
    put("self/cgroup", "0::/pods/pod/task\n");
    put("self/mountinfo", "30 25 0:26 / tree rw - cgroup2 none rw\n");
    put("tree/pods/other/cpu.max", "100000 100000\n");
    put("tree/pods/pod/task/cpu.max", "900000 100000\n");
    CHECK(quota() == 9);
    put("tree/pods/pod/cpu.max", "max 100000\n");
    put("tree/pods/cpu.max", "500000 100000\n");
    CHECK(quota() == 5);
    put("tree/pods/pod/task/cpu.max", "400000 100000\n");
    CHECK(quota() == 4);
}

static void test_version_1_in_a_container(void) {
    put("self/cgroup", "5:cpuset:/elsewhere\n4:cpuacct,cpu:/docker/f00\n0::/\n");
    put("self/mountinfo", OVERLAY "31 25 0:27 /docker/f00 cpuset ro - cgroup cgroup rw,cpuset\n"
                                  "32 25 0:28 /docker/f0 other ro - cgroup cgroup rw,cpuacct,cpu\n"
                                  "33 25 0:28 /docker/f00 v1 ro - cgroup cgroup rw,cpuacct,cpu\n"
                                  "34 25 0:29 / unified ro - cgroup2 cgroup2 rw\n");
    put("cpuset/cpu.cfs_quota_us", "1\n");
    put("cpuset/cpu.cfs_period_us", "1\n");
    put("other0/cpu.cfs_quota_us", "1\n");
    put("other0/cpu.cfs_period_us", "1\n");
    put("v1/cpu.cfs_period_us", "50000\n");
    put("v1/cpu.cfs_quota_us", "-1\n");
    CHECK(quota() == LONG_MAX);
    put("v1/cpu.cfs_quota_us", "350000\n");
    CHECK(quota() == 7);
}

static void test_escaped_names(void) {
    put("self/cgroup", "0::/my\\x2dbox/a:b\n");
    put("self/mountinfo", "30 25 0:26 /my\\134x2dbox two\\040words rw - cgroup2 none rw\n");
    put("two words/a:b/cpu.max", "600000 100000\n");
    CHECK(quota() == 6);
}

static void test_what_cannot_be_read_sets_no_limit(void) {
    CHECK(zt_processor_quota("absent") == LONG_MAX);
    put("self/cgroup", "\nnonsense\n0:\n0::/\n");
    put("self/mountinfo", "\n - \n1 - cgroup2 none rw\n1 2 3 / odd rw - cgroup2\n"
                          "1 2 3 / odd rw - cgroup2 none rw\n");
    const char *limits[] = {"", "many", "100000", "100000 0", "0 100000"};
    for (size_t k = 0; k < sizeof limits / sizeof *limits; k++) {
        put("odd/cpu.max", limits[k]);
        CHECK(quota() == LONG_MAX);
    }
    put("odd/cpu.max", "2 1");
    CHECK(quota() == 2);
}

static void test_a_quota_only_lowers_the_count(void) {
    put("self/cgroup", "0::/\n");
    put("self/mountinfo", "30 25 0:26 / v2 rw - cgroup2 none rw\n");
    put("v2/cpu.max", "100000 100000\n");
    CHECK(zt_usable_processors("self") == 1);
    put("v2/cpu.max", "100000000000 100000\n");
    CHECK(zt_usable_processors("self") == zt_usable_processors("absent"));
}

static void test_caches_are_found_by_their_level(void) {
    zt_caches typical = zt_caches_of("absent");
    CHECK(typical.second_bytes > 0 && typical.last_bytes > typical.second_bytes);
    put("cpu/cache/index0/level", "1\n");
    put("cpu/cache/index0/size", "48K\n");
    put("cpu/cache/index1/level", "2\n");
    put("cpu/cache/index1/size", "512K\n");
    CHECK(zt_caches_of("cpu").second_bytes == 512 << 10 &&
          zt_caches_of("cpu").last_bytes == 512 << 10);
    put("cpu/cache/index2/level", "3\n"); /* whose size some Arm machines do not give */
    CHECK(zt_caches_of("cpu").last_bytes > 0);
    put("cpu/cache/index2/size", "16384K\n");
    CHECK(zt_caches_of("cpu").second_bytes == 512 << 10 &&
          zt_caches_of("cpu").last_bytes == 16 << 20);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void) {
    char folder[] = "/tmp/ztensor-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return perror(folder), 1;
    test_version_2();
    test_the_tightest_ancestor_decides();
    test_version_1_in_a_container();
    test_escaped_names();
    test_what_cannot_be_read_sets_no_limit();
    test_a_quota_only_lowers_the_count();
    test_caches_are_found_by_their_level();
    CHECK(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    return report("processors");
}
