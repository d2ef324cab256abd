/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What follows each x86 opcode, and which general registers it writes. */
#ifndef EHPROF_ARCH_X86_OPCODES_H
#define EHPROF_ARCH_X86_OPCODES_H

#include <stdbool.h>
#include <stdint.h>

/* A form is a sum of these. 0 is an opcode that no program should have. */
enum {
	KNOWN = 0x1,
	MODRM = 0x2,
	IMM8 = 0x4,
	IMM16 = 0x8,
	IMM32 = 0x10, /* or 16 bits, if that is the operands' size */
	BYTES = 0x20, /* it works on bytes */
	ONLY_32 = 0x40, /* 64-bit code has no such instruction */
	/* It writes the register in this field. */
	TO_RM = 0x80,
	TO_REG = 0x100,
	TO_VVVV = 0x200,
	/* It writes this one, unnamed. They are in the order of their numbers. */
	TO_AX = 0x400,
	TO_CX = 0x800,
	TO_DX = 0x1000,
	TO_BX = 0x2000,
	TO_SI = 0x4000,
	TO_DI = 0x8000,
};

struct x86_opcode {
	uint8_t map; /* 0, or 1 after 0f, 2 after 0f 38, and so on as in VEX */
	uint8_t byte;
	uint8_t prefix; /* the 66, f2 or f3 that selects among its meanings, or 0 */
	uint8_t modrm; /* the byte after it, whatever that is */
	bool is_vector; /* it has a VEX, EVEX or XOP prefix */
};

unsigned int x86_opcode_form(const struct x86_opcode *opcode);

#endif
