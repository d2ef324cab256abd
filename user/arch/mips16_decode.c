// SPDX-License-Identifier: GPL-2.0-or-later
/* What a MIPS16e instruction does to control and to the general registers. */
#include "arch/mips_decode.h"

#include "ehprof/unwind/cursor.h"

#define NOP 0x6500

enum major {
	ADDIU_SP = 0x00,
	ADDIU_PC = 0x01,
	B = 0x02,
	JAL = 0x03,
	BEQZ = 0x04,
	BNEZ = 0x05,
	SHIFT = 0x06,
	ADDIU_RRI = 0x08,
	ADDIU = 0x09,
	SLTI = 0x0a,
	SLTIU = 0x0b,
	I8 = 0x0c,
	LI = 0x0d,
	CMPI = 0x0e,
	LB = 0x10,
	LH = 0x11,
	LW_SP = 0x12,
	LW = 0x13,
	LBU = 0x14,
	LHU = 0x15,
	LW_PC = 0x16,
	SB = 0x18,
	SH = 0x19,
	SW_SP = 0x1a,
	SW = 0x1b,
	RRR = 0x1c,
	RR = 0x1d,
	EXTEND = 0x1e,
};

enum i8_function {
	BTEQZ,
	BTNEZ,
	SW_RA,
	ADJUST_SP,
	SAVE_RESTORE,
	MOVE_TO_32,
	MOVE_FROM_32 = 7,
};

struct fields {
	struct code_reader *code;
	uint32_t address; /* even; for a delay slot, that of its jump */
	uint32_t half;
	uint32_t extend; /* the EXTEND instruction before it, or 0 */
	uint8_t rx, ry;
};

/* Three bits name s0, s1, v0, v1 and a0 to a3. */
static uint8_t reg_of(uint32_t bits)
{
	bits &= 7;
	return bits < 2 ? MIPS_S0 + bits : bits;
}

static bool fetch(struct fields *f, uint32_t address)
{
	if (!code_reader_number(f->code, address, 2, &f->half))
		return false;
	f->rx = reg_of(f->half >> 8);
	f->ry = reg_of(f->half >> 5);
	return true;
}

/* An extended immediate is never scaled, and always has a sign. */
static int32_t immediate(const struct fields *f, unsigned int bits,
			 int32_t scale)
{
	if (!f->extend)
		return (int32_t)(f->half & ((1u << bits) - 1)) * scale;
	return (int16_t)((f->extend & 0x1f) << 11 | (f->extend & 0x7e0) |
			 (f->half & 0x1f));
}

static int32_t signed_immediate(const struct fields *f, unsigned int bits,
				int32_t scale)
{
	int32_t value = immediate(f, bits, 1);

	return f->extend ? value :
			   (int32_t)ehprof_extend_sign(value, bits) * scale;
}

static void branch(const struct fields *f, struct insn *insn, unsigned int bits,
		   enum condition condition)
{
	insn->flow = FLOW_JUMP;
	insn->condition = condition;
	insn->target =
		(f->address + insn->size + 2 * signed_immediate(f, bits, 1)) |
		1;
}

static void load_literal(const struct fields *f, struct insn *insn)
{
	uint32_t address = (f->address & ~3u) + immediate(f, 8, 4), value;

	insn->clobbers = REG_BIT(f->rx);
	if (code_reader_number(f->code, address, 4, &value))
		insn_set(insn, OP_CONSTANT, f->rx, NO_REG, (int32_t)value);
	insn->target = address;
	insn->literal_size = 4;
}

