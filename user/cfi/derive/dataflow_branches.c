// SPDX-License-Identifier: GPL-2.0-or-later
/* Where jumps, calls and returns lead, and what they prove about a frame. */
#include "cfi/derive/dataflow_path.h"

#define CALL_ALIGNMENT 16
#define MAX_CASES 4096
#define NR_CLONE3 435

static enum verdict read_probe(struct walk *probe)
{
	const struct evidence *evidence = &probe->evidence;

	if (evidence->proven)
		return evidence->misaligned ? VERDICT_UNSURE : VERDICT_RETURNS;
	/* A fault after a call only shows that the call did not return. */
	vec_for_each(fault, &probe->faults) {
		if (!fault->call && fault->kind != FAULT_ODD)
			return VERDICT_NO_FUNCTION;
	}
	if (!evidence->leaves && !evidence->switches && !evidence->gave_up)
		return VERDICT_NEVER_RETURNS;
	return evidence->misaligned ? VERDICT_NO_FUNCTION : VERDICT_UNSURE;
}

/* A probe makes no probes, so it knows only what earlier ones found. */
static enum verdict verdict_of(struct walk *walk, uint32_t address)
{
	struct graph *graph = walk->graph;
	node_id id = walk->probe ? graph_get(graph, address) :
				   graph_find(graph, address);

	if (id && walk->probe && !graph_node(graph, id)->verdict) {
		struct frame entry = frame_at_entry(graph->program->machine);

		walk_run(walk->probe, address, &entry);
		walk_undo(walk->probe);
		graph_node(graph, id)->verdict = read_probe(walk->probe);
		graph_node(graph, id)->needs_alignment =
			walk->probe->evidence.calls ||
			walk->probe->evidence.imports;
	}
	return graph_node(graph, id)->verdict;
}

/* The address of the word that an indirect jump or call goes through, or 0. */
static uint32_t slot_of(const struct cursor *at)
{
	if (at->insn.via != NO_REG && at->insn.via == at->constants.loaded_reg)
		return at->constants.loaded_from;
	return at->insn.target;
}

static bool slot_never_returns(const struct cursor *at)
{
	uint32_t slot = slot_of(at), found;

	return slot &&
	       landmarks_next(at->walk->graph->program->landmarks,
			      LANDMARK_NO_RETURN, slot, &found) &&
	       found == slot;
}

static void prove(const struct cursor *at, const struct frame *frame)
{
	path_prove(at, !frame_is_restored(at->machine, frame));
}

static bool is_tail_call(const struct cursor *at, const struct frame *frame)
{
	const struct walk *walk = at->walk;
	uint32_t target = at->insn.target;
	const struct node *node =
		graph_node(walk->graph, graph_find(walk->graph, target));

	if (!walk->probe || target == walk->start ||
	    !frame_is_empty(at->machine, frame))
		return false;
	if (node->is_entry || node->owner)
		return node->is_entry;
	return at->popped || target < walk->start || target >= walk->limit;
}

static void jump(struct cursor *at, const struct frame *frame)
{
	enum verdict verdict;

	if (frame->flags & FRAME_OUTERMOST) {
		if (at->insn.condition)
			path_fork(at, at->insn.target, frame);
		return;
	}
	if (!is_tail_call(at, frame)) {
		path_fork(at, at->insn.target, frame);
		return;
	}
	verdict = verdict_of(at->walk, at->insn.target);
	if (verdict == VERDICT_NO_FUNCTION)
		path_fault(at, FAULT_LOST, false);
	else if (verdict == VERDICT_RETURNS || at->popped)
		prove(at, frame);
	else if (verdict == VERDICT_UNSURE)
		at->walk->evidence.leaves = true;
}

static int32_t sp_at(const struct walk *walk, node_id id)
{
	return graph_frame(walk->graph, walk_mark(walk, id)->frame)
		->base[BASE_SP];
}

/* Whether this is the return of a leaf that lies right after the last call. */
static bool ends_next_function(const struct cursor *at,
			       const struct frame *frame)
{
	if (!at->machine->call_pushes)
		return (frame->flags & FRAME_LINK_DEAD) &&
		       at->insn.via == at->machine->ra;
	return sp_at(at->walk, at->path.last_call) == sp_at(at->walk, at->node);
}

static void leave(struct cursor *at, const struct frame *frame)
{
	const struct machine *machine = at->machine;
	int32_t sp = frame->base[BASE_SP];
	bool returns = frame_returns_through(machine, frame, at->insn.via);

	if (returns && !sp) {
		prove(at, frame);
	} else if (!returns && at->insn.flow != FLOW_RETURN &&
		   frame_is_empty(machine, frame)) {
		at->walk->evidence.imports |= slot_of(at) != 0;
		if (slot_never_returns(at))
			return;
		if (at->popped || slot_of(at))
			prove(at, frame);
		else
			at->walk->evidence.leaves = true;
		at->walk->evidence.sloppy |= !frame_is_restored(machine, frame);
	} else if (sp != NOWHERE &&
		   (returns || at->insn.flow == FLOW_RETURN || slot_of(at))) {
		path_fault(at, FAULT_UNBALANCED, ends_next_function(at, frame));
	} else if (returns || at->insn.flow == FLOW_RETURN ||
		   !frame_has_cfa(frame)) {
		at->walk->evidence.gave_up = true;
	} else {
		at->walk->evidence.switches = true;
	}
}

