// SPDX-License-Identifier: GPL-2.0-or-later
/* A recorder that is fed replayed records: its totals, stack copies and limits. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "formats/profile_write.h"
#include "recorder/dso_cache.h"
#include "support/replay_records.h"
#include "util/clock.h"

#define SERVICE_INTERVAL_SECONDS 15
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

/* A caller's frame is the last byte of its call. */
#define STACK_IN_PROGRAM "dso0+0x801f;dso0+0x1000 1\n"
#define STACK_IN_LIBRARY "dso0+0x801f;dso1+0x1000 1\n"

struct fixture {
	struct replay replay;
	struct recorder *rec;
	struct interval *interval;
	/* Of the last take(). */
	struct profile *profile;
	struct buf folded;
	struct recorder_counters stats;
};

static int set_up(void **state)
{
	*state = xcalloc(1, sizeof(struct fixture));
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	interval_close(f->interval);
	recorder_close(f->rec);
	profile_free(f->profile);
	buf_free(&f->folded);
	free(f);
	return 0;
}

static struct fixture *open_with(void **state,
				 const struct recorder_limits *limits,
				 struct interval_options labels)
{
	const struct recorder_options opts = { .rate_hz = SERVICE_HZ,
					       .limits = limits,
					       .no_symbols = true,
					       .no_derive = true };
	struct fixture *f = *state;

	f->rec = replay_open_recorder(&f->replay, opts);
	f->interval = interval_open(f->rec, &labels);
	return f;
}

static struct fixture *open_service(void **state)
{
	return open_with(state, &recorder_small_limits,
			 (struct interval_options){ 0 });
}

static void take(struct fixture *f)
{
	profile_free(f->profile);
	f->profile = interval_take(f->interval);
	recorder_stats(f->rec, &f->stats);
}

/* Has the recorder drain, without taking its interval. */
static void drain(struct fixture *f)
{
	interval_close(interval_open(f->rec, &(struct interval_options){ 0 }));
	recorder_stats(f->rec, &f->stats);
}

static void assert_has_line(struct fixture *f, const char *end)
{
	buf_truncate(&f->folded, 0);
	assert_null(profile_write(FORMAT_FOLDED, f->profile, &f->folded));
	if (!strstr(buf_text(&f->folded), end))
		fail_msg("no '%s' in '%.500s'", end, buf_text(&f->folded));
}

/* The samples of the profile that have @nr_frames frames. */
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
	struct fixture *f = open_service(state);

	for (uint32_t i = 0; i < count; i++)
		replay_add_sample(&f->replay, 0, i);
	take(f);
	assert_int_equal(f->profile->samples.count, count);
	assert_int_equal(count_of_depth(f->profile, DEPTH), count);
	assert_int_equal(f->stats.complete, count);
}

static void
test_stack_with_no_room_is_truncated_and_keeps_its_weight(void **state)
{
	struct recorder_limits limits = recorder_default_limits;
	const uint32_t count = 2 * MIB / (DEPTH * sizeof(uint64_t));
	AUTO_FREE char *line = NULL;
	struct fixture *f;
	int64_t kept;

	limits.stack_bytes = MIB;
	f = open_with(state, &limits, (struct interval_options){ 0 });
	for (uint32_t i = 0; i < count; i++)
		replay_add_sample(&f->replay, 0, i);
	take(f);
	kept = count_of_depth(f->profile, DEPTH);
	assert_in_range(kept, 1, count - 1);
	line = xasprintf("[truncated: too many stacks] %d\n",
			 (int)(count - kept));
	assert_has_line(f, line);
	assert_int_equal(f->stats.complete, kept);
	assert_int_equal(f->stats.overflowed, count - kept);
	assert_int_equal(f->stats.stops[EHPROF_STOP_NO_ROOM], count - kept);
}

static int label_by_pid(void *context, const struct process *process,
			struct sample_label labels[MAX_PROCESS_LABELS])
{
	static const int outcomes[] = { 0, LABELS_EXCLUDE, LABELS_UNDECIDED };

