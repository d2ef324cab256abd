// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What an RV64GC instruction does to control and to the general registers, and
 * the calling convention. Extensions keep to the base formats, so most need no
 * mention.
 */
#include "arch/insn.h"

#include "ehprof/unwind/cursor.h"

#define BITS(word, high, low) \
	((word) >> (low) & ((1u << ((high) - (low) + 1)) - 1))
#define SIGNED(value, bits) ((int32_t)ehprof_extend_sign(value, bits))
#define RD(word) BITS(word, 11, 7)
#define FUNCT3(word) BITS(word, 14, 12)
#define RS1(word) BITS(word, 19, 15)
#define RS2(word) BITS(word, 24, 20)

#define NOP 0x00000013
#define ECALL 0x00000073
#define EBREAK 0x00100073
#define UNIMP 0xc0001073

enum riscv_register {
	ZERO = 0,
	RA = 1,
	SP = 2,
	T0 = 5,
	S0 = 8,
	A0 = 10,
	A1 = 11,
	A7 = 17,
};

enum opcode {
	LOAD = 0x03,
	LOAD_FP = 0x07,
	MISC_MEM = 0x0f,
	OP_IMM = 0x13,
	AUIPC = 0x17,
	OP_IMM_32 = 0x1b,
	STORE = 0x23,
	STORE_FP = 0x27,
	AMO = 0x2f,
	OP = 0x33,
	LUI = 0x37,
	OP_32 = 0x3b,
	MADD = 0x43,
	MSUB = 0x47,
	NMSUB = 0x4b,
	NMADD = 0x4f,
	OP_FP = 0x53,
	OP_V = 0x57,
	BRANCH = 0x63,
	JALR = 0x67,
	JAL = 0x6f,
	SYSTEM = 0x73,
	OP_VE = 0x77,
};

static void add_registers(struct insn *insn, enum op op, uint8_t dst,
			  uint8_t first, uint8_t second)
{
	bool swap = op == OP_ADD_REG && (second == SP || second == S0) &&
		    first != SP;

	insn_set(insn, op, dst, swap ? second : first, 0);
	insn->reg = swap ? first : second;
}

/* addiw keeps a constant true, but cuts an address short. */
static void add_word(struct insn *insn, uint8_t dst, uint8_t src, int32_t imm)
{
	insn->clobbers = REG_BIT(dst);
	if (src != SP && (imm || src == ZERO))
		insn_add_immediate(insn, dst, src, imm);
}

static void branch(struct insn *insn, uint32_t target, uint8_t first,
		   uint8_t second, enum condition condition)
{
	insn->flow = FLOW_JUMP;
	insn->target = target;
	insn->condition = condition;
	insn_set(insn, OP_COMPARE, NO_REG, first, 0);
	insn->reg = second;
}

static void jump(struct insn *insn, uint8_t link, uint32_t target)
{
	insn->flow = link == RA ? FLOW_CALL :
		     link == T0 ? FLOW_MILLICODE_CALL :
				  FLOW_JUMP;
	insn->target = target;
	insn->clobbers = REG_BIT(link);
}

/* A PLT's entry links t1, only to tell the header which entry it is. */
static void jump_register(struct insn *insn, uint8_t link, uint8_t via)
{
	bool returns = !link && (via == RA || via == T0);

	insn->flow = link == RA ? FLOW_INDIRECT_CALL :
		     returns	? FLOW_RETURN :
				  FLOW_INDIRECT_JUMP;
	insn->via = via;
	insn->clobbers = REG_BIT(link);
}

static void decode_jalr(struct code_reader *code, uint32_t address,
			uint32_t word, struct insn *insn)
{
	uint32_t before;

	if (code_reader_number(code, address - 4, 4, &before) &&
	    (before & 0xfff) == (RS1(word) << 7 | AUIPC))
		jump(insn, RD(word),
		     address - 4 + (before & ~0xfffu) + SIGNED(word >> 20, 12));
	else
		jump_register(insn, RD(word), RS1(word));
}

