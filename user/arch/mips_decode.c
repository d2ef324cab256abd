// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What a MIPS32 instruction does to control and to the general registers, and
 * the o32 calling convention.
 */
#include "arch/mips_decode.h"

#define OPCODE(word) ((word) >> 26)
#define RS(word) ((word) >> 21 & 31)
#define RT(word) ((word) >> 16 & 31)
#define RD(word) ((word) >> 11 & 31)
#define FUNCTION(word) ((word)&63)

/* How far "bal" jumps over constants when it only fetches their address. */
#define MAX_SKIPPED_BYTES 32
/* So many words in a row are next to never valid by chance. */
#define CONVINCING_WORDS 6

enum opcode {
	SPECIAL = 0x00,
	REGIMM = 0x01,
	J = 0x02,
	JAL = 0x03,
	BEQ = 0x04,
	BNE = 0x05,
	BLEZ = 0x06,
	BGTZ = 0x07,
	ADDI = 0x08,
	ADDIU = 0x09,
	SLTI = 0x0a,
	SLTIU = 0x0b,
	ANDI = 0x0c,
	ORI = 0x0d,
	XORI = 0x0e,
	LUI = 0x0f,
	COP1 = 0x11,
	COP1X = 0x13,
	BEQL = 0x14,
	BGTZL = 0x17,
	SPECIAL2 = 0x1c,
	JALX = 0x1d,
	SPECIAL3 = 0x1f,
	LB = 0x20,
	LW = 0x23,
	LWR = 0x26,
	SB = 0x28,
	SH = 0x29,
	SWL = 0x2a,
	SW = 0x2b,
	SWR = 0x2e,
	CACHE = 0x2f,
	LL = 0x30,
	LWC1 = 0x31,
	PREF = 0x33,
	LDC1 = 0x35,
	SC = 0x38,
	SWC1 = 0x39,
	SDC1 = 0x3d,
};

enum special_function {
	SLL = 0x00,
	JR = 0x08,
	JALR = 0x09,
	SYSCALL = 0x0c,
	BREAK = 0x0d,
	ADD = 0x20,
	ADDU = 0x21,
	SUB = 0x22,
	SUBU = 0x23,
	OR = 0x25,
	TEQ = 0x34,
};

static void decode_add(uint32_t word, struct insn *insn)
{
	uint8_t first = RS(word), second = RT(word);
	bool subtracts = FUNCTION(word) == SUB || FUNCTION(word) == SUBU;

	if (!subtracts && (!first || second == MIPS_SP || second == MIPS_S8)) {
		second = first;
		first = RT(word);
	}
	if (!second) {
		insn_add_immediate(insn, RD(word), first, 0);
	} else if (FUNCTION(word) != OR) {
		insn_set(insn, subtracts ? OP_SUB_REG : OP_ADD_REG, RD(word),
			 first, 0);
		insn->reg = second;
	}
}

static bool decode_special(uint32_t word, struct insn *insn)
{
	const uint64_t write_rd = 0x00000cff00050cdf;
	const uint64_t write_nothing = 0x005f00000f0ab000;
	const uint64_t have_no_shift = 0x00000cff0f0f0c92;
	uint64_t function = 1ULL << FUNCTION(word);

	if (function & write_rd)
		insn->clobbers = REG_BIT(RD(word));
	switch (FUNCTION(word)) {
	case SLL:
		insn_set(insn, OP_SHIFT_LEFT, RD(word), RT(word),
			 word >> 6 & 31);
		insn->padding = !word;
		return !RS(word);
	case SYSCALL:
		insn->flow = FLOW_SYSCALL;
		/* at, v0, v1, a3 and t0 to t9 */
		insn->clobbers = 0x0300ff8e;
		break;
	case TEQ:
		if (RS(word) != RT(word))
			break;
		/* fall through */
	case BREAK:
		insn->flow = FLOW_TRAP;
		break;
	case ADD ... SUBU:
	case OR:
		decode_add(word, insn);
		break;
	default:
		break;
	}
	return (function & (write_rd | write_nothing)) &&
	       !((function & have_no_shift) && (word & 0x7c0));
}