	return outcomes[process->pid - REPLAY_NO_PID];
}

static void test_undecided_process_leaves_only_its_weight(void **state)
{
	struct fixture *f =
		open_with(state, &recorder_small_limits,
			  (struct interval_options){ .label = label_by_pid });

	/* One is kept, two are excluded and four are undecided. */
	for (uint32_t process = 0; process < 3; process++)
		for (uint32_t i = 0; i < 1U << process; i++)
			replay_add_sample(&f->replay, process, i);
	take(f);
	assert_int_equal(f->profile->samples.count, 2);
	assert_int_equal(count_of_depth(f->profile, DEPTH), 1);
	assert_has_line(f, "[lost: rule undecided] 4\n");
	assert_int_equal(f->stats.undecided, 4);
}

static void test_lost_samples_stand_in_their_own_interval(void **state)
{
	struct fixture *f = open_service(state);

	/* After a back-off, each of these three stands for two periods. */
	f->replay.stats.drops[EHPROF_DROP_RING_FULL] = 3;
	f->replay.stats.dropped_weight[EHPROF_DROP_RING_FULL] = 6 * PERIOD_NS;
	take(f);
	assert_has_line(f, "[lost: ring full] 6\n");
	assert_int_equal(f->profile->values.items[1], 6 * PERIOD_NS);

	f->replay.stats.drops[EHPROF_DROP_NESTED] = 1;
	f->replay.stats.dropped_weight[EHPROF_DROP_NESTED] = PERIOD_NS;
	take(f);
	assert_int_equal(f->profile->samples.count, 1);
	assert_has_line(f, "[lost: nested sample] 1\n");
	assert_int_equal(f->stats.weighted_drops[EHPROF_DROP_RING_FULL], 6);
	assert_int_equal(f->stats.weighted_drops[EHPROF_DROP_NESTED], 1);
}

static void
test_stack_copy_is_finished_by_tables_that_arrive_later(void **state)
{
	struct fixture *f = open_service(state);

	/* Draining would hang here if it waited for the file. */
	pthread_mutex_lock(&f->replay.file_system);
	replay_add_stack_copy(&f->replay, PROGRAM_AT + LEAF, 0);
	drain(f);
	replay_add_sample(&f->replay, 0, 0);
	drain(f);
	pthread_mutex_unlock(&f->replay.file_system);
	assert_int_equal(f->stats.samples, 1);

	take(f);
	assert_has_line(f, STACK_IN_PROGRAM);
	assert_int_equal(f->stats.complete, 2);
	assert_int_equal(f->stats.in_kernel, 1);
	assert_true(f->replay.nr_uploads > 0);
}

static void test_stack_copy_goes_on_from_where_it_waited(void **state)
{
	struct fixture *f = open_service(state);

	replay_add_deep_stack_copy(&f->replay);
	take(f);
	assert_int_equal(f->stats.complete, 1);
	assert_int_equal(count_of_depth(f->profile, DEPTH + 3), 1);
	assert_has_line(f, "dso0+0x801f;dso1+0x1000;dso0+0x1000;dso0+0x1000;");
}

static void test_only_an_evicted_table_is_uploaded_again(void **state)
{
	struct fixture *f = open_service(state);
	struct ehprof_sample *sample;

	/* The second is handled after the upload, but was taken before it. */
	for (int i = 0; i < 3; i++) {
		replay_add_stack_copy(&f->replay, PROGRAM_AT + LEAF, 0);
		sample = (void *)f->replay.records.data;
		sample->time_ns = i < 2 ? 1 :
					  clock_monotonic_ns() + NS_PER_SECOND;
		take(f);
		assert_has_line(f, STACK_IN_PROGRAM);
		assert_int_equal(f->replay.nr_uploads, i < 2 ? 1 : 2);
	}
}