static void decode_arithmetic(uint32_t word, struct insn *insn)
{
	uint8_t rd = RD(word), rs1 = RS1(word);
	int32_t imm = SIGNED(word >> 20, 12);

	insn->clobbers = REG_BIT(rd);
	if ((word & 0x707f) == OP_IMM)
		insn_add_immediate(insn, rd, rs1, imm);
	else if ((word & 0x707f) == OP_IMM_32)
		add_word(insn, rd, rs1, imm);
	else if ((word & 0xfe00707f) == (0x1000 | OP_IMM))
		insn_set(insn, OP_SHIFT_LEFT, rd, rs1, imm);
	else if ((word & 0xbe00707f) == OP)
		add_registers(insn, word >> 30 ? OP_SUB_REG : OP_ADD_REG, rd,
			      rs1, RS2(word));
}

static void decode_store(uint32_t word, struct insn *insn)
{
	unsigned int width = FUNCT3(word);
	bool is_vector = (word & 0x7f) == STORE_FP && (!width || width > 4);
	bool is_sd = (word & 0x7f) == STORE && width == 3;

	if (!is_vector)
		insn_store(insn, is_sd ? RS2(word) : NO_REG, RS1(word),
			   SIGNED(word >> 25 << 5 | RD(word), 12), 1 << width);
}

static bool writes_integer(uint32_t word)
{
	/* Comparisons, conversions to integers, and fmv.x and fclass. */
	if ((word & 0x7f) == OP_FP)
		return word >> 27 == 0x14 || word >> 27 == 0x18 ||
		       word >> 27 == 0x1c;
	/* vsetvl, and vmv.x.s, vcpop and vfirst. */
	return FUNCT3(word) == 7 || (FUNCT3(word) == 2 && word >> 26 == 0x10);
}

static bool decode_wide(struct code_reader *code, uint32_t address,
			uint32_t word, struct insn *insn)
{
	uint8_t rd = RD(word);

	switch (word & 0x7f) {
	case LOAD:
		insn_load(insn, FUNCT3(word) == 3 ? rd : NO_REG, RS1(word),
			  SIGNED(word >> 20, 12), 8);
		insn->clobbers = REG_BIT(rd);
		return FUNCT3(word) != 7;
	case STORE:
	case STORE_FP:
		decode_store(word, insn);
		return (word & 0x7f) == STORE_FP || FUNCT3(word) < 4;
	case OP_IMM:
	case OP_IMM_32:
	case OP:
	case OP_32:
	case AMO:
		decode_arithmetic(word, insn);
		insn->padding = word == NOP;
		return true;
	case AUIPC:
	case LUI:
		insn_set(insn, OP_CONSTANT, rd, NO_REG,
			 (int32_t)((word & ~0xfffu) +
				   ((word & 0x7f) == AUIPC ? address : 0)));
		return true;
	case OP_FP:
	case OP_V:
		insn->clobbers = writes_integer(word) ? REG_BIT(rd) : 0;
		return true;
	case BRANCH:
		branch(insn,
		       address + SIGNED(BITS(word, 31, 31) << 12 |
						BITS(word, 7, 7) << 11 |
						BITS(word, 30, 25) << 5 |
						BITS(word, 11, 8) << 1,
					13),
		       RS1(word), RS2(word),
		       FUNCT3(word) == 1 ? IF_NOT_EQUAL : IF_OTHER);
		return FUNCT3(word) >> 1 != 1;
	case JAL:
		jump(insn, rd,
		     address + SIGNED(BITS(word, 31, 31) << 20 |
					      BITS(word, 19, 12) << 12 |
					      BITS(word, 20, 20) << 11 |
					      BITS(word, 30, 21) << 1,
				      21));
		return true;
	case JALR:
		decode_jalr(code, address, word, insn);
		return !FUNCT3(word);
	case SYSTEM:
		insn->clobbers = REG_BIT(word == ECALL ? A0 : rd);
		if (word == ECALL)
			insn->flow = FLOW_SYSCALL;
		if (word == EBREAK || word == UNIMP)
			insn->flow = FLOW_TRAP;
		return true;
	case LOAD_FP:
	case MISC_MEM:
	case MADD:
	case MSUB:
	case NMSUB:
	case NMADD:
	case OP_VE:
		return true;
	default:
		return false;
	}
}

