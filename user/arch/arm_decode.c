// SPDX-License-Identifier: GPL-2.0-or-later
/* What ARM and Thumb instructions do, seen together with their neighbours. */
#include "arch/arm_encodings.h"
#include "arch/pattern.h"

#define MIN_FAR_JUMP 1024
#define MAX_FAR_JUMP (128 << 10)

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

static void set_table(enum flow flow, uint32_t table, uint8_t entry_size,
		      struct insn *insn)
{
	insn->flow = flow;
	insn->target = table;
	insn->length = entry_size;
}

/*
 * GCC's long switch in Thumb-2, whose rN can be lr. The table comes next.
 *
 *	ldr.w	rM, [rN, rI, lsl #2]
 *	add	rN, rM
 *	bx	rN
 */
static void find_offset_table(struct code_reader *code, uint32_t address,
			      struct insn *insn)
{
	uint32_t load, add;

	if (!code_reader_number(code, address - 2, 2, &add) ||
	    (add & 0xff87) !=
		    (0x4400u | (insn->via & 8) << 4 | (insn->via & 7)))
		return;
	insn->flow = FLOW_INDIRECT_JUMP;
	if (code_reader_number(code, address - 6, 4, &load) &&
	    (load & 0x0ff0ffff) == (0x0020f850u | insn->via))
		set_table(FLOW_OFFSET_TABLE, (address + 4) & ~3u, 4, insn);
}

/*
 * The same in code that is not position-independent.
 *
 *	adr	rN, table
 *	ldr.w	pc, [rN, rI, lsl #2]
 */
static void find_address_table(struct code_reader *code, uint32_t address,
			       struct insn *insn)
{
	uint32_t load, adr, base;

	if (!code_reader_number(code, address, 4, &load) ||
	    (load & 0xfff0fff0) != 0xf020f850 ||
	    !code_reader_number(code, address - 4, 4, &adr))
		return;
	base = load & 15;
	if ((base < 8 && (adr >> 16 & ~3u) == (0xa000 | base << 8)) ||
	    (adr & 0xfff0ffff) == (0xf20f | base << 24))
		set_table(FLOW_ADDRESS_TABLE, (address + 6) & ~3u, 4, insn);
}

/*
 * Thumb-1 has no long b and no tbb. It uses bl for both, the second time to
 * one of __gnu_thumb1_case_*, with the table next.
 */
static void look_at_callee(struct code_reader *code, uint32_t address,
			   struct insn *insn)
{
	static const struct {
		const char *hex;
		uint8_t entry_size;
		bool is_signed;
	} helpers[] = {
		{ "02b4714649084900095c", 1 },
		{ "02b47146490849000956", 1, true },
		{ "03b47146490840004900095a", 2 },
		{ "03b47146490840004900095e", 2, true },
		{ "03b471460231890880008900", 4 },
	};
	uint8_t bytes[12] = { 0 };
	size_t size =
		code_reader_read(code, insn->target - 1, bytes, sizeof(bytes));
	uint32_t distance = MIN(insn->target - address, address - insn->target);

	/* Its b reaches 2 KiB, which GCC does not use to the full. */
	insn->may_be_jump = bytes[1] >> 1 != 0x5a /* push */ &&
			    distance >= MIN_FAR_JUMP && distance < MAX_FAR_JUMP;
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		if (!pattern_matches(bytes, size, helpers[i].hex))
			continue;
		insn->imm = (int32_t)insn->target;
		insn->clobbers = REG_BIT(LR);
		insn->table_is_signed = helpers[i].is_signed;
		if (helpers[i].entry_size == 4)
			set_table(FLOW_OFFSET_TABLE, (address + 6) & ~3u, 4,
				  insn);
		else
			set_table(FLOW_TABLE, address + 4,
				  helpers[i].entry_size, insn);
	}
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
	if (!thumb && insn->op == OP_ADD_REG && insn->dst == PC &&
	    insn->src == PC)
		set_table(FLOW_BRANCH_TABLE, address + 8, 4, insn);
	if (!thumb && insn->flow == FLOW_INDIRECT_JUMP)
		join_old_call(code, address, insn);
	if (thumb && insn->via < PC && !insn_is_call(insn))
		find_offset_table(code, address - 1, insn);
	if (thumb && insn->via == PC && insn->flow == FLOW_INDIRECT_JUMP)
		find_address_table(code, address - 1, insn);
	if (thumb && insn->flow == FLOW_CALL && (insn->target & 1))
		look_at_callee(code, address - 1, insn);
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
	.has_mode_bit = true,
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
	.looks_like_wide = looks_like_arm,
	.looks_like_prologue = looks_like_push,
};
