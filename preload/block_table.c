// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sampled blocks, by address. Only a block's owner inserts or removes it, so
 * threads compete for empty slots alone.
 */
#include "preload.h"

#define NR_BUCKETS (1U << BUCKET_BITS)
#define NR_WAYS 8

uint32_t bucket_sums[NR_BUCKETS];

/* The later ways of a bucket lie in pages that a small heap never touches. */
static uintptr_t addresses[NR_WAYS][NR_BUCKETS];
static uint32_t links[NR_WAYS][NR_BUCKETS];
static uint32_t nr_ways_used;

uint32_t blocks_remove(const void *block)
{
	uint32_t bucket = bucket_of(block);

	for (uint32_t way = 0; block && way < load(&nr_ways_used); way++) {
		uint32_t link;

		if (load(&addresses[way][bucket]) != (uintptr_t)block)
			continue;
		link = links[way][bucket];
		if (!replace(&addresses[way][bucket], (uintptr_t)block, 0))
			return 0;
		add(&bucket_sums[bucket], -tag_of(block));
		return link;
	}
	return 0;
}

void blocks_insert(const void *block, uint32_t link)
{
	uint32_t bucket = bucket_of(block), stale = blocks_remove(block);

	/* The block that had this address was freed by a call that has no hook. */
	if (stale) {
		add(&this_process.region->missed_frees, 1);
		pool_end_block(stale);
	}
	if (!link)
		return;
	add(&bucket_sums[bucket], tag_of(block));
	for (uint32_t way = 0; way < NR_WAYS; way++) {
		if (replace(&addresses[way][bucket], 0, (uintptr_t)block)) {
			links[way][bucket] = link;
			raise_to(&nr_ways_used, way + 1);
			return;
		}
	}
	add(&bucket_sums[bucket], -tag_of(block));
	add(&this_process.region->untracked, 1);
	pool_end_block(link);
}

void blocks_forget(void)
{
	for (uint32_t bucket = 0; bucket < NR_BUCKETS; bucket++)
		for (int way = 0; bucket_sums[bucket] && way < NR_WAYS; way++)
			blocks_remove((void *)addresses[way][bucket]);
}
