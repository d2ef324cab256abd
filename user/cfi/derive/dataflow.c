// SPDX-License-Identifier: GPL-2.0-or-later
/* Carries frames along paths, and merges them where paths meet. */
#include "cfi/derive/dataflow.h"

#define PROBE_STEPS 1500
/* Bounds the lists that a pass keeps. */
#define MAIN_STEPS 200000

void dataflow_free(struct dataflow *pass)
{
	vec_free(&pass->contradictions);
	vec_free(&pass->literals);
	vec_free(&pass->callees);
	vec_free(&pass->excess);
	vec_free(&pass->undo);
	vec_free(&pass->branches);
	vec_free(&pass->returns);
}

/* Whether only padding lies between the end of @call and @address. */
static bool follows_call(const struct cfg *cfg, node_id call, uint32_t address)
{
	const struct node *node = cfg_node(cfg, call);

	if (!call || address - node->address > 64)
		return false;
	do {
		uint32_t next = node->address + node->insn.size;

		if (next == address)
			return true;
		node = cfg_node(cfg, cfg_find(cfg, next));
	} while (node->insn.padding);
	return false;
}

static void add_conflict(const struct cursor *at, node_id other_call)
{
	struct contradiction contradiction = { .kind = CONFLICTING_FRAMES,
					       .call = at->path.last_call,
					       .other_call = other_call,
					       .certain = at->path.after_call };

	if (!contradiction.certain &&
	    follows_call(at->pass->cfg, other_call, at->path.address)) {
		contradiction.call = other_call;
		contradiction.other_call = 0;
		contradiction.certain = true;
	}
	contradiction.prompt = contradiction.certain;
	dataflow_add_contradiction(at->pass, contradiction);
}

/* Merges @frame with what an earlier path left. False if nothing changes. */
static bool join(struct cursor *at, struct frame *frame)
{
	struct dataflow *pass = at->pass;
	struct cfg *cfg = pass->cfg;
	const struct mark mark = *dataflow_mark(pass, at->node);
	const struct frame *known = cfg_frame(cfg, mark.frame);
	function_id owner = cfg_node(cfg, at->node)->owner;
	bool both_sound = frame_has_cfa(known) && frame_has_cfa(frame);
	bool agrees;

	/* Most paths bring the very frame that is there. */
	if (both_sound && frame_equal(frame, known) &&
	    frame_has_return_address(at->arch, frame)) {
		if (pass->probe && owner)
			dataflow_prove(at, false);
		return false;
	}
	agrees = frame_agrees(known, frame) &&
		 !((known->flags ^ frame->flags) & FRAME_OUTERMOST);
	if (!agrees) {
		callee_pops_note_offset(at, at->path.last_call,
					frame->base[BASE_SP],
					known->base[BASE_SP]);
		callee_pops_note_offset(at, mark.last_call,
					known->base[BASE_SP],
					frame->base[BASE_SP]);
	}
	frame_merge(frame, known);
	if (!agrees ||
	    (both_sound && !frame_has_return_address(at->arch, frame))) {
		add_conflict(at, mark.last_call);
		if (!pass->poison)
			return false;
		*frame = frame_unknown(0);
	} else if (both_sound && pass->probe && owner) {
		dataflow_prove(at, frame_lost(at->arch, frame) &
					   ~frame_lost(at->arch, known));
	}
	return !frame_equal(frame, known);
}

/* Whether the cursor has strayed into data, or into half an instruction. */
static bool is_astray(const struct cursor *at)
{
	const struct cfg *cfg = at->pass->cfg;
	const struct node *before;

	if (at->insn.flow == FLOW_INVALID)
		return true;
	if (!at->arch->has_mode_bit)
		return false;
	before = cfg_node(cfg, cfg_find(cfg, at->path.address - 2));
	return cfg_is_data(cfg, at->path.address) ||
	       (before->owner && before->insn.size > 2);
}