static bool is_aligned(int32_t sp)
{
	return sp == NOWHERE || !(sp % CALL_ALIGNMENT);
}

/* A compiler skips the alignment only for a callee that it knows. */
static void check_alignment(const struct cursor *at, const struct frame *frame)
{
	struct walk *walk = at->walk;
	node_id last = at->path.last_call;
	const struct node *callee = graph_node(
		walk->graph, graph_find(walk->graph, at->insn.target));

	if (!at->machine->call_pushes || is_aligned(frame->base[BASE_SP]))
		walk->evidence.calls = true;
	else if (at->insn.flow == FLOW_INDIRECT_CALL || callee->needs_alignment)
		path_fault(at, FAULT_MISALIGNED, true);
	else if (last && is_aligned(sp_at(walk, last)))
		path_fault(at, FAULT_ODD, true);
	else if (!last)
		walk->evidence.misaligned = true;
}

/* Nothing would show that an outermost frame has run into the next function. */
static bool outermost_goes_on(const struct cursor *at, uint32_t next)
{
	struct graph *graph = at->walk->graph;
	node_id id = graph_get(graph, next);

	return at->insn.flow == FLOW_CALL && at->insn.target != next &&
	       !graph_node(graph, id)->insn.padding && !at->path.last_call;
}

static bool call(struct cursor *at, const struct frame *frame)
{
	struct walk *walk = at->walk;
	struct path path = { .address = at->path.address + at->insn.size,
			     .last_call = at->node,
			     .after_call = true };
	bool never_returns = at->insn.flow == FLOW_CALL ?
				     verdict_of(walk, at->insn.target) ==
					     VERDICT_NEVER_RETURNS :
				     slot_never_returns(at);

	walk->has_called = true;
	if (frame_has_cfa(frame) &&
	    !frame_has_return_address(at->machine, frame)) {
		path_fault(at, never_returns ? FAULT_ODD : FAULT_LOST, false);
		return false;
	}
	/* For ARM, GCC saves nothing in a function that never returns. */
	walk->evidence.sloppy |= !at->machine->has_thumb &&
				 frame_has_cfa(frame) &&
				 frame_lost(at->machine, frame);
	check_alignment(at, frame);
	if (never_returns || walk_mark(walk, at->node)->cut)
		return false;
	if ((frame->flags & FRAME_OUTERMOST) &&
	    !outermost_goes_on(at, path.address))
		return false;
	if (at->insn.condition)
		return true;
	path.frame = graph_intern(walk->graph, frame);
	vec_push(&walk->returns, path);
	return false;
}

/* The table ends at its first case, if the comparison before it says no less. */
static void branch_by_table(struct cursor *at, const struct frame *frame)
{
	struct graph *graph = at->walk->graph;
	uint32_t table = at->insn.target, size = at->insn.length;
	uint32_t end = size * (at->path.bound ? at->path.bound : MAX_CASES);
	uint32_t done, entry;

	for (done = 0; done < end && graph->budget-- > 0; done += size) {
		if (!code_number(graph->program->code, table + done, size,
				 &entry) ||
		    2 * entry <= done)
			break;
		end = MIN(end, 2 * entry);
		path_fork(at, (table + 2 * entry) | 1, frame);
	}
	vec_push(&at->walk->literals, (struct literal){ table, done });
}

static bool system_call(struct cursor *at, struct frame *frame,
			const struct constants *before)
{
	const struct machine *machine = at->machine;
	uint8_t stack = machine->clone_stack_reg;
	uint32_t number;

	if (!(before->known & REG_BIT(machine->syscall_reg)))
		return true;
	number = before->value[machine->syscall_reg];
	if (number == machine->nr_sigreturn ||
	    number == machine->nr_rt_sigreturn)
		return false;
	if (number == machine->nr_exit)
		return !(frame->flags & FRAME_OUTERMOST);
	/* A fork passes no stack, and is seldom all that its function does. */
	if ((number == machine->nr_clone || number == NR_CLONE3) &&
	    !at->walk->has_called &&
	    !((before->known & REG_BIT(stack)) && !before->value[stack]))
		frame->flags |= FRAME_CLONED;
	return true;
}

bool path_transfer(struct cursor *at, struct frame *frame,
		   const struct constants *before)
{
	switch (at->insn.flow) {
	case FLOW_JUMP:
		jump(at, frame);
		return false;
	case FLOW_CALL:
	case FLOW_INDIRECT_CALL:
		return call(at, frame);
	case FLOW_INDIRECT_JUMP:
	case FLOW_RETURN:
		leave(at, frame);
		return false;
	case FLOW_TABLE:
		branch_by_table(at, frame);
		return false;
	case FLOW_IF_THEN:
		at->it_state = at->insn.imm;
		return true;
	case FLOW_SYSCALL:
		return system_call(at, frame, before);
	default:
		return false;
	}
}
