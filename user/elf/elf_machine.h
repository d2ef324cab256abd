/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which CPU and calling convention an ELF file is for. */
#ifndef EHPROF_ELF_ELF_MACHINE_H
#define EHPROF_ELF_ELF_MACHINE_H

#include "elf/elf_file.h"

/* EHPROF_ISA_NONE for a variant that shares a known machine's number. */
enum ehprof_isa elf_machine_isa(const struct elf_file_info *info);
/* What such a variant is called, as in "MIPS n32"; else NULL. */
const char *elf_machine_variant(const struct elf_file_info *info);

/*
 * Where the code of a symbol starts. Bit 0 tells Thumb, MIPS16 and microMIPS code,
 * also in a file that can be named and not unwound.
 */
static inline uint64_t elf_machine_code_address(const struct elf_file *elf,
						uint64_t value)
{
	unsigned int machine = elf_file_info(elf)->machine;

	return machine == EM_ARM || machine == EM_MIPS ? value & ~1ULL : value;
}

#endif