/* Marks the cursor's node. False if the path has nothing more to add. */
static bool arrive(struct cursor *at)
{
	struct dataflow *pass = at->pass;
	bool is_new = !dataflow_mark(pass, at->node)->frame;
	struct frame merged, *frame = &at->frame;
	struct mark *mark;

	if ((at->path.after_call && cfg_node(pass->cfg, at->node)->is_entry) ||
	    (is_new && is_astray(at))) {
		dataflow_contradict(at, INVALID_CODE, true);
		return false;
	}
	if (is_new && !frame_has_cfa(frame) &&
	    !(frame->flags & FRAME_OUTERMOST)) {
		pass->evidence.gave_up = true;
		return false;
	}
	if (at->shadow_condition) {
		merged = at->frame;
		frame = &merged;
		frame_merge(frame, &at->shadow);
	}
	if (!is_new && !join(at, frame))
		return false;
	if (!at->path.frame ||
	    ((at->may_have_changed || !is_new) &&
	     !frame_equal(frame, cfg_frame(pass->cfg, at->path.frame))))
		at->path.frame = cfg_intern(pass->cfg, frame);
	at->may_have_changed = at->shadow_condition;
	mark = dataflow_change(pass, at->node);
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
	const struct insn_decoder *arch = at->arch;
	const struct insn *insn = &at->insn;

	at->pass->has_long_insn |= insn->size > 2 && insn->flow == FLOW_NEXT;
	if (insn->literal_size)
		vec_push(&at->pass->literals,
			 (struct literal){ insn->target, insn->literal_size });
	if ((frame->flags & FRAME_LINK_DEAD) && stores(insn, arch->ra))
		dataflow_contradict(at, ODD_CODE, true);
	if (insn->src != arch->ra && (frame->intact & REG_BIT(insn->src)) &&
	    (insn->op != OP_ADD || insn->imm))
		at->pass->evidence.borrows = true;
	if (insn->op == OP_STORE && insn->src == arch->sp &&
	    (int64_t)frame->base[BASE_SP] + insn->imm >= 0)
		at->pass->evidence.writes_above = true;
	if (insn->op != OP_COMPARE)
		return;
	at->path.bound = (uint32_t)insn->imm < UINT16_MAX ? insn->imm + 1 : 0;
	at->compared = insn->src == arch->sp ? insn->reg :
		       insn->reg == arch->sp ? insn->src :
					       NO_REG;
}

/* False if no caller's frame can be found from @frame any more. */
static bool is_sound(struct cursor *at, struct frame *frame)
{
	bool lost = !frame_has_return_address(at->arch, frame);

	if (!frame_has_cfa(frame) || (!lost && frame->base[BASE_SP] <= 0) ||
	    at->insn.flow == FLOW_RETURN || insn_is_call(&at->insn))
		return true;
	if (frame->flags & FRAME_CLONED) {
		*frame = frame_unknown(FRAME_OUTERMOST);
		return true;
	}
	dataflow_contradict(at, lost ? LOST_RETURN_ADDRESS : UNBALANCED_STACK,
			    false);
	return false;
}

/* On i386, any call's arguments come off the stack much as a frame does. */
static bool ends_epilogue(const struct cursor *at, const struct frame *frame)
{
	return !at->arch->callee_may_pop ||
	       (at->insn.op == OP_LOAD &&
		(frame->intact & REG_BIT(at->insn.reg)));
}

/* Runs the instruction on @frame. False if the path ends with it. */
static bool execute(struct cursor *at, struct frame *frame)
{
	const struct insn *insn = &at->insn;
	bool was_empty = frame_is_empty(at->arch, frame);
	struct constants before;

	if (insn->flow == FLOW_SYSCALL || insn_is_call(insn))
		before = at->constants;
	note_operands(at, frame);
	if (at->arch->callee_may_pop && !callee_pops_check_arguments(at, frame))
		return false;
	if (insn_is_call(insn) && (frame->flags & FRAME_CLONED)) {
		*frame = frame_unknown(FRAME_OUTERMOST);
		dataflow_change(at->pass, at->node)->frame =
			cfg_intern(at->pass->cfg, frame);
	}
	if (!insn_is_call(insn) || frame_has_cfa(frame))
		at->may_have_changed |=
			frame_step(at->arch, frame, &at->constants, insn);
	if (was_empty != frame_is_empty(at->arch, frame))
		at->popped = !was_empty && ends_epilogue(at, frame);
	/* It pops what it has not pushed, as the code after a call does. */
	if (at->arch->callee_may_pop &&
	    frame->base[BASE_SP] > at->pass->start_sp) {
		at->pass->evidence.borrows = true;
		at->pass->evidence.overdraws |=
			insn->flow == FLOW_JUMP && insn->condition &&
			!frame_is_empty(at->arch, frame);
	}
	return is_sound(at, frame) &&
	       (insn->flow == FLOW_NEXT || dataflow_branch(at, frame, &before));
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
	    frame_pointer(at->arch, &at->frame, at->compared) != NOWHERE)
		at->frame.base[BASE_SP] =
			frame_pointer(at->arch, &at->frame, at->compared);
	if (at->insn.flow == FLOW_JUMP)
		at->compared = NO_REG;
	return true;
}

/* Leaves the cursor with the branch alone. */
static bool execute_delay_slot(struct cursor *at)
{
	const struct insn branch = insn_without_slot(&at->insn);
	bool goes_on;

	at->insn.flow = FLOW_NEXT;
	goes_on = execute(at, &at->frame);
	at->insn = branch;
	return goes_on;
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
	struct cfg *cfg = at->pass->cfg;
	uint8_t condition;
	bool goes_on;

	at->node = cfg_get(cfg, at->path.address);
	at->insn = cfg_node(cfg, at->node)->insn;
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
	if (at->arch->gp)
		dataflow_resolve_got(at);
	at->slot_dst = at->insn.has_delay_slot ? at->insn.dst : NO_REG;
	if (at->insn.has_delay_slot && (condition || insn_is_call(&at->insn)) &&
	    !execute_delay_slot(at))
		return false;
	at->may_have_changed |= condition || at->insn.flow != FLOW_NEXT ||
				(at->frame.flags & FRAME_CLONED);
	goes_on = condition ? execute_if(at, condition) :
			      execute(at, &at->frame);
	at->path.address += at->insn.size;
	/* A literal pool that reads as code often runs into a function. */
	if (goes_on && at->arch->has_mode_bit &&
	    cfg_node(cfg, cfg_find(cfg, at->path.address))->is_entry)
		dataflow_contradict(at, INVALID_CODE, true);
	return goes_on;
}

