/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splits an x86-64 or i386 instruction into its fields. */
#ifndef EHPROF_ARCH_X86_ENCODING_H
#define EHPROF_ARCH_X86_ENCODING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define X86_MAX_LENGTH 15
/* How much x86_split() may read before it knows that there is less. */
#define X86_READ_AHEAD 32

/* Registers go by their number in the encoding, which is not always DWARF's. */
/* clang-format off */
enum { AX, CX, DX, BX, SP, BP, SI, DI };
/* clang-format on */
#define X86_NO_REG 0xff

/* Added to an opcode, for the table that it is in. */
#define X86_0F 0x100
#define X86_OTHER_MAP 0x200

struct x86_encoding {
	uint8_t length;
	uint8_t operand_size; /* in bytes */
	uint8_t repeat; /* the last of the prefixes f2 and f3, or 0 */
	uint16_t opcode; /* X86_OTHER_MAP for all that VEX, EVEX and XOP encode */
	uint8_t extension; /* the reg field, where it extends the opcode */
	uint8_t reg; /* that of the reg field, or else of the opcode */
	uint8_t rm; /* X86_NO_REG for memory */
	uint8_t base; /* if the address is this plus @displacement */
	bool is_absolute; /* it is @displacement; on x86-64, from the end */
	int32_t displacement;
	int32_t imm; /* the low half of one of 64 bits */
	uint16_t writes; /* a bit for each register, but not a push's or pop's sp */
};

/* False if it is unknown, or longer than @size. @bytes has X86_READ_AHEAD. */
bool x86_split(const uint8_t *bytes, size_t size, bool is_64bit,
	       struct x86_encoding *out);

#endif
