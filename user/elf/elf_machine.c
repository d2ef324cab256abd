// SPDX-License-Identifier: GPL-2.0-or-later
/* Which CPU and calling convention an ELF file is for. */
#include "elf/elf_file.h"

/* These fields of e_flags are missing from most versions of elf.h. */
#define MIPS_ABI_MASK 0x0000f000U
#define MIPS_ABI_O32 0x00001000U
#define MIPS_HAS_MICROMIPS 0x02000000U
#define MIPS_ARCH_32R6 0x90000000U

static const char *mips_variant(const struct elf_file_info *info)
{
	uint32_t abi = info->flags & MIPS_ABI_MASK;

	if (info->is_64bit)
		return "MIPS n64";
	if (info->flags & EF_MIPS_ABI2)
		return "MIPS n32";
	if (abi && abi != MIPS_ABI_O32)
		return "MIPS o64 or EABI";
	if (info->flags & MIPS_HAS_MICROMIPS)
		return "microMIPS";
	/* It gave the opcodes of older branches to other instructions. */
	if ((info->flags & EF_MIPS_ARCH) >= MIPS_ARCH_32R6)
		return "MIPS release 6";
	return NULL;
}

const char *elf_machine_variant(const struct elf_file_info *info)
{
	if (info->machine == EM_MIPS)
		return mips_variant(info);
	if (info->machine == EM_RISCV && !info->is_64bit)
		return "32-bit RISC-V";
	if (info->machine == EM_AARCH64 && !info->is_64bit)
		return "arm64 ILP32";
	if (!info->is_big_endian)
		return NULL;
	if (info->machine == EM_ARM || info->machine == EM_AARCH64)
		return "big-endian ARM";
	return info->machine == EM_RISCV ? "big-endian RISC-V" : NULL;
}

uint16_t elf_machine_of(enum ehprof_isa isa)
{
	static const uint16_t machines[EHPROF_NR_ISAS] = {
		[EHPROF_ISA_X86_64] = EM_X86_64,
		[EHPROF_ISA_X86_32] = EM_386,
		[EHPROF_ISA_ARM64] = EM_AARCH64,
		[EHPROF_ISA_ARM] = EM_ARM,
		[EHPROF_ISA_MIPS] = EM_MIPS,
		[EHPROF_ISA_RISCV64] = EM_RISCV,
	};

	return (size_t)isa < ARRAY_SIZE(machines) ? machines[isa] : EM_NONE;
}

enum ehprof_isa elf_machine_isa(const struct elf_file_info *info)
{
	if (elf_machine_variant(info) ||
	    (info->is_big_endian && info->machine != EM_MIPS))
		return EHPROF_ISA_NONE;
	for (int isa = EHPROF_ISA_NONE + 1; isa < EHPROF_NR_ISAS; isa++)
		if (elf_machine_of(isa) == info->machine)
			return isa;
	return EHPROF_ISA_NONE;
}
