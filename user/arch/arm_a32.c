// SPDX-License-Identifier: GPL-2.0-or-later
/* The ARM encoding, from ARMv4T to Armv8. The groups are those of Arm's manual. */
#include "arch/arm_encodings.h"

/* clang-format off */
enum { AND, EOR, SUB, RSB, ADD, ADC, SBC, RSC,
       TST, TEQ, CMP, CMN, ORR, MOV, BIC, MVN };
/* clang-format on */

static void data_processing(uint32_t word, uint32_t pc, struct insn *insn)
{
	uint8_t dst = arm_reg(word, 12), src = arm_reg(word, 16);
	unsigned int opcode = field(word, 21, 4);
	bool has_imm = bit(word, 25);
	uint32_t imm = arm_rotate(word & 0xff, 2 * field(word, 8, 4));
	uint8_t reg = has_imm || field(word, 4, 8) ? NO_REG : arm_reg(word, 0);

	/* With the flags, a write of the pc returns from an exception. */
	arm_require(dst != PC || !bit(word, 20), insn);
	switch (opcode) {
	case ADD:
	case SUB:
		if (has_imm)
			arm_add(dst, src, opcode == ADD ? imm : -imm, pc, insn);
		else
			arm_add_reg(opcode == ADD ? OP_ADD_REG : OP_SUB_REG,
				    dst, src, reg, insn);
		break;
	case MOV:
	case MVN:
		arm_require(!src, insn);
		if (has_imm)
			insn_set(insn, OP_CONSTANT, dst, NO_REG,
				 opcode == MOV ? imm : ~imm);
		else if (opcode == MOV && reg != NO_REG)
			arm_add(dst, reg, 0, pc, insn);
		else
			arm_result(dst, insn);
		break;
	case CMP:
		arm_compare(src, reg, has_imm ? imm : UINT32_MAX, insn);
		/* fall through */
	case TST:
	case TEQ:
	case CMN:
		arm_require(!dst, insn);
		break;
	default:
		arm_result(dst, insn);
	}
}

static void multiply(uint32_t word, bool is_long, struct insn *insn)
{
	arm_result(arm_reg(word, 16), insn);
	if (is_long)
		arm_result(arm_reg(word, 12), insn);
}

static void miscellaneous(uint32_t word, uint32_t pc, struct insn *insn)
{
	unsigned int op = field(word, 21, 2), op2 = field(word, 4, 3);

	if (bit(word, 7)) /* of halfwords */
		multiply(word, op == 2, insn);
	else if ((word & 0x0fffffd0) == 0x012fff10)
		arm_exchange(arm_reg(word, 0), bit(word, 5), pc, insn);
	else if (op2 == 7) /* hlt, bkpt */
		insn->flow = op < 2 && !insn->condition ? FLOW_TRAP :
							  FLOW_INVALID;
	else if ((word & 0x0fff0fff) == 0x010f0000 || /* mrs */
		 (word & 0x0fff0ff0) == 0x016f0f10 || /* clz */
		 (word & 0xf0000df0) == 0xe0000040 || /* crc32 */
		 (word & 0x00000ff0) == 0x00000050) /* qadd */
		arm_result(arm_reg(word, 12), insn);
	else /* msr */
		arm_require((word & 0x0ff0fff0) == 0x0120f000, insn);
}

/* swp, and the exclusive and ordered accesses. */
static void synchronize(uint32_t word, struct insn *insn)
{
	uint8_t dst = arm_reg(word, 12);

	if (!bit(word, 23)) {
		arm_require(!(word & 0x00300f00), insn);
		arm_result(dst, insn);
		return;
	}
	arm_require(field(word, 10, 2) == 3, insn);
	if (bit(word, 20) || bit(word, 9))
		arm_result(dst, insn);
	if (field(word, 20, 3) == 3)
		arm_result(dst + 1, insn);
}

static struct arm_access access_of(uint32_t word, uint32_t offset)
{
	return (struct arm_access){
		.load = bit(word, 20),
		.after = !bit(word, 24),
		.write_back = !bit(word, 24) || bit(word, 21),
		.base = arm_reg(word, 16),
		.reg = arm_reg(word, 12),
		.reg2 = NO_REG,
		.offset = (int32_t)(bit(word, 23) ? offset : -offset),
	};
}

static void word_or_byte(uint32_t word, uint32_t pc, struct insn *insn)
{
	struct arm_access access = access_of(word, field(word, 0, 12));

	access.size = bit(word, 22) ? 1 : 4;
	access.indexed = bit(word, 25);
	arm_access(&access, pc, insn);
}

