// SPDX-License-Identifier: GPL-2.0-or-later
/* Where jumps, calls and returns lead, and what they prove about a frame. */
#include "cfi/derive/dataflow.h"

#include "arch/bit_fields.h"

#define MAX_CASES 4096
#define MAX_MILLICODE_STEPS 32
#define NR_CLONE3 435u

/* A probe makes no probes, so it knows only what earlier ones found. */
static enum callee_kind callee_kind_of(struct dataflow *pass, uint32_t address)
{
	struct cfg *cfg = pass->cfg;
	node_id id = pass->probe ? cfg_get(cfg, address) :
				   cfg_find(cfg, address);

	if (id && pass->probe && !cfg_node(cfg, id)->callee_kind)
		pass->probe_callee(pass, id);
	return cfg_node(cfg, id)->callee_kind;
}

/* The address of the word that an indirect jump or call goes through, or 0. */
static uint32_t slot_of(const struct cursor *at)
{
	if (at->insn.via != NO_REG && at->insn.via == at->constants.loaded_reg)
		return at->constants.loaded_from;
	if (at->insn.target_in_got)
		return at->insn.target +
		       entry_points_got(at->pass->cfg->program->entry_points);
	return at->insn.target;
}

static bool slot_never_returns(const struct cursor *at)
{
	uint32_t slot = slot_of(at), found;

	return slot &&
	       entry_points_next(at->pass->cfg->program->entry_points,
				 ENTRY_NO_RETURN, slot, &found) &&
	       found == slot;
}

static void prove(const struct cursor *at, const struct frame *frame)
{
	dataflow_prove(at, !frame_is_restored(at->arch, frame));
}

static bool is_tail_call(const struct cursor *at, const struct frame *frame)
{
	const struct dataflow *pass = at->pass;
	uint32_t target = at->insn.target;
	const struct node *node =
		cfg_node(pass->cfg, cfg_find(pass->cfg, target));

	if (!pass->probe || target == pass->start ||
	    !frame_is_empty(at->arch, frame))
		return false;
	if (node->is_entry || node->owner)
		return node->is_entry;
	return at->popped || target < pass->start || target >= pass->limit;
}

static void jump(struct cursor *at, const struct frame *frame)
{
	enum callee_kind callee_kind;

	if (frame->flags & FRAME_OUTERMOST) {
		/* One that links only fetches the pc, and stays in the function. */
		if (at->insn.condition ||
		    (at->insn.clobbers & REG_BIT(at->arch->ra)))
			dataflow_fork(at, at->insn.target, frame);
		return;
	}
	if (!is_tail_call(at, frame)) {
		dataflow_fork(at, at->insn.target, frame);
		return;
	}
	callee_kind = callee_kind_of(at->pass, at->insn.target);
	if (callee_kind == CALLEE_IS_NO_FUNCTION)
		dataflow_contradict(at, LOST_RETURN_ADDRESS, false);
	else if (callee_kind == CALLEE_RETURNS || at->popped)
		prove(at, frame);
	else if (callee_kind == CALLEE_UNSURE)
		at->pass->evidence.leaves = true;
}

/* Whether this is the return of a leaf that lies right after the last call. */
static bool ends_next_function(const struct cursor *at,
			       const struct frame *frame)
{
	if (!at->arch->call_pushes)
		return (frame->flags & FRAME_LINK_DEAD) &&
		       at->insn.via == at->arch->ra;
	return dataflow_sp(at->pass, at->path.last_call) ==
	       dataflow_sp(at->pass, at->node);
}

static void leave(struct cursor *at, const struct frame *frame)
{
	const struct insn_decoder *arch = at->arch;
	int32_t sp = frame->base[BASE_SP];
	bool returns = frame_returns_through(arch, frame, at->insn.via);

	if (returns && !sp) {
		prove(at, frame);
	} else if (!returns && at->insn.flow != FLOW_RETURN &&
		   frame_is_empty(arch, frame)) {
		at->pass->evidence.imports |= slot_of(at) != 0;
		if (slot_never_returns(at))
			return;
		if (at->popped || slot_of(at))
			prove(at, frame);
		else
			at->pass->evidence.leaves = true;
		at->pass->evidence.sloppy |= !frame_is_restored(arch, frame);
	} else if (sp != NOWHERE &&
		   (returns || at->insn.flow == FLOW_RETURN || slot_of(at))) {
		callee_pops_note_offset(
			at, at->path.last_call, sp,
			at->insn.flow == FLOW_RETURN ? 0 : -arch->word_size);
		dataflow_contradict(at, UNBALANCED_STACK,
				    ends_next_function(at, frame));
	} else if (returns || at->insn.flow == FLOW_RETURN ||
		   !frame_has_cfa(frame)) {
		at->pass->evidence.gave_up = true;
	} else {
		at->pass->evidence.switches = true;
	}
}

