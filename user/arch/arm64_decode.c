// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What arm64 instructions do to control and to the frame. The groups are those of
 * Arm's manual. An extension puts its registers where the rest of its group does.
 */
#include "arch/bit_fields.h"
#include "arch/insn.h"

enum {
	FP = 29,
	LR = 30,
	SP = 31
};

#define NOP 0xd503201f

static uint8_t reg_or_sp(uint32_t word, unsigned int low)
{
	return field(word, low, 5);
}

/* The zero register is NO_REG. */
static uint8_t reg_or_zero(uint32_t word, unsigned int low)
{
	return reg_or_sp(word, low) == SP ? NO_REG : reg_or_sp(word, low);
}

static void writes(struct insn *insn, uint8_t reg)
{
	insn->clobbers |= REG_BIT(reg);
}

static void access_memory(uint32_t word, bool load, int32_t offset,
			  unsigned int indexing, struct insn *insn)
{
	uint8_t base = reg_or_sp(word, 5);
	bool after = indexing == 1, before = indexing == 3;

	insn_set(insn, load ? OP_LOAD : OP_STORE,
		 before || after ? base : NO_REG, base, after ? 0 : offset);
	insn->adjust = (int16_t)offset;
}

static void decode_pair(uint32_t word, struct insn *insn)
{
	bool vector = bit(word, 26), load = bit(word, 22);
	unsigned int opc = word >> 30, size = 4 << (vector ? opc : opc >> 1);

	/* stgp, of memory tagging. */
	if (!vector && opc == 1 && !load)
		size = 16;
	access_memory(word, load, signed_field(word, 15, 7) * (int)size,
		      field(word, 23, 2), insn);
	insn->length = 2 * size;
	if (!vector && load) {
		writes(insn, reg_or_zero(word, 0));
		writes(insn, reg_or_zero(word, 10));
	}
	if (!vector && opc == 2) {
		insn->reg = reg_or_zero(word, 0);
		insn->reg2 = reg_or_zero(word, 10);
	}
}

static void decode_single(uint32_t word, struct insn *insn)
{
	bool vector = bit(word, 26);
	unsigned int opc = field(word, 22, 2), indexing = field(word, 10, 2);
	unsigned int size = vector && opc > 1 ? 16 : 1 << (word >> 30);
	bool load = vector ? opc & 1 : opc;

	if (!bit(word, 24) && bit(word, 21) && indexing != 2) {
		/* An atomic operation, or ldraa, which may move its base. */
		writes(insn, reg_or_zero(word, 0));
		if (indexing == 3)
			writes(insn, reg_or_sp(word, 5));
		if (!indexing && bit(word, 15) && field(word, 12, 2))
			insn->flow = FLOW_INVALID; /* ld64b, for devices */
		return;
	}
	if (!vector && size == 8 && opc == 2)
		return; /* a prefetch */
	if (bit(word, 24))
		access_memory(word, load, (int32_t)(field(word, 10, 12) * size),
			      0, insn);
	else if (!bit(word, 21))
		access_memory(word, load, signed_field(word, 12, 9), indexing,
			      insn);
	insn->length = size;
	if (!vector && load)
		writes(insn, reg_or_zero(word, 0));
	if (!vector && size == 8)
		insn->reg = reg_or_zero(word, 0);
}

/* Exclusive and ordered accesses, and compare-and-swap. */
static void decode_exclusive(uint32_t word, struct insn *insn)
{
	bool swaps = bit(word, 21) && (bit(word, 23) || !bit(word, 31));

	if (bit(word, 22) && !swaps) {
		writes(insn, reg_or_zero(word, 0));
		if (bit(word, 21))
			writes(insn, reg_or_zero(word, 10));
	} else if (swaps || !bit(word, 23)) {
		writes(insn, reg_or_zero(word, 16));
		if (swaps && !bit(word, 23))
			writes(insn, reg_or_zero(word | 1 << 16, 16));
	}
}

