// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a heap's count of full collections, and judges by it what has been read. */
#include "runtimes/v8/v8_heap.h"

#include "runtimes/procfs.h"
#include "util/clock.h"

#define PAGE_BYTES (256ULL << 10)
#define MAX_PAGE_HEADER_BYTES (128 << 10)
/* A page for one large object can be many times the usual size. */
#define MAX_PAGES_OF_OBJECT 16

/*
 * No symbol gives the count's place, which changes with the build. But it lies at this
 * distance before the list of native contexts, the first object that a heap points to.
 */
#define COUNTS_TO_CONTEXTS 1072
#define SEARCHED_WORDS 320
#define MAX_STATE_DISTANCE 64
#define STATE_FULL_COLLECTION 2
#define STATE_TEAR_DOWN 4
#define REMEMBERED_PAGES 128
/* Rule 3: the heap's mean time between collections is this many times the delay. */
#define CALM_FACTOR 4

struct counts {
	uint32_t full, all;
	uint32_t unused[4];
	uint32_t remembered_page;
};

/* The heap that a page at @page says it is of, or 0. */
static uint64_t read_page(struct v8_objects *objects, uint64_t page,
			  uint64_t *start, uint64_t *end)
{
	const struct v8_layout *at = objects->at;
	uint64_t description =
		at->page_description == V8_NONE ?
			page :
			v8_word(objects, page + (uint64_t)at->page_description);
	uint64_t fields[4];

	if (!v8_read(objects, description + (uint64_t)at->page_heap - V8_WORD,
		     fields, sizeof(fields)))
		return 0;
	*start = fields[2];
	*end = fields[1 + at->page_end];
	return *start - page <= MAX_PAGE_HEADER_BYTES && *start < *end ?
		       fields[1] :
		       0;
}

bool v8_heap_find_page(struct v8_heap *heap, uint64_t address, uint64_t *start,
		       uint64_t *end)
{
	uint64_t page = address & -PAGE_BYTES;

	for (int i = 0; i < MAX_PAGES_OF_OBJECT; i++, page -= PAGE_BYTES)
		if (read_page(heap->objects, page, start, end) == heap->address)
			return address >= *start && address < *end;
	return false;
}

static bool read_counts(struct v8_heap *heap, uint32_t *count,
			bool *is_collecting)
{
	size_t distance = (size_t)heap->objects->at->heap_state;
	uint8_t bytes[MAX_STATE_DISTANCE + sizeof(struct counts)];
	struct counts counts;
	uint32_t state;

	if (!v8_read(heap->objects, heap->count_address - distance, bytes,
		     distance + sizeof(counts)))
		return false;
	memcpy(&state, bytes, sizeof(state));
	memcpy(&counts, bytes + distance, sizeof(counts));
	*count = counts.full;
	*is_collecting = state == STATE_FULL_COLLECTION;
	return state < STATE_TEAR_DOWN && counts.full <= counts.all &&
	       counts.full >= heap->count &&
	       counts.remembered_page <= REMEMBERED_PAGES;
}

static bool is_native_context(struct v8_objects *objects, uint64_t object)
{
	return v8_type(objects, object) >= 0 &&
	       v8_field(objects, v8_field(objects, object, 0),
			objects->at->map_native_context) == object;
}

bool v8_heap_locate(struct v8_heap *heap, uint64_t object)
{
	uint64_t words[SEARCHED_WORDS], start, end;

	if (!v8_is_object(object))
		return false;
	heap->address =
		read_page(heap->objects, object & -PAGE_BYTES, &start, &end);
	if (!heap->address ||
	    !v8_read(heap->objects, heap->address, words, sizeof(words)))
		return false;
	for (size_t i = COUNTS_TO_CONTEXTS / V8_WORD; i < SEARCHED_WORDS; i++) {
		if (!is_native_context(heap->objects, words[i]))
			continue;
		heap->count_address =
			heap->address + i * V8_WORD - COUNTS_TO_CONTEXTS;
		return true;
	}
	return false;
}

static uint64_t calm_since_ns(const struct v8_heap *heap, uint64_t now_ns)
{
	uint64_t start_ns, boot_ns = clock_read_ns(CLOCK_BOOTTIME);

	if (!procfs_start_ns(heap->tid, &start_ns) || start_ns > boot_ns)
		return UINT64_MAX;
	return now_ns -
	       MIN(now_ns, (boot_ns - start_ns) / heap->count / CALM_FACTOR);
}

static bool look(struct v8_heap *heap)
{
	uint32_t count, again;
	bool is_collecting;

	if (!read_counts(heap, &count, &is_collecting))
		return false;
	if (heap->epoch && count == heap->count && !is_collecting &&
	    heap->epoch_ns != UINT64_MAX)
		return true;
	/* The state is read first, so a collection may have begun in between. */
	if (!is_collecting && !read_counts(heap, &again, &is_collecting))
		return false;
	heap->count = count;
	heap->calm_ns = heap->epoch_ns = UINT64_MAX;
	if (!is_collecting && again == count) {
		heap->epoch_ns = count ? clock_monotonic_ns() : 0;
		if (count && !heap->epoch)
			heap->calm_ns = calm_since_ns(heap, heap->epoch_ns);
	}
	heap->epoch++;
	return true;
}

bool v8_heap_refresh(struct v8_heap *heap, uint64_t batch_ns)
{
	if (heap->batch_ns == batch_ns)
		return true;
	heap->batch_ns = batch_ns;
	return look(heap);
}

/* A new worker can have its heap and its code where an earlier one had them. */
static bool thread_lives(struct v8_heap *heap)
{
	if (heap->lives_ns != heap->batch_ns && procfs_lives_on(heap->tid))
		heap->lives_ns = heap->batch_ns;
	return heap->lives_ns == heap->batch_ns;
}

bool v8_heap_is_unchanged(struct v8_heap *heap, uint64_t time_ns)
{
	uint64_t epoch = heap->epoch;

	return time_ns >= heap->epoch_ns && look(heap) &&
	       heap->epoch == epoch && thread_lives(heap);
}

bool v8_proof_holds(const struct v8_heap *heap, const struct v8_proof *proof,
		    const struct v8_witness *witness)
{
	if (proof->epoch == heap->epoch && witness->time_ns >= heap->epoch_ns)
		return true;
	return proof->batch_ns == heap->batch_ns &&
	       proof->closure == witness->closure &&
	       witness->time_ns >= MIN(proof->since_ns, heap->calm_ns);
}

bool v8_proof_renew(struct v8_heap *heap, struct v8_proof *proof,
		    const struct v8_witness *witness, bool closure_agrees)
{
	uint64_t epoch = heap->epoch;

	if (!proof->since_ns)
		proof->since_ns = clock_monotonic_ns();
	if (v8_heap_is_unchanged(heap, witness->time_ns)) {
		proof->epoch = epoch;
		proof->since_ns = MIN(proof->since_ns, heap->epoch_ns + 1);
		return true;
	}
	if (!closure_agrees || !thread_lives(heap))
		return false;
	if (witness->time_ns < proof->since_ns &&
	    !(witness->time_ns >= heap->calm_ns && look(heap) &&
	      heap->epoch == epoch))
		return false;
	proof->batch_ns = heap->batch_ns;
	proof->closure = witness->closure;
	return true;
}