/* The registers lie at the top of the frame, in the order of their numbers. */
static void save_or_restore(const struct fields *f, struct insn *insn)
{
	unsigned int extra = f->extend >> 8 & 7;
	int32_t frame = 8 * (int32_t)((f->extend & 0xf0) | (f->half & 0xf));
	uint32_t regs = ((1u << MIN(extra, 6)) - 1) << (MIPS_S1 + 1);

	regs |= (extra == 7 ? REG_BIT(MIPS_S8) : 0) |
		(f->half & 0x40 ? REG_BIT(MIPS_RA) : 0) |
		(f->half & 0x20 ? REG_BIT(MIPS_S0) : 0) |
		(f->half & 0x10 ? REG_BIT(MIPS_S1) : 0);
	if (!f->extend && !frame)
		frame = 128;
	insn->list = regs >> 16;
	insn->list_is_high = true;
	insn->length = 4 * __builtin_popcount(regs);
	if (f->half & 0x80) {
		insn_set(insn, OP_STORE, MIPS_SP, MIPS_SP, -insn->length);
		insn->adjust = (int16_t)-frame;
		return;
	}
	insn_set(insn, OP_LOAD, MIPS_SP, MIPS_SP, frame - insn->length);
	insn->adjust = (int16_t)frame;
	insn->clobbers |= regs | (f->extend & 3 ? 0xfu << MIPS_A0 : 0);
}

static bool decode_i8(const struct fields *f, struct insn *insn)
{
	uint8_t to = (f->half & 0x18) | (f->half >> 5 & 7);

	switch (f->half >> 8 & 7) {
	case BTEQZ:
	case BTNEZ:
		branch(f, insn, 8, IF_OTHER);
		return true;
	case SW_RA:
		insn_store(insn, MIPS_RA, MIPS_SP, immediate(f, 8, 4), 4);
		return true;
	case ADJUST_SP:
		insn_set(insn, OP_ADD, MIPS_SP, MIPS_SP,
			 signed_immediate(f, 8, 8));
		return true;
	case SAVE_RESTORE:
		save_or_restore(f, insn);
		return true;
	case MOVE_TO_32:
		insn->padding = f->half == NOP;
		if (to != MIPS_ZERO)
			insn_set(insn, OP_ADD, to, reg_of(f->half), 0);
		return !f->extend;
	case MOVE_FROM_32:
		if (f->half & 0x1f)
			insn_set(insn, OP_ADD, f->ry, f->half & 0x1f, 0);
		else
			insn_set(insn, OP_CONSTANT, f->ry, NO_REG, 0);
		return !f->extend;
	default:
		return false;
	}
}

/* Those of the RR format that do not jump. */
static bool decode_rr(const struct fields *f, struct insn *insn)
{
	const uint32_t write_t = 0x0000040c, write_ry = 0x000000d0;
	const uint32_t write_rx = 0x0007f800, write_hi_lo = 0x0f000000;
	const uint32_t trap = 0x00000022;
	uint32_t function = REG_BIT(f->half & 0x1f);

	if (function & trap)
		insn->flow = FLOW_TRAP;
	insn->clobbers = (function & write_t ? REG_BIT(MIPS_T8) : 0) |
			 (function & write_rx ? REG_BIT(f->rx) : 0) |
			 (function & write_ry ? REG_BIT(f->ry) : 0);
	return function & (write_t | write_ry | write_rx | write_hi_lo | trap);
}

static bool decode_add(const struct fields *f, struct insn *insn)
{
	bool subtracts = f->half & 2;
	/* If either points into the frame, it is the frame pointer. */
	bool swap = !subtracts && f->ry == MIPS_S1;

	insn_set(insn, subtracts ? OP_SUB_REG : OP_ADD_REG,
		 reg_of(f->half >> 2), swap ? f->ry : f->rx, 0);
	insn->reg = swap ? f->rx : f->ry;
	return f->half & 1;
}

static bool decode_shift(const struct fields *f, struct insn *insn)
{
	unsigned int by = f->half >> 2 & 7;

	insn->clobbers = REG_BIT(f->rx);
	if (!(f->half & 3))
		insn_set(insn, OP_SHIFT_LEFT, f->rx, f->ry,
			 f->extend ? f->extend >> 6 & 0x1f :
			 by	   ?:
				     8);
	return (f->half & 3) != 1 && !(f->extend && (by || (f->extend & 0x3f)));
}

static int32_t rri_immediate(const struct fields *f)
{
	uint32_t low = f->half & 0xf;

	if (!f->extend)
		return (int32_t)ehprof_extend_sign(low, 4);
	return (int32_t)ehprof_extend_sign(
		(f->extend & 0xf) << 11 | (f->extend & 0x7f0) | low, 15);
}

