// SPDX-License-Identifier: GPL-2.0-or-later
/* The follower, on interpreters of several shapes laid out in this process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ehprof/records.h"
#include "ehprof/unwind/interp_walk.h"
#include "runtimes/load_chain.h"
#include "util/memory.h"

#define ID 7
#define THREAD_POINTER 0x7000
#define STACK_POINTER ((uintptr_t)world.stack)
#define ANCHOR 5000
#define LOOP_BYTES 100
#define TAG 8
#define FIELD(type, member) \
	field_at(offsetof(type, member), sizeof(((type *)0)->member))

struct code {
	uintptr_t name;
	uint32_t line;
};

struct frame {
	uintptr_t previous, code;
	uint32_t position;
	uint8_t unused, owner;
};

struct thread {
	uintptr_t next, id, frame, frames_end, call;
	int32_t index;
	uint8_t tag;
};

struct state {
	uintptr_t threads, next;
};

static _Alignas(128) struct {
	uintptr_t threads;
	struct thread thread[3];
	struct frame frame[4];
	struct code code[2];
	uintptr_t name_hash;
	struct state states[2];
	uintptr_t stack[256];
	uint8_t last_line[128];
} world;

static const struct ehprof_unwinder_ops *operations;

static u64 words[EHPROF_MAX_INTERP_WORDS];
static struct ehprof_interp_layout layout;
static struct ehprof_unwinder unwinder;

static struct ehprof_load_chain field_at(size_t offset, size_t size)
{
	struct ehprof_load_chain chain = { 0 };

	load_chain_number(&chain, sizeof(long), (int)offset,
			  (unsigned int)size);
	return chain;
}

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *unused,
					   u64 address,
					   struct ehprof_memory_range *range)
{
	*range = (struct ehprof_memory_range){ (uintptr_t)&world,
					       (uintptr_t)(&world + 1) };
	return address - range->start < sizeof(world) ? EHPROF_STOP_NONE :
							EHPROF_STOP_UNREADABLE;
}

static bool read_absent(unsigned long address, void *out, size_t size)
{
	if (address - (uintptr_t)&world > sizeof(world) - size)
		return false;
	memcpy(out, (const void *)address, size);
	return true;
}

static unsigned int follow(u64 thread_pointer, unsigned int max_words)
{
	const struct ehprof_interp_task task = { ANCHOR, STACK_POINTER,
						 thread_pointer };
	AUTO_FREE struct ehprof_scratch *scratch =
		xcalloc(1, ehprof_scratch_size());

	unwinder.scratch = scratch;
	assert_true(ehprof_interp_is_valid(&layout));
	return ehprof_interp_follow(&unwinder, &layout, &task, words,
				    max_words);
}

/* As in CPython: a list of threads, of which the last has three linked frames. */
static int set_up(void **state)
{
	unwinder =
		(struct ehprof_unwinder){ .ops = operations, .budget = 20000 };
	memset(&world, 0, sizeof(world));
	world.threads = (uintptr_t)world.thread;
	for (size_t i = 0; i < 3; i++) {
		world.thread[i] = (struct thread){
			i < 2 ? (uintptr_t)&world.thread[i + 1] : 0,
			THREAD_POINTER + (2 - i) * 0x4000,
			(uintptr_t)&world.frame[2 - i],
		};
		world.frame[i] = (struct frame){
			i < 2 ? (uintptr_t)&world.frame[i + 1] : 0,
			(uintptr_t)&world.code[i % 2], 10 + i, 0xff, i
		};
	}
	world.code[0].name = world.code[1].name = (uintptr_t)&world.name_hash;
	layout = (struct ehprof_interp_layout){
		.id = ID,
		.isa = sizeof(long) == 8 ? EHPROF_ISA_X86_64 : EHPROF_ISA_ARM,
		.anchor = ANCHOR,
		.root = (int64_t)(uintptr_t)&world - ANCHOR,
		.threads = { FIELD(struct state, threads),
			     FIELD(struct thread, next) },
		.key = FIELD(struct thread, id),
		.key_slack = 4096,
		.first_frame.base = FIELD(struct thread, frame),
		.next_frame = FIELD(struct frame, previous),
		.frame_flags = FIELD(struct frame, owner),
		.types = { UINT32_MAX },
		.kinds[0] = { FIELD(struct frame, code),
			      FIELD(struct frame, position),
			      { FIELD(struct code, line),
				FIELD(struct code, name) } },
	};
	load_chain_identity(&layout.states.first);
	load_chain_pointer(&layout.kinds[0].fingerprint_fields[1], 0);
	return 0;
}

