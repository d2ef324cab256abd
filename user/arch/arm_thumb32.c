// SPDX-License-Identifier: GPL-2.0-or-later
/* Thumb's instructions of two halfwords. The groups are those of Arm's manual. */
#include "arch/arm_encodings.h"

/* clang-format off */
enum { AND, BIC, ORR, ORN, EOR, PKH = 6, ADD = 8, ADC = 10, SBC, SUB = 13, RSB };
/* clang-format on */

#define VALID_OPCODES 0x6d5f

/* The 12 bits of an immediate, which lie in three places. */
static uint32_t immediate_bits(uint32_t word)
{
	return bit(word, 26) << 11 | field(word, 12, 3) << 8 | (word & 0xff);
}

static uint32_t modified_immediate(uint32_t word)
{
	static const uint32_t copies[4] = { 1, 0x00010001, 0x01000100,
					    0x01010101 };
	uint32_t bits = immediate_bits(word);

	if (bits < 0x400)
		return (bits & 0xff) * copies[bits >> 8];
	return arm_rotate(0x80 | (bits & 0x7f), bits >> 7);
}

static void data_processing(uint32_t word, bool has_imm, struct insn *insn)
{
	uint8_t dst = arm_reg(word, 8), src = arm_reg(word, 16);
	unsigned int opcode = field(word, 21, 4);
	uint32_t imm = has_imm ? modified_immediate(word) : UINT32_MAX;
	uint8_t reg = has_imm || (word & 0x70f0) ? NO_REG : arm_reg(word, 0);
	bool moves = src == PC && (opcode == ORR || opcode == ORN);

	arm_require(bit(VALID_OPCODES, opcode) && !bit(word, 15) &&
			    (src != PC || moves),
		    insn);
	if (dst == PC) { /* cmp, tst, teq and cmn */
		arm_require(bit(word, 20) && (opcode == SUB || opcode == AND ||
					      opcode == EOR || opcode == ADD),
			    insn);
		if (opcode == SUB)
			arm_compare(src, reg, imm, insn);
	} else if (opcode == ADD || opcode == SUB) {
		if (has_imm)
			insn_set(insn, OP_ADD, dst, src,
				 opcode == ADD ? imm : -imm);
		else
			arm_add_reg(opcode == ADD ? OP_ADD_REG : OP_SUB_REG,
				    dst, src, reg, insn);
	} else if (moves && has_imm) {
		insn_set(insn, OP_CONSTANT, dst, NO_REG,
			 opcode == ORR ? imm : ~imm);
	} else if (moves && opcode == ORR && reg != NO_REG) {
		insn_set(insn, OP_ADD, dst, reg, 0);
	} else {
		arm_result(dst, insn);
	}
}

static void plain_immediate(uint32_t word, uint32_t pc, struct insn *insn)
{
	uint8_t dst = arm_reg(word, 8), src = arm_reg(word, 16);
	unsigned int op = field(word, 20, 5);
	uint32_t imm = immediate_bits(word);

	arm_result(dst, insn);
	if (op == 0 || op == 10) /* addw, subw */
		arm_add(dst, src, op ? -imm : imm, pc, insn);
	else if (op == 4 || op == 12)
		arm_move_half(dst, src << 12 | imm, op == 12, insn);
	else /* saturation, and bit fields */
		arm_require(op >= 16 && op <= 28 && !(op & 1), insn);
}

static void control(uint32_t word, struct insn *insn)
{
	insn->padding = word == 0xf3af8000;
	if ((word & 0xfff0f000) == 0xf7f0a000) /* udf */
		insn->flow = FLOW_TRAP;
	else if ((word & 0xfffff0ff) == 0xf3ef8000) /* mrs */
		arm_result(arm_reg(word, 8), insn);
	else
		arm_require((word & 0xfff0f0ff) == 0xf3808000 || /* msr */
				    word >> 8 == 0xf3af80 || /* hints */
				    word >> 8 == 0xf3bf8f, /* barriers */
			    insn);
}

static void branch(uint32_t word, uint32_t address, struct insn *insn)
{
	uint32_t sign = bit(word, 26), j1 = bit(word, 13), j2 = bit(word, 11);
	uint32_t far = sign << 23 | (j1 == sign) << 22 | (j2 == sign) << 21 |
		       field(word, 16, 10) << 11 | field(word, 0, 11);
	uint32_t near = sign << 19 | j2 << 18 | j1 << 17 |
			field(word, 16, 6) << 11 | field(word, 0, 11);
	uint32_t target = address + 4 + 2 * signed_field(far, 0, 24);
	unsigned int condition = field(word, 22, 4);

	if (bit(word, 12)) {
		insn->flow = bit(word, 14) ? FLOW_CALL : FLOW_JUMP;
		insn->target = target | 1;
	} else if (bit(word, 14)) { /* blx */
		insn->flow = bit(word, 0) ? FLOW_INVALID : FLOW_CALL;
		insn->target = target & ~3u;
	} else if (condition < 14) {
		insn->flow = FLOW_JUMP;
		insn->condition = condition + 1;
		insn->target = (address + 4 + 2 * signed_field(near, 0, 20)) |
			       1;
	} else {
		control(word, insn);
	}
}

