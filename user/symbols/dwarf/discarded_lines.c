// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Moves the lines of code that the linker discarded out of the way. They are
 * left at address 0, and libdw would sort them in among those of real code.
 */
#if WITH_DWARF
#include "symbols/dwarf/unit.h"

#include <dwarf.h>

/* The top byte of an address at which no program or kernel has code. */
#define FAR_AWAY 0xf8

static struct ehprof_cursor take(struct ehprof_cursor *cursor, uint64_t size)
{
	struct ehprof_cursor part = *cursor;

	part.failed |= !cursor_skip(cursor, size);
	part.end = part.failed ? part.pos : cursor->pos;
	return part;
}

static void move_if_discarded(const struct dwarf_sections *sections,
			      struct ehprof_cursor instruction)
{
	const unsigned char *top;
	size_t size;

	if (cursor_u8(&instruction) != DW_LNE_set_address)
		return;
	size = cursor_left(&instruction);
	top = sections->is_big_endian ? instruction.pos : instruction.end - 1;
	if ((size == 4 || size == 8) && !cursor_unsigned(&instruction, size))
		sections->bytes[top - sections->bytes] = FAR_AWAY;
}

/* DWARF 5, sections 6.2.4 and 6.2.5. */
void discarded_lines_move(const struct dwarf_sections *sections,
			  struct ehprof_cursor program, size_t offset_size)
{
	uint64_t version = cursor_unsigned(&program, 2), first_special;
	struct ehprof_cursor header, operand_counts;

	take(&program, version >= 5 ? 2 : 0);
	header = take(&program, cursor_unsigned(&program, offset_size));
	take(&header, version >= 4 ? 5 : 4);
	first_special = cursor_u8(&header);
	operand_counts = take(&header, first_special - 1);

	while (!program.failed && !operand_counts.failed) {
		uint64_t opcode = cursor_u8(&program);

		if (!opcode) {
			move_if_discarded(sections,
					  take(&program,
					       cursor_uleb(&program)));
		} else if (opcode == DW_LNS_fixed_advance_pc) {
			take(&program, 2);
		} else if (opcode < first_special) {
			for (int i = operand_counts.pos[opcode - 1]; i > 0; i--)
				cursor_uleb(&program);
		}
	}
}
#endif
