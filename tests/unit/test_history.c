// SPDX-License-Identifier: GPL-2.0-or-later
/* The flight recorder's store, thinning, and what its triggers read. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "formats/profile_read.h"
#include "formats/profile_write.h"
#include "profile/merge.h"
#include "profile/sample_times.h"
#include "profile/thin.h"
#include "service/history/history.h"
#include "service/history/history_pprof.h"
#include "service/triggers/machine_load.h"
#include "service/triggers/oom_kills.h"
#include "util/clock.h"

#define INTERVAL_NS (15 * (int64_t)NS_PER_SECOND)
#define PERIOD 1000

static uint32_t function_at(struct profile *profile, long number)
{
	AUTO_FREE char *name = xasprintf("function_%ld", number);

	return profile_add_location(profile, FRAME_NATIVE, 0, (uint64_t)number,
				    &(struct source_frame){ name }, 1);
}

/* Each function calls one of two others, from among @width that @first starts. */
static struct profile *walks(int64_t interval, int count, long first,
			     long width)
{
	struct profile *profile = profile_new();

	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, "cpu", "nanoseconds");
	profile->time_ns = interval * INTERVAL_NS;
	profile->duration_ns = INTERVAL_NS;
	profile->time_step_ns = PROFILE_FINEST_STEP_NS;
	for (int i = 0; i < count; i++) {
		const struct profile_label comm = {
			profile_intern(profile, LABEL_COMM),
			profile_intern(profile, i % 4 ? "web" : "db")
		};
		const int64_t values[] = { 1, PERIOD };
		size_t depth = 1 + (size_t)random() % 20;
		uint32_t stack[20];

		for (long at = 0, j = (long)depth; j--;
		     at = (at * 7 + 1 + random() % 2) % width)
			stack[j] = function_at(profile, first + at);
		profile_add_time(profile,
				 profile_add_sample(profile, stack, depth,
						    &comm, 1, values),
				 INTERVAL_NS / count * i, values);
	}
	return profile;
}

static struct profile *all_of(const struct history *history)
{
	CLEANUP(history_extract_free) struct history_extract extract = { 0 };
	struct profile *profile = NULL;

	assert_null(
		history_pprof(history, &(struct history_query){ 0 }, &extract));
	assert_null(profile_read_bytes(extract.pprof.data, extract.pprof.size,
				       &profile));
	return profile;
}

static char *folded(const struct profile *profile)
{
	struct buf text = { 0 };

	assert_null(profile_write(FORMAT_FOLDED, profile, &text));
	return buf_take(&text);
}

static void test_span_is_kept_exactly_while_code_comes_and_goes(void **state)
{
	CLEANUP(history_clear)
	struct history history = { event_type_default(), 4 * INTERVAL_NS - 1,
				   1 << 20 };
	AUTO_PROFILE struct profile *expected = profile_new(), *kept = NULL;
	AUTO_FREE char *one = NULL, *other = NULL;
	size_t early_bytes = 0;

	srandom(1);
	for (int i = 1; i <= 60; i++) {
		AUTO_PROFILE struct profile *profile =
			walks(i, 60, i * 50, 100);

		history_add(&history, profile, (uint64_t)i);
		if (i > 56)
			assert_null(profile_merge(expected, profile, NULL));
		if (i == 5)
			early_bytes = history_bytes(&history);
	}
	kept = all_of(&history);
	one = folded(expected);
	other = folded(kept);
	assert_string_equal(one, other);
	assert_int_equal(kept->times.count, expected->times.count);
	assert_true(history_bytes(&history) < 2 * early_bytes);
}

static void test_size_levels_off_once_the_span_is_full(void **state)
{
	CLEANUP(history_clear)
	struct history history = { event_type_default(), 40 * INTERVAL_NS - 1,
				   1 << 24 };
	size_t most[2] = { 0 };

	srandom(1);
	for (int i = 1; i <= 400; i++) {
		AUTO_PROFILE struct profile *profile =
			walks(i, 20, i * 100, 100);

		history_add(&history, profile, (uint64_t)i);
		most[i > 80] = MAX(most[i > 80], history_bytes(&history));
	}
	assert_true(most[1] < most[0] + most[0] / 16);
}

