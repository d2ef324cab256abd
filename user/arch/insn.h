/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that the analysis knows of an architecture: its calling convention, and
 * what an instruction does to control and to the general registers.
 */
#ifndef EHPROF_ARCH_INSN_H
#define EHPROF_ARCH_INSN_H

#include "elf/code_reader.h"

/* Registers go by DWARF number. */
#define NO_REG 0xff
#define REG_BIT(reg) ((reg) < 32 ? 1u << ((reg)&31) : 0)
#define MAX_PRESERVED 13

enum flow {
	FLOW_INVALID,
	FLOW_NEXT,
	FLOW_JUMP, /* to @target */
	FLOW_CALL, /* of @target */
	FLOW_INDIRECT_JUMP, /* through @via, or the word at @target, or neither */
	FLOW_INDIRECT_CALL,
	FLOW_RETURN, /* through @via; on i386 it pops @target more bytes */
	FLOW_TABLE, /* a Thumb table of @length-byte entries lies at @target */
	FLOW_OFFSET_TABLE, /* likewise for MIPS16e, with signed byte offsets */
	FLOW_ADDRESS_TABLE, /* likewise, with the addresses of Thumb code */
	FLOW_BRANCH_TABLE, /* into the ARM code at @target, often a row of jumps */
	FLOW_MILLICODE_CALL, /* of @target, which builds the caller's frame */
	FLOW_IF_THEN, /* @imm is Thumb's IT state */
	FLOW_SYSCALL,
	FLOW_TRAP,
};

enum op {
	OP_NONE,
	OP_CONSTANT, /* dst = imm */
	OP_INSERT, /* dst = (dst & ~target) | imm */
	OP_OR, /* dst = src | imm */
	OP_SHIFT_LEFT, /* dst = src << imm */
	OP_ADD, /* dst = src + imm */
	OP_ADD_REG, /* dst = src + reg */
	OP_SUB_REG, /* dst = src - reg */
	OP_COMPARE, /* src with reg, or with imm */
	/*
	 * Each moves @length bytes at src + imm: first whole registers, @reg and
	 * @reg2 or those in @list. Then dst = src + adjust.
	 */
	OP_LOAD,
	OP_STORE,
};

/* Beyond these, ARM's condition codes go on in order, each plus one. */
enum condition {
	ALWAYS,
	IF_EQUAL,
	IF_NOT_EQUAL,
	IF_OTHER
};

struct insn {
	uint8_t size, flow, op, condition;
	uint8_t dst, src, reg, reg2, via;
	bool padding : 1; /* what assemblers put between functions */
	bool starts_function : 1; /* beyond doubt */
	/* @op is that of a delay slot: it runs first, whatever the @condition. */
	bool has_delay_slot : 1;
	bool list_is_high : 1; /* @list counts from register 16 */
	bool may_be_jump : 1; /* a call, which is how Thumb-1 jumps far */
	bool table_is_signed : 1;
	bool target_in_got : 1; /* @target counts from DT_PLTGOT */
	bool pushes_word_below : 1; /* the address in @via */
	uint8_t literal_size; /* of the constant that it reads at @target */
	uint8_t length;
	int16_t adjust;
	uint16_t list;
	int32_t imm;
	uint32_t target;
	uint32_t clobbers; /* written, whether by @op or not */
};

