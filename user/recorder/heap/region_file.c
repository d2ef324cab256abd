// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads and checks the parts of a heap region. It never maps one. */
#include "recorder/heap/region_file.h"

#include <unistd.h>

#include "ehprof/unwind/isa.h"

/* No user address is this high, and it is no root's mark as 0 is. */
#define HIDDEN_WORD (1ULL << 56 | 1)
/* So that made-up sizes cannot overflow the totals of other processes. */
#define MAX_BLOCK_BYTES (1ULL << 40)

_Static_assert(sizeof(struct heap_header) <= HEAP_LISTS_OFFSET, "it fits");

bool region_read(const struct region_file *region, uint32_t offset, void *out,
		 size_t size)
{
	/* What was published after the last read is seen whole by this one. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return region->start < INT64_MAX / 2 &&
	       pread(region->fd, out, size, (off_t)(region->start + offset)) ==
		       (ssize_t)size;
}

bool region_read_header(struct region_file *region, struct heap_header *header)
{
	if (!region_read(region, 0, header, sizeof(*header)) ||
	    header->magic != HEAP_MAGIC || !ehprof_isa_info(header->isa) ||
	    header->nr_chunks & (header->nr_chunks - 1) ||
	    header->nr_chunks < HEAP_MIN_CHUNKS ||
	    header->nr_chunks > HEAP_MAX_CHUNKS)
		return false;
	region->nr_chunks = region->nr_chunks ?: header->nr_chunks;
	region->isa = region->isa ?: header->isa;
	header->chunks_touched = MIN(header->chunks_touched, region->nr_chunks);
	header->comm[sizeof(header->comm) - 1] = '\0';
	return true;
}

bool region_write_lease(const struct region_file *region,
			const struct heap_lease *lease)
{
	return pwrite(region->fd, lease, sizeof(*lease),
		      (off_t)(region->start +
			      offsetof(struct heap_header, lease))) > 0;
}

bool region_read_list(const struct region_file *region, enum heap_list which,
		      struct buf *text, uint32_t *epoch)
{
	uint32_t at = HEAP_LISTS_OFFSET + which * sizeof(struct heap_map_list);
	uint32_t before[4], after;

	_Static_assert(offsetof(struct heap_map_list, text) == sizeof(before),
		       "the sequence, the epoch and the size come first");
	if (!region_read(region, at, before, sizeof(before)) || before[0] & 1 ||
	    !before[2] ||
	    before[2] > sizeof(struct heap_map_list) - sizeof(before) ||
	    !region_read(region, at + sizeof(before),
			 buf_reserve(text, before[2]), before[2]) ||
	    !region_read(region, at, &after, sizeof(after)) ||
	    after != before[0])
		return false;
	buf_commit(text, before[2]);
	*epoch = before[1];
	return true;
}

static size_t word_size_of(uint32_t isa)
{
	return ehprof_isa_info(isa)->word_size;
}

static uint64_t take_word(const uint8_t **at, size_t size)
{
	uint32_t narrow;
	uint64_t wide;

	memcpy(size == 8 ? (void *)&wide : (void *)&narrow, *at, size);
	*at += size;
	return size == 8 ? wide : narrow;
}

/* Gives the bytes that the record uses, or 0 if it does not fit in @room. */
static size_t measure(const struct heap_record *record, size_t room,
		      size_t word_size)
{
	const uint8_t *at = (const uint8_t *)(record + 1);
	const uint8_t *end = (const uint8_t *)record + room;

	for (uint32_t group = 0; group < record->nr_groups; group++) {
		size_t nr_words;

		if ((size_t)(end - at) < 2 * word_size)
			return 0;
		nr_words = 1 + (size_t)__builtin_popcount(
				       (uint32_t)take_word(&at, word_size));
		if ((size_t)(end - at) < nr_words * word_size)
			return 0;
		at += nr_words * word_size;
	}
	return (size_t)(at - (const uint8_t *)record);
}

static bool is_sound(const struct heap_record *record, size_t word_size)
{
	uint64_t bytes = record->stack_end - record->stack_start;

	return record->size && record->size <= MAX_BLOCK_BYTES &&
	       record->rate && record->rate <= HEAP_MAX_RATE &&
	       __builtin_popcount(record->valid) < HEAP_NR_REGS &&
	       record->stack_start <= record->stack_end &&
	       !(record->stack_start % 8) && bytes <= HEAP_MAX_STACK_BYTES &&
	       bytes <= (uint64_t)record->nr_groups * HEAP_GROUP_WORDS *
				word_size;
}

bool region_read_record(const struct region_file *region, uint32_t chunk,
			uint32_t serial, struct buf *out)
{
	uint32_t at = heap_chunk_offset(region->nr_chunks, chunk), after;
	size_t word_size = word_size_of(region->isa), size;
	struct heap_record head, *record;

	buf_truncate(out, 0);
	if (chunk >= region->nr_chunks ||
	    !region_read(region, at, &head, sizeof(head)) ||
	    head.serial != serial || !head.nr_chunks ||
	    head.nr_chunks > HEAP_MAX_RECORD_CHUNKS ||
	    !is_sound(&head, word_size))
		return false;
	size = (size_t)head.nr_chunks * HEAP_CHUNK_BYTES;
	record = buf_reserve(out, size);
	*record = head;
	record->stack_end &= ~7ULL;
	if (!region_read(region, at + sizeof(head), record + 1,
			 size - sizeof(head)) ||
	    !region_read(region, at, &after, sizeof(after)) || after != serial)
		return false;
	buf_commit(out, measure(record, size, word_size));
	return out->size;
}

void record_for_each_word(const struct heap_record *record, uint32_t isa,
			  record_word_fn *each, void *context)
{
	const uint8_t *at = (const uint8_t *)(record + 1);
	size_t size = word_size_of(isa);

	for (int i = 0; i <= __builtin_popcount(record->valid); i++)
		each(context, record->regs[i]);
	for (uint32_t group = 0; group < record->nr_groups; group++) {
		uint32_t kept = (uint32_t)take_word(&at, size);

		for (at += size; kept; kept &= kept - 1)
			each(context, take_word(&at, size));
	}
}

void record_write_stack(const struct heap_record *record, uint32_t isa,
			void *out)
{
	static const uint64_t hidden_word = HIDDEN_WORD;
	size_t bytes = (size_t)(record->stack_end - record->stack_start);
	const uint8_t *at = (const uint8_t *)(record + 1);
	size_t size = word_size_of(isa);

	memset(out, 0, bytes);
	for (size_t start = 0; start < bytes;
	     start += HEAP_GROUP_WORDS * size) {
		uint32_t kept = (uint32_t)take_word(&at, size);
		uint32_t left = kept | (uint32_t)take_word(&at, size);

		for (; left; left &= left - 1) {
			size_t offset =
				start + (size_t)__builtin_ctz(left) * size;
			bool is_kept = kept & left & -left;

			if (offset >= bytes)
				return;
			memcpy((uint8_t *)out + offset,
			       is_kept ? (const void *)at : &hidden_word, size);
			at += is_kept ? size : 0;
		}
	}
}

void record_read_regs(const struct heap_record *record, uint32_t isa,
		      struct ehprof_regs *regs)
{
	uint64_t mode = record->regs[0] & ehprof_isa_info(isa)->mode_bit;
	uint64_t mask = word_size_of(isa) == 8 ? UINT64_MAX : UINT32_MAX;
	const uint64_t *next = record->regs + 1;

	*regs = (struct ehprof_regs){
		.pc = record->regs[0] & mask & ~mode,
		.valid = record->valid,
		.isa = (uint16_t)isa,
		.flags = EHPROF_REGS_CALLER | (mode ? EHPROF_REGS_ISA_MODE : 0),
	};
	for (uint32_t left = record->valid; left; left &= left - 1)
		regs->reg[__builtin_ctz(left)] = *next++ & mask;
}
