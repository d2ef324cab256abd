// SPDX-License-Identifier: GPL-2.0-or-later
/* The ways in which .eh_frame can encode a pointer. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cfi/cfi_writer.h"

#define BYTES(...) \
	(const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ })

static void expect_pointer(uint8_t encoding, uint64_t value,
			   const uint8_t *bytes, size_t size)
{
	struct ehprof_cursor cur;

	cursor_init(&cur, bytes, size);
	assert_int_equal(ehprof_pointer_take(&cur, encoding, 8,
					     1001 - (uintptr_t)bytes),
			 value);
	assert_false(cur.failed || cursor_left(&cur));
	cursor_init(&cur, bytes, size - 1);
	ehprof_pointer_take(&cur, encoding, 8, 1001 - (uintptr_t)bytes);
	assert_true(cur.failed);
}

static void test_every_pointer_encoding_is_read(void **state)
{
	expect_pointer(ENCODE_WORD, 1ull << 56, BYTES(0, 0, 0, 0, 0, 0, 0, 1));
	expect_pointer(ENCODE_ULEB, 624485, BYTES(0xe5, 0x8e, 0x26));
	expect_pointer(ENCODE_SLEB, -123456ull, BYTES(0xc0, 0xbb, 0x78));
	expect_pointer(ENCODE_U16, 0xfffe, BYTES(0xfe, 0xff));
	expect_pointer(ENCODE_S16 | ENCODE_FROM_DATA, -2ull, BYTES(0xfe, 0xff));
	expect_pointer(ENCODE_U32, 1u << 31, BYTES(0, 0, 0, 0x80));
	expect_pointer(ENCODE_S32 | ENCODE_FROM_PC | ENCODE_INDIRECT, 1000,
		       BYTES(0xff, 0xff, 0xff, 0xff));
	expect_pointer(ENCODE_ALIGNED, 5,
		       BYTES(9, 9, 9, 9, 9, 9, 9, 5, 0, 0, 0, 0, 0, 0, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_pointer_encoding_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
