// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Moves the lines of code that the linker discarded out of the way. They are
 * left at address 0, and libdw would sort them in among those of real code.
 */
#if WITH_DWARF
#include "symbols/dwarf/discarded_lines.h"

#include <dwarf.h>

/* The top byte of an address at which no program or kernel has code. */
#define FAR_AWAY 0xf8

static struct cursor take(struct cursor *cursor, uint64_t size)
{
	struct cursor part = *cursor;

	if (size > (size_t)(cursor->end - cursor->at))
		part.failed = cursor->failed = true;
	else
		part.end = cursor->at += size;
	return part;
}

static void move_if_discarded(const struct image *image,
			      struct cursor instruction)
{
	size_t size;

	if (cursor_fixed(&instruction, 1) != DW_LNE_set_address)
		return;
	size = (size_t)(instruction.end - instruction.at);
	if ((size == 4 || size == 8) && !cursor_fixed(&instruction, size))
		image->bytes[instruction.end - 1 - image->bytes] = FAR_AWAY;
}

/* DWARF 5, sections 6.2.4 and 6.2.5. */
void discarded_move_lines(const struct image *image, struct cursor program,
			  size_t offset_size)
{
	uint64_t version = cursor_fixed(&program, 2), first_special;
	struct cursor header, operand_counts;

	take(&program, version >= 5 ? 2 : 0);
	header = take(&program, cursor_fixed(&program, offset_size));
	take(&header, version >= 4 ? 5 : 4);
	first_special = cursor_fixed(&header, 1);
	operand_counts = take(&header, first_special - 1);

	while (!program.failed && !operand_counts.failed) {
		uint64_t opcode = cursor_fixed(&program, 1);

		if (!opcode) {
			move_if_discarded(image, take(&program,
						      cursor_uleb(&program)));
		} else if (opcode == DW_LNS_fixed_advance_pc) {
			take(&program, 2);
		} else if (opcode < first_special) {
			for (int i = operand_counts.at[opcode - 1]; i > 0; i--)
				cursor_uleb(&program);
		}
	}
}
#endif
