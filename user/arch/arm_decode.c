// SPDX-License-Identifier: GPL-2.0-or-later
/* What ARM and Thumb instructions do to control and to the frame. */
#if WITH_CAPSTONE
#include "arch/capstone_decoder.h"

#include <string.h>

enum {
	SP = 13,
	LR = 14,
	PC = 15
};

static uint8_t number_of(int reg)
{
	if (reg >= ARM_REG_R0 && reg <= ARM_REG_R12)
		return reg - ARM_REG_R0;
	if (reg == ARM_REG_SP)
		return SP;
	if (reg == ARM_REG_LR)
		return LR;
	return reg == ARM_REG_PC ? PC : NO_REG;
}

static uint8_t any_reg(const cs_arm_op *op)
{
	return op->type == ARM_OP_REG ? number_of(op->reg) : NO_REG;
}

static uint8_t plain_reg(const cs_arm_op *op)
{
	return op->shift.type == ARM_SFT_INVALID ? any_reg(op) : NO_REG;
}

/* What the instruction reads as pc, when it computes an address. */
static uint32_t aligned_pc(const cs_insn *from, bool thumb)
{
	return (from->address + (thumb ? 4 : 8)) & ~3u;
}

/* The last operand, or the last two if they are a value and its rotation. */
static uint32_t immediate(const cs_arm *arm)
{
	const cs_arm_op *last = &arm->operands[arm->op_count - 1];
	uint32_t value, turn = last->imm & 31;

	if (arm->op_count < 2 || last[-1].type != ARM_OP_IMM)
		return last->imm;
	value = last[-1].imm;
	return value >> turn | value << (-turn & 31);
}

static void add(const cs_insn *from, bool thumb, bool negate, struct insn *insn)
{
	const cs_arm *arm = &from->detail->arm;
	const cs_arm_op *last = &arm->operands[arm->op_count - 1];
	uint8_t dst = any_reg(&arm->operands[0]);
	uint8_t src = arm->op_count > 2 ? any_reg(&arm->operands[1]) : dst;
	uint32_t imm = negate ? -immediate(arm) : immediate(arm);

	if (last->type != ARM_OP_IMM) {
		insn_set(insn, negate ? OP_SUB_REG : OP_ADD_REG, dst, src, 0);
		insn->reg = plain_reg(last);
	} else if (src == PC) {
		insn_set(insn, OP_CONSTANT, dst, NO_REG,
			 aligned_pc(from, thumb) + imm);
	} else {
		insn_set(insn, OP_ADD, dst, src, imm);
	}
}

static void move(const cs_arm *arm, struct insn *insn)
{
	const cs_arm_op *ops = arm->operands;
	uint8_t dst = any_reg(&ops[0]);

	if (ops[1].type == ARM_OP_IMM)
		insn_set(insn, OP_CONSTANT, dst, NO_REG, immediate(arm));
	else if (arm->op_count == 2)
		insn_set(insn, OP_ADD, dst, plain_reg(&ops[1]), 0);
	insn->padding = insn->op == OP_ADD && insn->src == dst &&
			(dst == 0 || dst == 8);
}

static unsigned int size_of(const cs_arm_op *op)
{
	return op->reg >= ARM_REG_D0 && op->reg <= ARM_REG_D31 ? 8 : 4;
}

enum order {
	UP,
	UP_BEFORE,
	DOWN,
	DOWN_AFTER
};

/* @implied: the base is sp, is written back and is not among the operands. */
static void multiple(const cs_insn *from, enum op op, enum order order,
		     bool implied, struct insn *insn)
{
	const cs_arm *arm = &from->detail->arm;
	uint8_t base = implied ? SP : any_reg(&arm->operands[0]);
	bool moves = implied || strchr(from->op_str, '!');
	int length = 0;

	for (int i = !implied; i < arm->op_count; i++) {
		insn->list |= REG_BIT(any_reg(&arm->operands[i]));
		length += (int)size_of(&arm->operands[i]);
	}
	insn->clobbers = op == OP_LOAD ? insn->list : 0;
	insn_set(insn, op, moves ? base : NO_REG, base,
		 (order >= DOWN ? -length : 0) +
			 (order == UP_BEFORE || order == DOWN_AFTER ? 4 : 0));
	insn->adjust = (int16_t)(order >= DOWN ? -length : length);
	insn->length = length;
}