static void decode_memory(uint32_t word, struct insn *insn)
{
	unsigned int group = field(word, 28, 2);

	if (group == 2) {
		decode_pair(word, insn);
	} else if (group == 3) {
		decode_single(word, insn);
	} else if ((word & 0x3b200c00) == 0x19000400) { /* cpy, set */
		writes(insn, reg_or_zero(word, 0));
		writes(insn, reg_or_zero(word, 5));
		if (field(word, 22, 2) != 3)
			writes(insn, reg_or_zero(word, 16));
	} else if (bit(word, 26)) { /* vectors, which may move their base */
		if (!group && bit(word, 23))
			writes(insn, reg_or_sp(word, 5));
	} else if (!group) {
		decode_exclusive(word, insn);
	} else if ((word & 0xff200000) == 0xd9200000 && field(word, 10, 2)) {
		if (bit(word, 10)) /* a store of tags, likewise */
			writes(insn, reg_or_sp(word, 5));
	} else if (bit(word, 24) ? field(word, 22, 2) : word >> 30 != 3) {
		writes(insn, reg_or_zero(word, 0)); /* ldapur, or a literal */
	}
}

static void decode_move_wide(uint32_t word, struct insn *insn)
{
	uint8_t dst = reg_or_zero(word, 0);
	unsigned int opc = field(word, 29, 2), shift = 16 * field(word, 21, 2);
	uint64_t imm = (uint64_t)field(word, 5, 16) << shift;

	insn_set(insn, opc == 3 ? OP_INSERT : OP_CONSTANT, dst, NO_REG,
		 (uint32_t)(opc ? imm : ~imm));
	if (opc == 3)
		insn->target = (uint32_t)(0xffffULL << shift);
}

static void decode_immediate(uint32_t word, uint32_t address, struct insn *insn)
{
	bool wide = bit(word, 31), negate = bit(word, 30);
	int32_t imm = (int32_t)field(word, 10, 12) << 12 * bit(word, 22);
	uint32_t pages = field(word, 5, 19) << 2 | field(word, 29, 2);
	uint8_t dst = reg_or_zero(word, 0), src = reg_or_sp(word, 5);

	switch (field(word, 23, 3)) {
	case 0:
	case 1:
		if (wide) /* adrp */
			insn_set(insn, OP_CONSTANT, dst, NO_REG,
				 (address & ~0xfffu) + (pages << 12));
		break;
	case 2:
		if (!bit(word, 29))
			dst = reg_or_sp(word, 0);
		if (dst == NO_REG && negate)
			insn_set(insn, OP_COMPARE, NO_REG, wide ? src : NO_REG,
				 -1);
		else if (dst != NO_REG && wide)
			insn_set(insn, OP_ADD, dst, src, negate ? -imm : imm);
		break;
	case 3: /* addg, and the logical ones that set no flags */
	case 4:
		if (field(word, 29, 2) != 3)
			dst = reg_or_sp(word, 0);
		break;
	case 5:
		decode_move_wide(word, insn);
		break;
	default:
		break;
	}
	writes(insn, dst);
}

static void decode_add(uint32_t word, struct insn *insn)
{
	bool extends = bit(word, 21), negate = bit(word, 30);
	uint8_t dst = extends && !bit(word, 29) ? reg_or_sp(word, 0) :
						  reg_or_zero(word, 0);
	uint8_t src = extends ? reg_or_sp(word, 5) : reg_or_zero(word, 5);
	uint8_t reg = reg_or_zero(word, 16);
	bool plain = bit(word, 31) &&
		     (extends ? field(word, 10, 5) == 24 : !field(word, 10, 6));

	writes(insn, dst);
	if (dst == NO_REG && negate)
		insn_set(insn, OP_COMPARE, NO_REG, plain ? src : NO_REG, -1);
	else if (plain && dst != NO_REG && src != NO_REG && reg != NO_REG)
		insn_set(insn, negate ? OP_SUB_REG : OP_ADD_REG, dst, src, 0);
	if (plain)
		insn->reg = reg;
}

static void decode_register(uint32_t word, struct insn *insn)
{
	uint8_t dst = reg_or_zero(word, 0), reg = reg_or_zero(word, 16);

	if (field(word, 24, 5) == 0x0b)
		decode_add(word, insn);
	else if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
		insn_set(insn, reg == NO_REG ? OP_CONSTANT : OP_ADD, dst, reg,
			 0);
	else if ((word & 0xffe0fc00) == 0x9ac01000) /* irg */
		writes(insn, reg_or_sp(word, 0));
	else if (field(word, 21, 8) != 0xd2 && /* ccmp */
		 (field(word, 21, 8) != 0xd0 || !field(word, 10, 6))) /* rmif */
		writes(insn, dst);
}

