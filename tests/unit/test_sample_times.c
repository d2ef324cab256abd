// SPDX-License-Identifier: GPL-2.0-or-later
/* Sample times, from the backend's records through pprof and merging. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "formats/format_writers.h"
#include "formats/profile_read.h"
#include "profile/merge.h"
#include "profile/sample_times.h"
#include "recorder/stack_counts.h"
#include "support/replay_records.h"

#define START_NS (1700000000 * (int64_t)NS_PER_SECOND)
#define MS ((int64_t)NS_PER_MS)

static struct ehprof_sample bare_sample(uint32_t tid, uint64_t time_ns,
					uint64_t weight)
{
	return (struct ehprof_sample){
		.record = { sizeof(struct ehprof_sample),
			    EHPROF_RECORD_SAMPLE },
		.weight = weight,
		.time_ns = time_ns,
		.pid = REPLAY_NO_PID,
		.tid = tid,
		.stop_reason = EHPROF_STOP_NO_USER_STACK,
	};
}

static struct profile *through_pprof(const struct profile *profile)
{
	AUTO_BUF struct buf bytes = { 0 };
	struct profile *copy = NULL;

	assert_null(pprof_write(profile, &bytes));
	assert_null(profile_read_bytes(bytes.data, bytes.size, &copy));
	return copy;
}

static void test_recording_keeps_each_time_in_its_file(void **state)
{
	const struct recorder_options opts = { .rate_hz = SERVICE_HZ,
					       .no_symbols = true };
	const int64_t after_ms[] = { 0, 70, 30, 5000 };
	struct replay replay = { 0 };
	struct recorder *rec = replay_open_recorder(&replay, opts);
	struct interval *interval =
		interval_open(rec, &(struct interval_options){ 0 });
	int64_t wall_ns = (int64_t)clock_wall_ns(), periods = 0;
	uint64_t now_ns = clock_monotonic_ns();
	AUTO_PROFILE struct profile *taken = NULL, *read = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(after_ms); i++) {
		struct ehprof_sample sample =
			bare_sample(1, now_ns + (uint64_t)(after_ms[i] * MS),
				    PERIOD_NS * 3 / 2 + 1);

		replay_add(&replay, &sample.record);
	}
	taken = interval_take(interval);
	interval_close(interval);
	recorder_close(rec);
	read = through_pprof(taken);
	assert_int_equal(read->samples.count, 1);
	assert_int_equal(read->times.count, ARRAY_SIZE(after_ms));
	assert_true(llabs(read->time_ns + read->times.items[0].offset_ns -
			  wall_ns) < 1000 * MS);
	for (size_t i = 0; i < ARRAY_SIZE(after_ms); i++) {
		const struct profile_time *time = &read->times.items[i];

		assert_true(llabs(time->offset_ns -
				  read->times.items[0].offset_ns -
				  after_ms[i] * MS) <= 1000);
		periods += profile_time_values(read, time)[0];
	}
	assert_int_equal(periods, 6);
}

static void test_many_times_get_coarser_and_lose_no_weight(void **state)
{
	const struct recorder_limits limits = { .stack_bytes = 1 << 20 };
	CLEANUP(stack_counts_free) struct stack_counts counts = { &limits };
	const uint64_t count = 100000, gap_ns = 20000;
	uint64_t weight = 0;

	for (uint64_t i = 0; i < count; i++) {
		struct ehprof_sample sample = bare_sample(i % 3, i * gap_ns, 7);

		stack_counts_add(&counts, &sample, NULL, 0);
	}
	assert_int_equal(counts.step_ns, 10 * NS_PER_MS);
	assert_true(counts.moments.count < count / 100);
	vec_for_each(moment, &counts.moments)
		weight += moment->weight;
	assert_int_equal(weight, 7 * count);
}

/* One stack with two samples, of which only the first has a time. */
static struct profile *half_timed(int64_t start_ns, int64_t offset_ns)
{
	struct profile *profile = profile_new();

	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, "cpu", "nanoseconds");
	profile->time_ns = start_ns;
	profile->time_step_ns = PROFILE_FINEST_STEP_NS;
	profile_add_sample(profile, NULL, 0, NULL, 0, (int64_t[]){ 2, 30 });
	profile_add_time(profile, 0, offset_ns, (int64_t[]){ 1, 10 });
	return profile;
}

static void test_merging_keeps_times_of_day(void **state)
{
	AUTO_PROFILE struct profile *late = half_timed(START_NS + 900 * MS, MS);
	AUTO_PROFILE struct profile *early = half_timed(START_NS, -2 * MS);
	AUTO_PROFILE struct profile *sum = profile_new(), *read = NULL;

	assert_null(profile_merge(sum, late, NULL));
	assert_null(profile_merge(sum, early, NULL));
	profile_keep_value(sum, 1);
	read = through_pprof(sum);
	assert_int_equal(read->time_ns, START_NS);
	assert_int_equal(profile_total(read, 0), 60);
	assert_int_equal(read->times.count, 2);
	assert_int_equal(read->times.items[0].offset_ns, 901 * MS);
	assert_int_equal(read->times.items[1].offset_ns, -2 * MS);
	vec_for_each(time, &read->times)
		assert_int_equal(*profile_time_values(read, time), 10);
}

static void test_times_beyond_their_sample_are_refused(void **state)
{
	AUTO_PROFILE struct profile *profile = half_timed(START_NS, 0);
	AUTO_BUF struct buf bytes = { 0 };
	struct profile *read = NULL;
	struct error *err;

	profile_add_time(profile, 0, MS, (int64_t[]){ 1, 21 });
	assert_null(pprof_write(profile, &bytes));
	err = profile_read_bytes(bytes.data, bytes.size, &read);
	assert_non_null(err);
	assert_non_null(strstr(err->message, "more than its values"));
	error_free(err);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_recording_keeps_each_time_in_its_file),
		cmocka_unit_test(
			test_many_times_get_coarser_and_lose_no_weight),
		cmocka_unit_test(test_merging_keeps_times_of_day),
		cmocka_unit_test(test_times_beyond_their_sample_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
