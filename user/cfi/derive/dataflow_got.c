// SPDX-License-Identifier: GPL-2.0-or-later
/* Works out where the calls of MIPS, which go through registers, lead. */
#include "cfi/derive/dataflow.h"

/* A local slot holds a function's address, or the nearest multiple of this. */
#define GOT_PAGE_BYTES 0x10000

static void resolve_call(struct cursor *at, const struct mips_got *got)
{
	struct insn *insn = &at->insn;
	uint32_t value = at->constants.value[insn->via], start, end;

	if (mips_got_holds(got, value)) {
		insn->target = value;
	} else if (insn->flow == FLOW_INDIRECT_CALL && value % GOT_PAGE_BYTES &&
		   (value % 4 == 0 ||
		    (value % 4 == 1 && at->arch->has_mode_bit)) &&
		   code_reader_next_run(at->pass->cfg->program->code, value,
					&start, &end) &&
		   start <= value) {
		insn->flow = FLOW_CALL;
		insn->target = value;
		if (at->pass->probe)
			vec_push(&at->pass->callees, value);
	}
}

/* MIPS16e has no gp to load through, so there the offset has to tell. */
static bool loads_from_got(const struct cursor *at, const struct mips_got *got)
{
	const struct insn *insn = &at->insn;

	if (insn->op != OP_LOAD || insn->reg == NO_REG ||
	    !mips_got_holds(got, got->gp + insn->imm))
		return false;
	return insn->src == at->arch->gp ||
	       ((at->path.address & 1) &&
		!(at->constants.known & REG_BIT(insn->src)) &&
		frame_pointer(at->arch, &at->frame, insn->src) == NOWHERE);
}

void dataflow_resolve_got(struct cursor *at)
{
	struct entry_points *points = at->pass->cfg->program->entry_points;
	const struct mips_got *got = entry_points_mips_got(points);
	struct insn *insn = &at->insn;

	if (at->constants.known & REG_BIT(insn->via))
		resolve_call(at, got);
	if (loads_from_got(at, got))
		insn_set(insn, OP_CONSTANT, insn->reg, NO_REG,
			 (int32_t)entry_points_got_value(points,
							 got->gp + insn->imm));
}
