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
#include <unistd.h>

#include "runtimes/jit.h"

static char map[64], other[64];
static struct jit *jit;

static int set_up(void **state)
{
	snprintf(map, sizeof(map), "/tmp/perf-%d.map", getpid());
	snprintf(other, sizeof(other), "/tmp/jit-%d.dump", getpid());
	unlink(map);
	unlink(other);
	jit = jit_new(getpid());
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

static void add_lines(const char *text)
{
	append(map, text, strlen(text));
	assert_null(jit_refresh(jit));
}

static void assert_name(uint64_t address, const char *expected)
{
	AUTO_BUF struct buf name = { 0 };

	jit_names_find(jit_names(jit), address, &name);
	assert_string_equal(buf_text(&name), expected);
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
	jit_names_add(jit_names(jit), 0x1000, 0x10, "planted", 7);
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

static void test_memory_is_bounded(void **state)
{
	char name[JIT_MAX_NAME];

	memset(name, 'x', sizeof(name));
	for (uint64_t i = 0; i < JIT_MAX_NAMES_BYTES / JIT_MAX_NAME; i++)
		jit_names_add(jit_names(jit), i, 1, name, sizeof(name));
	assert_non_null(strstr(jit_refresh(jit), "32 MiB"));
	assert_name(JIT_MAX_NAMES_BYTES / JIT_MAX_NAME - 1, "");
}

static void test_a_huge_file_is_refused(void **state)
{
	append(map, "1000 10 name\n", 13);
	assert_int_equal(truncate(map, 2LL << 30), 0);
	assert_non_null(strstr(jit_refresh(jit), "larger"));
	assert_name(0x1000, "");
}

static void test_another_users_file_is_refused(void **state)
{
	append(map, "1000 10 name\n", 13);
	if (chown(map, 12345, 12345)) {
		print_message("only root can give a file away\n");
		skip();
	}
	assert_non_null(strstr(jit_refresh(jit), "owner"));
	assert_name(0x1000, "");
}

static void test_an_earlier_process_file_is_ignored(void **state)
{
	const struct timespec long_ago[2] = { { 1000 }, { 1000 } };

	append(map, "1000 10 name\n", 13);
	assert_int_equal(utimensat(AT_FDCWD, map, long_ago, 0), 0);
	jit_refresh(jit);
	assert_name(0x1000, "");
}

static void test_a_fifo_does_not_block(void **state)
{
	assert_int_equal(mkfifo(map, 0600), 0);
	assert_null(jit_refresh(jit));
}

static void test_jitdump_loads_and_moves(void **state)
{
	const uint32_t header[10] = { 0x4a695444, 1, 40 };
	const uint64_t size = 100000;
	const uint64_t load[] = {
		(56 + 5 + size) << 32, 0, 0, 0, 0x1000, size, 0
	};
	const uint64_t move[] = { 64ULL << 32 | 1, 0,	    0,	  0,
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
	jit_refresh(jit);
	assert_name(0x1000, "name");
	append(other, code, size / 2);
	append(other, move, sizeof(move));
	jit_refresh(jit);
	assert_name(0x90000 + size - 1, "name");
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
		TEST(test_memory_is_bounded),
		TEST(test_a_huge_file_is_refused),
		TEST(test_another_users_file_is_refused),
		TEST(test_an_earlier_process_file_is_ignored),
		TEST(test_a_fifo_does_not_block),
		TEST(test_jitdump_loads_and_moves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
