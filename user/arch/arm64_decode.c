// SPDX-License-Identifier: GPL-2.0-or-later
/* What arm64 instructions do to control and to the frame. */
#if WITH_CAPSTONE
#include "arch/capstone_decoder.h"

enum {
	FP = 29,
	LR = 30,
	SP = 31
};

#define NOP 0xd503201f

static uint8_t whole_number(unsigned int reg)
{
	if (reg >= ARM64_REG_X0 && reg <= ARM64_REG_X28)
		return reg - ARM64_REG_X0;
	if (reg == ARM64_REG_X29)
		return FP;
	if (reg == ARM64_REG_X30)
		return LR;
	return reg == ARM64_REG_SP ? SP : NO_REG;
}

static uint8_t whole_reg(const cs_arm64_op *op)
{
	return op->type == ARM64_OP_REG ? whole_number(op->reg) : NO_REG;
}

static uint8_t any_reg(const cs_arm64_op *op)
{
	if (op->type == ARM64_OP_REG && op->reg >= ARM64_REG_W0 &&
	    op->reg <= ARM64_REG_W30)
		return op->reg - ARM64_REG_W0;
	return whole_reg(op);
}

static unsigned int shift_of(const cs_arm64_op *op)
{
	return op->shift.type == ARM64_SFT_LSL ? op->shift.value & 63 : 0;
}

static int64_t immediate(const cs_arm64_op *op)
{
	return (int64_t)((uint64_t)op->imm << shift_of(op));
}

/* As an operand that loads and stores pass whole; 31 is the zero register. */
static uint8_t data_reg(uint32_t field)
{
	return (field & 31) == 31 ? NO_REG : field & 31;
}

