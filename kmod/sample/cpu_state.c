// SPDX-License-Identifier: GPL-2.0-or-later
/* Allocates, publishes and frees each CPU's state. */
#include "sample/cpu_state.h"

#include "dso/cfi_store.h"

/* One allocation holds the rule cache, the scratch space and then the state. */
#define STATE_OFFSET ALIGN(ehprof_cache_size() + ehprof_scratch_size(), 64)

static size_t lists_bytes(void)
{
	return (2 * nr_cpu_ids + 1) * sizeof(void *);
}

int ehprof_cpu_array_alloc(struct ehprof_cpu_array *cpus)
{
	void **lists = ehprof_mem_alloc(cpus->shared.mem, lists_bytes());

	if (IS_ERR(lists))
		return PTR_ERR(lists);
	cpus->by_number = (struct ehprof_cpu_state **)lists;
	cpus->rings = (struct ehprof_ring **)(lists + nr_cpu_ids);
	return 0;
}

void ehprof_cpu_array_add_ring(struct ehprof_cpu_array *cpus,
			       struct ehprof_ring *ring)
{
	cpus->rings[cpus->nr_rings] = ring;
	/* Pairs with count_rings() in device.c. */
	smp_store_release(&cpus->nr_rings, cpus->nr_rings + 1);
	/* The reader may map the ring once it sees this. */
	smp_store_release(&cpus->rings[0]->shared->nr_rings, cpus->nr_rings);
}

struct ehprof_cpu_state *ehprof_cpu_state_new(struct ehprof_cpu_array *cpus,
					      unsigned int number, size_t size,
					      u32 ring_bytes)
{
	struct ehprof_mem_account *mem = cpus->shared.mem;
	struct ehprof_cpu_state *cpu;
	u8 *block;
	int err;

	size += STATE_OFFSET;
	ehprof_cfi_store_make_room(cpus->shared.dsos,
				   size + ring_bytes + 2 * PAGE_SIZE);
	block = ehprof_mem_alloc(mem, size);
	if (IS_ERR(block))
		return ERR_CAST(block);
	cpu = (void *)(block + STATE_OFFSET);
	err = ehprof_ring_init(mem, &cpu->ring, ring_bytes, number);
	if (err) {
		ehprof_mem_free(mem, block, size);
		return ERR_PTR(err);
	}
	cpu->shared = cpus->shared;
	cpu->number = number;
	cpu->block_size = size;
	cpu->unwinder.cache = (void *)block;
	cpu->unwinder.scratch = (void *)(block + ehprof_cache_size());
	return cpu;
}

void ehprof_cpu_array_add(struct ehprof_cpu_array *cpus,
			  struct ehprof_cpu_state *cpu)
{
	ehprof_cpu_array_add_ring(cpus, &cpu->ring);
	/* Pairs with ehprof_cpu_array_get(). */
	smp_store_release(&cpus->by_number[cpu->number], cpu);
}

static void add_cpu_stats(struct ehprof_cpu_state *cpu,
			  struct ehprof_stats *stats)
{
	struct ehprof_counters *count = &cpu->count;
	unsigned int i;

	stats->taken += cpu->throttle.taken;
	stats->backed_off += cpu->throttle.skipped;
	stats->interrupt_ns += cpu->throttle.spent_ns;
	stats->longest_interrupt_ns =
		max(stats->longest_interrupt_ns, cpu->throttle.longest_ns);
	stats->written += count->written;
	for (i = 0; i < EHPROF_NR_DROPS; i++) {
		stats->drops[i] += count->drops[i];
		stats->dropped_weight[i] +=
			atomic64_read(&count->dropped_weight[i]);
	}
	stats->stack_copies += count->stack_copies;
	stats->user_frames += count->user_frames;
	stats->ring_bytes += count->ring_bytes;
	stats->cache_misses += cpu->unwinder.cache_misses;
}

void ehprof_cpu_array_stats(struct ehprof_cpu_array *cpus,
			    struct ehprof_stats *stats)
{
	unsigned int number;

	for (number = 0; number < nr_cpu_ids; number++) {
		struct ehprof_cpu_state *cpu =
			ehprof_cpu_array_get(cpus, number);

		if (cpu)
			add_cpu_stats(cpu, stats);
	}
}

void ehprof_cpu_array_free_states(struct ehprof_cpu_array *cpus)
{
	unsigned int number;

	for (number = 0; cpus->by_number && number < nr_cpu_ids; number++) {
		struct ehprof_cpu_state *cpu = cpus->by_number[number];

		if (!cpu)
			continue;
		ehprof_ring_destroy(cpus->shared.mem, &cpu->ring);
		ehprof_mem_free(cpus->shared.mem, cpu->unwinder.cache,
				cpu->block_size);
	}
}

void ehprof_cpu_array_free(struct ehprof_cpu_array *cpus)
{
	ehprof_mem_free(cpus->shared.mem, cpus->by_number, lists_bytes());
	cpus->by_number = NULL;
	cpus->nr_rings = 0;
}