static void assert_three_frames(unsigned int count)
{
	assert_int_equal(count, 7);
	assert_int_equal(words[0],
			 EHPROF_INTERP_HEADER(ID, EHPROF_STOP_OUTERMOST));
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(EHPROF_INTERP_CODE(words[1 + 2 * i]),
				 (uintptr_t)&world.code[i % 2]);
		assert_int_equal(EHPROF_INTERP_FRAME_FLAGS(words[1 + 2 * i]),
				 i);
		assert_int_equal(EHPROF_INTERP_POSITION(words[2 + 2 * i]),
				 10 + i);
	}
}

static void test_only_the_sampled_thread_is_followed(void **state)
{
	assert_three_frames(follow(THREAD_POINTER, 100));
	assert_three_frames(follow(THREAD_POINTER + 1792, 100));
	assert_int_equal(follow(THREAD_POINTER + 0x8000, 100), 3);
	assert_int_equal(follow(THREAD_POINTER - 8, 100), 0);
}

static void test_a_key_can_lie_far_below_the_thread_pointer(void **state)
{
	layout.key_distance = 0x7000;
	assert_three_frames(follow(THREAD_POINTER + 0x7010, 100));
}

/* The root is the last thread, and nothing else. */
static void lead_straight_to_frames(void)
{
	layout.threads = (struct ehprof_list){ layout.states.first };
	layout.key = (struct ehprof_load_chain){ 0 };
	layout.root = (int64_t)(uintptr_t)&world.thread[2] - ANCHOR;
}

static void test_a_global_leads_straight_to_frames_as_in_php(void **state)
{
	lead_straight_to_frames();
	assert_three_frames(follow(0, 100));
}

static void test_an_array_of_frames_ends_at_an_index_as_in_ruby(void **state)
{
	lead_straight_to_frames();
	load_chain_identity(&layout.next_frame);
	layout.frame_stride = sizeof(struct frame);
	layout.frames_end = (struct ehprof_array_place){
		FIELD(struct thread, frames_end), FIELD(struct thread, index),
		sizeof(struct frame), sizeof(struct frame)
	};
	world.thread[2].frames_end = (uintptr_t)&world.frame[3];
	world.thread[2].index = -1;
	assert_three_frames(follow(0, 100));
}

static void test_a_tagged_code_pointer_loses_its_tag(void **state)
{
	world.frame[1].code |= 1;
	assert_three_frames(follow(THREAD_POINTER, 100));
	assert_int_equal(EHPROF_INTERP_KIND(words[3]), 0);
}

static void test_the_type_chooses_none_one_or_both_kinds(void **state)
{
	layout.types[0] = 1 << 2;
	layout.types[1] = 1 << 1 | 1 << 2;
	assert_int_equal(follow(THREAD_POINTER, 100), 7);
	assert_int_equal(words[1], 1ULL << 56 | 1);
	assert_int_equal(words[3], 2ULL << 56 | (uintptr_t)world.code);
	assert_int_equal(words[5], 2ULL << 56 | 1);
}

static void test_new_code_at_an_old_address_is_told_apart(void **state)
{
	u64 before;

	follow(THREAD_POINTER, 100);
	before = words[2];
	world.code[0].line++;
	follow(THREAD_POINTER, 100);
	assert_int_not_equal(words[2], before);
	before = words[2];
	world.name_hash++;
	follow(THREAD_POINTER, 100);
	assert_int_not_equal(words[2], before);
	world.frame[0].code = 0;
	follow(THREAD_POINTER, 100);
	assert_int_equal(EHPROF_INTERP_FINGERPRINT(words[2]), 0);
}