/* Paths after calls come last, so that the sure ones claim the code first. */
static bool next_path(struct dataflow *pass, struct path *path)
{
	if (pass->branches.count)
		*path = pass->branches.items[--pass->branches.count];
	else if (pass->returns.count)
		*path = pass->returns.items[--pass->returns.count];
	else
		return false;
	return true;
}

/* A call that a literal pool follows is seen before the pool is known. */
static void check_literals(struct dataflow *pass)
{
	vec_for_each(literal, &pass->literals) {
		for (uint32_t i = 0; i < MIN(literal->size, 4); i++) {
			node_id id = cfg_find(pass->cfg, literal->start + i);
			const struct mark *mark = dataflow_mark(pass, id);

			if (mark->frame && !cfg_node(pass->cfg, id)->owner)
				dataflow_add_contradiction(
					pass, (struct contradiction){
						      .kind = INVALID_CODE,
						      .call = mark->last_call,
						      .prompt = true,
						      .certain = true });
		}
	}
}

static enum callee_kind read_probe(struct dataflow *probe)
{
	const struct evidence *evidence = &probe->evidence;

	if (evidence->proven)
		return evidence->misaligned ? CALLEE_UNSURE : CALLEE_RETURNS;
	/* After a call, a contradiction only shows that it did not return. */
	vec_for_each(contradiction, &probe->contradictions) {
		if (!contradiction->call && contradiction->kind != ODD_CODE)
			return CALLEE_IS_NO_FUNCTION;
	}
	if (!evidence->leaves && !evidence->switches && !evidence->gave_up &&
	    !callee_pops_may_explain(probe))
		return CALLEE_NEVER_RETURNS;
	return evidence->misaligned ? CALLEE_IS_NO_FUNCTION : CALLEE_UNSURE;
}

/* This recurses only once, because a probe has no probe of its own. */
static void probe_callee(struct dataflow *pass, node_id id)
{
	struct frame entry = frame_at_entry(pass->cfg->program->arch);
	const struct evidence *evidence = &pass->probe->evidence;
	size_t nr_nodes = pass->cfg->nodes.count;
	struct node *node;

	dataflow_run(pass->probe, cfg_node(pass->cfg, id)->address, &entry);
	dataflow_undo(pass->probe);
	cfg_forget(pass->cfg, nr_nodes);
	node = cfg_node(pass->cfg, id);
	node->callee_kind = read_probe(pass->probe);
	node->may_be_label = !evidence->proven &&
			     (evidence->borrows || evidence->sloppy ||
			      evidence->writes_above ||
			      (pass->probe->contradictions.count &&
			       !pass->probe->contradictions.items[0].call));
	node->needs_alignment = evidence->calls || evidence->imports;
}

void dataflow_run(struct dataflow *pass, uint32_t address,
		  const struct frame *frame)
{
	struct cfg *cfg = pass->cfg;
	struct path path = { address, cfg_intern(cfg, frame) };
	long floor =
		MAX(cfg->budget - (pass->probe ? MAIN_STEPS : PROBE_STEPS), 0);

	if (!frame_is_empty(cfg->program->arch, frame))
		path.body_sp = frame->base[BASE_SP];
	pass->evidence = (struct evidence){ .proven = false };
	pass->contradictions.count = pass->literals.count = 0;
	pass->branches.count = pass->returns.count = pass->callees.count = 0;
	pass->excess.count = 0;
	pass->probe_callee = probe_callee;
	pass->start = address;
	pass->start_sp = frame->base[BASE_SP];
	pass->has_called = pass->has_long_insn = pass->is_void = false;
	do {
		struct cursor at = { .pass = pass,
				     .arch = cfg->program->arch,
				     .path = path,
				     .frame = *cfg_frame(cfg, path.frame),
				     .constants.loaded_reg = NO_REG,
				     .compared = NO_REG };

		if (path.constant_reg) {
			at.constants.known = REG_BIT(path.constant_reg);
			at.constants.value[path.constant_reg] = path.constant;
		}
		while (cfg->budget-- > floor && step(&at) && !pass->is_void)
			continue;
		if (cfg->budget < floor) {
			pass->evidence.gave_up = pass->is_void = true;
			return;
		}
	} while ((pass->probe || !pass->evidence.proven) && !pass->is_void &&
		 next_path(pass, &path));
	check_literals(pass);
}
