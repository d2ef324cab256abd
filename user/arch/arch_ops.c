// SPDX-License-Identifier: GPL-2.0-or-later
/* The list of instruction sets. */
#include "arch/arch_ops.h"

extern const struct arch_ops x86_64_ops, x86_32_ops, arm64_ops, arm_ops;

static const struct arch_ops *const architectures[EHPROF_NR_ISAS] = {
	[EHPROF_ISA_X86_64] = &x86_64_ops,
	[EHPROF_ISA_X86_32] = &x86_32_ops,
	[EHPROF_ISA_ARM64] = &arm64_ops,
	[EHPROF_ISA_ARM] = &arm_ops,
};

const struct arch_ops *arch_ops_find(enum ehprof_isa isa)
{
	return (size_t)isa < ARRAY_SIZE(architectures) ? architectures[isa] :
							 NULL;
}

uint64_t arch_ops_code_address(const struct elf_file *elf, uint64_t value)
{
	const struct arch_ops *arch = arch_ops_find(elf_file_info(elf)->isa);

	return arch && arch->has_thumb ? value & ~1ULL : value;
}

bool arch_ops_is_padding(const struct arch_ops *arch, const uint8_t *code,
			 size_t size)
{
	size_t length = 1;

	for (size_t at = 0; at < size && length; at += length)
		length = arch->padding_length(code + at, size - at);
	return length;
}
