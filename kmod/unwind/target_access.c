// SPDX-License-Identifier: GPL-2.0-or-later
/* The unwinder's view of the task: its mappings, memory and registers. */
#include "unwind_internal.h"

enum ehprof_stop_reason
ehprof_exec_mapping_at(struct ehprof_unwinder *unwinder, u64 address,
		       const struct ehprof_exec_mapping **mapping)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	unsigned int known = scratch->nr_mappings;
	struct ehprof_exec_mapping *each = scratch->mappings, found;
	enum ehprof_stop_reason stop;

	if (known > EHPROF_KNOWN_MAPPINGS)
		known = EHPROF_KNOWN_MAPPINGS;
	for (; known; known--, each++) {
		if (address >= each->start && address < each->end) {
			*mapping = each;
			return EHPROF_STOP_NONE;
		}
	}
	stop = unwinder->ops->find_mapping(unwinder, address, &found);
	if (stop)
		return stop;
	each = &scratch->mappings[scratch->nr_mappings++ %
				  EHPROF_KNOWN_MAPPINGS];
	*each = found;
	*mapping = each;
	return EHPROF_STOP_NONE;
}

static bool range_holds(const struct ehprof_memory_range *range, u64 address,
			unsigned int size)
{
	return address >= range->start && address < range->end &&
	       range->end - address >= size;
}

/* An unwind goes on past a register that is lost, so failing must not be free. */
static enum ehprof_stop_reason failure(struct ehprof_unwinder *unwinder,
				       enum ehprof_stop_reason stop, s32 steps)
{
	unwinder->budget -= steps;
	return unwinder->budget > 0 ? stop : EHPROF_STOP_BUDGET;
}

static enum ehprof_stop_reason change_range(struct ehprof_unwinder *unwinder,
					    u64 address, unsigned int size)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	struct ehprof_memory_range range = scratch->earlier_range;

	if (!range_holds(&range, address, size)) {
		enum ehprof_stop_reason stop =
			unwinder->ops->find_memory(unwinder, address, &range);

		if (stop)
			return failure(unwinder, stop, 0);
		if (!range_holds(&range, address, size))
			return EHPROF_STOP_UNREADABLE;
	}
	scratch->earlier_range = scratch->range;
	scratch->range = range;
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason ehprof_read_absent(struct ehprof_unwinder *unwinder,
					   u64 address, unsigned int size,
					   u64 *value)
{
	u32 narrow = 0;

	if (!unwinder->ops->read_absent ||
	    !unwinder->ops->read_absent((unsigned long)address,
					size == 4 ? (void *)&narrow : value,
					size))
		return failure(unwinder, EHPROF_STOP_UNREADABLE,
			       EHPROF_FAULT_STEPS);
	if (size == 4)
		*value = narrow;
	return failure(unwinder, EHPROF_STOP_NONE, EHPROF_FAULT_STEPS);
}

static __always_inline enum ehprof_stop_reason
read_aligned(struct ehprof_unwinder *unwinder, u64 address, unsigned int size,
	     u64 *value)
{
	const struct ehprof_memory_range *range = &unwinder->scratch->range;

	if (!range_holds(range, address, size)) {
		enum ehprof_stop_reason stop =
			change_range(unwinder, address, size);

		if (stop)
			return stop;
	}
	if (!ehprof_load_word((unsigned long)address + range->bias, size,
			      value))
		return ehprof_read_absent(unwinder, address, size, value);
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
