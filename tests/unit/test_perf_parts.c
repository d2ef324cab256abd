// SPDX-License-Identifier: GPL-2.0-or-later
/* The parts of the perf backend that need no kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "recorder/perf/old_kernels.h"
#include "recorder/perf/perf_queue.h"

#define PAGES 64
#define RING_BYTES 16384

static void test_space_agrees_with_a_table_of_pages(void **state)
{
	struct mapped_file files[3] = { { 0 } };
	struct code_range pages[PAGES] = { { 0 } };
	address_space space = { 0 };

	for (uint64_t turn = 1; turn < 2000; turn++) {
		uint64_t dice = hash_mix(hash_mix(0, turn), turn);
		uint64_t start = dice % PAGES, kind = (dice >> 16) % 5;
		uint64_t end = MIN(start + 1 + (dice >> 8) % 9, PAGES);
		struct code_range range = { start, end, start / 2,
					    kind < 3 ? &files[kind] : NULL };

		mapped_file_get(range.file);
		address_space_map(&space, range);
		for (uint64_t page = start; page < end; page++)
			pages[page] = range;
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct code_range *found =
				address_space_find(&space, page);

			assert_int_equal(!!found, !!pages[page].end);
			if (found)
				assert_ptr_equal(found->file, pages[page].file);
			if (found && found->file)
				assert_int_equal(found->base, pages[page].base);
		}
	}
	address_space_free(&space);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		assert_int_equal(files[i].references, 0);
}

static uint32_t run_samples(struct copy_size *size, int count, uint32_t depth)
{
	while (count--) {
		uint32_t given = size->sizes[size->chosen];
		uint32_t probe = copy_size_count(size, given);

		if (depth > given)
			copy_size_fell_short(size, false);
		else if (probe && depth > probe)
			copy_size_fell_short(size, true);
	}
	return size->sizes[size->chosen];
}

static void test_copy_size_follows_the_stacks(void **state)
{
	struct copy_size size;

	copy_size_init(&size, MAX_COPY_SIZES, PERF_MAX_STACK_BYTES, 30000);
	assert_int_equal(size.sizes[size.chosen], 24 << 10);
	assert_int_equal(run_samples(&size, 100000, 30000),
			 PERF_MAX_STACK_BYTES);
	assert_int_equal(run_samples(&size, 100000, 10000), 24 << 10);
	assert_int_equal(run_samples(&size, 100000, 1000), 8 << 10);
	assert_int_equal(run_samples(&size, 1, 10000), PERF_MAX_STACK_BYTES);
	/* After a cut, shrinking takes more evidence. */
	assert_int_equal(run_samples(&size, 10000, 1000), PERF_MAX_STACK_BYTES);
	copy_size_ring_was_crowded(&size);
	assert_int_equal(run_samples(&size, 1, 1000), 24 << 10);
}

struct fake_ring {
	struct perf_ring_page page;
	uint8_t data[RING_BYTES];
};

static void put_name(struct fake_ring *ring, uint32_t tid, uint64_t time)
{
	const struct {
		struct perf_header header;
		uint32_t pid, tid;
		char name[16];
		uint64_t time;
	} record = {
		{ PERF_RECORD_COMM, 0, sizeof(record) }, 1, tid, "name", time
	};

	for (size_t i = 0; i < sizeof(record); i++)
		ring->data[ring->page.head++ % RING_BYTES] =
			((const uint8_t *)&record)[i];
}

static void expect_entry(struct perf_queue *queue, enum entry_kind kind,
			 uint32_t tid)
{
	struct perf_entry *entry = perf_queue_take(queue);

	assert_non_null(entry);
	assert_int_equal(entry->kind, kind);
	assert_int_equal(entry->tid, tid);
	perf_queue_free_entry(queue, entry);
}

static void test_queue_sorts_rings_and_sees_a_full_one_as_a_gap(void **state)
{
	static struct fake_ring rings[2];
	struct perf_events events = { .marks_execs = true,
				      .has_monotonic_clock = true };
	struct perf_queue queue = { &events };
	uint32_t count = RING_BYTES / 40;

	for (size_t i = 0; i < ARRAY_SIZE(rings); i++) {
		/* The first record wraps. */
		rings[i].page.head = rings[i].page.tail = RING_BYTES - 16;
		vec_push(&events.cpus,
			 { .tasks = { -1, &rings[i].page, rings[i].data,
				      RING_BYTES } });
	}
	put_name(&rings[0], 2, 20);
	put_name(&rings[1], 1, 10);
	put_name(&rings[1], 3, 30);
	perf_queue_fill(&queue);
	for (uint32_t tid = 1; tid <= 3; tid++)
		expect_entry(&queue, ENTRY_RENAME, tid);
	assert_null(perf_queue_take(&queue));

	for (uint32_t i = 0; i < count; i++)
		put_name(&rings[0], 4, 100 + i);
	put_name(&rings[1], 5, 10000);
	perf_queue_fill(&queue);
	for (uint32_t i = 0; i < count; i++)
		expect_entry(&queue, ENTRY_RENAME, 4);
	expect_entry(&queue, ENTRY_GAP_BEGINS, 0);
	expect_entry(&queue, ENTRY_RENAME, 5);
	expect_entry(&queue, ENTRY_GAP_ENDS, 0);
	perf_queue_free(&queue);
	vec_free(&events.cpus);
}

static bool may_hang(const char *release, const char *version,
		     const char *machine, size_t nr_cpus)
{
	struct utsname kernel = { 0 };

	snprintf(kernel.release, sizeof(kernel.release), "%s", release);
	snprintf(kernel.version, sizeof(kernel.version), "%s", version);
	snprintf(kernel.machine, sizeof(kernel.machine), "%s", machine);
	return kernel_may_hang_in_perf(&kernel, nr_cpus);
}

static void test_only_old_smp_kernels_on_one_arm_cpu_are_refused(void **state)
{
	assert_true(may_hang("4.1.15-imx", "#2 SMP PREEMPT Thu", "armv7l", 1));
	assert_true(may_hang("4.4.0", "#1 SMP Thu", "aarch64", 1));
	assert_false(may_hang("4.1.15", "#2 SMP PREEMPT Thu", "armv7l", 2));
	assert_false(may_hang("4.1.15", "#2 PREEMPT Thu", "armv7l", 1));
	assert_false(may_hang("4.1.15", "#2 SMP Thu", "x86_64", 1));
	assert_false(may_hang("3.14.52", "#2 SMP Thu", "armv7l", 1));
	assert_false(may_hang("4.14.98", "#2 SMP Thu", "armv7l", 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_space_agrees_with_a_table_of_pages),
		cmocka_unit_test(
			test_only_old_smp_kernels_on_one_arm_cpu_are_refused),
		cmocka_unit_test(test_copy_size_follows_the_stacks),
		cmocka_unit_test(
			test_queue_sorts_rings_and_sees_a_full_one_as_a_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
