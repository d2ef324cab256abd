// SPDX-License-Identifier: GPL-2.0-or-later
/* A recorder with no device, fed with samples: its totals, limits and caches. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "recorder/recorder_internal.h"
#include "recorder/stack_counts.h"
#include "formats/profile_write.h"
#include "symbols/kernel_mappings.h"

#define SERVICE_HZ 19
#define SERVICE_INTERVAL_SECONDS 15
#define DEPTH 40
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)
/* No process has such a pid, so nothing in /proc is read. */
#define NO_PID (1U << 30)

static const struct recorder_options service = { .rate_hz = SERVICE_HZ,
						 .limits =
							 &recorder_small_limits,
						 .no_symbols = true };

struct deep_sample {
	struct ehprof_sample head;
	uint64_t frames[DEPTH];
};

static int open_recorder(void **state)
{
	struct recorder *rec = recorder_new(&service);

	rec->kernel_mappings = kernel_mappings_new(0);
	*state = rec;
	return 0;
}

static int close_recorder(void **state)
{
	recorder_close(*state);
	return 0;
}

/* Each @number gives another stack, out of a few hundred addresses. */
static void deliver(struct recorder *rec, uint32_t pid, uint32_t number)
{
	struct deep_sample sample = {
		.head = { .record = { .type = EHPROF_RECORD_SAMPLE,
				      .size = sizeof(sample) },
			  .weight = NS_PER_SECOND / SERVICE_HZ,
			  .pid = pid,
			  .nr_user = DEPTH,
			  .stop_reason = EHPROF_STOP_OUTERMOST },
	};
	LOCKED(&rec->lock);

	for (uint64_t i = 0; i < DEPTH; i++, number /= 8)
		sample.frames[i] = EHPROF_FRAME(1, 8 * i + number % 8);
	recorder_handle(rec, &sample.head.record);
}

/* The samples of @profile that have @nr_frames frames. */
static int64_t count_of_depth(const struct profile *profile, size_t nr_frames)
{
	int64_t total = 0;

	for (size_t i = 0; i < profile->samples.count; i++)
		if (profile->samples.items[i].nr_frames == nr_frames)
			total += profile->values.items[i * profile->nr_types];
	return total;
}

static void test_no_stack_is_lost_on_256_busy_cpus(void **state)
{
	const uint32_t count = 256 * SERVICE_HZ * SERVICE_INTERVAL_SECONDS;
	const struct interval_options options = { 0 };
	struct interval *window = interval_open(*state, &options);
	AUTO_PROFILE struct profile *profile = NULL;
	struct recorder_counters stats;

	for (uint32_t i = 0; i < count; i++)
		deliver(*state, NO_PID, i);
	profile = interval_take(window);
	interval_close(window);
	recorder_stats(*state, &stats);
	assert_int_equal(profile->samples.count, count);
	assert_int_equal(count_of_depth(profile, DEPTH), count);
	assert_int_equal(stats.complete, count);
}

static void test_stack_with_no_room_is_cut_and_keeps_its_weight(void **state)
{
	const struct interval_options options = { 0 };
	struct recorder *rec = *state;
	CLEANUP(tally_free) struct tally tally = { .bytes = GIB };
	struct ehprof_sample sample = { .weight = NS_PER_SECOND,
					.pid = NO_PID,
					.stop_reason = EHPROF_STOP_OUTERMOST };
	AUTO_PROFILE struct profile *profile = NULL;
	AUTO_BUF struct buf text = { 0 };

	pthread_mutex_lock(&rec->lock);
	assert_false(tally_add(&tally, rec, &sample, NULL));
	pthread_mutex_unlock(&rec->lock);
	profile = tally_to_profile(&tally, rec, &options);
	assert_null(profile_write(FORMAT_FOLDED, profile, &text));
	assert_non_null(strstr(text.data, "[truncated: too many stacks] 19\n"));
}

static int label_by_pid(void *context, const struct process *process,
			struct sample_label labels[MAX_PROCESS_LABELS])
{
	static const int outcomes[] = { 0, LABELS_EXCLUDE, LABELS_UNDECIDED };

