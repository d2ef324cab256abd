// SPDX-License-Identifier: GPL-2.0-or-later
/* The walk's view of the task: its mappings, memory and registers. */
#include "unwind_internal.h"

enum ehprof_stop_reason
ehprof_exec_mapping_at(struct ehprof_unwinder *walk, u64 address,
		       const struct ehprof_exec_mapping **code)
{
	struct ehprof_scratch *scratch = walk->scratch;
	unsigned int known = scratch->nr_codes;
	struct ehprof_exec_mapping *each = scratch->codes, found;
	enum ehprof_stop_reason end;

	if (known > EHPROF_KNOWN_CODES)
		known = EHPROF_KNOWN_CODES;
	for (; known; known--, each++) {
		if (address >= each->start && address < each->end) {
			*code = each;
			return EHPROF_STOP_NONE;
		}
	}
	end = walk->ops->find_mapping(walk, address, &found);
	if (end)
		return end;
	each = &scratch->codes[scratch->nr_codes++ % EHPROF_KNOWN_CODES];
	*each = found;
	*code = each;
	return EHPROF_STOP_NONE;
}

static bool window_holds(const struct ehprof_memory_range *window, u64 address,
			 unsigned int size)
{
	return address >= window->start && address < window->end &&
	       window->end - address >= size;
}

/* A walk goes on past a register that is lost, so failing must not be free. */
static enum ehprof_stop_reason failure(struct ehprof_unwinder *walk,
				       enum ehprof_stop_reason end, s32 steps)
{
	walk->budget -= steps;
	return walk->budget > 0 ? end : EHPROF_STOP_BUDGET;
}

static enum ehprof_stop_reason change_window(struct ehprof_unwinder *walk,
					     u64 address, unsigned int size)
{
	struct ehprof_scratch *scratch = walk->scratch;
	struct ehprof_memory_range window = scratch->earlier_window;

	if (!window_holds(&window, address, size)) {
		enum ehprof_stop_reason end =
			walk->ops->find_memory(walk, address, &window);

		if (end)
			return failure(walk, end, 0);
		if (!window_holds(&window, address, size))
			return EHPROF_STOP_UNREADABLE;
	}
	scratch->earlier_window = scratch->window;
	scratch->window = window;
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason ehprof_read_absent(struct ehprof_unwinder *walk,
					   u64 address, unsigned int size,
					   u64 *value)
{
	u32 narrow = 0;

	if (!walk->ops->read_absent ||
	    !walk->ops->read_absent((unsigned long)address,
				    size == 4 ? (void *)&narrow : value, size))
		return failure(walk, EHPROF_STOP_UNREADABLE,
			       EHPROF_FAULT_STEPS);
	if (size == 4)
		*value = narrow;
	return failure(walk, EHPROF_STOP_NONE, EHPROF_FAULT_STEPS);
}

static __always_inline enum ehprof_stop_reason
read_aligned(struct ehprof_unwinder *walk, u64 address, unsigned int size,
	     u64 *value)
{
	const struct ehprof_memory_range *window = &walk->scratch->window;

	if (!window_holds(window, address, size)) {
		enum ehprof_stop_reason end =
			change_window(walk, address, size);

		if (end)
			return end;
	}
	if (!ehprof_load_word((unsigned long)address + window->bias, size,
			      value))
		return ehprof_read_absent(walk, address, size, value);
	return EHPROF_STOP_NONE;
}

/* Some CPUs trap on an unaligned load, so this takes the words around it. */
static enum ehprof_stop_reason read_unaligned(struct ehprof_unwinder *walk,
					      u64 address, unsigned int size,
					      u64 *value)
{
	unsigned int done = 0;
	u64 bytes = 0, word;

	while (done < size) {
		unsigned int skip = (address + done) & 3;
		enum ehprof_stop_reason end =
			read_aligned(walk, address + done - skip, 4, &word);

		if (end)
			return end;
		bytes |= word >> 8 * skip << 8 * done;
		done += 4 - skip;
	}
	*value = size < 8 ? bytes & ((1ULL << 8 * size) - 1) : bytes;
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason ehprof_read(struct ehprof_unwinder *walk, u64 address,
				    unsigned int size, u64 *value)
{
	if (size == 8 && !(address & 7))
		return read_aligned(walk, address, 8, value);
	if (size == 4 && !(address & 3))
		return read_aligned(walk, address, 4, value);
	return read_unaligned(walk, address, size, value);
}

enum ehprof_stop_reason ehprof_register(const struct ehprof_unwinder *walk,
					u64 column, u64 *value)
{
	const struct ehprof_scratch *scratch = walk->scratch;

	if (column == scratch->abi->pc)
		*value = walk->regs.pc;
	else if (column < scratch->abi->pc && walk->regs.valid >> column & 1)
		*value = walk->regs.reg[column] & scratch->word_mask;
	else
		return EHPROF_STOP_NO_REGISTER;
	return EHPROF_STOP_NONE;
}