static bool decode_extension(uint32_t word, struct insn *insn)
{
	/* For SPECIAL2: madd and msub; mul, clz and clo. */
	const uint64_t accumulate = 0x33, count_or_multiply = 0x300000004;
	/* For SPECIAL3: ext, ins, rdhwr, seb and the like, and the DSP's. */
	const uint64_t write_rt = 0x0802000000001011, write_rd = 0x1010d0400;
	const uint64_t write_either = 0x0100000000020000;
	const uint64_t write_accumulator = 0x0001000000000000;
	uint64_t function = 1ULL << FUNCTION(word);

	if (OPCODE(word) == SPECIAL2) {
		if (function & count_or_multiply)
			insn->clobbers = REG_BIT(RD(word));
		return function & (accumulate | count_or_multiply);
	}
	if (function & (write_rt | write_either))
		insn->clobbers |= REG_BIT(RT(word));
	if (function & (write_rd | write_either))
		insn->clobbers |= REG_BIT(RD(word));
	return function &
	       (write_rt | write_rd | write_either | write_accumulator);
}

/* All that has no delay slot. */
static bool decode_simple(uint32_t word, struct insn *insn)
{
	const uint32_t cop1_writes_rt = 0x0d, cop1_formats = 0x007300dd;
	const uint32_t regimm_traps_and_synci = 0x80005f00;
	uint8_t rs = RS(word), rt = RT(word);
	int32_t imm = (int16_t)word;

	switch (OPCODE(word)) {
	case SPECIAL:
		return decode_special(word, insn);
	case REGIMM:
		return regimm_traps_and_synci & REG_BIT(rt);
	case ADDI:
	case ADDIU:
		insn_add_immediate(insn, rt, rs, imm);
		return true;
	case ORI:
		insn_set(insn, rs ? OP_OR : OP_CONSTANT, rt, rs ?: NO_REG,
			 (uint16_t)word);
		return true;
	case SLTI:
	case SLTIU:
	case ANDI:
	case XORI:
		insn->clobbers = REG_BIT(rt);
		return true;
	case LUI:
		insn_set(insn, OP_CONSTANT, rt, NO_REG, (int32_t)(word << 16));
		return !rs;
	case COP1:
		if (cop1_writes_rt & REG_BIT(rs))
			insn->clobbers = REG_BIT(rt);
		return cop1_formats & REG_BIT(rs);
	case SPECIAL2:
	case SPECIAL3:
		return decode_extension(word, insn);
	case LB ... LWR:
	case LL:
		insn_load(insn, OPCODE(word) == LW ? rt : NO_REG, rs, imm, 4);
		insn->clobbers = REG_BIT(rt);
		return true;
	case SW:
		insn_store(insn, rt, rs, imm, 4);
		return true;
	case SC:
		insn->clobbers = REG_BIT(rt);
		/* fall through */
	case SB:
	case SH:
	case SWL:
	case SWR:
	case SWC1:
		/* None of these leaves the word that holds its address. */
		insn_store(insn, NO_REG, rs, imm, 1);
		return true;
	case SDC1:
		insn_store(insn, NO_REG, rs, imm, 8);
		return true;
	case COP1X:
	case CACHE:
	case LWC1:
	case PREF:
	case LDC1:
		return true;
	default:
		return false;
	}
}

static bool decode_regimm_branch(uint32_t word, struct insn *jump)
{
	const uint32_t branches = 0x100f000f;
	bool if_not_negative = RT(word) & 1, links = RT(word) >> 2 == 4;

	jump->flow = links ? FLOW_CALL : FLOW_JUMP;
	jump->has_delay_slot = !(RT(word) & 2);
	if (if_not_negative && RS(word) == MIPS_ZERO)
		jump->condition = ALWAYS;
	return branches & REG_BIT(RT(word));
}