static bool is_aligned(int32_t sp)
{
	return sp == NOWHERE || !(sp % CALL_ALIGNMENT);
}

/* A compiler skips the alignment only for a callee that it knows. */
static void check_alignment(const struct cursor *at, const struct frame *frame)
{
	struct dataflow *pass = at->pass;
	node_id last = at->path.last_call;
	const struct node *callee =
		cfg_node(pass->cfg, cfg_find(pass->cfg, at->insn.target));
	int32_t sp = frame->base[BASE_SP];

	/* With a frame pointer, nothing shows what the callees have popped. */
	if (at->arch->callee_may_pop &&
	    (!callee_pops_stack_is_aligned(pass->cfg) ||
	     frame_has_record(frame) ||
	     callee_pops_is_tls_call(pass->cfg, at->node))) {
		/* Only a prologue saves a register in order to use it. */
		if (frame_saved(at->arch, frame) & ~frame->intact)
			pass->evidence.calls = true;
	} else if (!at->arch->call_pushes || is_aligned(sp)) {
		pass->evidence.calls = true;
	} else if (at->insn.flow == FLOW_INDIRECT_CALL ||
		   callee->needs_alignment) {
		if (sp % CALL_ALIGNMENT == -at->arch->word_size)
			callee_pops_note_offset(at, last, -at->arch->word_size,
						0);
		dataflow_contradict(at, MISALIGNED_CALL, true);
	} else if (last && is_aligned(dataflow_sp(pass, last))) {
		dataflow_contradict(at, ODD_CODE, true);
	} else if (!last) {
		pass->evidence.misaligned = true;
	}
}

/* Nothing would show that an outermost frame has run into the next function. */
static bool outermost_goes_on(const struct cursor *at, uint32_t next)
{
	struct cfg *cfg = at->pass->cfg;
	node_id id = cfg_get(cfg, next);

	return at->insn.flow == FLOW_CALL && at->insn.target != next &&
	       !cfg_node(cfg, id)->insn.padding && !at->path.last_call;
}

/* Once that is known, the instruction is a jump for good. */
static bool jumps_far(struct cursor *at, const struct frame *frame)
{
	struct cfg *cfg = at->pass->cfg;
	struct insn *insn = &cfg_node(cfg, at->node)->insn;

	if (!insn->may_be_jump || at->pass->has_long_insn ||
	    !frame_has_return_address(at->arch, frame) ||
	    !cfg_node(cfg, cfg_find(cfg, insn->target))->may_be_label)
		return false;
	insn->flow = FLOW_JUMP;
	insn->clobbers = REG_BIT(at->arch->ra);
	dataflow_fork(at, insn->target, frame);
	return true;
}

static bool call(struct cursor *at, struct frame *frame,
		 const struct constants *before)
{
	struct dataflow *pass = at->pass;
	struct path path = { .address = at->path.address + at->insn.size,
			     .last_call = at->node,
			     .after_call = true,
			     .body_sp = at->path.body_sp,
			     .unpopped = at->path.unpopped };
	bool never_returns = at->insn.flow == FLOW_CALL ?
				     callee_kind_of(pass, at->insn.target) ==
					     CALLEE_NEVER_RETURNS :
				     slot_never_returns(at);

	if (jumps_far(at, frame))
		return false;
	pass->has_called = true;
	if (frame_has_cfa(frame) &&
	    !frame_has_return_address(at->arch, frame)) {
		dataflow_contradict(
			at, never_returns ? ODD_CODE : LOST_RETURN_ADDRESS,
			false);
		return false;
	}
	/* For ARM, GCC saves nothing in a function that never returns. */
	pass->evidence.sloppy |= !at->arch->has_mode_bit &&
				 frame_has_cfa(frame) &&
				 frame_lost(at->arch, frame);
	check_alignment(at, frame);
	if (never_returns || dataflow_mark(pass, at->node)->cut)
		return false;
	if ((frame->flags & FRAME_OUTERMOST) &&
	    !outermost_goes_on(at, path.address))
		return false;
	if (at->insn.condition)
		return true;
	if (at->arch->callee_may_pop)
		callee_pops_apply(at, frame);
	path.frame = cfg_intern(pass->cfg, frame);
	/* GCC knows which registers a callee in the same file leaves alone. */
	path_keep_constant(&path, before, at->arch->epilogue_temp);
	vec_push(&pass->returns, path);
	return false;
}