static bool translate_multiple(const cs_insn *from, struct insn *insn)
{
	static const struct {
		uint16_t id;
		uint8_t op, order;
		bool implied;
	} forms[] = {
		{ ARM_INS_PUSH, OP_STORE, DOWN, true },
		{ ARM_INS_POP, OP_LOAD, UP, true },
		{ ARM_INS_VPUSH, OP_STORE, DOWN, true },
		{ ARM_INS_VPOP, OP_LOAD, UP, true },
		{ ARM_INS_LDM, OP_LOAD, UP },
		{ ARM_INS_LDMIB, OP_LOAD, UP_BEFORE },
		{ ARM_INS_LDMDB, OP_LOAD, DOWN },
		{ ARM_INS_LDMDA, OP_LOAD, DOWN_AFTER },
		{ ARM_INS_STM, OP_STORE, UP },
		{ ARM_INS_STMIB, OP_STORE, UP_BEFORE },
		{ ARM_INS_STMDB, OP_STORE, DOWN },
		{ ARM_INS_STMDA, OP_STORE, DOWN_AFTER },
		{ ARM_INS_VLDMIA, OP_LOAD, UP },
		{ ARM_INS_VLDMDB, OP_LOAD, DOWN },
		{ ARM_INS_VSTMIA, OP_STORE, UP },
		{ ARM_INS_VSTMDB, OP_STORE, DOWN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		if (forms[i].id != from->id)
			continue;
		multiple(from, forms[i].op, forms[i].order, forms[i].implied,
			 insn);
		return true;
	}
	return false;
}

/* An instruction whose operand @at is an address, after those that it moves. */
static void single(const cs_insn *from, bool thumb, int at, struct insn *insn)
{
	const cs_arm *arm = &from->detail->arm;
	const cs_arm_op *ops = arm->operands, *step = &ops[at + 1];
	const arm_op_mem *mem = &ops[at].mem;
	bool store =
		!strncmp(from->mnemonic + (*from->mnemonic == 'v'), "st", 2);
	bool after = at + 1 < arm->op_count;
	bool moves = after || strchr(from->op_str, '!');
	uint8_t base = number_of(mem->base);

	insn->clobbers = moves ? REG_BIT(base) : 0;
	for (int i = 0; i < at; i++) {
		if (!store || (!i && !strncmp(from->mnemonic, "strex", 5)))
			insn->clobbers |= REG_BIT(any_reg(&ops[i]));
	}
	if (mem->index != ARM_REG_INVALID ||
	    (after && step->type != ARM_OP_IMM))
		return;
	if (base == PC) {
		insn->target = aligned_pc(from, thumb) + mem->disp;
		insn->literal_size = at == 2 ? 8 : at ? size_of(ops) : 0;
		return;
	}
	if (from->id != ARM_INS_LDR && from->id != ARM_INS_LDRD &&
	    from->id != ARM_INS_STR && from->id != ARM_INS_STRD)
		return;
	insn_set(insn, store ? OP_STORE : OP_LOAD, moves ? base : NO_REG, base,
		 mem->disp);
	insn->adjust = (int16_t)mem->disp;
	if (after)
		insn->adjust = (int16_t)(step->subtracted && step->imm > 0 ?
						 -step->imm :
						 step->imm);
	insn->reg = any_reg(&ops[0]);
	insn->reg2 = at == 2 ? any_reg(&ops[1]) : NO_REG;
	insn->length = 4 * at;
}

static void transfer(const cs_insn *from, bool thumb, struct insn *insn)
{
	const cs_arm *arm = &from->detail->arm;
	const cs_arm_op *last = &arm->operands[arm->op_count - 1];
	bool call = from->id == ARM_INS_BL || from->id == ARM_INS_BLX;

	insn->via = any_reg(last);
	if (last->type == ARM_OP_IMM) {
		insn->flow = call ? FLOW_CALL : FLOW_JUMP;
		insn->target = last->imm | (thumb != (from->id == ARM_INS_BLX));
	} else if (call) {
		insn->flow = FLOW_INDIRECT_CALL;
	} else if (insn->via == PC) {
		insn->flow = FLOW_JUMP;
		insn->target = aligned_pc(from, thumb);
	} else {
		insn->flow = insn->via == LR ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
	}
}

static bool translate_flow(const cs_insn *from, bool thumb, struct insn *insn)
{
	switch (from->id) {
	case ARM_INS_CBZ:
	case ARM_INS_CBNZ:
		insn->condition = IF_OTHER;
		/* fall through */
	case ARM_INS_B:
	case ARM_INS_BX:
	case ARM_INS_BL:
	case ARM_INS_BLX:
		transfer(from, thumb, insn);
		return true;
	case ARM_INS_TBB:
	case ARM_INS_TBH:
		insn->flow = from->detail->arm.operands[0].mem.base ==
					     ARM_REG_PC ?
				     FLOW_TABLE :
				     FLOW_INDIRECT_JUMP;
		insn->length = from->id == ARM_INS_TBB ? 1 : 2;
		if (insn->flow == FLOW_TABLE)
			insn->target = from->address + 4;
		return true;
	case ARM_INS_SVC:
		insn->flow = FLOW_SYSCALL;
		insn->clobbers = REG_BIT(0);
		return true;
	case ARM_INS_UDF:
	case ARM_INS_TRAP:
	case ARM_INS_BKPT:
		insn->flow = FLOW_TRAP;
		return true;
	default:
		return false;
	}
}

static void translate_data(const cs_insn *from, bool thumb, struct insn *insn)
{
	const cs_arm *arm = &from->detail->arm;
	const cs_arm_op *ops = arm->operands;

	insn->clobbers = REG_BIT(any_reg(&ops[0]));
	for (int i = 1; i < arm->op_count; i++) {
		if (ops[i].access & CS_AC_WRITE)
			insn->clobbers |= REG_BIT(any_reg(&ops[i]));
	}
	switch (from->id) {
	case ARM_INS_ADD:
	case ARM_INS_ADDW:
		add(from, thumb, false, insn);
		break;
	case ARM_INS_SUB:
	case ARM_INS_SUBW:
		add(from, thumb, true, insn);
		break;
	case ARM_INS_MOV:
	case ARM_INS_MOVW:
		move(arm, insn);
		break;
	case ARM_INS_MOVT:
		insn_set(insn, OP_INSERT, any_reg(&ops[0]), NO_REG,
			 (uint32_t)ops[1].imm << 16);
		insn->target = 0xffff0000;
		break;
	case ARM_INS_CMP:
		insn->clobbers = 0;
		insn_set(insn, OP_COMPARE, NO_REG, any_reg(&ops[0]),
			 ops[1].type == ARM_OP_IMM ? ops[1].imm : -1);
		insn->reg = plain_reg(&ops[1]);
		break;
	case ARM_INS_CMN:
	case ARM_INS_TST:
	case ARM_INS_TEQ:
		insn->clobbers = 0;
		break;
	case ARM_INS_MRC:
		/* Its pc stands for the flags. */
		insn->clobbers = REG_BIT(any_reg(&ops[2])) & ~REG_BIT(PC);
		break;
	case ARM_INS_NOP:
		insn->padding = true;
		break;
	default:
		break;
	}
}

static void translate(const cs_insn *from, bool thumb, struct insn *insn)
{
	const cs_arm *arm = &from->detail->arm;
	int at = 0;

	if (arm->cc != ARM_CC_INVALID && arm->cc != ARM_CC_AL)
		insn->condition = arm->cc;
	if (translate_flow(from, thumb, insn))
		return;
	while (at < arm->op_count && arm->operands[at].type != ARM_OP_MEM)
		at++;
	if (at < arm->op_count)
		single(from, thumb, at, insn);
	else if (!translate_multiple(from, insn))
		translate_data(from, thumb, insn);
	if (insn->clobbers & REG_BIT(PC)) {
		bool returns = (insn->op == OP_LOAD && insn->src == SP &&
				(insn->list || insn->dst == SP)) ||
			       (insn->op == OP_ADD && insn->src == LR);

		insn->flow = returns ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
		insn->via = PC;
	}
}

static void translate_arm(const cs_insn *from, struct insn *insn)
{
	translate(from, false, insn);
}

static void translate_thumb(const cs_insn *from, struct insn *insn)
{
	translate(from, true, insn);
}

/* Before ARMv5, an indirect call is "mov lr, pc" and a jump. */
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

static void decode(struct code_reader *code, uint32_t address,
		   struct insn *insn)
{
	bool thumb = address & 1;
	uint8_t bytes[4] = { 0 };
	size_t size =
		code_reader_read(code, address - thumb, bytes, sizeof(bytes));
	uint32_t literal;

	insn->size = 2;
	if (size < 2 || (!thumb && address % 4))
		return;
	/* Capstone would remember an IT block into whatever it decodes next. */
	if (thumb && bytes[1] == 0xbf && (bytes[0] & 15)) {
		insn->flow = FLOW_IF_THEN;
		insn->imm = bytes[0];
		return;
	}
	if (!capstone_decode(thumb ? DIALECT_THUMB : DIALECT_ARM, bytes, size,
			     address - thumb,
			     thumb ? translate_thumb : translate_arm, insn))
		return;
	if (!bytes[0] && !bytes[1] && (thumb || (!bytes[2] && !bytes[3])))
		insn->padding = true;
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
#endif