/* The few of floating point, Neon and SVE that write a general register. */
static void decode_vector(uint32_t word, struct insn *insn)
{
	static const struct {
		uint32_t mask, value;
	} forms[] = {
		{ 0x5f22fc00, 0x1e200000 }, /* fcvtzs and its kin */
		{ 0x5f27fc00, 0x1e260000 }, /* fmov, fjcvtzs */
		{ 0x5f260000, 0x1e000000 }, /* fcvtzs to fixed point */
		{ 0xbfe0ec00, 0x0e002c00 }, /* smov, umov */
		{ 0xffa0f000, 0x04a05000 }, /* rdvl */
		{ 0xff20e000, 0x0420e000 }, /* cntb, incb and their kin */
		{ 0xff2ee000, 0x0520a000 }, /* lasta, clasta */
		{ 0xff38c000, 0x25208000 }, /* cntp */
		{ 0xff38f800, 0x25288800 }, /* incp */
	};

	if ((word & 0xffa0f000) == 0x04205000) /* addvl, addpl */
		writes(insn, reg_or_sp(word, 0));
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if ((word & forms[i].mask) == forms[i].value)
			writes(insn, reg_or_zero(word, 0));
}

static void decode_register_branch(uint32_t word, struct insn *insn)
{
	static const uint8_t flows[4] = { FLOW_INDIRECT_JUMP,
					  FLOW_INDIRECT_CALL, FLOW_RETURN,
					  FLOW_INVALID };

	insn->flow = bit(word, 23) ? FLOW_INVALID : flows[field(word, 21, 2)];
	insn->via = reg_or_zero(word, 5);
	if (insn->flow == FLOW_RETURN && insn->via == NO_REG)
		insn->via = LR; /* retaa and retab */
}

static void decode_system(uint32_t word, struct insn *insn)
{
	if ((word & 0xffe0001f) == 0xd4000001) {
		insn->flow = FLOW_SYSCALL;
		writes(insn, 0);
	} else if (word >> 21 == 0x6a1 || word >> 21 == 0x6a2) { /* brk, hlt */
		insn->flow = FLOW_TRAP;
	} else if (word >> 25 == 0x6b) {
		decode_register_branch(word, insn);
	} else if (word >> 22 != 0x354) {
		insn->flow = FLOW_INVALID;
	} else if (bit(word, 21)) { /* mrs */
		writes(insn, reg_or_zero(word, 0));
	}
}

static void decode_branch(uint32_t word, uint32_t address, struct insn *insn)
{
	int32_t words = signed_field(word, 5, 19);
	unsigned int condition = field(word, 0, 4);

	insn->flow = FLOW_JUMP;
	if (!field(word, 29, 2)) {
		insn->flow = bit(word, 31) ? FLOW_CALL : FLOW_JUMP;
		words = signed_field(word, 0, 26);
	} else if (field(word, 29, 2) == 1) { /* cbz, tbz */
		insn->condition = IF_OTHER;
		if (bit(word, 25))
			words = signed_field(word, 5, 14);
	} else if (word >> 24 == 0x54) {
		insn->condition = condition < 14 ? condition + 1 : ALWAYS;
	} else {
		insn->flow = FLOW_NEXT;
		decode_system(word, insn);
		return;
	}
	insn->target = address + 4 * words;
}

static void decode(struct code_reader *code, uint32_t address,
		   struct insn *insn)
{
	uint32_t word;

	insn->size = 4;
	if (address % 4 || !code_reader_number(code, address, 4, &word))
		return;
	insn->flow = FLOW_NEXT;
	insn->padding = !word || word == NOP;
	if (bit(word, 27) && !bit(word, 25))
		decode_memory(word, insn);
	else if (field(word, 25, 3) == 5)
		decode_register(word, insn);
	else if (field(word, 26, 3) == 4)
		decode_immediate(word, address, insn);
	else if (field(word, 26, 3) == 5)
		decode_branch(word, address, insn);
	else if (field(word, 25, 3) == 7 || field(word, 25, 4) == 2)
		decode_vector(word, insn);
	else
		insn->flow = word >> 16 ? FLOW_INVALID : FLOW_TRAP; /* udf */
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
