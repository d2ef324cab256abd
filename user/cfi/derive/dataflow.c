// SPDX-License-Identifier: GPL-2.0-or-later
/* Carries frames along paths, and merges them where paths meet. */
#include "cfi/derive/dataflow_path.h"

#define MAX_FAULTS 256
#define PROBE_STEPS 1500
/* Bounds the lists that a walk keeps. */
#define TRACE_STEPS 200000

struct mark *walk_change(struct walk *walk, node_id id)
{
	struct mark *mark = walk_mark(walk, id);

	vec_push(&walk->undo, (struct undo){ id, *mark });
	return mark;
}

void walk_undo(struct walk *walk)
{
	while (walk->undo.count) {
		const struct undo *undo = &walk->undo.items[--walk->undo.count];

		*walk_mark(walk, undo->node) = undo->mark;
	}
}

void walk_free(struct walk *walk)
{
	vec_free(&walk->faults);
	vec_free(&walk->literals);
	vec_free(&walk->undo);
	vec_free(&walk->branches);
	vec_free(&walk->returns);
}

static void add_fault(struct walk *walk, struct fault fault)
{
	walk->is_void |= walk->is_guess && !fault.call &&
			 fault.kind >= FAULT_MISALIGNED &&
			 fault.kind <= FAULT_UNBALANCED;
	if (walk->faults.count < MAX_FAULTS || fault.kind != FAULT_ODD)
		vec_push(&walk->faults, fault);
}

void path_fault(const struct cursor *at, enum fault_kind kind, bool prompt)
{
	add_fault(at->walk, (struct fault){ .kind = kind,
					    .call = at->path.last_call,
					    .prompt = prompt,
					    .certain = at->path.after_call });
}

void path_prove(const struct cursor *at, bool sloppy)
{
	struct walk *walk = at->walk;

	walk->evidence.proven = true;
	walk->evidence.sloppy |= sloppy;
	for (node_id call = at->path.last_call;
	     call && !walk_mark(walk, call)->returns;
	     call = walk_mark(walk, call)->last_call)
		walk_change(walk, call)->returns = true;
}

void path_fork(const struct cursor *at, uint32_t address,
	       const struct frame *frame)
{
	struct path path = at->path;

	path.address = address;
	path.frame = graph_intern(at->walk->graph, frame);
	path.after_call = false;
	vec_push(&at->walk->branches, path);
}

/* Whether only padding lies between the end of @call and @address. */
static bool follows_call(const struct graph *graph, node_id call,
			 uint32_t address)
{
	const struct node *node = graph_node(graph, call);

	if (!call || address - node->address > 64)
		return false;
	do {
		uint32_t next = node->address + node->insn.size;

		if (next == address)
			return true;
		node = graph_node(graph, graph_find(graph, next));
	} while (node->insn.padding);
	return false;
}

static void add_conflict(const struct cursor *at, node_id other_call)
{
	struct fault fault = { .kind = FAULT_CONFLICT,
			       .call = at->path.last_call,
			       .other_call = other_call,
			       .certain = at->path.after_call };

	if (!fault.certain &&
	    follows_call(at->walk->graph, other_call, at->path.address)) {
		fault.call = other_call;
		fault.other_call = 0;
		fault.certain = true;
	}
	fault.prompt = fault.certain;
	add_fault(at->walk, fault);
}

/* Merges @frame with what an earlier path left. False if that is no news. */
static bool join(struct cursor *at, struct frame *frame)
{
	struct walk *walk = at->walk;
	struct graph *graph = walk->graph;
	const struct mark mark = *walk_mark(walk, at->node);
	const struct frame *known = graph_frame(graph, mark.frame);
	function_id owner = graph_node(graph, at->node)->owner;
	bool both_sound = frame_has_cfa(known) && frame_has_cfa(frame);
	bool agrees = frame_agrees(known, frame) &&
		      !((known->flags ^ frame->flags) & FRAME_OUTERMOST);

	frame_merge(frame, known);
	if (!agrees ||
	    (both_sound && !frame_has_return_address(at->machine, frame))) {
		add_conflict(at, mark.last_call);
		if (!walk->poison)
			return false;
		*frame = frame_unknown(0);
	} else if (both_sound && walk->probe && owner) {
		path_prove(at, frame_lost(at->machine, frame) &
				       ~frame_lost(at->machine, known));
	}
	return memcmp(frame, known, sizeof(*frame)) != 0;
}