/* Fills in the flow of @jump. False for an instruction with no delay slot. */
static bool decode_jump(uint32_t word, uint32_t address, struct insn *jump)
{
	uint32_t opcode = OPCODE(word);

	*jump = (struct insn){ .flow = FLOW_JUMP,
			       .condition = IF_OTHER,
			       .via = NO_REG,
			       .has_delay_slot = true,
			       .target = address + 4 + 4 * (int16_t)word };
	switch (opcode) {
	case SPECIAL:
		jump->condition = ALWAYS;
		jump->via = RS(word);
		jump->target = 0;
		jump->flow = RD(word)		 ? FLOW_INDIRECT_CALL :
			     RS(word) == MIPS_RA ? FLOW_RETURN :
						   FLOW_INDIRECT_JUMP;
		/* Bit 10 asks for a hazard barrier. */
		return (word & 0x1ffbfe) == JR ||
		       (word & 0x1ffbff) == (MIPS_RA << 11 | JALR);
	case REGIMM:
		return decode_regimm_branch(word, jump);
	case J:
	case JAL:
	case JALX:
		jump->flow = opcode == J ? FLOW_JUMP : FLOW_CALL;
		jump->condition = ALWAYS;
		jump->target = ((address + 4) & 0xf0000000) | word << 6 >> 4 |
			       (opcode == JALX);
		return true;
	case BEQ ... BGTZ:
	case BEQL ... BGTZL:
		if (opcode == BEQ && RS(word) == RT(word))
			jump->condition = ALWAYS;
		jump->has_delay_slot = opcode < BEQL;
		return !(opcode & 2) || !RT(word);
	case COP1:
		jump->has_delay_slot = !(RT(word) & 2);
		return RS(word) == 8;
	default:
		return false;
	}
}

static bool reads_ra(uint32_t word)
{
	return OPCODE(word) == SPECIAL ?
		       FUNCTION(word) >= ADD &&
			       (RS(word) == MIPS_RA || RT(word) == MIPS_RA) :
		       OPCODE(word) >= ADDI && RS(word) == MIPS_RA;
}

/* Position-independent assembly learns its own address by a "call". */
static bool only_fetches_pc(struct code_reader *code, uint32_t address,
			    uint32_t target)
{
	uint32_t word;

	if (target - (address + 8) > MAX_SKIPPED_BYTES)
		return false;
	for (uint32_t at = target; at < target + 12; at += 4)
		if (code_reader_number(code, at, 4, &word) && reads_ra(word))
			return true;
	return false;
}

static bool add_jump(struct code_reader *code, uint32_t address, uint32_t word,
		     const struct insn *jump, struct insn *insn)
{
	uint32_t slot;

	/* "nal" links, and never branches. */
	if (word >> 16 == 0x0410) {
		insn->clobbers = REG_BIT(MIPS_RA);
		return true;
	}
	if (!code_reader_number(code, address + 4, 4, &slot) ||
	    !decode_simple(slot, insn) || insn->flow == FLOW_SYSCALL)
		return false;
	insn->size = 8;
	insn->padding = false;
	insn->flow = jump->flow;
	insn->condition = jump->condition;
	insn->via = jump->via;
	insn->target = jump->target;
	/* A branch-likely runs its slot only if taken, as one instruction would. */
	insn->has_delay_slot = jump->has_delay_slot;
	if (jump->flow == FLOW_CALL &&
	    only_fetches_pc(code, address, jump->target)) {
		insn->flow = FLOW_JUMP;
		insn->clobbers |= REG_BIT(MIPS_RA);
	}
	return true;
}

/*
 * lui gp,%hi(_gp_disp); addiu gp,gp,%lo(_gp_disp); addu gp,gp,t9. That needs t9
 * to point at the lui, so it is an entry, unless t9 has just been moved there.
 */