static void pair(uint32_t word, uint32_t pc, struct insn *insn)
{
	int32_t offset = 4 * (uint8_t)word;
	struct arm_access access = { .load = bit(word, 20),
				     .after = !bit(word, 24),
				     .write_back = bit(word, 21),
				     .size = 8,
				     .base = arm_reg(word, 16),
				     .reg = arm_reg(word, 12),
				     .reg2 = arm_reg(word, 8),
				     .offset = bit(word, 23) ? offset :
							       -offset };

	arm_access(&access, pc, insn);
}

static void exclusive_or_table(uint32_t word, uint32_t address,
			       struct insn *insn)
{
	bool load = bit(word, 20);
	unsigned int op = field(word, 4, 4);

	if (!bit(word, 23)) { /* ldrex, strex */
		arm_result(arm_reg(word, load ? 12 : 8), insn);
	} else if (load && (word & 0xffe0) == 0xf000) { /* tbb, tbh */
		bool follows = arm_reg(word, 16) == PC;

		insn->flow = follows ? FLOW_TABLE : FLOW_INDIRECT_JUMP;
		insn->target = follows ? address + 4 : 0;
		insn->length = op + 1;
	} else if (op < 4) {
		insn->flow = FLOW_INVALID;
	} else if (load) {
		arm_result(arm_reg(word, 12), insn);
		if ((op & 7) == 7)
			arm_result(arm_reg(word, 8), insn);
	} else if (op & 4) { /* an exclusive store's status */
		arm_result(arm_reg(word, 0), insn);
	}
}

static void single(uint32_t word, uint32_t pc, struct insn *insn)
{
	struct arm_access access = { .load = bit(word, 20),
				     .size = 1 << field(word, 21, 2),
				     .base = arm_reg(word, 16),
				     .reg = arm_reg(word, 12),
				     .reg2 = NO_REG,
				     .offset = (int32_t)field(word, 0, 12) };

	/* Only what is smaller than a word can be signed. */
	arm_require(access.size <= (bit(word, 24) ? 2 : 4), insn);
	if (access.base == PC) {
		arm_require(access.load, insn);
		if (!bit(word, 23))
			access.offset = -access.offset;
	} else if (!bit(word, 23) && bit(word, 11)) {
		access.after = !bit(word, 10);
		access.write_back = bit(word, 8);
		access.offset = bit(word, 9) ? (uint8_t)word : -(uint8_t)word;
		arm_require(!access.after || access.write_back, insn);
	} else if (!bit(word, 23)) {
		access.indexed = true;
		arm_require(!field(word, 6, 5), insn);
	}
	if (access.reg == PC && access.size + bit(word, 24) <= 2) /* pld, pli */
		arm_require(access.load && !access.write_back, insn);
	else
		arm_access(&access, pc, insn);
}

/* Shifts, extensions, multiplication and division. */
static void with_registers(uint32_t word, struct insn *insn)
{
	arm_result(arm_reg(word, 8), insn);
	if (!bit(word, 24))
		arm_require(arm_reg(word, 12) == 15, insn);
	else if (!bit(word, 23))
		arm_require(!field(word, 6, 2), insn);
	else if ((word & 0x0050f0f0) != 0x0010f0f0) /* sdiv, udiv */
		arm_result(arm_reg(word, 12), insn);
}

void arm_decode_thumb32(uint32_t word, uint32_t address, struct insn *insn)
{
	uint32_t pc = (address + 4) & ~3u;

	switch (field(word, 25, 4)) {
	case 4:
		if (!bit(word, 22)) {
			arm_require(bit(word, 24) != bit(word, 23) &&
					    !bit(word, SP),
				    insn);
			arm_multiple(word, insn);
		} else if (bit(word, 24) || bit(word, 21)) {
			pair(word, pc, insn);
		} else {
			exclusive_or_table(word, address, insn);
		}
		break;
	case 5:
		data_processing(word, false, insn);
		break;
	case 8 ... 11:
		if (bit(word, 15))
			branch(word, address, insn);
		else if (bit(word, 25))
			plain_immediate(word, pc, insn);
		else
			data_processing(word, true, insn);
		break;
	case 12:
		if (bit(word, 24) && !bit(word, 20))
			arm_vector_access(word, insn);
		else
			single(word, pc, insn);
		break;
	case 13:
		with_registers(word, insn);
		break;
	default:
		if (field(word, 24, 2) != 3) /* else NEON's arithmetic */
			arm_coprocessor(word, pc, insn);
	}
}