static int32_t signed_field(uint32_t word, unsigned int low, unsigned int bits)
{
	return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

static void access_memory(uint32_t word, bool load, int32_t offset,
			  unsigned int indexing, struct insn *insn)
{
	uint8_t base = word >> 5 & 31;
	bool after = indexing == 1, before = indexing == 3;

	insn_set(insn, load ? OP_LOAD : OP_STORE,
		 before || after ? base : NO_REG, base, after ? 0 : offset);
	insn->adjust = (int16_t)offset;
}

static void decode_pair(uint32_t word, struct insn *insn)
{
	bool vector = word >> 26 & 1, load = word >> 22 & 1;
	unsigned int opc = word >> 30, size = 4 << (vector ? opc : opc >> 1);

	/* stgp, of memory tagging. */
	if (!vector && opc == 1 && !load)
		size = 16;
	access_memory(word, load, signed_field(word, 15, 7) * (int)size,
		      word >> 23 & 3, insn);
	insn->length = 2 * size;
	if (!vector && load)
		insn->clobbers |= REG_BIT(data_reg(word)) |
				  REG_BIT(data_reg(word >> 10));
	if (!vector && opc == 2) {
		insn->reg = data_reg(word);
		insn->reg2 = data_reg(word >> 10);
	}
}

static void decode_single(uint32_t word, struct insn *insn)
{
	bool vector = word >> 26 & 1;
	unsigned int opc = word >> 22 & 3;
	unsigned int size = vector && opc > 1 ? 16 : 1 << (word >> 30);
	bool load = vector ? opc & 1 : opc;

	if (!vector && size == 8 && opc == 2)
		return; /* a prefetch */
	if (word >> 24 & 1)
		access_memory(word, load,
			      (int32_t)((word >> 10 & 0xfff) * size), 0, insn);
	else if (!(word >> 21 & 1))
		access_memory(word, load, signed_field(word, 12, 9),
			      word >> 10 & 3, insn);
	else if (!vector && !(word >> 10 & 3))
		load = true; /* an atomic operation */
	insn->length = size;
	if (!vector && load)
		insn->clobbers |= REG_BIT(data_reg(word));
	if (!vector && size == 8)
		insn->reg = data_reg(word);
}

/*
 * Capstone 4 stops at Armv8.0, so it lacks atomics, tags and signed pointers.
 * Their fields lie where those of their whole group do.
 */
static void decode_memory(uint32_t word, struct insn *insn)
{
	unsigned int group = word >> 27 & 7;
	bool vector = word >> 26 & 1;

	insn->flow = FLOW_NEXT;
	if (group == 5) {
		decode_pair(word, insn);
	} else if (group == 7) {
		decode_single(word, insn);
	} else if (vector) {
		if (group == 1 && (word >> 23 & 1))
			insn->clobbers = REG_BIT(word >> 5 & 31);
	} else if (group == 1) {
		/* Exclusive and ordered accesses, and compare-and-swap. */
		insn->clobbers = REG_BIT(data_reg(word >> 16));
		if (word >> 22 & 1)
			insn->clobbers |= REG_BIT(data_reg(word)) |
					  REG_BIT(data_reg(word >> 10));
	} else if ((word & 0xff200400) == 0xd9200400) {
		insn->clobbers = REG_BIT(word >> 5 & 31); /* tags, moving on */
	} else {
		insn->clobbers = REG_BIT(data_reg(word));
	}
}

static void decode_register_branch(uint32_t word, struct insn *insn)
{
	static const uint8_t flows[4] = { FLOW_INDIRECT_JUMP,
					  FLOW_INDIRECT_CALL, FLOW_RETURN,
					  FLOW_INVALID };

	insn->flow = word >> 23 & 1 ? FLOW_INVALID : flows[word >> 21 & 3];
	insn->via = data_reg(word >> 5);
	if (insn->flow == FLOW_RETURN && insn->via == NO_REG)
		insn->via = LR; /* retaa and retab */
}

/* What else is newer than Capstone: SVE, and later arithmetic. */
static void decode_newer(uint32_t word, struct insn *insn)
{
	unsigned int group = word >> 25 & 15;

	if (group < 2 || group == 3) {
		insn->flow = word >> 16 ? FLOW_INVALID : FLOW_TRAP;
		insn->padding = !word;
		return;
	}
	insn->flow = FLOW_NEXT;
	if ((word & 0xffa0f800) == 0x04205000 || (group & 14) == 8)
		insn->clobbers = REG_BIT(word & 31); /* addvl may move sp */
	else if ((group & 7) == 5 || (word & 0xff20c000) == 0x0420c000)
		insn->clobbers = REG_BIT(data_reg(word));
}

static void jump(const cs_arm64 *arm, enum flow flow, struct insn *insn)
{
	insn->flow = flow;
	insn->target = arm->operands[arm->op_count - 1].imm;
}

static void add(const cs_arm64_op *ops, bool negate, struct insn *insn)
{
	uint8_t dst = whole_reg(&ops[0]), src = whole_reg(&ops[1]);

	if (dst == NO_REG || src == NO_REG)
		return;
	if (ops[2].type == ARM64_OP_IMM) {
		insn_set(insn, OP_ADD, dst, src,
			 negate ? -immediate(&ops[2]) : immediate(&ops[2]));
	} else if (whole_reg(&ops[2]) != NO_REG && !ops[2].shift.value) {
		insn_set(insn, negate ? OP_SUB_REG : OP_ADD_REG, dst, src, 0);
		insn->reg = whole_reg(&ops[2]);
	}
}

static void translate_data(const cs_insn *from, struct insn *insn)
{
	const cs_arm64_op *ops = from->detail->arm64.operands;
	uint8_t dst = any_reg(&ops[0]);

	insn->clobbers = REG_BIT(dst);
	if (dst == NO_REG)
		return;
	switch (from->id) {
	case ARM64_INS_ADD:
	case ARM64_INS_SUB:
		add(ops, from->id == ARM64_INS_SUB, insn);
		break;
	case ARM64_INS_MOV:
	case ARM64_INS_MOVZ:
	case ARM64_INS_ADRP:
		if (ops[1].type == ARM64_OP_IMM)
			insn_set(insn, OP_CONSTANT, dst, NO_REG,
				 immediate(&ops[1]));
		else if (whole_reg(&ops[1]) != NO_REG)
			insn_set(insn, OP_ADD, dst, whole_reg(&ops[1]), 0);
		else if (ops[1].type == ARM64_OP_REG &&
			 ops[1].reg == ARM64_REG_XZR)
			insn_set(insn, OP_CONSTANT, dst, NO_REG, 0);
		break;
	case ARM64_INS_MOVK:
		insn_set(insn, OP_INSERT, dst, NO_REG, immediate(&ops[1]));
		insn->target = 0xffffULL << shift_of(&ops[1]);
		break;
	default:
		break;
	}
}

static void translate(const cs_insn *from, struct insn *insn)
{
	const cs_arm64 *arm = &from->detail->arm64;

	switch (from->id) {
	case ARM64_INS_B:
		jump(arm, FLOW_JUMP, insn);
		if (arm->cc != ARM64_CC_INVALID && arm->cc < ARM64_CC_AL)
			insn->condition = arm->cc;
		break;
	case ARM64_INS_CBZ:
	case ARM64_INS_CBNZ:
	case ARM64_INS_TBZ:
	case ARM64_INS_TBNZ:
		jump(arm, FLOW_JUMP, insn);
		insn->condition = IF_OTHER;
		break;
	case ARM64_INS_BL:
		jump(arm, FLOW_CALL, insn);
		break;
	case ARM64_INS_SVC:
		insn->flow = FLOW_SYSCALL;
		insn->clobbers = REG_BIT(0);
		break;
	case ARM64_INS_BRK:
	case ARM64_INS_HLT:
		insn->flow = FLOW_TRAP;
		break;
	case ARM64_INS_CMP:
		insn_set(insn, OP_COMPARE, NO_REG, whole_reg(&arm->operands[0]),
			 -1);
		insn->reg = whole_reg(&arm->operands[1]);
		break;
	case ARM64_INS_CMN:
	case ARM64_INS_TST:
	case ARM64_INS_CCMP:
	case ARM64_INS_CCMN:
		break;
	default:
		translate_data(from, insn);
	}
}

static void decode(struct code_reader *code, uint32_t address,
		   struct insn *insn)
{
	uint8_t bytes[4];
	uint32_t word;

	insn->size = 4;
	if (address % 4 || !code_reader_number(code, address, 4, &word))
		return;
	code_reader_read(code, address, bytes, 4);
	insn->padding = word == NOP;
	if ((word & 0x0a000000) == 0x08000000)
		decode_memory(word, insn);
	else if ((word & 0xfe000000) == 0xd6000000)
		decode_register_branch(word, insn);
	else if (!capstone_decode(DIALECT_ARM64, bytes, 4, address, translate,
				  insn))
		decode_newer(word, insn);
}

const struct insn_decoder arm64_decoder = {
	.word_size = 8,
	.code_align = 4,
	.sp = SP,
	.ra = LR,
	.frame_pointers = { FP, NO_REG },
	.preserved = { LR, FP, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28 },
	.nr_preserved = 12,
	.syscall_reg = 8,
	.clone_stack_reg = 1,
	.nr_clone = 220,
	.nr_exit = 93,
	.nr_sigreturn = 139,
	.nr_rt_sigreturn = 139,
	.decode = decode,
};
#endif
