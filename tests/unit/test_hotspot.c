// SPDX-License-Identifier: GPL-2.0-or-later
/* Walks a model of a JVM: as it is, after it has changed, and with its bytes garbled. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "runtimes/walked/walked_names.h"
#include "unit/hotspot_model.h"
#include "util/clock.h"

static struct walked_names names;

static void add_frame(struct buf *out, const struct profile *profile,
		      uint32_t index)
{
	const struct profile_location *at = &profile->locations.items[index];

	vec_for_each_in(line, &profile->lines, at->first_line, at->nr_lines)
		buf_printf(
			out, "%s:%u ",
			profile_string(
				profile,
				profile->functions.items[line->function].name),
			line->line);
}

/* Gives the frames as text, innermost first, and then how the walk ended. */
static const char *walk_at(uint64_t time_ns)
{
	static char text[4096];
	uint64_t frames[EHPROF_MAX_USER_FRAMES];
	struct walk walk = { .memory = &memory,
			     .time_ns = time_ns,
			     .batch_ns = clock_monotonic_ns(),
			     .regs = regs,
			     .frames = frames,
			     .copy = &stack.copy,
			     .names = &names };
	enum ehprof_stop_reason stop = hotspot_walker.walk(vm, &walk);
	struct profile *profile = profile_new();
	AUTO_BUF struct buf out = { 0 };

	for (uint32_t i = 0; i < walk.nr_frames; i++)
		add_frame(&out, profile,
			  walked_names_location(&names, frames[i], profile, 0));
	buf_add_text(&out,
		     !stop && walk.regs.pc == NATIVE_CALLER ? "native" : "cut");
	snprintf(text, sizeof(text), "%s", out.data);
	profile_free(profile);
	return text;
}

static const char *walk_now(void)
{
	return walk_at(clock_monotonic_ns());
}

#define CALLERS "p.C.outer:12 native"
#define WHOLE "copy:0 p.C.inner:10 p.C.middle:12 " CALLERS
#define for_each_model()                                             \
	for (size_t model = 0; model < ARRAY_SIZE(machines) &&       \
			       (open_model(&machines[model]), true); \
	     hotspot_walker.close(vm), model++)

static void test_each_kind_of_frame_has_its_name_and_line(void **state)
{
	for_each_model()
		assert_string_equal(walk_now(), WHOLE);
}

static uint64_t take_word(unsigned int index)
{
	uint64_t word = stack.words[index];

	stack.words[index] = 0;
	return word;
}

static void test_method_is_left_from_each_of_its_instructions(void **state)
{
	for_each_model() {
		bool has_link = vm->isa->link != EHPROF_NO_COLUMN;

		for (size_t i = 0; !i || machine->places[i].at; i++) {
			make_stack();
			regs.pc = COMPILED + CODE + machine->places[i].at;
			regs.reg[vm->isa->sp] =
				stack_at(10) - machine->places[i].pushed;
			/* What is not saved lies only in registers, and the rest not there. */
			regs.reg[vm->isa->fp] = 0;
			if (!machine->places[i].is_saved)
				regs.reg[vm->isa->fp] = take_word(8);
			if (!machine->places[i].is_saved && has_link)
				regs.reg[vm->isa->link] = take_word(9);
			assert_non_null(strstr(walk_now(), "p.C.middle:"));
			assert_non_null(strstr(walk_now(), CALLERS));
		}
	}
}

static void test_deoptimized_frame_keeps_its_place(void **state)
{
	for_each_model() {
		stack.words[7] = stack.words[5];
		stack.words[5] = COMPILED + CODE + 0x44;
		assert_string_equal(walk_now(), WHOLE);
	}
}

static void test_return_address_after_no_call_cuts_the_stack(void **state)
{
	for_each_model() {
		stack.words[5] += 4;
		assert_string_equal(walk_now(), "copy:0 cut");
	}
}

