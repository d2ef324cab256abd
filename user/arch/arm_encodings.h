/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two encodings of 32-bit ARM, and the operations that they share. */
#ifndef EHPROF_ARCH_ARM_ENCODINGS_H
#define EHPROF_ARCH_ARM_ENCODINGS_H

#include "arch/bit_fields.h"
#include "arch/insn.h"

enum {
	SP = 13,
	LR = 14,
	PC = 15
};

/* Each takes an @insn whose flow is FLOW_NEXT, and an even @address. */
void arm_decode_a32(uint32_t word, uint32_t address, struct insn *insn);
void arm_decode_thumb16(uint32_t half, uint32_t address, struct insn *insn);
/* The first halfword is the high half of @word. */
void arm_decode_thumb32(uint32_t word, uint32_t address, struct insn *insn);

static inline uint8_t arm_reg(uint32_t word, unsigned int low)
{
	return field(word, low, 4);
}

/* Literal pools lie among the code, and what is refused tells them from it. */
static inline void arm_require(bool valid, struct insn *insn)
{
	if (!valid)
		insn->flow = FLOW_INVALID;
}

static inline uint32_t arm_rotate(uint32_t value, unsigned int right)
{
	return value >> right | value << (-right & 31);
}

/* A load or store of one register or two. */
struct arm_access {
	bool load;
	bool after; /* the base moves by @offset once it has been used */
	bool write_back;
	bool indexed; /* the offset is a register's */
	uint8_t size; /* of all that moves, in bytes */
	uint8_t base, reg, reg2;
	int32_t offset;
};

/* Below, @pc is what the instruction reads as pc, rounded down to a word. */

/* @reg gets a value of which nothing is known, and which no jump would use. */
void arm_result(uint8_t reg, struct insn *insn);
void arm_add(uint8_t dst, uint8_t src, uint32_t imm, uint32_t pc,
	     struct insn *insn);
/* In these two, @reg is NO_REG if the operand is no plain register. */
void arm_add_reg(enum op op, uint8_t dst, uint8_t src, uint8_t reg,
		 struct insn *insn);
void arm_compare(uint8_t src, uint8_t reg, uint32_t imm, struct insn *insn);
void arm_move_half(uint8_t dst, uint32_t imm, bool top, struct insn *insn);
/* bx or blx. */
void arm_exchange(uint8_t reg, bool link, uint32_t pc, struct insn *insn);
void arm_access(const struct arm_access *access, uint32_t pc,
		struct insn *insn);

/* These take the ARM encoding, whose fields Thumb-2 has in the same places. */
void arm_multiple(uint32_t word, struct insn *insn);
void arm_coprocessor(uint32_t word, uint32_t pc, struct insn *insn);
void arm_vector_access(uint32_t word, struct insn *insn);

#endif