/* Whether the cursor has strayed into data, or into half an instruction. */
static bool is_astray(const struct cursor *at)
{
	const struct graph *graph = at->walk->graph;
	const struct node *before;

	if (at->insn.flow == FLOW_INVALID)
		return true;
	if (!at->machine->has_thumb)
		return false;
	before = graph_node(graph, graph_find(graph, at->path.address - 2));
	return graph_is_data(graph, at->path.address) ||
	       (before->owner && before->insn.size > 2);
}

/* Marks the cursor's node. False if the path has nothing more to add. */
static bool arrive(struct cursor *at)
{
	struct walk *walk = at->walk;
	bool is_new = !walk_mark(walk, at->node)->frame;
	struct frame frame = at->frame;
	struct mark *mark;

	if (at->path.after_call &&
	    graph_node(walk->graph, at->node)->is_entry) {
		path_fault(at, FAULT_INVALID, true);
		return false;
	}
	if (is_new && is_astray(at)) {
		path_fault(at, FAULT_INVALID, true);
		return false;
	}
	if (is_new && !frame_has_cfa(&frame) &&
	    !(frame.flags & FRAME_OUTERMOST)) {
		walk->evidence.gave_up = true;
		return false;
	}
	if (at->shadow_condition)
		frame_merge(&frame, &at->shadow);
	if (!is_new && !join(at, &frame))
		return false;
	if (!at->shadow_condition)
		at->frame = frame;
	if (memcmp(&frame, graph_frame(walk->graph, at->path.frame),
		   sizeof(frame)) != 0 ||
	    !at->path.frame)
		at->path.frame = graph_intern(walk->graph, &frame);
	mark = walk_change(walk, at->node);
	mark->frame = at->path.frame;
	if (is_new)
		mark->last_call = at->path.last_call;
	return true;
}

static bool stores(const struct insn *insn, uint8_t reg)
{
	return insn->op == OP_STORE && (insn->reg == reg || insn->reg2 == reg ||
					(insn->list & REG_BIT(reg)));
}

static void note_operands(struct cursor *at, const struct frame *frame)
{
	const struct machine *machine = at->machine;
	const struct insn *insn = &at->insn;

	if (insn->literal_size)
		vec_push(&at->walk->literals,
			 (struct literal){ insn->target, insn->literal_size });
	if ((frame->flags & FRAME_LINK_DEAD) && stores(insn, machine->ra))
		path_fault(at, FAULT_ODD, true);
	if (insn->src != machine->ra && (frame->intact & REG_BIT(insn->src)) &&
	    (insn->op != OP_ADD || insn->imm))
		at->walk->evidence.borrows = true;
	if (insn->op == OP_STORE && insn->src == machine->sp &&
	    (int64_t)frame->base[BASE_SP] + insn->imm >= 0)
		at->walk->evidence.writes_above = true;
	if (insn->op != OP_COMPARE)
		return;
	at->path.bound = (uint32_t)insn->imm < UINT16_MAX ? insn->imm + 1 : 0;
	at->compared = insn->src == machine->sp ? insn->reg :
		       insn->reg == machine->sp ? insn->src :
						  NO_REG;
}

/* False if no caller's frame can be found from @frame any more. */
static bool is_sound(struct cursor *at, struct frame *frame)
{
	bool lost = !frame_has_return_address(at->machine, frame);

	if (!frame_has_cfa(frame) || (!lost && frame->base[BASE_SP] <= 0) ||
	    at->insn.flow == FLOW_RETURN || insn_is_call(&at->insn))
		return true;
	if (frame->flags & FRAME_CLONED) {
		*frame = frame_unknown(FRAME_OUTERMOST);
		return true;
	}
	path_fault(at, lost ? FAULT_LOST : FAULT_UNBALANCED, false);
	return false;
}

/* Runs the instruction on @frame. False if the path ends with it. */
static bool execute(struct cursor *at, struct frame *frame)
{
	const struct insn *insn = &at->insn;
	bool was_empty = frame_is_empty(at->machine, frame);
	struct constants before;

	if (insn->flow == FLOW_SYSCALL)
		before = at->constants;
	note_operands(at, frame);
	if (insn_is_call(insn) && (frame->flags & FRAME_CLONED)) {
		*frame = frame_unknown(FRAME_OUTERMOST);
		walk_change(at->walk, at->node)->frame =
			graph_intern(at->walk->graph, frame);
	}
	if (!insn_is_call(insn) || frame_has_cfa(frame))
		frame_step(at->machine, frame, &at->constants, insn);
	if (was_empty != frame_is_empty(at->machine, frame))
		at->popped = !was_empty;
	return is_sound(at, frame) &&
	       (insn->flow == FLOW_NEXT || path_transfer(at, frame, &before));
}

