// SPDX-License-Identifier: GPL-2.0-or-later
/* The unwinder's view of the task: its mappings, memory and registers. */
#include "unwind_internal.h"

#define RANGE_STEPS 3
#define ABSENT_STEPS 12
#define NR_KNOWN(count) \
	((count) < EHPROF_KNOWN_MAPPINGS ? (count) : EHPROF_KNOWN_MAPPINGS)

enum ehprof_stop_reason
ehprof_exec_mapping_at(struct ehprof_unwinder *unwinder, u64 address,
		       const struct ehprof_exec_mapping **mapping)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	struct ehprof_exec_mapping *each = scratch->mappings;
	unsigned int left = NR_KNOWN(scratch->nr_mappings);
	enum ehprof_stop_reason stop;

	for (; left; left--, each++) {
		*mapping = each;
		if (address >= each->start && address < each->end)
			return EHPROF_STOP_NONE;
	}
	each = &scratch->mappings[scratch->nr_mappings % EHPROF_KNOWN_MAPPINGS];
	*mapping = each;
	stop = unwinder->ops->find_mapping(unwinder, address, each);
	if (stop)
		each->end = 0;
	else
		scratch->nr_mappings++;
	return stop;
}

static bool range_holds(const struct ehprof_memory_range *range, u64 address,
			unsigned int size)
{
	return address >= range->start && address < range->end &&
	       range->end - address >= size;
}

/* An unwind goes on past a register that is lost, so failing must not be free. */
static enum ehprof_stop_reason failure(struct ehprof_unwinder *unwinder,
				       enum ehprof_stop_reason stop)
{
	return unwinder->budget > 0 ? stop : EHPROF_STOP_BUDGET;
}

enum ehprof_stop_reason ehprof_range_at(struct ehprof_unwinder *unwinder,
					u64 address)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	struct ehprof_memory_range *each = scratch->ranges;
	unsigned int left = NR_KNOWN(scratch->nr_ranges);
	enum ehprof_stop_reason stop;

	unwinder->budget -= RANGE_STEPS;
	while (left && !range_holds(each, address, 1))
		left--, each++;
	if (!left) {
		each = &scratch->ranges[scratch->nr_ranges %
					EHPROF_KNOWN_MAPPINGS];
		stop = unwinder->ops->find_memory(unwinder, address, each);
		if (stop) {
			each->end = 0;
			return failure(unwinder, stop);
		}
		scratch->nr_ranges++;
	}
	scratch->range = *each;
	return EHPROF_STOP_NONE;
}

static bool read_absent(struct ehprof_unwinder *unwinder, unsigned long address,
			unsigned int size, u64 *value)
{
	u32 narrow = 0;

	unwinder->budget -= ABSENT_STEPS;
	if (!unwinder->ops->read_absent ||
	    !unwinder->ops->read_absent(
		    address, size == 4 ? (void *)&narrow : value, size))
		return false;
	if (size == 4)
		*value = narrow;
	return true;
}

static __always_inline enum ehprof_stop_reason
read_aligned(struct ehprof_unwinder *unwinder, u64 address, unsigned int size,
	     u64 *value)
{
	const struct ehprof_scratch *scratch = unwinder->scratch;
	unsigned long where = (unsigned long)address, loaded;

	if (!range_holds(&scratch->range, address, size)) {
		enum ehprof_stop_reason stop =
			ehprof_range_at(unwinder, address);

		if (stop || !range_holds(&scratch->range, address, size))
			return stop ? stop : EHPROF_STOP_UNREADABLE;
	}
	/* A page that has faulted once is spared a second exception. */
	if (ehprof_rarely(scratch->faulted & ehprof_page_bit(where)) &&
	    read_absent(unwinder, where, size, value))
		return failure(unwinder, EHPROF_STOP_NONE);
	if (!ehprof_try_load(unwinder, where, scratch->range.bias, size,
			     &loaded))
		return failure(unwinder,
			       read_absent(unwinder, where, size, value) ?
				       EHPROF_STOP_NONE :
				       EHPROF_STOP_UNREADABLE);
	*value = loaded;
	return EHPROF_STOP_NONE;
}

/* Some CPUs trap on an unaligned load, so this takes the words around it. */
static enum ehprof_stop_reason read_unaligned(struct ehprof_unwinder *unwinder,
					      u64 address, unsigned int size,
					      u64 *value)
{
	unsigned int done = 0;
	u64 bytes = 0, word;

	while (done < size) {
		unsigned int skip = (address + done) & 3;
		unsigned int count = size - done < 4 - skip ? size - done :
							      4 - skip;
		enum ehprof_stop_reason stop =
			read_aligned(unwinder, address + done - skip, 4, &word);

		if (stop)
			return stop;
		word >>= 8 * (EHPROF_BIG_ENDIAN ? 4 - skip - count : skip);
		word &= (1ULL << 8 * count) - 1;
		bytes = EHPROF_BIG_ENDIAN ? bytes << 8 * count | word :
					    bytes | word << 8 * done;
		done += count;
	}
	*value = bytes;
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason ehprof_read(struct ehprof_unwinder *unwinder,
				    u64 address, unsigned int size, u64 *value)
{
	if (sizeof(long) == 8 && size == 8 && !(address & 7))
		return read_aligned(unwinder, address, 8, value);
	if (size == 4 && !(address & 3))
		return read_aligned(unwinder, address, 4, value);
	return read_unaligned(unwinder, address, size, value);
}

enum ehprof_stop_reason ehprof_register(const struct ehprof_unwinder *unwinder,
					u64 column, u64 *value)
{
	const struct ehprof_scratch *scratch = unwinder->scratch;

	if (column == scratch->isa->pc)
		*value = unwinder->regs.pc;
	else if (column < scratch->isa->pc &&
		 unwinder->regs.valid >> column & 1)
		*value = unwinder->regs.reg[column] & scratch->word_mask;
	else
		return EHPROF_STOP_NO_REGISTER;
	return EHPROF_STOP_NONE;
}
