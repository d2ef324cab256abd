// SPDX-License-Identifier: GPL-2.0-or-later
/* Which builds of CPython the reader has offsets for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtimes/python/python.h"

static void test_layout_has_the_word_size_of_its_instruction_set(void **state)
{
	for (unsigned int minor = 8; minor <= 13; minor++) {
		assert_int_equal(python_layout(minor, EHPROF_ISA_X86_64)->word,
				 8);
		assert_int_equal(python_layout(minor, EHPROF_ISA_ARM64)->word,
				 8);
		assert_int_equal(python_layout(minor, EHPROF_ISA_ARM)->word, 4);
	}
}

static void test_unknown_instruction_set_has_no_layout(void **state)
{
	assert_null(python_layout(11, EHPROF_ISA_NONE));
	assert_null(python_layout(11, EHPROF_ISA_X86_32));
	assert_null(python_layout(11, (enum ehprof_isa)100));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_layout_has_the_word_size_of_its_instruction_set),
		cmocka_unit_test(test_unknown_instruction_set_has_no_layout),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