static void spin_past_patience(void)
{
	uint64_t end_ns = clock_monotonic_ns() + 1100 * NS_PER_MS;

	while (clock_monotonic_ns() < end_ns)
		;
}

static void test_loader_on_a_slow_cpu_is_waited_for(void **state)
{
	struct recorder_limits limits = recorder_small_limits;
	struct fixture *f;

	limits.open_seconds = limits.read_seconds = 1;
	limits.finish_ms = 0;
	f = open_with(state, &limits, (struct interval_options){ 0 });
	f->replay.before_open = spin_past_patience;
	replay_add_stack_copy(&f->replay, PROGRAM_AT + LEAF, 0);
	take(f);
	assert_has_line(f, STACK_IN_PROGRAM);
}

static void test_deferred_mapping_of_the_program_is_trusted(void **state)
{
	struct fixture *f = open_service(state);

	replay_add_stack_copy(&f->replay, PROGRAM_AT + LEAF, 1);
	drain(f);
	assert_int_equal(f->stats.samples, 0);
	replay_add_mappings(&f->replay, 1, SAMPLED_NS + 1, 1);
	take(f);
	assert_has_line(f, STACK_IN_PROGRAM);
	assert_int_equal(f->stats.deferred_maps, 1);
}

static void assert_mappings_were_not_trusted(struct fixture *f)
{
	take(f);
	assert_has_line(f, "[truncated: mappings busy] 1\n");
	assert_int_equal(f->stats.complete, 0);
	assert_int_equal(f->stats.deferred_maps, 0);
}

/* The program does not need it, so it may have been loaded after the sample. */
static void
test_library_first_listed_after_the_sample_is_not_trusted(void **state)
{
	struct fixture *f = open_service(state);

	replay_add_stack_copy(&f->replay, LIBRARY_AT + LEAF, 1);
	replay_add_mappings(&f->replay, 1, SAMPLED_NS + 1, 1);
	assert_mappings_were_not_trusted(f);
}

static void test_library_listed_before_and_after_is_trusted(void **state)
{
	struct fixture *f = open_service(state);

	replay_add_mappings(&f->replay, 1, SAMPLED_NS - 1, 1);
	replay_add_stack_copy(&f->replay, LIBRARY_AT + LEAF, 2);
	replay_add_mappings(&f->replay, 2, SAMPLED_NS + 1, 1);
	take(f);
	assert_has_line(f, STACK_IN_LIBRARY);
	assert_int_equal(f->stats.deferred_maps, 1);
}

static void test_library_mapped_again_meanwhile_is_not_trusted(void **state)
{
	struct fixture *f = open_service(state);

	replay_add_mappings(&f->replay, 1, SAMPLED_NS - 1, 1);
	replay_add_stack_copy(&f->replay, LIBRARY_AT + LEAF, 2);
	replay_add_mappings(&f->replay, 2, SAMPLED_NS + 1, 2);
	assert_mappings_were_not_trusted(f);
}

/* Returns how many stacks are whole, of a first one and one with no list. */
static uint64_t whole_under_a_held_lock(void **state, uint64_t pc,
					uint32_t nr_execs)
{
	struct fixture *f = open_service(state);

	replay_add_stack_copy(&f->replay, PROGRAM_AT + LEAF, 1);
	replay_add_mappings(&f->replay, 1, SAMPLED_NS - 1, 1);
	drain(f);
	f->replay.nr_execs = nr_execs;
	replay_add_stack_copy(&f->replay, pc, 2);
	replay_add_no_mappings(&f->replay, 2);
	take(f);
	assert_int_equal(f->stats.samples, 2);
	return f->stats.complete;
}

static void test_program_is_known_while_the_lock_stays_held(void **state)
{
	assert_int_equal(whole_under_a_held_lock(state, PROGRAM_AT + LEAF, 0),
			 2);
}

static void test_library_is_not_known_while_the_lock_stays_held(void **state)
{
	assert_int_equal(whole_under_a_held_lock(state, LIBRARY_AT + LEAF, 0),
			 1);
}