	return outcomes[process->pid - NO_PID];
}

static void test_undecided_process_leaves_only_its_weight(void **state)
{
	const struct interval_options options = { .label = label_by_pid };
	struct interval *window = interval_open(*state, &options);
	AUTO_PROFILE struct profile *profile = NULL;
	AUTO_BUF struct buf text = { 0 };
	struct recorder_counters stats;

	/* One kept, two excluded and four undecided. */
	for (uint32_t kind = 0; kind < 3; kind++)
		for (uint32_t i = 0; i < 1U << kind; i++)
			deliver(*state, NO_PID + kind, i);
	profile = interval_take(window);
	interval_close(window);
	recorder_stats(*state, &stats);
	assert_int_equal(profile->samples.count, 2);
	assert_int_equal(count_of_depth(profile, DEPTH), 1);
	assert_null(profile_write(FORMAT_FOLDED, profile, &text));
	assert_non_null(strstr(text.data, "[lost: rule undecided] 4\n"));
	assert_int_equal(stats.undecided, 4);
}

/* As if the module had described it. Its jobs count as queued, so none runs. */
static struct dso *add_binary(struct recorder *rec, uint32_t id)
{
	struct dso *known = dso_cache_get(rec, id);

	known->released = known->failed = false;
	known->jobs[JOB_TABLES].queued = true;
	rec->nr_registered++;
	vec_push(&rec->registered, known);
	return known;
}

static void sample_addresses(struct recorder *rec, struct dso *known,
			     uint64_t count)
{
	rec->now_ns += NS_PER_SECOND;
	for (uint64_t offset = 0; offset < count; offset++)
		dso_cache_note_frame(rec, EHPROF_FRAME(known->id, offset));
	known->jobs[JOB_TABLES].asked_ns = 0;
}

static void test_least_used_addresses_are_forgotten_first(void **state)
{
	struct recorder *rec = *state;
	const uint64_t half = rec->limits.addresses / 2;
	struct dso *busy, *idle;
	LOCKED(&rec->lock);

	busy = add_binary(rec, 1);
	idle = add_binary(rec, 2);
	sample_addresses(rec, busy, half + 100);
	sample_addresses(rec, idle, half);
	sample_addresses(rec, busy, half + 100);
	dso_cache_sweep(rec, rec->now_ns + 1);
	assert_false(busy->released);
	assert_int_equal(busy->sites.count, half + 100);
	assert_in_range(idle->sites.count, 1, half - 100);
	assert_int_equal(rec->nr_sites, busy->sites.count + idle->sites.count);
}

static void test_limits_follow_the_machine(void **state)
{
	struct recorder_limits board =
		recorder_limits_fit(service.limits, SERVICE_HZ, 0, 1, 8 * MIB);
	struct recorder_limits usual =
		recorder_limits_fit(service.limits, SERVICE_HZ, 0, 2, GIB);
	struct recorder_limits server = recorder_limits_fit(
		service.limits, SERVICE_HZ, 0, 256, 64 * GIB);

	assert_in_range(board.kernel_bytes, board.least_kernel_bytes, 3 * MIB);
	assert_true(board.waiting_bytes + board.table_bytes <= 2 * MIB);
	assert_true(server.kernel_bytes > 256ULL * server.ring_bytes);
	assert_int_equal(server.ring_bytes, usual.ring_bytes);
	assert_int_equal(server.addresses, 32 * usual.addresses);
	assert_int_equal(server.waiting_bytes, 32 * usual.waiting_bytes);
}

#define RECORDER_TEST(name) \
	cmocka_unit_test_setup_teardown(name, open_recorder, close_recorder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDER_TEST(test_no_stack_is_lost_on_256_busy_cpus),
		RECORDER_TEST(
			test_stack_with_no_room_is_cut_and_keeps_its_weight),
		RECORDER_TEST(test_undecided_process_leaves_only_its_weight),
		RECORDER_TEST(test_least_used_addresses_are_forgotten_first),
		cmocka_unit_test(test_limits_follow_the_machine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