/* Halfwords, signed bytes and pairs. */
static void extra_access(uint32_t word, uint32_t pc, struct insn *insn)
{
	unsigned int kind = field(word, 5, 2), high = field(word, 8, 4);
	struct arm_access access = access_of(word, high << 4 | (word & 15));

	access.size = kind == 2 ? 1 : 2;
	access.indexed = !bit(word, 22);
	arm_require(!access.indexed || !high, insn);
	if (!access.load && kind != 1) {
		arm_require(!(access.reg & 1), insn);
		access.load = kind == 2;
		access.size = 8;
		access.reg2 = access.reg | 1;
	}
	arm_access(&access, pc, insn);
}

static void media(uint32_t word, struct insn *insn)
{
	unsigned int op = field(word, 20, 5);

	if ((word & 0xfff000f0) == 0xe7f000f0) { /* udf */
		insn->flow = FLOW_TRAP;
	} else if (op >= 16 && op <= 24) {
		multiply(word, op == 20, insn);
	} else {
		arm_require(op >= 8 || field(word, 8, 4) == 15, insn);
		arm_result(arm_reg(word, 12), insn);
	}
}

static void branch(uint32_t word, uint32_t pc, bool link, struct insn *insn)
{
	insn->flow = link ? FLOW_CALL : FLOW_JUMP;
	insn->target = pc + 4 * signed_field(word, 0, 24);
}

static void unconditional(uint32_t word, uint32_t pc, struct insn *insn)
{
	if (field(word, 25, 3) == 5) { /* blx */
		branch(word, pc, true, insn);
		insn->target += 2 * bit(word, 24) + 1;
	} else if ((word & 0x0f100000) == 0x04000000) {
		arm_vector_access(word, insn);
	} else if (field(word, 26, 2) == 3 && field(word, 24, 2) != 3) {
		arm_coprocessor(word, pc, insn);
	} else {
		arm_require(
			field(word, 25, 3) == 1 || /* NEON's arithmetic */
				(word & 0x0d30f000) == 0x0510f000 || /* pld */
				(word & 0x0d70f000) == 0x0450f000 || /* pli */
				word >> 8 == 0xf57ff0 || /* barriers */
				(word & 0x0ffffdff) == 0x01010000, /* setend */
			insn);
	}
}

static void with_registers(uint32_t word, uint32_t pc, struct insn *insn)
{
	if ((word & 0x90) != 0x90) {
		if ((word & 0x01900000) == 0x01000000)
			miscellaneous(word, pc, insn);
		else
			data_processing(word, pc, insn);
	} else if (field(word, 5, 2)) {
		extra_access(word, pc, insn);
	} else if (bit(word, 24)) {
		synchronize(word, insn);
	} else {
		multiply(word, bit(word, 23) || field(word, 20, 3) == 4, insn);
	}
}

static void with_immediate(uint32_t word, uint32_t pc, struct insn *insn)
{
	if ((word & 0x01900000) != 0x01000000)
		data_processing(word, pc, insn);
	else if (!bit(word, 21))
		arm_move_half(arm_reg(word, 12),
			      field(word, 16, 4) << 12 | field(word, 0, 12),
			      bit(word, 22), insn);
	else /* msr, and hints */
		arm_require(arm_reg(word, 12) == 15, insn);
}

void arm_decode_a32(uint32_t word, uint32_t address, struct insn *insn)
{
	unsigned int condition = word >> 28;
	uint32_t pc = address + 8;

	if (condition == 15) {
		unconditional(word, pc, insn);
		return;
	}
	insn->condition = condition == 14 ? ALWAYS : condition + 1;
	insn->padding = !word || word == 0xe320f000 || word == 0xe1a00000;
	switch (field(word, 25, 3)) {
	case 0:
		with_registers(word, pc, insn);
		break;
	case 1:
		with_immediate(word, pc, insn);
		break;
	case 2:
	case 3:
		if (bit(word, 25) && bit(word, 4))
			media(word, insn);
		else
			word_or_byte(word, pc, insn);
		break;
	case 4:
		arm_multiple(word, insn);
		break;
	case 5:
		branch(word, pc, bit(word, 24), insn);
		break;
	default:
		if (field(word, 24, 2) == 3)
			insn->flow = FLOW_SYSCALL;
		else
			arm_coprocessor(word, pc, insn);
	}
}
