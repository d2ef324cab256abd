// SPDX-License-Identifier: GPL-2.0-or-later
/* The store in which derived rules are kept. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cfi/derive/packed_frames.h"

#define REACH 600 /* beyond what one byte holds */
#define NR_FRAMES (2 * REACH + 1)

static struct frame nth_frame(int32_t number)
{
	struct frame frame = { .base = { number - REACH, NOWHERE, INT32_MAX },
			       .flags = FRAME_CLONED };

	frame.slot[number % MAX_PRESERVED] = -4 * number;
	return frame;
}

static void test_each_frame_is_kept_once_whole_and_small(void **state)
{
	struct packed_frames set = { 0 };
	struct frame more = nth_frame(NR_FRAMES);

	for (int32_t i = 0; i < 2 * NR_FRAMES; i++) {
		struct frame frame = nth_frame(i % NR_FRAMES), kept;
		size_t number = packed_frames_add(&set, &frame, NR_FRAMES);

		assert_int_equal(number, i % NR_FRAMES + 1);
		kept = packed_frames_get(&set, number);
		assert_memory_equal(&kept, &frame, sizeof(frame));
	}
	assert_int_equal(packed_frames_add(&set, &more, NR_FRAMES), 0);
	assert_true(packed_frames_bytes(&set) <
		    NR_FRAMES * sizeof(struct frame) * 2 / 3);
	packed_frames_free(&set);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_frame_is_kept_once_whole_and_small),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
