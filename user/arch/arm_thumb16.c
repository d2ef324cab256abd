// SPDX-License-Identifier: GPL-2.0-or-later
/* Thumb's instructions of one halfword. */
#include "arch/arm_encodings.h"

/* The ARM encodings that push, pop, ldm and stm stand for, with no registers. */
#define PUSH 0x092d0000
#define POP 0x08bd0000
#define LDM 0x08900000
#define STM 0x08800000
#define WRITE_BACK 0x00200000

static uint8_t low_reg(uint32_t half, unsigned int low)
{
	return field(half, low, 3);
}

static void shift_or_add(uint32_t half, struct insn *insn)
{
	uint8_t dst = low_reg(half, 0), src = low_reg(half, 3);
	int operand = low_reg(half, 6);

	if (!(half >> 6))
		insn_set(insn, OP_ADD, dst, src, 0);
	else if (!(half >> 11)) /* It builds the size of a big frame. */
		insn_set(insn, OP_SHIFT_LEFT, dst, src, field(half, 6, 5));
	else if (half >> 11 != 3)
		arm_result(dst, insn);
	else if (bit(half, 10))
		insn_set(insn, OP_ADD, dst, src,
			 bit(half, 9) ? -operand : operand);
	else
		arm_add_reg(bit(half, 9) ? OP_SUB_REG : OP_ADD_REG, dst, src,
			    operand, insn);
}

static void with_immediate(uint32_t half, struct insn *insn)
{
	uint8_t reg = low_reg(half, 8);
	int imm = (uint8_t)half;

	if (bit(half, 12))
		insn_set(insn, OP_ADD, reg, reg, bit(half, 11) ? -imm : imm);
	else if (bit(half, 11))
		arm_compare(reg, NO_REG, imm, insn);
	else
		insn_set(insn, OP_CONSTANT, reg, NO_REG, imm);
}

static void data_processing(uint32_t half, struct insn *insn)
{
	unsigned int opcode = field(half, 6, 4);

	if (opcode == 10)
		arm_compare(low_reg(half, 0), low_reg(half, 3), UINT32_MAX,
			    insn);
	else if (opcode != 8 && opcode != 11) /* tst, cmn */
		arm_result(low_reg(half, 0), insn);
}

static void with_high_registers(uint32_t half, uint32_t pc, struct insn *insn)
{
	uint8_t dst = bit(half, 7) << 3 | low_reg(half, 0);
	uint8_t src = arm_reg(half, 3);

	switch (field(half, 8, 2)) {
	case 0:
		arm_add_reg(OP_ADD_REG, dst, dst, src, insn);
		break;
	case 1:
		arm_compare(dst, src, UINT32_MAX, insn);
		break;
	case 2:
		insn_set(insn, src == PC ? OP_NONE : OP_ADD, dst, src, 0);
		break;
	default:
		arm_exchange(src, bit(half, 7), pc, insn);
		arm_require(!low_reg(half, 0), insn);
	}
}

static void load_or_store(uint32_t half, uint32_t pc, struct insn *insn)
{
	unsigned int group = half >> 12;
	struct arm_access access = { .load = bit(half, 11),
				     .size = group == 7 ? 1 :
					     group == 8 ? 2 :
							  4,
				     .base = low_reg(half, 3),
				     .reg = low_reg(half, 0),
				     .reg2 = NO_REG };

	access.offset = (int32_t)field(half, 6, 5) * access.size;
	if (group == 5) {
		access.indexed = true;
		access.load = field(half, 9, 3) >= 3;
	} else if (group == 4 || group == 9) {
		access.base = group == 4 ? PC : SP;
		access.reg = low_reg(half, 8);
		access.offset = 4 * (uint8_t)half;
	}
	arm_access(&access, pc, insn);
}

static void jump(uint32_t address, int32_t halfwords, uint8_t condition,
		 struct insn *insn)
{
	insn->flow = FLOW_JUMP;
	insn->target = (address + 4 + 2 * halfwords) | 1;
	insn->condition = condition;
}

static void miscellaneous(uint32_t half, uint32_t address, struct insn *insn)
{
	uint32_t list = half & 0xff;

	switch (field(half, 8, 4)) {
	case 0:
		insn_set(insn, OP_ADD, SP, SP,
			 (int64_t)field(half, 0, 7) * (bit(half, 7) ? -4 : 4));
		break;
	case 1: /* cbz */
	case 3:
	case 9: /* cbnz */
	case 11:
		jump(address, (int32_t)(bit(half, 9) << 5 | field(half, 3, 5)),
		     IF_OTHER, insn);
		break;
	case 10: /* rev, with hlt in its midst */
		arm_require(field(half, 6, 2) != 2, insn);
		/* fall through */
	case 2: /* sxth and its kin */
		arm_result(low_reg(half, 0), insn);
		break;
	case 4:
	case 5:
		arm_multiple(PUSH | bit(half, 8) << LR | list, insn);
		break;
	case 12:
	case 13:
		arm_multiple(POP | bit(half, 8) << PC | list, insn);
		break;
	case 14: /* bkpt */
		insn->flow = FLOW_TRAP;
		break;
	case 15: /* it, and hints */
		if (half & 15) {
			insn->flow = FLOW_IF_THEN;
			insn->imm = (uint8_t)half;
		}
		break;
	default: /* setend */
		arm_require((half & ~8u) == 0xb650, insn);
	}
}

static void multiple(uint32_t half, struct insn *insn)
{
	uint32_t base = low_reg(half, 8), operands = base << 16 | (half & 0xff);

	if (!bit(half, 11))
		arm_multiple(STM | WRITE_BACK | operands, insn);
	else
		arm_multiple(LDM | (bit(half, base) ? 0 : WRITE_BACK) |
				     operands,
			     insn);
}

void arm_decode_thumb16(uint32_t half, uint32_t address, struct insn *insn)
{
	uint32_t pc = (address + 4) & ~3u;
	unsigned int condition = field(half, 8, 4);

	insn->padding = !half || half == 0xbf00 || half == 0x46c0;
	if (half < 0x2000)
		shift_or_add(half, insn);
	else if (half < 0x4000)
		with_immediate(half, insn);
	else if (half < 0x4400)
		data_processing(half, insn);
	else if (half < 0x4800)
		with_high_registers(half, pc, insn);
	else if (half < 0xa000)
		load_or_store(half, pc, insn);
	else if (half < 0xb000)
		arm_add(low_reg(half, 8), bit(half, 11) ? SP : PC,
			4 * (half & 0xff), pc, insn);
	else if (half < 0xc000)
		miscellaneous(half, address, insn);
	else if (half < 0xd000)
		multiple(half, insn);
	else if (half < 0xde00)
		jump(address, signed_field(half, 0, 8), condition + 1, insn);
	else if (half < 0xe000)
		insn->flow = condition == 14 ? FLOW_TRAP : FLOW_SYSCALL;
	else
		jump(address, signed_field(half, 0, 11), ALWAYS, insn);
}