/* All but the jumps that have, or could have, a delay slot. */
static bool decode_simple(const struct fields *f, struct insn *insn)
{
	enum major major = f->half >> 11;

	switch (major) {
	case ADDIU_SP:
		insn_set(insn, OP_ADD, f->rx, MIPS_SP, immediate(f, 8, 4));
		/* A compiler would use a move, and linkers fill with zeros. */
		insn->padding = !f->half && !f->extend;
		return true;
	case ADDIU_PC:
		insn_set(insn, OP_CONSTANT, f->rx, NO_REG,
			 (int32_t)((f->address & ~3u) + immediate(f, 8, 4)));
		return true;
	case B:
		branch(f, insn, 11, ALWAYS);
		return true;
	case BEQZ:
	case BNEZ:
		branch(f, insn, 8, IF_OTHER);
		return true;
	case SHIFT:
		return decode_shift(f, insn);
	case ADDIU_RRI:
		insn_set(insn, OP_ADD, f->ry, f->rx, rri_immediate(f));
		return !(f->half & 0x10);
	case ADDIU:
		insn_set(insn, OP_ADD, f->rx, f->rx, signed_immediate(f, 8, 1));
		return true;
	case SLTIU:
		/* The cases of a switch go up to one less. */
		insn_set(insn, OP_COMPARE, NO_REG, f->rx,
			 immediate(f, 8, 1) - 1);
		/* fall through */
	case SLTI:
	case CMPI:
		insn->clobbers = REG_BIT(MIPS_T8);
		return true;
	case I8:
		return decode_i8(f, insn);
	case LI:
		insn_set(insn, OP_CONSTANT, f->rx, NO_REG,
			 (uint16_t)immediate(f, 8, 1));
		return true;
	case LB:
	case LH:
	case LBU:
	case LHU:
		insn_load(insn, NO_REG, f->rx, 0, 0);
		insn->clobbers = REG_BIT(f->ry);
		return true;
	case LW_SP:
		insn_load(insn, f->rx, MIPS_SP, immediate(f, 8, 4), 4);
		return true;
	case LW:
		insn_load(insn, f->ry, f->rx, immediate(f, 5, 4), 4);
		return true;
	case LW_PC:
		load_literal(f, insn);
		return true;
	case SB:
	case SH:
		insn_store(insn, NO_REG, f->rx,
			   immediate(f, 5, 1 + (major == SH)),
			   1 + (major == SH));
		return true;
	case SW_SP:
		insn_store(insn, f->rx, MIPS_SP, immediate(f, 8, 4), 4);
		return true;
	case SW:
		insn_store(insn, f->ry, f->rx, immediate(f, 5, 4), 4);
		return true;
	case RRR:
		return decode_add(f, insn) && !f->extend;
	case RR:
		return decode_rr(f, insn) && !f->extend;
	default:
		return false;
	}
}

/* An EXTEND leaves bits of the immediate unused, which MIPS16e2 gives a use. */
static bool has_unused_bits(const struct fields *f)
{
	const uint32_t has_ry = 1u << SHIFT | 1u << ADDIU_RRI | 1u << LB |
				1u << LH | 1u << LW | 1u << LBU | 1u << LHU |
				1u << SB | 1u << SH | 1u << SW;

	return f->extend && (f->half & 0xe0) &&
	       !(has_ry >> (f->half >> 11) & 1) &&
	       f->half >> 8 != (I8 << 3 | SAVE_RESTORE);
}

static bool add_delay_slot(struct fields *f, struct insn *insn)
{
	const struct insn jump = *insn;

	insn->flow = FLOW_NEXT;
	if (!fetch(f, f->address + jump.size) || !decode_simple(f, insn) ||
	    insn->flow != FLOW_NEXT)
		return false;
	insn->flow = jump.flow;
	insn->target = jump.target;
	insn->literal_size = 0;
	insn->padding = false;
	insn->has_delay_slot = true;
	insn->size += 2;
	return true;
}