static void test_a_cut_chain_says_why(void **state)
{
	assert_int_equal(follow(THREAD_POINTER, 6), 5);
	assert_int_equal(EHPROF_INTERP_STOP_REASON(words[0]),
			 EHPROF_STOP_TOO_DEEP);
	world.frame[1].previous = 8;
	assert_int_equal(follow(THREAD_POINTER, 100), 5);
	assert_int_equal(EHPROF_INTERP_STOP_REASON(words[0]),
			 EHPROF_STOP_UNREADABLE);
}

static void test_cycles_end_within_the_budget(void **state)
{
	world.frame[2].previous = (uintptr_t)world.frame;
	unwinder.budget = 1000;
	assert_in_range(follow(THREAD_POINTER, EHPROF_MAX_INTERP_WORDS), 3,
			400);
	assert_int_equal(EHPROF_INTERP_STOP_REASON(words[0]),
			 EHPROF_STOP_BUDGET);
	world.thread[2].next = (uintptr_t)world.thread;
	unwinder.budget = 20000;
	assert_int_equal(follow(1, 100), 0);
	assert_true(unwinder.budget > -100);
}

/* Frames 0 and 2 are the second thread's, each with a call, and 1 is the first's. */
static void share_frames(void)
{
	world.thread[0] = (struct thread){ .frame = (uintptr_t)&world.frame[1],
					   .call = (uintptr_t)&world.stack[200],
					   .tag = TAG };
	world.thread[1] = (struct thread){ .frame = (uintptr_t)&world.frame[0],
					   .call = (uintptr_t)&world.stack[20],
					   .tag = TAG };
	world.stack[20] = (uintptr_t)&world.stack[150];
	world.frame[0].previous = (uintptr_t)&world.frame[2];
	world.frame[1].previous = 0;
	layout.calls = (struct ehprof_list){ FIELD(struct thread, call),
					     field_at(0, sizeof(long)) };
}

/* Gives each entry as the number of its frame, or as 's' for a state's. */
static void assert_entries(const char *expected, enum ehprof_stop_reason stop)
{
	unsigned int count = follow(THREAD_POINTER, 100);
	char text[64] = { 0 };

	for (unsigned int i = 1; i < count; i += 2)
		text[i / 2] = (char)(EHPROF_INTERP_KIND(words[i]) ==
						     EHPROF_INTERP_STATE_KIND ?
					     's' :
					     '0' + EHPROF_INTERP_FRAME_FLAGS(
							   words[i]));
	assert_string_equal(text, expected);
	if (count)
		assert_int_equal(EHPROF_INTERP_STOP_REASON(words[0]), stop);
}

/* Returns false where there are no ranges, by which to know the thread's stack. */
static bool list_two_states(void)
{
	share_frames();
	world.states[0] = (struct state){ (uintptr_t)&world.thread[0],
					  (uintptr_t)&world.states[1] };
	world.states[1] = (struct state){ (uintptr_t)&world.thread[1], 0 };
	layout.root = (int64_t)(uintptr_t)world.states - ANCHOR;
	layout.states.next = FIELD(struct state, next);
	if (!operations->find_memory)
		assert_entries("", 0);
	return operations->find_memory;
}

static void test_each_of_several_states_starts_with_its_calls(void **state)
{
	if (list_two_states())
		assert_entries("s1ss02", EHPROF_STOP_OUTERMOST);
}

static void test_a_state_that_runs_on_another_stack_is_left_out(void **state)
{
	if (!list_two_states())
		return;
	world.thread[0].id = THREAD_POINTER;
	world.thread[0].call = 64;
	assert_entries("ss02", EHPROF_STOP_OUTERMOST);
}

