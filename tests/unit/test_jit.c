// SPDX-License-Identifier: GPL-2.0-or-later
/* Perf maps and jitdumps, with this process as the runtime. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtimes/file_age.h"
#include "runtimes/jit.h"
#include "runtimes/procfs.h"
#include "util/clock.h"

static char map[64], other[64];
static struct jit *jit;
static struct process_user user;

static int set_up(void **state)
{
	snprintf(map, sizeof(map), "/tmp/perf-%d.map", getpid());
	snprintf(other, sizeof(other), "/tmp/jit-%d.dump", getpid());
	unlink(map);
	unlink(other);
	user = (struct process_user){ getpid(), geteuid(), getegid() };
	name_budget_reset(NAME_BUDGET_MAX_BYTES);
	jit = jit_new(&user, clock_monotonic_ns());
	return 0;
}

static int tear_down(void **state)
{
	unlink(map);
	unlink(other);
	jit_free(jit);
	return 0;
}

static void append(const char *path, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);

	assert_int_equal(write(fd, bytes, size), size);
}

static const char *refresh(void)
{
	return jit_refresh(jit, &user, true);
}

static void add_lines(const char *text)
{
	append(map, text, strlen(text));
	assert_null(refresh());
}

/* Returns until when that name holds. */
static uint64_t assert_name_at(uint64_t time_ns, uint64_t address,
			       const char *expected)
{
	struct jit_code code;

	jit_names_find(jit_names(jit), address, time_ns, &code);
	assert_string_equal(buf_text(&code.name), expected);
	buf_free(&code.name);
	return code.same_until_ns;
}

static void assert_name(uint64_t address, const char *expected)
{
	assert_name_at(clock_monotonic_ns(), address, expected);
}

static void need_root(void)
{
	if (geteuid()) {
		print_message("only root can act for another user\n");
		skip();
	}
}

static void test_lines_in_every_spelling_are_read(void **state)
{
	add_lines("\xef\xbb\xbf"
		  "1000 10 plain name\r\n\n"
		  "0x20A0\t0X10\ttabs \n"
		  "junk\n3000 10\n4000 0 empty\nffffffffffffffff 10 wraps\n"
		  "10000000000005000 10 too wide\n");
	assert_name(0x100f, "plain name");
	assert_name(0x1010, "");
	assert_name(0x20a0, "tabs");
	for (uint64_t address = 0x3000; address <= 0x5000; address += 0x1000)
		assert_name(address, "");
	assert_name(1, "");
}

static void test_a_half_written_line_waits(void **state)
{
	add_lines("1000 10 first\n2000 10 sec");
	assert_name(0x2000, "");
	add_lines("ond\n");
	assert_name(0x2000, "second");
}

static void test_a_reused_address_takes_the_newer_name(void **state)
{
	add_lines("1000 100 old\n1100 100 older\n1200 10 kept\n");
	add_lines("1080 100 new\n");
	assert_name(0x1000, "");
	assert_name(0x1100, "new");
	assert_name(0x1200, "kept");
}

static void test_only_what_was_added_is_read(void **state)
{
	add_lines("1000 10 in the file\n");
	jit_names_add(jit_names(jit),
		      &(struct jit_entry){ 0x1000, 0x10, "planted", 7 },
		      &(struct jit_time){ 0 });
	add_lines("2000 10 more\n");
	assert_name(0x1000, "planted");
}

static void test_a_rewritten_map_is_read_from_its_start(void **state)
{
	add_lines("1000 10 before\n");
	assert_int_equal(truncate(map, 0), 0);
	add_lines("1000 10 after, and longer\n");
	assert_name(0x1000, "after, and longer");
}

static void test_a_huge_line_hides_no_other(void **state)
{
	AUTO_FREE char *line =
		xasprintf("1000 10 x%0200000d 1 z\n2000 1 y\n", 0);

	add_lines(line);
	assert_name(0, "");
	assert_name(0x2000, "y");
}

static void
test_a_reused_address_keeps_its_old_name_for_old_samples(void **state)
{
	uint64_t before_ns, until_ns;

	add_lines("1000 100 old\n");
	before_ns = clock_monotonic_ns();
	refresh();
	add_lines("1000 80 new\n1090 10 newer\n");
	until_ns = assert_name_at(before_ns, 0x1000, "old");
	assert_name_at(before_ns, 0x1090, "old");
	/* Which of the two ran just before the lines were seen is unknown. */
	until_ns = assert_name_at(until_ns, 0x1000, "");
	assert_int_equal(assert_name_at(until_ns, 0x1000, "new"), UINT64_MAX);
}

static void test_a_map_that_comes_late_names_earlier_samples(void **state)
{
	uint64_t before_ns = clock_monotonic_ns();

	refresh();
	add_lines("1000 10 first\n2000 10 old\n2000 10 new\n");
	add_lines("3000 10 second\n");
	assert_name_at(before_ns, 0x1000, "first");
	assert_name_at(before_ns, 0x3000, "second");
	assert_name_at(before_ns - NS_PER_SECOND / 10, 0x2000, "");
	assert_name(0x2000, "new");
}

