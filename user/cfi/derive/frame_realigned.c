// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * How GCC aligns the stack on x86, as it does in nearly every main() for i386:
 *
 *	lea	4(%esp), %ecx
 *	and	$-16, %esp
 *	push	-4(%ecx)
 *	push	%ebp
 *	mov	%esp, %ebp
 *	push	%ecx
 *
 * From the copy of the return address on, offsets count from just above that
 * copy, and the caller's stack pointer is one more saved value.
 */
#include "cfi/derive/frame_state.h"

/* As at an entry, but only the registers in @intact hold the caller's values. */
static struct frame fresh_frame(const struct insn_decoder *arch,
				uint32_t intact)
{
	struct frame frame = frame_at_entry(arch);

	frame.intact = intact;
	return frame;
}

static void enter(const struct insn_decoder *arch, struct frame *frame,
		  const struct frame *before, uint8_t reg)
{
	if (before->base[BASE_SP] != NOWHERE || before->other_reg != reg ||
	    before->base[BASE_OTHER] || before->slot[0] != -arch->word_size)
		return;
	*frame = fresh_frame(arch, frame->intact);
	frame->caller_sp = CALLER_SP_NOT_SAVED;
	frame->copy_reg = reg;
	frame->copy_of = arch->sp;
}

void realigned_frame_step(const struct insn_decoder *arch, struct frame *frame,
			  const struct frame *before, const struct insn *insn)
{
	bool is_copy = before->copy_of == arch->sp;
	int32_t base = frame_pointer(arch, before, insn->src);
	int64_t offset = (int64_t)base + insn->imm;

	if (before->caller_sp == NOWHERE) {
		if (insn->pushes_word_below)
			enter(arch, frame, before, insn->via);
	} else if (insn->op == OP_ADD && insn->dst == arch->sp && is_copy &&
		   insn->src == before->copy_reg) {
		*frame = fresh_frame(arch, frame->intact);
		frame->base[BASE_SP] =
			(int8_t)insn->imm == insn->imm ? insn->imm : NOWHERE;
	} else if (frame->caller_sp == CALLER_SP_NOT_SAVED) {
		if (insn->op == OP_STORE && is_copy &&
		    insn->reg == before->copy_reg && base != NOWHERE &&
		    offset < 0 && offset > INT16_MIN)
			frame->caller_sp = (int32_t)offset;
	} else {
		if (insn->op == OP_LOAD && base != NOWHERE &&
		    offset == frame->caller_sp && insn->reg != NO_REG) {
			frame->copy_reg = insn->reg;
			frame->copy_of = arch->sp;
		}
		/* A signal may overwrite what has been popped. */
		if (frame->base[BASE_SP] > frame->caller_sp)
			frame->caller_sp = CALLER_SP_NOT_SAVED;
	}
}

void realigned_frame_simplify(const struct insn_decoder *arch,
			      struct frame *frame)
{
	uint8_t reg = frame->copy_of == arch->sp ? frame->copy_reg : NO_REG;

	if (frame->caller_sp != CALLER_SP_NOT_SAVED)
		return;
	*frame = fresh_frame(arch, frame->intact);
	frame->base[BASE_SP] = NOWHERE;
	frame->base[BASE_OTHER] = reg == NO_REG ? NOWHERE : 0;
	frame->other_reg = reg;
}