/* How far from its table a case lies. One before the table wraps around. */
static uint32_t case_offset(const struct insn *insn, uint32_t entry)
{
	if (insn->flow == FLOW_ADDRESS_TABLE)
		return entry & 1 ? entry - 1 - insn->target : 0;
	if (insn->flow == FLOW_OFFSET_TABLE)
		return signed_field(entry, 0, 8 * insn->length) & ~1u;
	return 2 * (insn->table_is_signed ?
			    (uint32_t)signed_field(entry, 0, 8 * insn->length) :
			    entry);
}

/* The table ends at its first case, if the comparison before it says no less. */
static void branch_by_table(struct cursor *at, const struct frame *frame)
{
	struct cfg *cfg = at->pass->cfg;
	uint32_t table = at->insn.target, size = at->insn.length;
	uint32_t end = size * (at->path.bound ? at->path.bound : MAX_CASES);
	uint32_t done, entry;

	for (done = 0; done < end && cfg->budget-- > 0; done += size) {
		if (!code_reader_number(cfg->program->code, table + done, size,
					&entry))
			break;
		entry = case_offset(&at->insn, entry);
		if (entry <= done)
			break;
		end = MIN(end, entry);
		dataflow_fork(at, (table + entry) | 1, frame);
	}
	vec_push(&at->pass->literals, (struct literal){ table, done });
}

/* The last entry is no jump. In an unrolled loop, that is the first. */
static void branch_by_jumps(struct cursor *at, const struct frame *frame)
{
	struct cfg *cfg = at->pass->cfg;
	uint32_t left = at->path.bound ? at->path.bound : MAX_CASES;

	for (uint32_t entry = at->insn.target; left-- && cfg->budget-- > 0;) {
		node_id id = cfg_get(cfg, entry);
		const struct insn *insn = &cfg_node(cfg, id)->insn;

		dataflow_fork(at, entry, frame);
		if (insn->flow != FLOW_JUMP || insn->condition)
			break;
		entry += insn->size;
	}
}

/* Its entries share their code, so it runs here and its nodes get no frame. */
static bool run_millicode(struct cursor *at, struct frame *frame)
{
	struct cfg *cfg = at->pass->cfg;
	uint32_t address = at->insn.target;

	for (int i = 0; i < MAX_MILLICODE_STEPS; i++) {
		node_id id = cfg_get(cfg, address);
		const struct insn *insn = &cfg_node(cfg, id)->insn;

		if (insn->flow == FLOW_RETURN &&
		    insn->via == at->arch->millicode_link)
			return true;
		if ((insn->flow != FLOW_NEXT && insn->flow != FLOW_JUMP) ||
		    insn->condition)
			break;
		frame_step(at->arch, frame, &at->constants, insn);
		address = insn->flow == FLOW_JUMP ? insn->target :
						    address + insn->size;
	}
	at->pass->evidence.gave_up = true;
	return false;
}

static bool system_call(struct cursor *at, struct frame *frame,
			const struct constants *before)
{
	const struct insn_decoder *arch = at->arch;
	uint8_t stack = arch->clone_stack_reg;
	uint32_t number;

	if (!(before->known & REG_BIT(arch->syscall_reg)))
		return true;
	number = before->value[arch->syscall_reg];
	if (number == arch->nr_sigreturn || number == arch->nr_rt_sigreturn)
		return false;
	if (number == arch->nr_exit)
		return !(frame->flags & FRAME_OUTERMOST);
	/* A fork passes no stack, and is seldom all that its function does. */
	if ((number == arch->nr_clone ||
	     number == arch->first_syscall + NR_CLONE3) &&
	    !at->pass->has_called &&
	    !((before->known & REG_BIT(stack)) && !before->value[stack]))
		frame->flags |= FRAME_CLONED;
	return true;
}

bool dataflow_branch(struct cursor *at, struct frame *frame,
		     const struct constants *before)
{
	switch (at->insn.flow) {
	case FLOW_JUMP:
		jump(at, frame);
		return false;
	case FLOW_CALL:
	case FLOW_INDIRECT_CALL:
		return call(at, frame, before);
	case FLOW_INDIRECT_JUMP:
	case FLOW_RETURN:
		leave(at, frame);
		return false;
	case FLOW_TABLE:
		/* Thumb-1 gets there through a helper, which needs rules too. */
		if (at->insn.imm && at->pass->probe)
			vec_push(&at->pass->callees, at->insn.imm);
		branch_by_table(at, frame);
		return false;
	case FLOW_OFFSET_TABLE:
	case FLOW_ADDRESS_TABLE:
		branch_by_table(at, frame);
		return false;
	case FLOW_BRANCH_TABLE:
		branch_by_jumps(at, frame);
		return false;
	case FLOW_MILLICODE_CALL:
		return run_millicode(at, frame);
	case FLOW_IF_THEN:
		at->it_state = at->insn.imm;
		return true;
	case FLOW_SYSCALL:
		return system_call(at, frame, before);
	default:
		return false;
	}
}
