// SPDX-License-Identifier: GPL-2.0-or-later
/* What ARM and Thumb instructions do, seen together with their neighbours. */
#include "arch/arm_encodings.h"

static void note_write_of_pc(struct insn *insn)
{
	bool pops = insn->op == OP_LOAD && insn->src == SP &&
		    (insn->list || insn->dst == SP);
	bool moves_link = insn->op == OP_ADD && insn->src == LR && !insn->imm;

	insn->flow = pops || moves_link ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
	insn->via = PC;
}

/*
 * Before ARMv5, an indirect call is "mov lr, pc" and a jump. So is a call of
 * one of the kernel's helpers, with "sub pc, rN, #offset" as the jump.
 */
static void join_old_call(struct code_reader *code, uint32_t address,
			  struct insn *insn)
{
	uint32_t before;

	if (code_reader_number(code, address - 4, 4, &before) &&
	    (before & 0x0fffffff) == 0x01a0e00f)
		insn->flow = FLOW_INDIRECT_CALL;
}

/* GCC also computes the target of a switch in lr, with "add lr, rN". */
static bool is_computed_link(struct code_reader *code, uint32_t address)
{
	uint32_t before;

	return code_reader_number(code, address - 2, 2, &before) &&
	       (before & 0xff87) == 0x4486;
}

static void decode_alone(struct code_reader *code, uint32_t address,
			 struct insn *insn)
{
	bool thumb = address & 1;
	uint8_t bytes[4] = { 0 };
	size_t size = code_reader_read(code, address - thumb, bytes, 4);
	uint32_t low = bytes[0] | bytes[1] << 8,
		 high = bytes[2] | bytes[3] << 8;

	insn->size = thumb && low < 0xe800 ? 2 : 4;
	if (size < insn->size || (!thumb && address % 4))
		return;
	insn->flow = FLOW_NEXT;
	if (!thumb)
		arm_decode_a32(high << 16 | low, address, insn);
	else if (insn->size == 2)
		arm_decode_thumb16(low, address - 1, insn);
	else
		arm_decode_thumb32(low << 16 | high, address - 1, insn);
}

static void decode(struct code_reader *code, uint32_t address,
		   struct insn *insn)
{
	const struct insn blank = *insn;
	bool thumb = address & 1;
	uint32_t literal;

	decode_alone(code, address, insn);
	if (insn->flow == FLOW_INVALID) {
		*insn = blank;
		insn->size = 2;
		return;
	}
	if (insn->flow == FLOW_SYSCALL)
		insn->clobbers = REG_BIT(0);
	if (insn->clobbers & REG_BIT(PC))
		note_write_of_pc(insn);
	if (!thumb && insn->flow == FLOW_INDIRECT_JUMP)
		join_old_call(code, address, insn);
	if (thumb && insn->flow == FLOW_RETURN && insn->via == LR &&
	    is_computed_link(code, address - 1))
		insn->flow = FLOW_INDIRECT_JUMP;
	/* The size of a big frame can come from a literal pool. */
	if (insn->literal_size == 4 && insn->flow == FLOW_NEXT &&
	    insn->clobbers &&
	    code_reader_number(code, insn->target, 4, &literal))
		insn_set(insn, OP_CONSTANT, __builtin_ctz(insn->clobbers),
			 NO_REG, literal);
}

/* Most ARM instructions start with the nibble that means "always". */
static bool looks_like_arm(struct code_reader *code, uint32_t address)
{
	uint32_t first, second;

	return !(address % 4) && code_reader_number(code, address, 4, &first) &&
	       code_reader_number(code, address + 4, 4, &second) &&
	       first >> 28 == 0xe && second >> 28 == 0xe;
}

/* Data can put a linear reading of the code out of step, so any place counts. */
static bool looks_like_push(struct code_reader *code, uint32_t address)
{
	uint32_t half;

	if (!code_reader_number(code, address, 2, &half))
		return false;
	if (looks_like_arm(code, address))
		code_reader_number(code, address + 2, 2, &half);
	return half == 0xe92d || (half & 0xfe00) == 0xb400;
}

const struct insn_decoder arm_decoder = {
	.word_size = 4,
	.code_align = 2,
	.has_thumb = true,
	.sp = SP,
	.ra = LR,
	.frame_pointers = { 7, 11 },
	.preserved = { LR, 7, 11, 4, 5, 6, 8, 9, 10 },
	.nr_preserved = 9,
	.syscall_reg = 7,
	.clone_stack_reg = 1,
	.nr_clone = 120,
	.nr_exit = 1,
	.nr_sigreturn = 119,
	.nr_rt_sigreturn = 173,
	.decode = decode,
	.looks_like_arm = looks_like_arm,
	.looks_like_push = looks_like_push,
};