static void test_list_from_before_an_exec_is_not_trusted(void **state)
{
	assert_int_equal(whole_under_a_held_lock(state, PROGRAM_AT + LEAF, 1),
			 1);
}

static void test_sample_whose_mappings_never_come_is_still_counted(void **state)
{
	struct fixture *f = open_service(state);

	replay_add_stack_copy(&f->replay, PROGRAM_AT + LEAF, 1);
	assert_mappings_were_not_trusted(f);
}

static struct dso *use_addresses(struct dso_cache *cache, uint32_t id,
				 uint64_t count)
{
	cache->now_ns += NS_PER_SECOND;
	for (uint64_t offset = 0; offset < count; offset++)
		dso_cache_use_address(cache, EHPROF_FRAME(id, offset));
	return dso_cache_get(cache, id);
}

static void test_least_used_addresses_are_forgotten_first(void **state)
{
	CLEANUP(dso_cache_free)
	struct dso_cache cache = { .backend =
					   &open_service(state)->replay.backend,
				   .limits = &recorder_small_limits };
	const uint64_t half = cache.limits->addresses / 2;
	struct dso *busy = use_addresses(&cache, PROGRAM, half + 100);
	struct dso *idle = use_addresses(&cache, LIBRARY, half);

	use_addresses(&cache, PROGRAM, half + 100);
	dso_cache_release_unused(&cache, cache.now_ns + 1);
	dso_cache_prune_addresses(&cache, cache.now_ns + 1);
	assert_false(busy->released);
	assert_int_equal(busy->addresses.count, half + 100);
	assert_in_range(idle->addresses.count, 1, half - 100);
	assert_int_equal(cache.nr_addresses,
			 busy->addresses.count + idle->addresses.count);
}

static struct recorder_limits service_on(uint64_t cpus, uint64_t free_bytes)
{
	return recorder_limits_fit(&recorder_small_limits, SERVICE_HZ, 0, cpus,
				   free_bytes);
}

static void test_limits_follow_the_machine(void **state)
{
	struct recorder_limits board = service_on(1, 8 * MIB);
	struct recorder_limits usual = service_on(2, GIB);
	struct recorder_limits server = service_on(256, 64 * GIB);

	assert_in_range(board.kernel_bytes, board.least_kernel_bytes, 3 * MIB);
	assert_true(board.waiting_bytes + board.table_bytes <= 2 * MIB);
	assert_true(server.kernel_bytes > 256ULL * server.ring_bytes);
	assert_int_equal(server.ring_bytes, usual.ring_bytes);
	assert_int_equal(server.addresses, 32 * usual.addresses);
	assert_int_equal(server.waiting_bytes, 32 * usual.waiting_bytes);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_no_stack_is_lost_on_256_busy_cpus),
		TEST(test_stack_with_no_room_is_truncated_and_keeps_its_weight),
		TEST(test_undecided_process_leaves_only_its_weight),
		TEST(test_lost_samples_stand_in_their_own_interval),
		TEST(test_stack_copy_is_finished_by_tables_that_arrive_later),
		TEST(test_stack_copy_goes_on_from_where_it_waited),
		TEST(test_only_an_evicted_table_is_uploaded_again),
		TEST(test_loader_on_a_slow_cpu_is_waited_for),
		TEST(test_deferred_mapping_of_the_program_is_trusted),
		TEST(test_program_is_known_while_the_lock_stays_held),
		TEST(test_library_is_not_known_while_the_lock_stays_held),
		TEST(test_list_from_before_an_exec_is_not_trusted),
		TEST(test_library_first_listed_after_the_sample_is_not_trusted),
		TEST(test_library_listed_before_and_after_is_trusted),
		TEST(test_library_mapped_again_meanwhile_is_not_trusted),
		TEST(test_sample_whose_mappings_never_come_is_still_counted),
		TEST(test_least_used_addresses_are_forgotten_first),
		TEST(test_limits_follow_the_machine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