static bool sets_gp(struct code_reader *code, uint32_t address)
{
	uint32_t word;

	return code_reader_number(code, address, 4, &word) &&
	       word >> 16 == 0x3c1c &&
	       code_reader_number(code, address + 4, 4, &word) &&
	       word >> 16 == 0x279c &&
	       code_reader_number(code, address + 8, 4, &word) &&
	       word == 0x0399e021 &&
	       !(code_reader_number(code, address - 4, 4, &word) &&
		 word >> 8 == 0x273900);
}

static void mips32_decode(struct code_reader *code, uint32_t address,
			  struct insn *insn)
{
	const struct insn blank = *insn;
	struct insn jump;
	uint32_t word;
	bool valid = !(address % 4) &&
		     code_reader_number(code, address, 4, &word);

	insn->size = 4;
	insn->flow = FLOW_NEXT;
	if (valid && decode_jump(word, address, &jump))
		valid = add_jump(code, address, word, &jump, insn);
	else if (valid)
		valid = decode_simple(word, insn);
	if (!valid) {
		*insn = blank;
		insn->size = address % 4 ? 2 : 4;
		return;
	}
	insn_ignore_zero_register(insn);
	insn->starts_function = word >> 16 == 0x3c1c && sets_gp(code, address);
}

static void mixed_decode(struct code_reader *code, uint32_t address,
			 struct insn *insn)
{
	if (address & 1)
		mips16_decode(code, address, insn);
	else
		mips32_decode(code, address, insn);
}

/* MIPS16e's commonest instructions read as MIPS64's, which are refused. */
static bool looks_like_mips32(struct code_reader *code, uint32_t address)
{
	for (int i = 0; i < CONVINCING_WORDS; i++) {
		struct insn insn = { .dst = NO_REG };

		mips32_decode(code, address, &insn);
		if (insn.flow == FLOW_INVALID)
			return false;
		if (insn.flow == FLOW_RETURN || insn.flow == FLOW_INDIRECT_JUMP)
			return true;
		address += insn.size;
	}
	return true;
}

static uint32_t mips32_function_at(struct code_reader *code, uint32_t address)
{
	return sets_gp(code, address) ? address : 0;
}

static uint32_t mixed_function_at(struct code_reader *code, uint32_t address)
{
	return mips16_sets_gp(code, address) ?
		       address | 1 :
		       mips32_function_at(code, address);
}

static bool looks_like_prologue(struct code_reader *code, uint32_t address)
{
	uint32_t word;

	if (address % 4)
		return false;
	return mixed_function_at(code, address) ||
	       mips16_saves(code, address) ||
	       (code_reader_number(code, address, 4, &word) &&
		(word & 0xffff8000) == 0x27bd8000); /* addiu sp,sp,-N */
}

/* clang-format off */
#define O32 \
	.word_size = 4, \
	.function_align = 4, \
	.sp = MIPS_SP, \
	.ra = MIPS_RA, \
	.frame_pointers = { MIPS_S8, MIPS_S1 }, \
	.preserved = { MIPS_RA, 16, 17, 18, 19, 20, 21, 22, 23, MIPS_S8 }, \
	.nr_preserved = 10, \
	.epilogue_temp = MIPS_T0, \
	.gp = MIPS_GP, \
	.resolver_link = MIPS_T7, \
	.syscall_reg = MIPS_V0, \
	.clone_stack_reg = MIPS_A1, \
	.first_syscall = 4000, \
	.nr_clone = 4120, \
	.nr_exit = 4001, \
	.nr_sigreturn = 4119, \
	.nr_rt_sigreturn = 4193
/* clang-format on */

const struct insn_decoder mips32_decoder = {
	O32,
	.code_align = 4,
	.decode = mips32_decode,
	.function_at = mips32_function_at,
};

const struct insn_decoder mips_mixed_decoder = {
	O32,
	.code_align = 2,
	.has_mode_bit = true,
	.decode = mixed_decode,
	.function_at = mixed_function_at,
	.looks_like_wide = looks_like_mips32,
	.looks_like_prologue = looks_like_prologue,
};