/*
 * A run of instructions under one condition works on a shadow of the frame,
 * since it often ends in a return, and then the frame itself never changed.
 */
static bool execute_if(struct cursor *at, uint8_t condition)
{
	uint32_t known = at->constants.known;
	bool popped = at->popped;

	if (!at->shadow_condition)
		at->shadow = at->frame;
	at->shadow_condition = condition;
	if (!execute(at, &at->shadow)) {
		at->shadow_condition = ALWAYS;
		at->popped = popped;
	}
	at->constants.known &= known & ~at->insn.clobbers;
	/* A loop that probes the stack ends with the pointer at its goal. */
	if (at->insn.flow == FLOW_JUMP && condition == IF_NOT_EQUAL &&
	    frame_pointer(at->machine, &at->frame, at->compared) != NOWHERE)
		at->frame.base[BASE_SP] =
			frame_pointer(at->machine, &at->frame, at->compared);
	if (at->insn.flow == FLOW_JUMP)
		at->compared = NO_REG;
	return true;
}

static uint8_t take_condition(struct cursor *at)
{
	uint8_t state = at->it_state;

	if (!state)
		return at->insn.condition;
	at->it_state = state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : 0;
	return state >> 4 < 14 ? (state >> 4) + 1 : ALWAYS;
}

static bool step(struct cursor *at)
{
	struct graph *graph = at->walk->graph;
	uint8_t condition;
	bool goes_on;

	at->node = graph_get(graph, at->path.address);
	at->insn = graph_node(graph, at->node)->insn;
	condition = take_condition(at);
	at->insn.condition = condition;
	if (at->shadow_condition && at->shadow_condition != condition &&
	    at->insn.flow != FLOW_IF_THEN) {
		frame_merge(&at->frame, &at->shadow);
		at->shadow_condition = ALWAYS;
	}
	if (!arrive(at))
		return false;
	at->path.after_call &= at->insn.padding;
	goes_on = condition ? execute_if(at, condition) :
			      execute(at, &at->frame);
	at->path.address += at->insn.size;
	/* A literal pool that reads as code often runs into a function. */
	if (goes_on && at->machine->has_thumb &&
	    graph_node(graph, graph_find(graph, at->path.address))->is_entry)
		path_fault(at, FAULT_INVALID, true);
	return goes_on;
}

/* Paths after calls come last, so that the sure ones claim the code first. */
static bool next_path(struct walk *walk, struct path *path)
{
	if (walk->branches.count)
		*path = walk->branches.items[--walk->branches.count];
	else if (walk->returns.count)
		*path = walk->returns.items[--walk->returns.count];
	else
		return false;
	return true;
}

/* A call that a literal pool follows is seen before the pool is known. */
static void check_literals(struct walk *walk)
{
	vec_for_each(literal, &walk->literals) {
		for (uint32_t i = 0; i < MIN(literal->size, 4); i++) {
			node_id id =
				graph_find(walk->graph, literal->start + i);
			const struct mark *mark = walk_mark(walk, id);

			if (mark->frame && !graph_node(walk->graph, id)->owner)
				add_fault(walk, (struct fault){
							.kind = FAULT_INVALID,
							.call = mark->last_call,
							.prompt = true,
							.certain = true });
		}
	}
}

void walk_run(struct walk *walk, uint32_t address, const struct frame *frame)
{
	struct graph *graph = walk->graph;
	struct path path = { address, graph_intern(graph, frame) };
	long floor = MAX(
		graph->budget - (walk->probe ? TRACE_STEPS : PROBE_STEPS), 0);

	walk->evidence = (struct evidence){ .proven = false };
	walk->faults.count = walk->literals.count = 0;
	walk->branches.count = walk->returns.count = 0;
	walk->start = address;
	walk->has_called = walk->is_void = false;
	do {
		struct cursor at = { .walk = walk,
				     .machine = graph->program->machine,
				     .path = path,
				     .frame = *graph_frame(graph, path.frame),
				     .constants.loaded_reg = NO_REG,
				     .compared = NO_REG };

		while (graph->budget-- > floor && step(&at) && !walk->is_void)
			continue;
		if (graph->budget < floor) {
			walk->evidence.gave_up = walk->is_void = true;
			return;
		}
	} while ((walk->probe || !walk->evidence.proven) && !walk->is_void &&
		 next_path(walk, &path));
	check_literals(walk);
}
