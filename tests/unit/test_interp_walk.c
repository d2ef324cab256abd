// SPDX-License-Identifier: GPL-2.0-or-later
/* The follower, on interpreters of several shapes laid out in this process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ehprof/records.h"
#include "ehprof/unwind/interp_walk.h"
#include "util/memory.h"

#define ID 7
#define THREAD_POINTER 0x7000
#define FIELD(type, member) \
	((struct ehprof_load_chain){ 1, { offsetof(type, member) } })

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
};

struct state {
	uintptr_t threads, next;
};

static struct {
	uintptr_t threads;
	struct thread thread[3];
	struct frame frame[4];
	struct code code[2];
	uintptr_t name_hash;
	struct state states[2];
	uintptr_t calls[3];
	/* Fields are read in another way near the end of a range. */
	uint8_t room[256];
} world;

static size_t world_bytes;

static u64 words[EHPROF_MAX_INTERP_WORDS];
static struct ehprof_interp_layout layout;
static struct ehprof_unwinder unwinder;

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *unused,
					   u64 address,
					   struct ehprof_memory_range *range)
{
	*range = (struct ehprof_memory_range){ (uintptr_t)&world,
					       (uintptr_t)&world + world_bytes,
					       0 };
	return address - range->start < world_bytes ? EHPROF_STOP_NONE :
						      EHPROF_STOP_UNREADABLE;
}

static unsigned int follow(u64 thread_pointer, unsigned int max_words)
{
	const struct ehprof_exec_mapping code = { 4096, 8192,
						  EHPROF_FRAME(ID, 0) };
	AUTO_FREE struct ehprof_scratch *scratch =
		xcalloc(1, ehprof_scratch_size());

	unwinder.scratch = scratch;
	assert_true(ehprof_interp_is_valid(&layout));
	return ehprof_interp_follow(&unwinder, &layout, &code, thread_pointer,
				    words, max_words);
}

/* As in CPython: a list of threads, of which the last has three linked frames. */
static int set_up(void **state)
{
	static const struct ehprof_unwinder_ops ops = { .find_memory =
								find_memory };

	unwinder = (struct ehprof_unwinder){ .ops = &ops, .budget = 20000 };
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
		.anchor = 5000,
		.root = (int64_t)(uintptr_t)&world - 5000,
		.threads = { { 1 }, FIELD(struct thread, next) },
		.key = FIELD(struct thread, id),
		.key_slack = 4096,
		.frames = { FIELD(struct thread, frame),
			    FIELD(struct frame, previous) },
		.code = FIELD(struct frame, code),
		.position = FIELD(struct frame, position),
		.frame_flags = FIELD(struct frame, owner),
		.fingerprint_fields = { FIELD(struct code, line),
					FIELD(struct code, line),
					FIELD(struct code, line),
					{ 2 } },
	};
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

static void test_a_global_leads_straight_to_frames_as_in_php(void **state)
{
	layout.threads = (struct ehprof_list){ 0 };
	layout.key = (struct ehprof_load_chain){ 0 };
	layout.root = (int64_t)(uintptr_t)&world.thread[2] - 5000;
	assert_three_frames(follow(0, 100));
}

static void test_thread_local_array_of_frames_as_in_ruby(void **state)
{
	layout.flags = EHPROF_INTERP_THREAD_LOCAL;
	layout.root = -64;
	layout.key = (struct ehprof_load_chain){ 0 };
	layout.frames.next = (struct ehprof_load_chain){ 0 };
	layout.frame_stride = sizeof(struct frame);
	layout.frames_end = FIELD(struct thread, frames_end);
	world.threads = (uintptr_t)&world.thread[2];
	world.thread[2].frames_end = (uintptr_t)&world.frame[3];
	assert_three_frames(follow((uintptr_t)&world + 64, 100));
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
	/* Both ways of reading a frame give it the same words. */
	before = words[2];
	layout.frames_end = FIELD(struct thread, id);
	follow(THREAD_POINTER, 100);
	assert_int_equal(words[2], before);
	world.frame[0].code = 8;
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
	unwinder.budget = 100;
	assert_in_range(follow(THREAD_POINTER, EHPROF_MAX_INTERP_WORDS), 3,
			100);
	assert_int_equal(EHPROF_INTERP_STOP_REASON(words[0]),
			 EHPROF_STOP_BUDGET);
	world.thread[2].next = (uintptr_t)world.thread;
	unwinder.budget = 20000;
	assert_int_equal(follow(1, 100), 0);
	assert_in_range(unwinder.budget, 1, 20000 - EHPROF_MAX_INTERP_THREADS);
}

/*
 * The sampled thread is in two interpreter states. Frames 0 and 2 are the
 * second's, each with a call of its own, and frame 1 runs between them.
 */
static void nest(void)
{
	const uintptr_t calls = (uintptr_t)world.calls;

	world.states[0] = (struct state){ (uintptr_t)&world.thread[0],
					  (uintptr_t)&world.states[1] };
	world.states[1] = (struct state){ (uintptr_t)&world.thread[1], 0 };
	world.thread[0] = (struct thread){ .frame = (uintptr_t)&world.frame[1],
					   .call = calls + sizeof(long) };
	world.thread[1] = (struct thread){ .frame = (uintptr_t)&world.frame[0],
					   .call = calls };
	world.calls[0] = (uintptr_t)&world.calls[2];
	world.frame[0].previous = (uintptr_t)&world.frame[2];
	world.frame[1].previous = 0;
	layout.root = (int64_t)(uintptr_t)world.states - 5000;
	layout.states.next = FIELD(struct state, next);
	layout.calls =
		(struct ehprof_list){ FIELD(struct thread, call), { 1 } };
	unwinder.regs.reg[ehprof_isa_info(layout.isa)->sp] = calls;
}

static void test_nested_states_merge_in_the_order_of_the_stack(void **state)
{
	nest();
	assert_three_frames(follow(THREAD_POINTER, 100));
}

static void test_a_state_that_runs_on_another_stack_is_left_out(void **state)
{
	nest();
	world.thread[0].id = THREAD_POINTER;
	world.thread[0].call = 64;
	assert_int_equal(follow(THREAD_POINTER, 100), 5);
}

static void test_a_state_that_cannot_be_read_gives_no_frames(void **state)
{
	nest();
	world.states[1].threads = 8;
	assert_int_equal(follow(THREAD_POINTER, 100), 0);
}

static void test_a_cycle_of_states_gives_no_frames(void **state)
{
	nest();
	world.states[1].next = (uintptr_t)world.states;
	assert_int_equal(follow(THREAD_POINTER, 100), 0);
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
	ASSERT_REFUSED(flags, 4);
	ASSERT_REFUSED(anchor, 1ULL << EHPROF_FRAME_OFFSET_BITS);
	ASSERT_REFUSED(key_slack, 1 << 14);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_only_the_sampled_thread_is_followed),
		TEST(test_a_global_leads_straight_to_frames_as_in_php),
		TEST(test_thread_local_array_of_frames_as_in_ruby),
		TEST(test_new_code_at_an_old_address_is_told_apart),
		TEST(test_a_cut_chain_says_why),
		TEST(test_cycles_end_within_the_budget),
		TEST(test_nested_states_merge_in_the_order_of_the_stack),
		TEST(test_a_state_that_runs_on_another_stack_is_left_out),
		TEST(test_a_state_that_cannot_be_read_gives_no_frames),
		TEST(test_a_cycle_of_states_gives_no_frames),
		TEST(test_bad_layouts_are_refused),
	};
	int failed;

	world_bytes = sizeof(world);
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	world_bytes -= sizeof(world.room);
	return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