/* Loads and stores, and addresses in the frame. */
static bool decode_quadrant_0(uint32_t half, struct insn *insn)
{
	uint8_t reg = 8 + BITS(half, 4, 2), base = 8 + BITS(half, 9, 7);
	int32_t offset = BITS(half, 6, 5) << 6 | BITS(half, 12, 10) << 3;

	switch (half >> 13) {
	case 0: /* c.addi4spn */
		offset = BITS(half, 10, 7) << 6 | BITS(half, 12, 11) << 4 |
			 BITS(half, 5, 5) << 3 | BITS(half, 6, 6) << 2;
		insn_add_immediate(insn, reg, SP, offset);
		return offset;
	case 1: /* c.fld */
		return true;
	case 2: /* c.lw */
	case 3: /* c.ld */
		insn_load(insn, half >> 13 == 3 ? reg : NO_REG, base, offset,
			  8);
		insn->clobbers = REG_BIT(reg);
		return true;
	case 4: /* Zcb's bytes and halfwords */
		insn->clobbers = half & 0x800 ? 0 : REG_BIT(reg);
		return !(half & 0x1000);
	case 6: /* c.sw, whose offset matters only to the word */
		insn_store(insn, NO_REG, base, offset & 0x7f, 4);
		return true;
	default: /* c.fsd, c.sd */
		insn_store(insn, half >> 13 == 7 ? reg : NO_REG, base, offset,
			   8);
		return true;
	}
}

static int32_t compressed_jump_offset(uint32_t half)
{
	return SIGNED(BITS(half, 12, 12) << 11 | BITS(half, 8, 8) << 10 |
			      BITS(half, 10, 9) << 8 | BITS(half, 6, 6) << 7 |
			      BITS(half, 7, 7) << 6 | BITS(half, 2, 2) << 5 |
			      BITS(half, 11, 11) << 4 | BITS(half, 5, 3) << 1,
		      12);
}

static int32_t compressed_branch_offset(uint32_t half)
{
	return SIGNED(BITS(half, 12, 12) << 8 | BITS(half, 6, 5) << 6 |
			      BITS(half, 2, 2) << 5 | BITS(half, 11, 10) << 3 |
			      BITS(half, 4, 3) << 1,
		      9);
}

static int32_t stack_adjustment(uint32_t half)
{
	return SIGNED(BITS(half, 12, 12) << 9 | BITS(half, 4, 3) << 7 |
			      BITS(half, 5, 5) << 6 | BITS(half, 2, 2) << 5 |
			      BITS(half, 6, 6) << 4,
		      10);
}

/* Immediates, arithmetic and branches. */
static bool decode_quadrant_1(uint32_t address, uint32_t half,
			      struct insn *insn)
{
	int32_t imm = SIGNED(BITS(half, 12, 12) << 5 | BITS(half, 6, 2), 6);
	uint8_t rd = RD(half), narrow = 8 + (rd & 7);

	switch (half >> 13) {
	case 0: /* c.addi */
		insn_add_immediate(insn, rd, rd, imm);
		insn->padding = !rd && !imm;
		return true;
	case 1: /* c.addiw */
		add_word(insn, rd, rd, imm);
		return rd;
	case 2: /* c.li */
		insn_add_immediate(insn, rd, ZERO, imm);
		return true;
	case 3: /* c.addi16sp, c.lui */
		if (rd == SP)
			insn_add_immediate(insn, SP, SP,
					   stack_adjustment(half));
		else if (imm)
			insn_add_immediate(insn, rd, ZERO, imm * 4096);
		/* With none it is Zcmop's, such as a push on the shadow stack. */
		return imm || (rd < 16 && rd % 2);
	case 4:
		insn->clobbers = REG_BIT(narrow);
		if ((half & 0x1c60) == 0x0c00)
			add_registers(insn, OP_SUB_REG, narrow, narrow,
				      8 + BITS(half, 4, 2));
		return true;
	case 5: /* c.j */
		jump(insn, ZERO, address + compressed_jump_offset(half));
		return true;
	default: /* c.beqz, c.bnez */
		branch(insn, address + compressed_branch_offset(half), narrow,
		       ZERO, IF_OTHER);
		return true;
	}
}

