// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Thumb-1 can push and pop only the low registers and lr, so r8 to r11 pass
 * through those, several at a time. A frame knows of one copy only; the others
 * are followed along the straight run of a prologue or an epilogue.
 */
#include "cfi/derive/frame_state.h"

#define FIRST_HIGH_REG 8

static bool is_high(const struct insn_decoder *arch, uint8_t reg)
{
	return reg >= FIRST_HIGH_REG && reg < arch->sp;
}

static void note_copy(struct constants *constants, uint8_t reg,
		      uint8_t original)
{
	constants->copies |= REG_BIT(reg);
	constants->copy_of[reg] = original;
}

static void move_list(const struct insn_decoder *arch, struct frame *frame,
		      const struct frame *before, struct constants *constants,
		      const struct insn *insn)
{
	int32_t offset = before->base[BASE_SP] + insn->imm;

	for (uint32_t list = insn->list; list; list &= list - 1) {
		uint8_t reg = __builtin_ctz(list);

		for (int i = 0; i < arch->nr_preserved; i++) {
			uint8_t original = arch->preserved[i];

			if (!is_high(arch, original))
				continue;
			if (insn->op == OP_LOAD && before->slot[i] == offset)
				note_copy(constants, reg, original);
			else if (insn->op == OP_STORE &&
				 (constants->copies & REG_BIT(reg)) &&
				 constants->copy_of[reg] == original &&
				 frame->slot[i] == NOWHERE)
				frame->slot[i] = offset;
		}
		offset += arch->word_size;
	}
}

void frame_follow_copies(const struct insn_decoder *arch, struct frame *frame,
			 const struct frame *before,
			 struct constants *constants, const struct insn *insn)
{
	uint32_t copies = constants->copies;

	constants->copies &= insn_is_call(insn) ? 0 : ~insn->clobbers;
	if (insn->size != 2 || insn->list_is_high)
		return;
	if (insn->list && insn->src == arch->sp &&
	    before->base[BASE_SP] != NOWHERE)
		move_list(arch, frame, before, constants, insn);
	if (insn->op != OP_ADD || insn->imm || insn->dst >= NR_COPIES)
		return;
	if (is_high(arch, insn->src) && (before->intact & REG_BIT(insn->src)))
		note_copy(constants, insn->dst, insn->src);
	else if ((copies & REG_BIT(insn->src)) &&
		 constants->copy_of[insn->src] == insn->dst)
		frame->intact |= REG_BIT(insn->dst);
}