static void test_burst_costs_detail_and_no_time(void **state)
{
	CLEANUP(history_clear)
	struct history history = { event_type_default(), 40 * INTERVAL_NS,
				   32 << 10 };
	AUTO_PROFILE struct profile *kept = NULL;
	int64_t total = 0;

	srandom(2);
	for (int i = 1; i <= 20; i++) {
		AUTO_PROFILE struct profile *profile =
			walks(i, i == 10 ? 1500 : 100, 0, i == 10 ? 9000 : 90);

		history_make_room(&history);
		history_add(&history, profile, (uint64_t)i);
		total += profile_total(profile, 1);
		assert_true(history_bytes(&history) <= history.limit);
	}
	kept = all_of(&history);
	assert_int_equal(profile_total(kept, 1), total);
	assert_int_equal(kept->duration_ns, 20 * INTERVAL_NS);
	assert_true(kept->times.count > 400);
}

/* The share of the samples that are at least 11 deep, which is about a half. */
static int64_t deep_percent(const struct profile *profile)
{
	int64_t deep = 0;

	for (size_t i = 0; i < profile->samples.count; i++)
		if (profile->samples.items[i].nr_frames > 10)
			deep += profile_value(profile, i, 1);
	return 100 * deep / profile_total(profile, 1);
}

static void test_thinning_favours_no_kind_of_stack(void **state)
{
	AUTO_PROFILE struct profile *whole = NULL, *thinned = NULL;

	srandom(3);
	whole = walks(1, 8000, 0, 500);
	thinned = profile_thin(whole, NULL, 800);
	assert_in_range(profile_nr_parts(thinned), 700, 900);
	assert_int_equal(profile_total(thinned, 0), 8000);
	assert_in_range(deep_percent(thinned), deep_percent(whole) - 5,
			deep_percent(whole) + 5);
}

static void test_oom_kills_of_each_kernel_are_read(void **state)
{
	static const char *const kills[] = {
		"3,1,2,-;Out of memory: Killed process 42 (a) b) total-vm:9kB, anon-rss:1kB\n",
		"3,1,2,-;Memory cgroup out of memory: Killed process 42 (a) b) total-vm:9kB\n",
		"3,1,2,-;Killed process 42 (a) b) total-vm:9kB, anon-rss:1kB\n",
		"3,1,2,-;Killed process 42 (a) b), UID 0, total-vm:9kB\n",
	};
	static const char *const others[] = {
		"11,1,2,-;Killed process 42 (written by a user) total-vm:9kB\n",
		"3,1,2,-;Out of memory: Kill process 42 (a) score 9 or sacrifice child\n",
		"3,1,2,-;Killed process 42 total-vm:9kB (a)\n",
		"",
	};
	struct task_name victim;

	for (size_t i = 0; i < ARRAY_SIZE(kills); i++) {
		assert_true(oom_kills_parse(kills[i], &victim));
		assert_int_equal(victim.pid, 42);
		assert_string_equal(victim.comm, "a) b");
		assert_false(oom_kills_parse(others[i], &victim));
	}
}

static void test_load_leaves_out_waits_and_caches(void **state)
{
	struct cpu_ticks last = { 0 };

	assert_int_equal(machine_load_cpu("cpu  5 0 5 0 0 0 0 0 0 0\n", &last),
			 0);
	assert_int_equal(
		machine_load_cpu("cpu  25 0 15 30 40 0 0 0 20 0\ncpu0 9",
				 &last),
		30);
	assert_int_equal(machine_load_cpu("cpu  1 0 1 1 0 0 0 0\n", &last), 0);
	assert_int_equal(
		machine_load_memory(
			"MemTotal: 1000 kB\nMemFree: 10 kB\nMemAvailable: 250 kB\n"),
		75);
	assert_int_equal(
		machine_load_memory(
			"MemTotal: 1000 kB\nMemFree: 100 kB\nCached: 800 kB\nActive(file): 200 kB\nInactive(file): 100 kB\n"),
		60);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_span_is_kept_exactly_while_code_comes_and_goes),
		cmocka_unit_test(test_size_levels_off_once_the_span_is_full),
		cmocka_unit_test(test_burst_costs_detail_and_no_time),
		cmocka_unit_test(test_thinning_favours_no_kind_of_stack),
		cmocka_unit_test(test_oom_kills_of_each_kernel_are_read),
		cmocka_unit_test(test_load_leaves_out_waits_and_caches),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
