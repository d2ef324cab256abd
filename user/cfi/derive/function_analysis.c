// SPDX-License-Identifier: GPL-2.0-or-later
/* Repeats a dataflow pass, each time ending it at more calls that never return. */
#include "cfi/derive/function_analysis.h"

/* How many calls back the cause of a late contradiction is sought. */
#define MAX_BLAMED_CALLS 4

void function_analysis_init(struct function_analysis *analysis, struct cfg *cfg,
			    uint32_t limit)
{
	memset(analysis, 0, sizeof(*analysis));
	analysis->pass.cfg = analysis->probe.cfg = cfg;
	analysis->pass.probe = &analysis->probe;
	analysis->pass.limit = limit;
	analysis->pass.is_guess = true;
}

void function_analysis_free(struct function_analysis *analysis)
{
	dataflow_free(&analysis->pass);
	dataflow_free(&analysis->probe);
	vec_free(&analysis->callees);
	vec_free(&analysis->pops);
}

static bool may_not_return(const struct dataflow *pass, node_id call)
{
	return call && !cfg_node(pass->cfg, call)->owner &&
	       !dataflow_mark(pass, call)->returns;
}

static node_id blamed_call(const struct dataflow *pass,
			   const struct contradiction *found)
{
	node_id call = may_not_return(pass, found->call) ? found->call :
							   found->other_call;

	if (!may_not_return(pass, call))
		return 0;
	/* Cutting too early costs little: what follows is analyzed by itself. */
	for (int i = 1;
	     !found->prompt && i < MAX_BLAMED_CALLS &&
	     may_not_return(pass, dataflow_mark(pass, call)->last_call);
	     i++)
		call = dataflow_mark(pass, call)->last_call;
	return call;
}

static bool cut(struct function_analysis *analysis, node_id call)
{
	if (!call || analysis->nr_cuts == MAX_CUTS ||
	    dataflow_mark(&analysis->pass, call)->cut)
		return false;
	dataflow_change(&analysis->pass, call)->cut = true;
	analysis->cuts[analysis->nr_cuts++] = call;
	return true;
}

/* A later contradiction may only echo the first, so uncertain ones go singly. */
static bool cut_blamed_calls(struct function_analysis *analysis)
{
	const struct dataflow *pass = &analysis->pass;
	bool any = false;

	vec_for_each(each, &pass->contradictions) {
		if (each->certain)
			any |= cut(analysis, blamed_call(pass, each));
	}
	vec_for_each(each, &pass->contradictions) {
		if (!any && cut(analysis, blamed_call(pass, each))) {
			analysis->has_doubtful_cut |= !each->prompt;
			any = true;
		}
	}
	return any;
}

static bool assume_pop(struct function_analysis *analysis)
{
	struct pop pop = callee_pops_explain(&analysis->pass);

	if (pop.call)
		vec_push(&analysis->pops, pop);
	return pop.call;
}

static void run_again(struct function_analysis *analysis, uint32_t address)
{
	dataflow_undo(&analysis->pass);
	for (unsigned int i = 0; i < analysis->nr_cuts; i++)
		dataflow_change(&analysis->pass, analysis->cuts[i])->cut = true;
	vec_for_each(pop, &analysis->pops)
		dataflow_change(&analysis->pass, pop->call)->pops = pop->words;
	dataflow_run(&analysis->pass, address, &analysis->frame);
}

void function_analysis_run(struct function_analysis *analysis, uint32_t address,
			   const struct frame *frame)
{
	const struct cfg *cfg = analysis->pass.cfg;
	bool was_aligned;

	analysis->frame = *frame;
	analysis->nr_cuts = analysis->contradictions = 0;
	analysis->pass.poison = analysis->has_doubtful_cut = false;
	analysis->pops.count = 0;
	do {
		was_aligned = callee_pops_stack_is_aligned(cfg);
		run_again(analysis, address);
	} while (cfg->budget > 0 && !analysis->pass.is_void &&
		 (was_aligned != callee_pops_stack_is_aligned(cfg) ||
		  assume_pop(analysis) || cut_blamed_calls(analysis)));
	vec_for_each(contradiction, &analysis->pass.contradictions)
		analysis->contradictions |= 1u << contradiction->kind;
}

static void note_switch(const struct cfg *cfg, struct function *function,
			node_id id)
{
	frame_id frame = cfg_frame_id(cfg, id);

	if (frame_is_empty(cfg->program->arch, cfg_frame(cfg, frame)))
		return;
	for (int i = 0; i < MAX_SWITCHES; i++) {
		node_id *known = &function->switches[i];

		if (!*known)
			*known = id;
		if (cfg_frame_id(cfg, *known) == frame)
			break;
	}
}

static void claim(struct function_analysis *analysis, node_id id,
		  function_id owner)
{
	struct cfg *cfg = analysis->pass.cfg;
	const struct insn_decoder *arch = cfg->program->arch;
	struct function *function = &cfg->functions.items[owner];
	struct node *node = cfg_node(cfg, id);

	if (node->owner || !node->marks[LAYER_MAIN].frame)
		return;
	cfg_give(cfg, id, owner);
	node->is_unproven = !analysis->pass.evidence.proven &&
			    !frame_is_empty(arch, &analysis->frame);
	if (insn_is_call(&node->insn))
		function->saved |= frame_saved(
			arch, cfg_frame(cfg, cfg_frame_id(cfg, id)));
	if (node->insn.flow == FLOW_INDIRECT_JUMP && !node->insn.target)
		note_switch(cfg, function, id);
	if (node->insn.flow == FLOW_CALL)
		vec_push(&analysis->callees, node->insn.target);
	if (insn_shows_body_frame(cfg->program->arch, &node->insn) &&
	    !frame_is_empty(cfg->program->arch,
			    cfg_frame(cfg, cfg_frame_id(cfg, id))) &&
	    (!function->call ||
	     dataflow_sp(&analysis->pass, id) >
		     dataflow_sp(&analysis->pass, function->call)))
		function->call = id;
}

void function_analysis_accept(struct function_analysis *analysis,
			      function_id owner)
{
	struct dataflow *pass = &analysis->pass;
	struct cfg *cfg = pass->cfg;
	bool proven = pass->evidence.proven;

	if (function_analysis_has(analysis, CONFLICTING_FRAMES)) {
		pass->poison = true;
		run_again(analysis, pass->start);
	}
	/* Code that drops a call's arguments started deeper than was guessed. */
	if (pass->is_void || cfg->budget <= 0 || pass->evidence.overdraws ||
	    cfg->functions.count == UINT16_MAX) {
		dataflow_undo(pass);
		return;
	}
	if (!owner) {
		owner = cfg->functions.count;
		vec_push(&cfg->functions, (struct function){ .proven = false });
	}
	cfg->functions.items[owner].proven |= proven;
	vec_for_each(undo, &pass->undo)
		claim(analysis, undo->node, owner);
	pass->undo.count = 0;
	vec_for_each(callee, &pass->callees)
		vec_push(&analysis->callees, *callee);
	vec_for_each(literal, &pass->literals)
		cfg_add_data(cfg, literal->start, literal->size);
}
