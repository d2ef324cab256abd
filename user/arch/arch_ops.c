// SPDX-License-Identifier: GPL-2.0-or-later
/* The list of instruction sets. */
#include "arch/arch_ops.h"

#include <endian.h>

extern const struct arch_ops x86_64_ops, x86_32_ops, arm64_ops, arm_ops,
	mips_ops, riscv64_ops;

static const struct arch_ops *const architectures[EHPROF_NR_ISAS] = {
	[EHPROF_ISA_X86_64] = &x86_64_ops, [EHPROF_ISA_X86_32] = &x86_32_ops,
	[EHPROF_ISA_ARM64] = &arm64_ops,   [EHPROF_ISA_ARM] = &arm_ops,
	[EHPROF_ISA_MIPS] = &mips_ops,	   [EHPROF_ISA_RISCV64] = &riscv64_ops,
};

const struct arch_ops *arch_ops_find(enum ehprof_isa isa)
{
	return (size_t)isa < ARRAY_SIZE(architectures) ? architectures[isa] :
							 NULL;
}

uint64_t arch_ops_code_address(const struct elf_file *elf, uint64_t value)
{
	const struct ehprof_isa_info *isa =
		ehprof_isa_info(elf_file_info(elf)->isa);

	return isa ? value & ~(uint64_t)isa->mode_bit : value;
}

const struct insn_decoder *arch_ops_decoder(const struct elf_file *elf)
{
	const struct elf_file_info *info = elf_file_info(elf);
	const struct arch_ops *arch = arch_ops_find(info->isa);

	return arch->plain_decoder && !(info->flags & arch->mixed_flags) ?
		       arch->plain_decoder :
		       arch->decoder;
}

void arch_ops_order_for_patterns(const struct elf_file *elf, uint64_t address,
				 uint8_t *code, size_t size)
{
	const struct elf_file_info *info = elf_file_info(elf);

	if (!arch_ops_find(info->isa)->has_word_patterns || info->is_big_endian)
		return;
	for (size_t at = -address % 4; at + 4 <= size; at += 4)
		store_number(code + at, load_number(code + at, 4, false), 4,
			     true);
}

bool arch_ops_ends_in_call(const struct elf_file *elf, const void *code)
{
	const struct elf_file_info *info = elf_file_info(elf);
	const struct arch_ops *arch = arch_ops_find(info->isa);
	uint64_t number;

	if (arch->ends_in_call)
		return arch->ends_in_call(code, info->is_big_endian);
	memcpy(&number, code, sizeof(number));
	return ehprof_isa_info(info->isa)->ends_in_call(le64toh(number));
}

bool arch_ops_is_padding(const struct arch_ops *arch, const uint8_t *code,
			 size_t size)
{
	size_t length = 1;

	for (size_t at = 0; at < size && length; at += length)
		length = arch->padding_length(code + at, size - at);
	return length;
}
