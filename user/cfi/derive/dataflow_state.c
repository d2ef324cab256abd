// SPDX-License-Identifier: GPL-2.0-or-later
/* What a dataflow pass has found so far, and the paths that it has left. */
#include "cfi/derive/dataflow.h"

#define MAX_CONTRADICTIONS 256

struct mark *dataflow_change(struct dataflow *pass, node_id id)
{
	struct mark *mark = dataflow_mark(pass, id);

	vec_push(&pass->undo, (struct undo){ id, *mark });
	return mark;
}

void dataflow_undo(struct dataflow *pass)
{
	while (pass->undo.count) {
		const struct undo *undo = &pass->undo.items[--pass->undo.count];

		*dataflow_mark(pass, undo->node) = undo->mark;
	}
}

void dataflow_add_contradiction(struct dataflow *pass,
				struct contradiction contradiction)
{
	/* On i386, only a return can show that the stack need not be aligned. */
	enum contradiction_kind least =
		pass->cfg->program->arch->callee_may_pop ? LOST_RETURN_ADDRESS :
							   MISALIGNED_CALL;

	pass->is_void |= pass->is_guess && !contradiction.call &&
			 contradiction.kind >= least &&
			 contradiction.kind <= UNBALANCED_STACK;
	if (pass->contradictions.count < MAX_CONTRADICTIONS ||
	    contradiction.kind != ODD_CODE)
		vec_push(&pass->contradictions, contradiction);
}

void dataflow_contradict(const struct cursor *at, enum contradiction_kind kind,
			 bool prompt)
{
	dataflow_add_contradiction(
		at->pass,
		(struct contradiction){ .kind = kind,
					.call = at->path.last_call,
					.prompt = prompt,
					.certain = at->path.after_call });
}

void dataflow_prove(const struct cursor *at, bool sloppy)
{
	struct dataflow *pass = at->pass;

	pass->evidence.proven = true;
	pass->evidence.sloppy |= sloppy;
	for (node_id call = at->path.last_call;
	     call && !dataflow_mark(pass, call)->returns;
	     call = dataflow_mark(pass, call)->last_call) {
		dataflow_change(pass, call)->returns = true;
		if (at->arch->callee_may_pop)
			callee_pops_count_call(pass, call);
	}
}

void dataflow_fork(const struct cursor *at, uint32_t address,
		   const struct frame *frame)
{
	struct path path = at->path;

	path.address = address;
	if (!path.frame ||
	    !frame_equal(frame, cfg_frame(at->pass->cfg, path.frame)))
		path.frame = cfg_intern(at->pass->cfg, frame);
	path.after_call = false;
	path.constant_reg = 0;
	path_keep_constant(&path, &at->constants, at->slot_dst);
	vec_push(&at->pass->branches, path);
}
