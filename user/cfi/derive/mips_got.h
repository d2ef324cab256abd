/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The GOT of a MIPS binary. Nearly every call loads its target from there, and
 * no relocation describes its slots: the last ones follow the dynamic symbols.
 */
#ifndef EHPROF_CFI_DERIVE_MIPS_GOT_H
#define EHPROF_CFI_DERIVE_MIPS_GOT_H

#include "elf/elf_file.h"

/* The dynamic linker fills these in. */
#define MIPS_GOT_RESERVED_SLOTS 2

struct mips_got {
	uint32_t start, end; /* equal if it cannot be used */
	uint32_t gp;
	uint32_t globals; /* the slot of @first_symbol */
	uint32_t first_symbol;
};

/* All zero for another instruction set. */
struct mips_got mips_got_find(struct elf_file *elf);

static inline bool mips_got_holds(const struct mips_got *got, uint32_t address)
{
	return address - got->start < got->end - got->start && !(address % 4);
}

static inline uint32_t mips_got_symbol(const struct mips_got *got,
				       uint32_t slot)
{
	return got->first_symbol + (slot - got->globals) / 4;
}

#endif
