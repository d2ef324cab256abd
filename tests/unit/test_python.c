// SPDX-License-Identifier: GPL-2.0-or-later
/* Which builds of CPython the reader has offsets for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtimes/python/python.h"

/* In 3.8 to 3.10, a thread's frame follows three pointers. */
static unsigned int frame_offset(unsigned int minor, enum ehprof_isa isa)
{
	struct interpreter out = { 0 };

	assert_true(python_choose_offsets(PYTHON_VERSION(3, minor), isa, &out));
	return out.offsets[offsetof(struct python_offsets, thread_frame)];
}

static void test_offsets_follow_the_word_size(void **state)
{
	for (unsigned int minor = 8; minor <= 10; minor++) {
		assert_int_equal(frame_offset(minor, EHPROF_ISA_X86_64), 24);
		assert_int_equal(frame_offset(minor, EHPROF_ISA_ARM64), 24);
		assert_int_equal(frame_offset(minor, EHPROF_ISA_ARM), 12);
		assert_int_equal(frame_offset(minor, EHPROF_ISA_X86_32), 12);
	}
}

static void test_unknown_version_or_instruction_set_has_none(void **state)
{
	struct interpreter out = { 0 };

	assert_false(python_choose_offsets(311, EHPROF_ISA_NONE, &out));
	assert_false(python_choose_offsets(311, (enum ehprof_isa)100, &out));
	assert_false(python_choose_offsets(305, EHPROF_ISA_X86_64, &out));
	assert_false(python_choose_offsets(399, EHPROF_ISA_X86_64, &out));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_offsets_follow_the_word_size),
		cmocka_unit_test(
			test_unknown_version_or_instruction_set_has_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
