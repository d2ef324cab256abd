// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Hands out the region's chunks, lowest first, so that few pages are touched. A
 * run lies within one word of the bitmap, and so is taken in one atomic step.
 */
#include "preload.h"

#define WORD_BITS (8U * (unsigned int)sizeof(long))
#define HINT_LAG 2 /* in words */
#define LEAST_WORDS (HEAP_MIN_CHUNKS / WORD_BITS)

static unsigned long taken[HEAP_MAX_CHUNKS / WORD_BITS];
static uint32_t nr_taken;
static uint32_t first_open; /* a hint: the words below it are nearly full */

static uint32_t chunk_of(uint32_t link)
{
	return (link - 1) & (this_process.nr_chunks - 1);
}

struct heap_record *pool_record(uint32_t link)
{
	return (void *)((char *)this_process.region +
			heap_chunk_offset(this_process.nr_chunks,
					  chunk_of(link)));
}

uint32_t *pool_live_word(uint32_t link)
{
	return (uint32_t *)((char *)this_process.region +
			    heap_live_offset(this_process.nr_chunks)) +
	       chunk_of(link);
}

static unsigned long run_mask(uint32_t count, uint32_t first)
{
	return ~0UL >> ((WORD_BITS - count) % WORD_BITS) << first;
}

/* A bit for each place where @count free chunks begin. */
static unsigned long run_starts(unsigned long word, uint32_t count)
{
	unsigned long starts = ~word;

	for (uint32_t have = 1; have < count && starts;) {
		uint32_t step = have < count - have ? have : count - have;

		starts &= starts >> step;
		have += step;
	}
	return starts;
}

void raise_to(uint32_t *word, uint32_t least)
{
	uint32_t old;

	while ((old = load(word)) < least && !replace(word, old, least))
		;
}

static uint32_t take_from(uint32_t index, uint32_t count)
{
	unsigned long word, starts;
	struct heap_record *record;
	uint32_t first, link;

	do {
		word = load(&taken[index]);
		starts = run_starts(word, count);
		if (!starts)
			return 0;
		first = (uint32_t)__builtin_ctzl(starts);
	} while (!replace(&taken[index], word, word | run_mask(count, first)));
	link = index * WORD_BITS + first + 1;
	add(&nr_taken, count);
	raise_to(&this_process.region->chunks_touched, link - 1 + count);
	record = pool_record(link);
	record->serial = 0;
	record->references = 1;
	record->nr_chunks = count;
	return link;
}

uint32_t pool_take(uint32_t nr_chunks)
{
	uint32_t nr_words = this_process.nr_chunks / WORD_BITS;
	uint32_t start = load(&first_open);

	for (uint32_t i = 0; i < nr_words; i++) {
		uint32_t index = (start + i) & (nr_words - 1);
		uint32_t link = take_from(index, nr_chunks);

		/* The hint trails, so that a long run hides few short ones. */
		if (link && i > HINT_LAG)
			replace(&first_open, start,
				(index - HINT_LAG) & (nr_words - 1));
		if (link)
			return link;
	}
	return 0;
}

void pool_put(uint32_t link)
{
	uint32_t chunk = chunk_of(link), count;
	struct heap_record *record = pool_record(link);

	if (!link || add(&record->references, -1U))
		return;
	count = record->nr_chunks;
	/* A reader looks at this again after it has read the rest. */
	store(&record->serial, 0);
	add(&nr_taken, -count);
	__atomic_and_fetch(&taken[chunk / WORD_BITS],
			   ~run_mask(count, chunk % WORD_BITS),
			   __ATOMIC_SEQ_CST);
	if (chunk / WORD_BITS < load(&first_open))
		store(&first_open, chunk / WORD_BITS);
}

void pool_end_block(uint32_t link)
{
	/* A child that still shares its parent's region must not end a block twice. */
	if (!link || (this_thread.is_forking && !process_owns_region()) ||
	    !exchange(pool_live_word(link), 0))
		return;
	add(&this_process.region->frees, 1);
	pool_put(link);
}

static uint32_t given_up;

/* Each time that the free part halves, samples become four times as rare. */
unsigned int pool_pressure(void)
{
	uint32_t total = this_process.nr_chunks - load(&given_up);
	uint32_t used = load(&nr_taken), left = used < total ? total - used : 0;
	unsigned int bits = 0;

	for (; left < total / 2 && bits < 26; bits += 2)
		total /= 2;
	return bits;
}

uint32_t pool_shrink(void)
{
	uint32_t words = (this_process.nr_chunks - load(&given_up)) / WORD_BITS;
	uint32_t wanted =
		LEAST_WORDS +
		load(&this_process.region->chunks_touched) / WORD_BITS * 2;

	for (; words > wanted && replace(&taken[words - 1], 0, ~0UL); words--)
		add(&given_up, WORD_BITS);
	return words * WORD_BITS;
}

void pool_forget(void)
{
	uint32_t nr_words = (this_process.nr_chunks - given_up) / WORD_BITS;

	for (uint32_t i = 0; i < nr_words; i++)
		if (taken[i])
			taken[i] = 0;
	nr_taken = first_open = 0;
}
