// SPDX-License-Identifier: GPL-2.0-or-later
/* Allocates, publishes and frees each CPU's state. */
#include "sample/cpu_state.h"

/* Publishes @ring, which starts @block. The rest of a block is never mapped. */
static void add_ring(struct ehprof_cpu_array *cpus, struct ehprof_ring *ring,
		     u8 *block, u32 size, u32 cpu)
{
	ring->shared = (void *)block;
	ring->shared->cpu = cpu;
	ring->data = block + PAGE_SIZE;
	ring->size = size;
	cpus->rings[cpus->nr_rings] = ring;
	/* Pairs with count_rings() in device.c. */
	smp_store_release(&cpus->nr_rings, cpus->nr_rings + 1);
	/* The reader may map the ring once it sees this. */
	smp_store_release(&cpus->reports.shared->nr_rings, cpus->nr_rings);
}

/* One block holds the report ring and then both lists. */
int ehprof_cpu_array_alloc(struct ehprof_cpu_array *cpus)
{
	size_t lists = PAGE_SIZE + EHPROF_REPORT_RING_BYTES;
	u8 *block =
		ehprof_mem_alloc(cpus->shared.mem,
				 lists + (2 * nr_cpu_ids + 1) * sizeof(void *));

	if (IS_ERR(block))
		return PTR_ERR(block);
	cpus->by_number = (void *)(block + lists);
	cpus->rings = (void *)(cpus->by_number + nr_cpu_ids);
	add_ring(cpus, &cpus->reports, block, EHPROF_REPORT_RING_BYTES, ~0U);
	cpus->shared.reports = cpus->reports.shared;
	return 0;
}

/* One block holds the ring, the rule cache, the scratch space and then the state. */
int ehprof_cpu_array_add(struct ehprof_cpu_array *cpus, unsigned int number,
			 size_t size, const struct ehprof_config *config,
			 bool rate_limited)
{
	size_t cache = PAGE_SIZE + config->ring_bytes;
	size_t scratch = cache + ehprof_cache_size();
	size_t state = ALIGN(scratch + ehprof_scratch_size(), 64);
	struct ehprof_cpu_state *cpu;
	u8 *block;

	ehprof_cfi_store_make_room(cpus->shared.dsos, PAGE_ALIGN(state + size));
	block = ehprof_mem_alloc(cpus->shared.mem, state + size);
	if (IS_ERR(block))
		return PTR_ERR(block);
	cpu = (void *)(block + state);
	cpu->shared = cpus->shared;
	cpu->number = number;
	cpu->unwinder.cache = (void *)(block + cache);
	cpu->unwinder.scratch = (void *)(block + scratch);
	ehprof_throttle_init(&cpu->throttle, config, rate_limited, number);
	if (IS_ENABLED(CONFIG_IRQ_WORK))
		ehprof_init_hard_irq_work(&cpu->deferred.work,
					  ehprof_sample_finish_deferred);
	add_ring(cpus, &cpu->ring, block, config->ring_bytes, number);
	/* Pairs with ehprof_cpu_array_get(). */
	smp_store_release(&cpus->by_number[number], cpu);
	return 0;
}

void ehprof_cpu_array_free(struct ehprof_cpu_array *cpus)
{
	/* The list is in the first ring's block, so that goes last. */
	while (cpus->nr_rings)
		vfree(cpus->rings[--cpus->nr_rings]->shared);
	memset(&cpus->reports, 0, sizeof(cpus->reports));
}