/* Line N names the 16 bytes at 16 * N. */
static void write_lines(unsigned int count)
{
	AUTO_BUF struct buf text = { 0 };

	for (unsigned int i = 0; i < count; i++)
		buf_printf(&text, "%x 10 name %u\n", 16 * i, i);
	append(map, text.data, text.size);
}

static void test_every_line_of_a_long_map_is_read(void **state)
{
	write_lines(10000);
	assert_null(refresh());
	for (unsigned int i = 0; i < 10000; i++) {
		AUTO_FREE char *name = xasprintf("name %u", i);

		assert_name(16ULL * i, name);
	}
}

static uint64_t bytes_read(void)
{
	AUTO_BUF struct buf text = { 0 };

	if (!procfs_read(getpid(), "io", &text))
		skip();
	return strtoull(text.data + strlen("rchar:"), NULL, 10);
}

static void test_a_map_too_big_to_keep_is_not_read_to_its_start(void **state)
{
	uint64_t before;

	name_budget_reset(1 << 20);
	write_lines(400000);
	before = bytes_read();
	refresh();
	refresh();
	assert_in_range(bytes_read() - before, 1, 1 << 20);
	assert_name(16ULL * 399999, "name 399999");
	assert_name(0, "");
}

static void test_a_sparse_map_costs_what_it_holds(void **state)
{
	uint64_t before = bytes_read();

	append(map, "1000 10 name\n", 13);
	assert_int_equal(truncate(map, 1000 << 20), 0);
	for (int i = 0; i < 5; i++) {
		const struct timespec times[2] = { { time(NULL), i + 1 },
						   { time(NULL), i + 1 } };

		assert_int_equal(utimensat(AT_FDCWD, map, times, 0), 0);
		refresh();
		assert_name(0x1000, "name");
	}
	assert_in_range(bytes_read() - before, 1, 4 << 20);
}

static void test_reading_stops_at_the_allowance_and_names_too(void **state)
{
	uint64_t before_ns, before;

	add_lines("1000 10 old\n");
	before_ns = clock_monotonic_ns();
	refresh();
	write_lines(100000);
	name_budget_count_read(jit_names_holder(jit_names(jit)),
			       10 * NAME_BUDGET_READ_BURST);
	before = bytes_read();
	assert_non_null(strstr(refresh(), "time to read"));
	assert_true(bytes_read() - before < JIT_BLOCK_BYTES);
	/* An unread line may have replaced any code. */
	assert_name(0x10, "");
	assert_name_at(before_ns, 0x1000, "old");
	name_budget_reset(NAME_BUDGET_MAX_BYTES);
	assert_null(refresh());
	assert_name(0x10, "name 1");
}

static void test_a_spent_allowance_leaves_only_a_maps_end(void **state)
{
	uint64_t before;

	write_lines(100000);
	name_budget_count_read(jit_names_holder(jit_names(jit)),
			       10 * NAME_BUDGET_READ_BURST);
	refresh();
	refresh();
	assert_name(0x10 * 99999, "name 99999");
	before = bytes_read();
	refresh();
	assert_true(bytes_read() - before < JIT_BLOCK_BYTES);
}

static void test_a_file_that_the_user_cannot_read_is_refused(void **state)
{
	need_root();
	user.uid = user.gid = 12345;
	append(other, "1000 10 secret\n", 15);
	assert_int_equal(symlink(other, map), 0);
	assert_int_equal(lchown(map, user.uid, user.gid), 0);
	refresh();
	assert_name(0x1000, "");

	assert_int_equal(rename(other, map), 0);
	refresh();
	assert_name(0x1000, "");
	assert_int_equal(chmod(map, 0644), 0);
	refresh();
	assert_name(0x1000, "secret");
}

static void test_memory_of_another_users_process_stays_closed(void **state)
{
	const struct process_user stranger = { getpid(), user.uid + 1,
					       user.gid };
	AUTO_CLOSE int own = procfs_open_memory(&user);
	AUTO_CLOSE int parent = procfs_open_other_memory(&user, getpid());

	assert_true(own >= 0 && parent >= 0);
	assert_int_equal(procfs_open_memory(&stranger), -1);
	assert_int_equal(procfs_open_other_memory(&stranger, getpid()), -1);
}

static void
test_a_process_that_dropped_root_is_not_read_for_its_forks(void **state)
{
	struct process_user child = { .uid = 12345, .gid = 12345 };
	int status;

	need_root();
	child.pid = fork();
	if (!child.pid) {
		if (!setgid(child.gid) && !setuid(child.uid))
			raise(SIGSTOP);
		_exit(0);
	}
	waitpid(child.pid, &status, WUNTRACED);
	{
		AUTO_CLOSE int own = procfs_open_memory(&child);
		AUTO_CLOSE int parent =
			procfs_open_other_memory(&child, child.pid);

		kill(child.pid, SIGKILL);
		waitpid(child.pid, &status, 0);
		assert_true(own >= 0);
		assert_int_equal(parent, -1);
	}
}