static void test_a_state_that_cannot_be_read_is_reported(void **state)
{
	if (!list_two_states())
		return;
	world.states[1].threads = 8;
	assert_entries("s1", EHPROF_STOP_UNREADABLE);
}

/* As in Lua: the second thread is a coroutine that the first has resumed. */
static void hide_states_in_the_stack(void)
{
	share_frames();
	layout.threads = (struct ehprof_list){ layout.states.first };
	layout.search =
		(struct ehprof_state_search){ LOOP_BYTES, 8 * sizeof(long),
					      32 * sizeof(long),
					      FIELD(struct thread, tag), TAG };
	world.stack[10] = world.stack[170] = ANCHOR + LOOP_BYTES - 1;
	world.stack[12] = (uintptr_t)&world.thread[1];
	world.stack[175] = (uintptr_t)&world.thread[0];
}

static void test_states_are_found_in_the_frames_of_the_loop(void **state)
{
	hide_states_in_the_stack();
	assert_entries("s02s1", EHPROF_STOP_OUTERMOST);
	world.stack[170] = ANCHOR + LOOP_BYTES;
	assert_entries("s02", EHPROF_STOP_OUTERMOST);
}

static void test_a_stale_pointer_to_an_outer_state_changes_nothing(void **state)
{
	hide_states_in_the_stack();
	world.stack[1] = (uintptr_t)&world.thread[0];
	assert_entries("s02s1", EHPROF_STOP_OUTERMOST);
}

static void test_what_is_not_a_running_state_is_passed_over(void **state)
{
	hide_states_in_the_stack();
	world.thread[1].tag++;
	assert_entries("s1", EHPROF_STOP_OUTERMOST);
	world.thread[0].call = 0;
	assert_entries("", 0);
}

static void test_states_that_never_nest_end_the_search(void **state)
{
	hide_states_in_the_stack();
	layout.search.outer_bytes = 0;
	assert_entries("s02", EHPROF_STOP_OUTERMOST);
}

#define ASSERT_REFUSED(field, value)                        \
	do {                                                \
		struct ehprof_interp_layout bad = layout;   \
		bad.field = (value);                        \
		assert_false(ehprof_interp_is_valid(&bad)); \
	} while (0)

static void test_bad_layouts_are_refused(void **state)
{
	ASSERT_REFUSED(isa, EHPROF_NR_ISAS);
	ASSERT_REFUSED(reserved, 1);
	ASSERT_REFUSED(anchor, 1ULL << EHPROF_FRAME_OFFSET_BITS);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	static const struct ehprof_unwinder_ops locked = {
		.find_memory = find_memory
	};
	static const struct ehprof_unwinder_ops unlocked = {
		.read_absent = read_absent
	};
	const struct CMUnitTest tests[] = {
		TEST(test_only_the_sampled_thread_is_followed),
		TEST(test_a_key_can_lie_far_below_the_thread_pointer),
		TEST(test_a_global_leads_straight_to_frames_as_in_php),
		TEST(test_an_array_of_frames_ends_at_an_index_as_in_ruby),
		TEST(test_a_tagged_code_pointer_loses_its_tag),
		TEST(test_the_type_chooses_none_one_or_both_kinds),
		TEST(test_new_code_at_an_old_address_is_told_apart),
		TEST(test_a_cut_chain_says_why),
		TEST(test_cycles_end_within_the_budget),
		TEST(test_each_of_several_states_starts_with_its_calls),
		TEST(test_a_state_that_runs_on_another_stack_is_left_out),
		TEST(test_a_state_that_cannot_be_read_is_reported),
		TEST(test_states_are_found_in_the_frames_of_the_loop),
		TEST(test_a_stale_pointer_to_an_outer_state_changes_nothing),
		TEST(test_what_is_not_a_running_state_is_passed_over),
		TEST(test_states_that_never_nest_end_the_search),
		TEST(test_bad_layouts_are_refused),
	};
	int failed;

	operations = &locked;
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	operations = &unlocked;
	return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
