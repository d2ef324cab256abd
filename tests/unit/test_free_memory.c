// SPDX-License-Identifier: GPL-2.0-or-later
/* The memory that is left, on machines made of a few files. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "util/free_memory.h"
#include "util/memory.h"

#define MIB(count) ((uint64_t)(count) << 20)

static char root[32];

static void put(const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", root, name);
	FILE *file;

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "we");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static int make_root(void **state)
{
	snprintf(root, sizeof(root), "/tmp/ehprof-test-XXXXXX");
	assert_non_null(mkdtemp(root));
	put("proc/meminfo", "MemFree: 1024 kB\nMemAvailable:  1048576 kB\n");
	return 0;
}

static int remove_one(const char *path, const struct stat *status, int kind,
		      struct FTW *walk)
{
	return remove(path);
}

static int remove_root(void **state)
{
	return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void test_cache_counts_with_or_without_the_estimate(void **state)
{
	assert_true(free_memory_under(root) == MIB(1024));
	put("proc/meminfo", "MemAvailable: 17408 kB\nSReclaimable: 9600 kB\n");
	assert_true(free_memory_under(root) == MIB(9));
	put("proc/meminfo",
	    "MemFree: 1024 kB\nCached: 99999 kB\nActive(file): 4096 kB\nInactive(file): 8192 kB\n");
	assert_true(free_memory_under(root) == MIB(11));
}

static void test_tightest_cgroup_above_decides(void **state)
{
	put("proc/self/cgroup", "0::/a.slice/b\n");
	put("proc/self/mountinfo",
	    "1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:2 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
	put("cg/a.slice/b/memory.max", "max\n");
	assert_true(free_memory_under(root) == MIB(1024));

	put("cg/a.slice/memory.max", "67108864\n");
	put("cg/a.slice/memory.current", "62914560\n");
	put("cg/a.slice/memory.stat", "inactive_file 2097152\nactive_file 0\n");
	assert_true(free_memory_under(root) == MIB(6));

	put("cg/a.slice/b/memory.high", "1048576\n");
	put("cg/a.slice/b/memory.current", "2097152\n");
	assert_true(free_memory_under(root) == 0);
}

static void test_container_sees_its_version_1_cgroup_as_the_top(void **state)
{
	put("proc/self/cgroup", "5:cpu,cpuacct:/x\n4:memory:/docker/1f\n");
	put("proc/self/mountinfo",
	    "2 1 0:2 /x /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct\n3 1 0:3 /docker/1f /cg/memory ro - cgroup cgroup rw,memory\n");
	put("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
	put("cg/memory/memory.usage_in_bytes", "10485760\n");
	assert_true(free_memory_under(root) == MIB(1024));
	put("cg/memory/memory.limit_in_bytes", "33554432\n");
	assert_true(free_memory_under(root) == MIB(22));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_root, remove_root)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_cache_counts_with_or_without_the_estimate),
		TEST(test_tightest_cgroup_above_decides),
		TEST(test_container_sees_its_version_1_cgroup_as_the_top),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