static void test_code_that_came_after_the_sample_has_no_name(void **state)
{
	for_each_model() {
		uint64_t before_ns;

		walk_now();
		before_ns = clock_monotonic_ns();
		put(COLLECTIONS, 1, 8);
		assert_string_equal(walk_at(before_ns), WHOLE);
		before_ns = clock_monotonic_ns();
		put(COLLECTIONS, 2, 8);
		put_compiled(2);
		assert_string_equal(walk_at(before_ns),
				    "copy:0 " HOTSPOT_UNKNOWN_METHOD ":0 cut");
		assert_string_equal(walk_now(), WHOLE);
	}
}

static void test_what_an_unloaded_method_leaves_is_not_kept(void **state)
{
	for_each_model() {
		uint64_t before_ns = clock_monotonic_ns();

		put(UNLOADS, 1, 8);
		assert_null(strstr(walk_at(before_ns), "outer"));
		put_method(0, "other");
		assert_non_null(strstr(walk_now(), "p.C.other:12 native"));
	}
}

static uint32_t chance(uint32_t *seed, uint32_t limit)
{
	*seed = *seed * 1664525 + 1013904223;
	return (*seed >> 8) % limit;
}

/* Mostly something that leads somewhere. */
static uint64_t any_value(uint32_t *seed)
{
	switch (chance(seed, 6)) {
	case 0:
		return chance(seed, 64);
	case 1:
		return chance(seed, MEMORY_BYTES) & ~7U;
	case 2:
		return HEAP + CODE + chance(seed, 4) * BLOCK_BYTES +
		       chance(seed, 32);
	case 3:
		return stack_at(chance(seed, STACK_WORDS));
	case 4:
		return -(uint64_t)chance(seed, 64);
	default:
		return hash_mix(*seed, *seed);
	}
}

static void garble(uint32_t *seed)
{
	uint64_t value = any_value(seed);

	switch (chance(seed, 8)) {
	case 0:
		stack.words[chance(seed, STACK_WORDS)] = value;
		break;
	case 1:
		regs.pc = value;
		regs.flags = (uint16_t)chance(seed, 2);
		break;
	case 2:
		regs.reg[chance(seed, 2) ? vm->isa->fp : vm->isa->sp] = value;
		break;
	case 3:
		vm->tables.fields[chance(seed, NR_VM_FIELDS)].value = value;
		break;
	case 4:
		put(HEAP + CODE + chance(seed, 4) * BLOCK_BYTES +
			    chance(seed, 24),
		    value, 4);
		break;
	default:
		put(chance(seed, MEMORY_BYTES - 8) & ~3U, value, 4);
	}
}

/* The sanitizers are the judge. Each round walks anew as the bytes change further. */
static void test_garbled_jvm_is_walked_safely(void **state)
{
	size_t nr_whole = 0, nr_cut = 0;

	for (uint32_t seed = 1, round = 0; round < 1000; round++) {
		for_each_model() {
			for (int i = 0; i < 6; i++) {
				garble(&seed);
				garble(&seed);
				if (strstr(walk_now(), "native"))
					nr_whole++;
				else
					nr_cut++;
			}
		}
	}
	assert_true(nr_whole > 1000 && nr_cut > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_kind_of_frame_has_its_name_and_line),
		cmocka_unit_test(
			test_method_is_left_from_each_of_its_instructions),
		cmocka_unit_test(test_deoptimized_frame_keeps_its_place),
		cmocka_unit_test(
			test_return_address_after_no_call_cuts_the_stack),
		cmocka_unit_test(
			test_code_that_came_after_the_sample_has_no_name),
		cmocka_unit_test(
			test_what_an_unloaded_method_leaves_is_not_kept),
		cmocka_unit_test(test_garbled_jvm_is_walked_safely),
	};
	int failed;

	walked_names_init(&names, 0);
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	walked_names_free(&names);
	return failed;
}
