// SPDX-License-Identifier: GPL-2.0-or-later
/* What x86-64 and i386 instructions do, seen together with their neighbours. */
#include "arch/pattern.h"
#include "arch/x86_effects.h"
#include "arch/x86_registers.h"

static bool code_matches(struct code_reader *code, uint32_t address,
			 const char *hex)
{
	uint8_t bytes[18];

	return pattern_matches(
		bytes, code_reader_read(code, address, bytes, sizeof(bytes)),
		hex);
}

/*
 * A retpoline calls over a loop that traps speculation, only to overwrite or
 * drop the address that the call pushed.
 */
#define RETPOLINE_LOOP "f3900faee8ebf9"
#define RETPOLINE_LOOP_BYTES 7

/* A pop, or an addition to the top of the stack. No function starts so. */
static bool takes_own_address(struct code_reader *code, uint32_t address)
{
	uint32_t start;

	return code_reader_number(code, address, 3, &start) &&
	       ((start & 0xf8) == 0x58 || start == 0x240481);
}

/* Some calls only push their address, or fetch it for a reference to data. */
static void see_through_call(const struct x86_translation *t,
			     struct code_reader *code)
{
	struct insn *insn = t->insn;
	uint32_t thunk;

	if (insn->target == t->next ?
		    takes_own_address(code, t->next) :
		    code_matches(code, t->next, RETPOLINE_LOOP)) {
		insn->flow = insn->target == t->next ? FLOW_NEXT : FLOW_JUMP;
		x86_push(t, NO_REG, 1);
	} else if (t->word == 4 &&
		   code_reader_number(code, insn->target, 4, &thunk) &&
		   (thunk & 0xffffc7ff) == 0xc324048b) {
		/* mov (%esp),REG; ret */
		insn->flow = FLOW_NEXT;
		insn_set(insn, OP_CONSTANT, thunk >> 11 & 7, NO_REG, t->next);
	}
}

/* -mfunction-return=thunk makes each return a jump to one such retpoline. */
static bool is_return_thunk(uint8_t word, struct code_reader *code,
			    uint32_t address)
{
	return code_matches(code, address,
			    word == 8 ?
				    "e807000000" RETPOLINE_LOOP "488d642408c3" :
				    "e807000000" RETPOLINE_LOOP "8d642404c3");
}

static void decode(uint8_t word, struct code_reader *code, uint32_t address,
		   struct insn *insn)
{
	uint8_t bytes[X86_READ_AHEAD] = { 0 };
	size_t size = code_reader_read(code, address, bytes, X86_MAX_LENGTH);
	struct x86_translation t = { .word = word, .insn = insn };

	/* Zeros are the linker's fill, which no compiler means as an addition. */
	insn->padding = size && !bytes[0] && !bytes[1];
	/* The last of them would read as the start of an instruction. */
	if (insn->padding && bytes[2])
		insn->size = 2;
	if (insn->padding || !x86_split(bytes, size, word == 8, &t.from))
		return;
	t.next = address + t.from.length;
	x86_translate(&t);
	if (insn->flow == FLOW_CALL)
		see_through_call(&t, code);
	/* The store before a retpoline's return has a REX in 64-bit code. */
	if (insn->flow == FLOW_RETURN &&
	    code_matches(code, address - RETPOLINE_LOOP_BYTES - 3 - (word == 8),
			 RETPOLINE_LOOP))
		insn->flow = FLOW_INDIRECT_JUMP;
	if (bytes[0] == 0xe9 && is_return_thunk(word, code, insn->target))
		x86_return(&t, 0);
	/* call *%gs:0x10, which leads to the vDSO. */
	if (word == 4 && pattern_matches(bytes, size, "65ff1510000000"))
		x86_system_call(&t);
}

static void decode_64(struct code_reader *code, uint32_t address,
		      struct insn *insn)
{
	decode(8, code, address, insn);
}

static void decode_32(struct code_reader *code, uint32_t address,
		      struct insn *insn)
{
	decode(4, code, address, insn);
}

const struct insn_decoder x86_64_decoder = {
	.word_size = 8,
	.code_align = 1,
	.call_pushes = true,
	.sp = RSP,
	.ra = RIP,
	.frame_pointers = { RBP, NO_REG },
	.preserved = { RIP, RBP, RBX, 12, 13, 14, 15 },
	.nr_preserved = 7,
	.syscall_reg = RAX,
	.clone_stack_reg = RSI,
	.nr_clone = 56,
	.nr_exit = 60,
	.nr_sigreturn = 15,
	.nr_rt_sigreturn = 15,
	.decode = decode_64,
};

const struct insn_decoder x86_32_decoder = {
	.word_size = 4,
	.code_align = 1,
	.call_pushes = true,
	.callee_may_pop = true,
	.sp = ESP,
	.ra = EIP,
	.frame_pointers = { EBP, NO_REG },
	.preserved = { EIP, EBP, EBX, ESI, EDI },
	.nr_preserved = 5,
	.syscall_reg = EAX,
	.clone_stack_reg = ECX,
	.nr_clone = 120,
	.nr_exit = 1,
	.nr_sigreturn = 119,
	.nr_rt_sigreturn = 173,
	.decode = decode_32,
};