static void test_a_files_age_allows_for_a_clock_that_was_set(void **state)
{
	const int64_t now = 1800000000, boot = now - 5000, saved = 1700000000;
	const struct {
		int64_t modified, clock_at_boot;
		bool is_in_memory, predates;
	} cases[] = {
		{ boot + 1001, boot, false, false },
		{ boot + 900, boot, true, true },
		{ boot - 86400, boot, false, true }, /* an earlier boot's */
		{ 1001, 3, false, false },
		{ 900, 3, true, true },
		{ saved + 1001, saved + 3, false, false },
		{ saved + 900, saved + 3, false, true },
		/* The clock was set twice. */
		{ saved, 3, true, false },
		{ 946684800, boot, false, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct file_age age = {
			.process_start = 1000,
			.uptime = 5000,
			.now = now,
			.modified = cases[i].modified,
			.changed = cases[i].modified,
			.clock_at_boot = cases[i].clock_at_boot,
			.is_in_memory = cases[i].is_in_memory,
		};

		assert_int_equal(file_predates_process(&age),
				 cases[i].predates);
	}
}

static void test_a_huge_file_is_refused(void **state)
{
	append(map, "1000 10 name\n", 13);
	assert_int_equal(truncate(map, 2LL << 30), 0);
	assert_non_null(strstr(refresh(), "larger"));
	assert_name(0x1000, "");
}

static void test_another_users_file_is_refused(void **state)
{
	append(map, "1000 10 name\n", 13);
	need_root();
	assert_int_equal(chown(map, 12345, 12345), 0);
	assert_non_null(strstr(refresh(), "owner"));
	assert_name(0x1000, "");
}

static void test_an_earlier_process_file_is_ignored(void **state)
{
	const struct timespec long_ago[2] = { { 1500000000 }, { 1500000000 } };

	append(map, "1000 10 name\n", 13);
	assert_int_equal(utimensat(AT_FDCWD, map, long_ago, 0), 0);
	refresh();
	assert_name(0x1000, "");
}

static void test_a_fifo_does_not_block(void **state)
{
	assert_int_equal(mkfifo(map, 0600), 0);
	assert_null(refresh());
}

static void test_jitdump_loads_and_moves(void **state)
{
	const uint32_t header[10] = { 0x4a695444, 1, 40 };
	const uint64_t size = 100000;
	const uint64_t load[] = {
		(56 + 5 + size) << 32, 100, 0, 0, 0x1000, size, 0
	};
	const uint64_t move[] = { 64ULL << 32 | 1, 200,	    0,	  0,
				  0x1000,	   0x90000, size, 0 };
	AUTO_FREE char *code = xcalloc(1, size);
	AUTO_CLOSE int fd = -1;
	void *marker;

	append(other, header, sizeof(header));
	fd = open(other, O_RDONLY);
	marker = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);
	append(other, load, sizeof(load));
	append(other, "name", 5);
	append(other, code, size / 2);
	refresh();
	assert_name(0x1000, "name");
	append(other, code, size / 2);
	append(other, move, sizeof(move));
	refresh();
	assert_int_equal(assert_name_at(99, 0x1000, ""), 100);
	assert_int_equal(assert_name_at(100, 0x1000, "name"), 200);
	assert_name_at(200, 0x1000, "");
	assert_name_at(199, 0x90000, "");
	assert_name_at(200, 0x90000 + size - 1, "name");
	munmap(marker, 4096);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_lines_in_every_spelling_are_read),
		TEST(test_a_half_written_line_waits),
		TEST(test_a_reused_address_takes_the_newer_name),
		TEST(test_only_what_was_added_is_read),
		TEST(test_a_rewritten_map_is_read_from_its_start),
		TEST(test_a_huge_line_hides_no_other),
		TEST(test_a_reused_address_keeps_its_old_name_for_old_samples),
		TEST(test_a_map_that_comes_late_names_earlier_samples),
		TEST(test_every_line_of_a_long_map_is_read),
		TEST(test_a_map_too_big_to_keep_is_not_read_to_its_start),
		TEST(test_a_sparse_map_costs_what_it_holds),
		TEST(test_reading_stops_at_the_allowance_and_names_too),
		TEST(test_a_spent_allowance_leaves_only_a_maps_end),
		TEST(test_a_file_that_the_user_cannot_read_is_refused),
		TEST(test_memory_of_another_users_process_stays_closed),
		TEST(test_a_process_that_dropped_root_is_not_read_for_its_forks),
		TEST(test_a_files_age_allows_for_a_clock_that_was_set),
		TEST(test_a_huge_file_is_refused),
		TEST(test_another_users_file_is_refused),
		TEST(test_an_earlier_process_file_is_ignored),
		TEST(test_a_fifo_does_not_block),
		TEST(test_jitdump_loads_and_moves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
