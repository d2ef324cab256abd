// SPDX-License-Identifier: GPL-2.0-or-later
/* One cap on names and one on reading, shared among users and processes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtimes/interp_frames.h"
#include "runtimes/jit/jit_symbols.h"

#define CAP (4u << 20)
#define NR_GREEDY 30
#define NAME_BYTES 1000

static struct jit_symbols *tables[NR_GREEDY + 1];

static int set_up(void **state)
{
	name_budget_reset(CAP);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		tables[i] = jit_symbols_new(i < NR_GREEDY ? 1000 : 2000);
	return 0;
}

static int tear_down(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		jit_symbols_free(tables[i]);
	assert_int_equal(name_budget_free_bytes(), CAP);
	return 0;
}

static void add_names(struct jit_symbols *names, uint64_t first, size_t count)
{
	static const struct jit_time time;
	char name[NAME_BYTES];

	memset(name, 'x', sizeof(name));
	for (uint64_t i = first; i < first + count; i++)
		jit_symbols_add(names,
				&(struct jit_entry){ i, 1, name, sizeof(name) },
				&time);
}

static bool has_name(struct jit_symbols *names, uint64_t address)
{
	struct jit_code code;
	bool found = jit_symbols_find(names, address, JIT_NEWEST, &code);

	buf_free(&code.name);
	return found;
}

static size_t bytes_kept(struct jit_symbols *names)
{
	size_t bytes = 0;

	for (uint64_t i = 0; i < CAP / NAME_BYTES; i++)
		bytes += has_name(names, i) ? NAME_BYTES : 0;
	return bytes;
}

static void test_many_processes_of_one_user_get_one_share(void **state)
{
	size_t greedy = 0;

	for (size_t i = 0; i < NR_GREEDY; i++)
		add_names(tables[i], 0, CAP / NAME_BYTES);
	add_names(tables[NR_GREEDY], 0, CAP / NAME_BYTES);
	for (size_t i = 0; i < NR_GREEDY; i++) {
		assert_true(has_name(tables[i], CAP / NAME_BYTES - 1));
		greedy += bytes_kept(tables[i]);
	}
	assert_in_range(greedy, CAP / 10 * 4, CAP / 2);
	assert_in_range(bytes_kept(tables[NR_GREEDY]), CAP / 10 * 4, CAP / 2);
}

static void test_a_modest_user_loses_nothing(void **state)
{
	add_names(tables[NR_GREEDY], 0, 1000);
	for (size_t i = 0; i < 3; i++)
		add_names(tables[i], 0, CAP / NAME_BYTES);
	assert_int_equal(bytes_kept(tables[NR_GREEDY]), 1000 * NAME_BYTES);
	assert_false(jit_symbols_holder(tables[NR_GREEDY])->lost_names);
	assert_true(jit_symbols_holder(tables[0])->lost_names);
}

static void test_sampled_names_are_evicted_last(void **state)
{
	add_names(tables[0], 0, 2);
	assert_true(has_name(tables[0], 0));
	add_names(tables[0], 2, CAP / NAME_BYTES);
	assert_true(has_name(tables[0], 0));
	assert_false(has_name(tables[0], 1));
}

static void test_interpreted_functions_share_the_limit(void **state)
{
	uint64_t words[3] = { 1, 0, 1ULL << 32 };
	const struct runtime_stack stack = { .uid = 3000,
					     .interp = words,
					     .nr_interp = 3 };
	struct interp_frames functions = { 0 };

	for (words[1] = 1; words[1] < 1000; words[1]++) {
		struct interp_code *code = xcalloc(1, sizeof(*code));
		struct code_key key = interp_frames_key(&stack, 1);

		buf_reserve(&code->lines, 10000);
		interp_frames_want(&functions, &stack);
		interp_frames_put(&functions, &key, code);
		assert_non_null(interp_frames_find(&functions, &key));
	}
	assert_in_range(functions.known.count, 100, CAP / 10000);
	add_names(tables[0], 0, CAP / NAME_BYTES);
	assert_in_range(functions.holder.bytes, CAP / 8, CAP / 10 * 6);
	interp_frames_free(&functions);
}

/* Answers the one request that there must be. With no @name, the code has gone. */
static const struct interp_code *answer(struct interp_frames *functions,
					const char *name, const char *lines)
{
	struct interp_code *code = name ? xcalloc(1, sizeof(*code)) : NULL;
	struct code_key key;

	assert_int_equal(functions->wanted.count, 1);
	key = functions->wanted.items[--functions->wanted.count];
	if (code) {
		buf_add_text(&code->name, name);
		buf_add_text(&code->file, "file");
		buf_add_text(&code->lines, lines);
	}
	interp_frames_put(functions, &key, code);
	return interp_frames_find(functions, &key);
}

static const struct interp_code *read_anew(struct interp_frames *functions,
					   const char *name, const char *lines)
{
	static const uint64_t words[3] = { 1, 4096, 1ULL << 32 };
	const struct runtime_stack stack = { .interp = words, .nr_interp = 3 };

	interp_frames_want(functions, &stack);
	interp_frames_want_again(functions);
	return answer(functions, name, lines);
}

static void test_a_function_keeps_what_all_readings_agree_on(void **state)
{
	struct interp_frames functions = { 0 };

	assert_int_equal(read_anew(&functions, "f", "12")->lines.size, 2);
	assert_int_equal(read_anew(&functions, "f", "12")->lines.size, 2);
	assert_int_equal(read_anew(&functions, "f", "13")->lines.size, 0);
	assert_int_equal(read_anew(&functions, "f", "12")->lines.size, 0);
	assert_null(read_anew(&functions, "g", "12"));
	interp_frames_free(&functions);
}

static void test_a_function_that_returns_must_be_read_in_two_lives(void **state)
{
	for (size_t lives = 1; lives <= 2; lives++) {
		struct interp_frames functions = { 0 };

		if (lives == 2)
			read_anew(&functions, "f", "12");
		read_anew(&functions, NULL, NULL);
		assert_int_equal(read_anew(&functions, "f", "12")->lines.size,
				 lives == 2 ? 2 : 0);
		interp_frames_free(&functions);
	}
}

static uint64_t read_all_allowed(struct jit_symbols *names)
{
	struct name_holder *holder = jit_symbols_holder(names);
	uint64_t allowance = name_budget_read_allowance(holder);

	name_budget_count_read(holder, allowance);
	return allowance;
}

static void test_one_users_reading_leaves_some_for_another(void **state)
{
	uint64_t total = 0;

	for (size_t round = 0; round < 10; round++)
		for (size_t i = 0; i < NR_GREEDY; i++)
			total += read_all_allowed(tables[i]);
	/* The margin is for what is forgotten while this runs. */
	assert_in_range(total, 1, NAME_BUDGET_READ_BURST / 10 * 6);
	assert_true(read_all_allowed(tables[NR_GREEDY]) >=
		    NAME_BUDGET_READ_BURST / 8);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_many_processes_of_one_user_get_one_share),
		TEST(test_a_modest_user_loses_nothing),
		TEST(test_sampled_names_are_evicted_last),
		TEST(test_interpreted_functions_share_the_limit),
		TEST(test_a_function_keeps_what_all_readings_agree_on),
		TEST(test_a_function_that_returns_must_be_read_in_two_lives),
		TEST(test_one_users_reading_leaves_some_for_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