static bool decode_move_or_jump(uint32_t half, struct insn *insn)
{
	uint8_t rd = RD(half), source = BITS(half, 6, 2);
	bool adds_or_links = half & 0x1000;

	if (source && adds_or_links)
		add_registers(insn, OP_ADD_REG, rd, rd, source);
	else if (source)
		insn_add_immediate(insn, rd, source, 0);
	else if (rd)
		jump_register(insn, adds_or_links ? RA : ZERO, rd);
	else
		insn->flow = FLOW_TRAP;
	return source || rd || adds_or_links;
}

/* The stack's own loads and stores, moves and jumps. */
static bool decode_quadrant_2(uint32_t half, struct insn *insn)
{
	uint8_t rd = RD(half), low = BITS(half, 6, 2);

	switch (half >> 13) {
	case 0: /* c.slli */
		insn->clobbers = REG_BIT(rd);
		if (!(half & 0x1000))
			insn_set(insn, OP_SHIFT_LEFT, rd, rd, low);
		return true;
	case 1: /* c.fldsp */
		return true;
	case 2: /* c.lwsp */
		insn->clobbers = REG_BIT(rd);
		return rd;
	case 3: /* c.ldsp */
		insn_load(insn, rd, SP,
			  BITS(half, 4, 2) << 6 | BITS(half, 12, 12) << 5 |
				  BITS(half, 6, 5) << 3,
			  8);
		return rd;
	case 4:
		return decode_move_or_jump(half, insn);
	case 6: /* c.swsp */
		insn_store(insn, NO_REG, SP,
			   BITS(half, 8, 7) << 6 | BITS(half, 12, 9) << 2, 4);
		return true;
	default: /* c.fsdsp, c.sdsp */
		insn_store(insn, half >> 13 == 7 ? low : NO_REG, SP,
			   BITS(half, 9, 7) << 6 | BITS(half, 12, 10) << 3, 8);
		return true;
	}
}

static bool decode_any(struct code_reader *code, uint32_t address,
		       struct insn *insn)
{
	uint32_t bits;

	if (address % 2 || !code_reader_number(code, address, 2, &bits))
		return false;
	if (!bits) {
		insn->flow = FLOW_TRAP;
		insn->padding = true;
		return true;
	}
	if (bits % 4 == 0)
		return decode_quadrant_0(bits, insn);
	if (bits % 4 == 1)
		return decode_quadrant_1(address, bits, insn);
	if (bits % 4 == 2)
		return decode_quadrant_2(bits, insn);
	insn->size = 4;
	return code_reader_number(code, address, 4, &bits) &&
	       decode_wide(code, address, bits, insn);
}

static void riscv_decode(struct code_reader *code, uint32_t address,
			 struct insn *insn)
{
	const struct insn blank = *insn;

	insn->size = 2;
	insn->flow = FLOW_NEXT;
	if (decode_any(code, address, insn)) {
		insn_ignore_zero_register(insn);
	} else {
		*insn = blank;
		insn->size = 2;
	}
}

const struct insn_decoder riscv64_decoder = {
	.word_size = 8,
	.code_align = 2,
	.has_stale_start_link = true,
	.sp = SP,
	.ra = RA,
	.frame_pointers = { S0, NO_REG },
	.preserved = { RA, S0, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27 },
	.nr_preserved = 13,
	.epilogue_temp = T0,
	.millicode_link = T0,
	.syscall_reg = A7,
	.clone_stack_reg = A1,
	.nr_clone = 220,
	.nr_exit = 93,
	.nr_sigreturn = 139,
	.nr_rt_sigreturn = 139,
	.decode = riscv_decode,
};