/* GCC's switch ends in "lh or lw x,0(x); addu y,y,x; jr y", then its table. */
static void find_table(const struct fields *jump, struct insn *insn)
{
	struct fields load = *jump, add = *jump, fill = *jump;
	uint32_t table = jump->address + insn->size;

	if (!fetch(&load, jump->address - 4) ||
	    !fetch(&add, jump->address - 2) || !fetch(&fill, table) ||
	    (load.half & 0xe81f) != 0x8800 || load.rx != load.ry ||
	    (add.half & 0xf803) != 0xe001 ||
	    reg_of(add.half >> 2) != insn->via ||
	    (add.rx != load.ry && add.ry != load.ry))
		return;
	if (table % 4 && (fill.half == NOP || !fill.half))
		table += 2;
	insn->flow = FLOW_OFFSET_TABLE;
	insn->target = table;
	insn->length = load.half >> 11 == LH ? 2 : 4;
}

static bool decode_jump_register(struct fields *f, struct insn *insn)
{
	bool is_compact = f->half & 0x80, links = f->half & 0x40;
	bool through_ra = f->half & 0x20;

	if (through_ra && (links || (f->half & 0x700)))
		return false;
	insn->via = through_ra ? MIPS_RA : f->rx;
	insn->flow = through_ra ? FLOW_RETURN :
		     links	? FLOW_INDIRECT_CALL :
				  FLOW_INDIRECT_JUMP;
	if (!is_compact && !add_delay_slot(f, insn))
		return false;
	if (insn->flow == FLOW_INDIRECT_JUMP && insn->op == OP_NONE)
		find_table(f, insn);
	return true;
}

static bool decode_jal(struct fields *f, struct insn *insn)
{
	uint32_t high = (f->half & 0x1f) << 5 | (f->half >> 5 & 0x1f);
	bool keeps_mode = !(f->half & 0x400);

	if (!fetch(f, f->address + 2))
		return false;
	insn->size = 4;
	insn->flow = FLOW_CALL;
	insn->target = ((f->address + 4) & 0xf0000000) | high << 18 |
		       f->half << 2 | keeps_mode;
	return add_delay_slot(f, insn);
}

static bool decode(struct fields *f, struct insn *insn)
{
	if (!fetch(f, f->address))
		return false;
	if (f->half >> 11 == JAL)
		return decode_jal(f, insn);
	if ((f->half & 0xf81f) == RR << 11)
		return decode_jump_register(f, insn);
	if (f->half >> 11 == EXTEND) {
		f->extend = f->half;
		insn->size = 4;
		if (!fetch(f, f->address + 2) || has_unused_bits(f))
			return false;
	}
	return decode_simple(f, insn);
}

/* li v0,%hi(_gp_disp); addiu v1,pc,%lo(_gp_disp), both extended. */
bool mips16_sets_gp(struct code_reader *code, uint32_t address)
{
	static const uint16_t masks[] = { 0xf800, 0xffe0, 0xf800, 0xffe0 };
	static const uint16_t values[] = { 0xf000, 0x6a00, 0xf000, 0x0b00 };
	uint32_t half;

	for (size_t i = 0; i < ARRAY_SIZE(masks); i++)
		if (!code_reader_number(code, address + 2 * i, 2, &half) ||
		    (half & masks[i]) != values[i])
			return false;
	return true;
}

bool mips16_saves(struct code_reader *code, uint32_t address)
{
	struct fields f = { .code = code };

	if (!fetch(&f, address) ||
	    (f.half >> 11 == EXTEND && !fetch(&f, address + 2)))
		return false;
	return (f.half & 0xff80) == 0x6480;
}

void mips16_decode(struct code_reader *code, uint32_t address,
		   struct insn *insn)
{
	struct fields f = { .code = code, .address = address & ~1u };
	const struct insn blank = *insn;

	insn->size = 2;
	insn->flow = FLOW_NEXT;
	if (!decode(&f, insn)) {
		*insn = blank;
		insn->size = 2;
	}
	insn->starts_function = f.extend && insn->dst == MIPS_V0 &&
				insn->op == OP_CONSTANT && !(f.address % 4) &&
				mips16_sets_gp(code, f.address);
}