/* The calling convention and the decoder, from which rules are derived. */
struct insn_decoder {
	uint8_t word_size;
	uint8_t code_align;
	uint8_t function_align; /* if it is more than that */
	bool has_mode_bit; /* bit 0 of an address means Thumb or MIPS16e */
	/* A call pushes its return address, from a stack aligned to 16 bytes. */
	bool call_pushes;
	bool callee_may_pop; /* and then that alignment is optional */
	bool has_stale_start_link; /* see cfi/derive/musl_start.c */
	uint8_t sp, ra, frame_pointers[2];
	/* The return address's column, then what a callee must preserve. */
	uint8_t preserved[MAX_PRESERVED];
	uint8_t nr_preserved;
	/* Each of these four is 0 where there is none. */
	uint8_t epilogue_temp; /* holds the size of a large frame */
	uint8_t gp; /* points into a GOT like that of MIPS */
	uint8_t resolver_link; /* holds the return address for lazy binding */
	uint8_t millicode_link;
	uint8_t syscall_reg, clone_stack_reg;
	uint16_t first_syscall;
	uint16_t nr_clone, nr_exit, nr_sigreturn, nr_rt_sigreturn;
	/* Fills in an @insn that has no flow, no operation and no registers. */
	void (*decode)(struct code_reader *code, uint32_t address,
		       struct insn *insn);
	/* Optional: @address, in its mode, if a function surely starts there. */
	uint32_t (*function_at)(struct code_reader *code, uint32_t address);
	/* With a mode bit: whether bytes look like ARM or MIPS32, or a prologue. */
	bool (*looks_like_wide)(struct code_reader *code, uint32_t address);
	bool (*looks_like_prologue)(struct code_reader *code, uint32_t address);
};

/* Where the instruction at @address has its bytes. */
static inline uint32_t insn_bytes_at(const struct insn_decoder *arch,
				     uint32_t address)
{
	return address & ~(uint32_t)arch->has_mode_bit;
}

/* What a decoder starts from. */
static inline struct insn insn_blank(void)
{
	return (struct insn){ .size = 1,
			      .dst = NO_REG,
			      .src = NO_REG,
			      .reg = NO_REG,
			      .reg2 = NO_REG,
			      .via = NO_REG };
}

static inline bool insn_is_call(const struct insn *insn)
{
	return insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL;
}

/*
 * Whether the frame at @insn is likely to be the one at a landing pad. On i386
 * a call has its arguments pushed, and a branch mostly has none.
 */
static inline bool insn_shows_body_frame(const struct insn_decoder *arch,
					 const struct insn *insn)
{
	return arch->callee_may_pop ? insn->condition != ALWAYS :
				      insn_is_call(insn);
}

static inline void insn_set(struct insn *insn, enum op op, uint8_t dst,
			    uint8_t src, int64_t imm)
{
	insn->op = op;
	insn->dst = dst;
	insn->src = src;
	insn->imm = (int32_t)imm;
	insn->clobbers |= REG_BIT(dst);
}

/* For MIPS and RISC-V, whose register 0 reads as zero and so gives a constant. */
static inline void insn_add_immediate(struct insn *insn, uint8_t dst,
				      uint8_t src, int32_t imm)
{
	if (src == 0)
		insn_set(insn, OP_CONSTANT, dst, NO_REG, imm);
	else
		insn_set(insn, OP_ADD, dst, src, imm);
}

/* @reg is NO_REG for anything but a whole general register. */
static inline void insn_store(struct insn *insn, uint8_t reg, uint8_t base,
			      int32_t offset, uint8_t length)
{
	insn_set(insn, OP_STORE, NO_REG, base, offset);
	insn->reg = reg;
	insn->length = length;
}

static inline void insn_load(struct insn *insn, uint8_t reg, uint8_t base,
			     int32_t offset, uint8_t length)
{
	insn_store(insn, reg, base, offset, length);
	insn->op = OP_LOAD;
	insn->clobbers |= REG_BIT(reg);
}

/* On MIPS and RISC-V, what is written to register 0 is lost. */
static inline void insn_ignore_zero_register(struct insn *insn)
{
	insn->clobbers &= ~REG_BIT(0);
	if (!insn->dst || (insn->op == OP_LOAD && !insn->reg)) {
		insn->op = OP_NONE;
		insn->dst = insn->src = insn->reg = NO_REG;
	}
}

/* What is left of @insn once its delay slot has run. */
static inline struct insn insn_without_slot(const struct insn *insn)
{
	return (struct insn){ .size = insn->size,
			      .flow = insn->flow,
			      .condition = insn->condition,
			      .dst = NO_REG,
			      .src = NO_REG,
			      .reg = NO_REG,
			      .reg2 = NO_REG,
			      .via = insn->via,
			      .target = insn->target };
}

#endif
