// SPDX-License-Identifier: GPL-2.0-or-later
/* The operations that ARM and Thumb have in common, VFP and NEON among them. */
#include "arch/arm_encodings.h"

/* A bit for each: XScale's iWMMXt (0 and 1), VFP (9 to 11) and the system's. */
#define COPROCESSORS 0xce03

void arm_result(uint8_t reg, struct insn *insn)
{
	arm_require(reg != PC, insn);
	insn->clobbers |= REG_BIT(reg);
}

void arm_add(uint8_t dst, uint8_t src, uint32_t imm, uint32_t pc,
	     struct insn *insn)
{
	if (src == PC)
		insn_set(insn, OP_CONSTANT, dst, NO_REG, pc + imm);
	else
		insn_set(insn, OP_ADD, dst, src, imm);
}

void arm_add_reg(enum op op, uint8_t dst, uint8_t src, uint8_t reg,
		 struct insn *insn)
{
	insn_set(insn, op, dst, src, 0);
	insn->reg = reg;
}

void arm_compare(uint8_t src, uint8_t reg, uint32_t imm, struct insn *insn)
{
	insn_set(insn, OP_COMPARE, NO_REG, src, imm);
	insn->reg = reg;
}

void arm_move_half(uint8_t dst, uint32_t imm, bool top, struct insn *insn)
{
	arm_require(dst != PC, insn);
	insn_set(insn, top ? OP_INSERT : OP_CONSTANT, dst, NO_REG,
		 top ? imm << 16 : imm);
	if (top)
		insn->target = 0xffff0000;
}

void arm_exchange(uint8_t reg, bool link, uint32_t pc, struct insn *insn)
{
	insn->via = reg;
	if (reg == PC) {
		insn->flow = link ? FLOW_INVALID : FLOW_JUMP;
		insn->target = pc;
	} else if (link) {
		insn->flow = FLOW_INDIRECT_CALL;
	} else {
		insn->flow = reg == LR ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
	}
}

void arm_access(const struct arm_access *access, uint32_t pc, struct insn *insn)
{
	uint32_t data = REG_BIT(access->reg) | REG_BIT(access->reg2);
	uint8_t moved = access->write_back ? access->base : NO_REG;

	arm_require(access->size == 4 || !(data & REG_BIT(PC)), insn);
	arm_require(moved != PC && !(access->load && (data & REG_BIT(moved))),
		    insn);
	insn->clobbers = (access->load ? data : 0) | REG_BIT(moved);
	if (access->indexed)
		return;
	if (access->base == PC) {
		insn->target = pc + access->offset;
		insn->literal_size = access->size;
		return;
	}
	insn_set(insn, access->load ? OP_LOAD : OP_STORE, moved, access->base,
		 access->after ? 0 : access->offset);
	insn->adjust = (int16_t)access->offset;
	insn->length = access->size;
	if (access->size >= 4) {
		insn->reg = access->reg;
		insn->reg2 = access->reg2;
	}
}

static void move_block(uint32_t word, uint16_t list, int length,
		       struct insn *insn)
{
	bool before = bit(word, 24), up = bit(word, 23), load = bit(word, 20);
	uint8_t base = arm_reg(word, 16);
	uint8_t moved = bit(word, 21) ? base : NO_REG;

	arm_require(length && length <= UINT8_MAX && base != PC &&
			    !(load && (list & REG_BIT(moved))),
		    insn);
	insn->clobbers = load ? list : 0;
	insn_set(insn, load ? OP_LOAD : OP_STORE, moved, base,
		 (up ? 0 : -length) + (before == up ? 4 : 0));
	insn->adjust = (int16_t)(up ? length : -length);
	insn->length = length;
	insn->list = list;
}

void arm_multiple(uint32_t word, struct insn *insn)
{
	/* Only the kernel may name another mode's registers. */
	arm_require(!bit(word, 22), insn);
	move_block(word, word, 4 * __builtin_popcount(word & 0xffff), insn);
}

static void coprocessor_access(uint32_t word, uint32_t pc, struct insn *insn)
{
	unsigned int unit = field(word, 8, 4), words = field(word, 0, 8);
	bool is_vfp = unit >= 9 && unit <= 11;
	bool before = bit(word, 24), up = bit(word, 23), moves = bit(word, 21);
	int32_t offset = (int32_t)words * (unit == 9 ? 2 : 4);
	struct arm_access access = { .load = bit(word, 20),
				     .after = !before,
				     .write_back = moves,
				     .size = is_vfp ? 1 << (unit - 8) : 4,
				     .base = arm_reg(word, 16),
				     .reg = NO_REG,
				     .reg2 = NO_REG,
				     .offset = up ? offset : -offset };

	if (is_vfp && (moves || !before)) {
		arm_require(before != up && unit != 9, insn);
		move_block(word, 0, 4 * (int)words, insn);
		return;
	}
	arm_require(unit <= 11 && (before || up || moves) && (words || !moves),
		    insn);
	arm_access(&access, pc, insn);
}

void arm_coprocessor(uint32_t word, uint32_t pc, struct insn *insn)
{
	unsigned int unit = field(word, 8, 4);
	bool to_core = bit(word, 20);

	/* Armv8 has more vector arithmetic where there is no condition. */
	if (word >> 28 == 15) {
		arm_require(unit >= 8 && unit <= 13, insn);
		return;
	}
	arm_require(bit(COPROCESSORS, unit), insn);
	if (field(word, 21, 5) == 2) { /* mcrr, mrrc */
		arm_require(unit != 1 && unit != 9, insn);
		if (to_core) {
			arm_result(arm_reg(word, 12), insn);
			arm_result(arm_reg(word, 16), insn);
		}
	} else if (!bit(word, 25)) {
		coprocessor_access(word, pc, insn);
	} else if (to_core && bit(word, 4) && arm_reg(word, 12) != PC) {
		/* mrc, in which the pc stands for the flags. */
		arm_result(arm_reg(word, 12), insn);
	}
}

/* vld1 to vld4, and their stores. */
void arm_vector_access(uint32_t word, struct insn *insn)
{
	if (arm_reg(word, 0) != PC)
		arm_result(arm_reg(word, 16), insn);
}
