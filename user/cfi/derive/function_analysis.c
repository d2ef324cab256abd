// SPDX-License-Identifier: GPL-2.0-or-later
/* Repeats a walk, cutting the calls that do not return, and keeps its result. */
#include "cfi/derive/function_analysis.h"

/* How far back a fault that shows late is blamed. */
#define MAX_BLAMED_CALLS 4

void function_analysis_init(struct function_analysis *analysis, struct cfg *cfg,
			    uint32_t limit)
{
	*analysis =
		(struct function_analysis){ .pass = { .cfg = cfg,
						      .probe = &analysis->probe,
						      .limit = limit,
						      .is_guess = true },
					    .probe = { .cfg = cfg } };
}

void function_analysis_free(struct function_analysis *analysis)
{
	dataflow_free(&analysis->pass);
	dataflow_free(&analysis->probe);
	vec_free(&analysis->callees);
}

static const struct mark *mark_of(const struct function_analysis *analysis,
				  node_id id)
{
	return &cfg_node(analysis->pass.cfg, id)->marks[LAYER_MAIN];
}

static bool may_not_return(const struct function_analysis *analysis,
			   node_id call)
{
	return call && !cfg_node(analysis->pass.cfg, call)->owner &&
	       !mark_of(analysis, call)->returns;
}

static node_id blamed_call(const struct function_analysis *analysis,
			   const struct contradiction *contradiction)
{
	node_id call = may_not_return(analysis, contradiction->call) ?
			       contradiction->call :
			       contradiction->other_call;

	if (!may_not_return(analysis, call))
		return 0;
	/* Cutting too early costs little: what follows gets its own trace. */
	for (int i = 1;
	     !contradiction->prompt && i < MAX_BLAMED_CALLS &&
	     may_not_return(analysis, mark_of(analysis, call)->last_call);
	     i++)
		call = mark_of(analysis, call)->last_call;
	return call;
}

static bool cut(struct function_analysis *analysis, node_id call)
{
	if (!call || analysis->nr_cuts == MAX_CUTS ||
	    mark_of(analysis, call)->cut)
		return false;
	dataflow_change(&analysis->pass, call)->cut = true;
	analysis->cuts[analysis->nr_cuts++] = call;
	return true;
}

/* Later faults may only echo the first, so the uncertain go one at a time. */
static bool cut_blamed_calls(struct function_analysis *analysis)
{
	bool any = false;

	vec_for_each(contradiction, &analysis->pass.contradictions) {
		if (contradiction->certain)
			any |= cut(analysis,
				   blamed_call(analysis, contradiction));
	}
	vec_for_each(contradiction, &analysis->pass.contradictions) {
		if (!any &&
		    cut(analysis, blamed_call(analysis, contradiction))) {
			analysis->has_doubtful_cut |= !contradiction->prompt;
			any = true;
		}
	}
	return any;
}

static void run_again(struct function_analysis *analysis, uint32_t address)
{
	dataflow_undo(&analysis->pass);
	for (unsigned int i = 0; i < analysis->nr_cuts; i++)
		dataflow_change(&analysis->pass, analysis->cuts[i])->cut = true;
	dataflow_run(&analysis->pass, address, &analysis->frame);
}

void function_analysis_run(struct function_analysis *analysis, uint32_t address,
			   const struct frame *frame)
{
	analysis->frame = *frame;
	analysis->nr_cuts = analysis->contradictions = 0;
	analysis->pass.poison = analysis->has_doubtful_cut = false;
	do
		run_again(analysis, address);
	while (analysis->pass.cfg->budget > 0 && !analysis->pass.is_void &&
	       cut_blamed_calls(analysis));
	vec_for_each(contradiction, &analysis->pass.contradictions)
		analysis->contradictions |= 1u << contradiction->kind;
}

void function_analysis_reject(struct function_analysis *analysis)
{
	dataflow_undo(&analysis->pass);
}

static void note_switch(const struct cfg *cfg, struct function *function,
			node_id id)
{
	frame_id frame = cfg_node(cfg, id)->marks[LAYER_MAIN].frame;

	if (frame_is_empty(cfg->program->arch, cfg_frame(cfg, frame)))
		return;
	for (int i = 0; i < MAX_SWITCHES; i++) {
		node_id *known = &function->switches[i];

		if (!*known)
			*known = id;
		if (cfg_node(cfg, *known)->marks[LAYER_MAIN].frame == frame)
			break;
	}
}

static int32_t sp_before(const struct cfg *cfg, node_id id)
{
	return cfg_frame(cfg, cfg_node(cfg, id)->marks[LAYER_MAIN].frame)
		->base[BASE_SP];
}

static void claim(struct function_analysis *analysis, node_id id,
		  function_id owner)
{
	struct cfg *cfg = analysis->pass.cfg;
	struct function *function = &cfg->functions.items[owner];
	struct node *node = cfg_node(cfg, id);

	if (node->owner || !node->marks[LAYER_MAIN].frame)
		return;
	cfg_give(cfg, id, owner);
	if (node->insn.flow == FLOW_INDIRECT_JUMP && !node->insn.target)
		note_switch(cfg, function, id);
	if (node->insn.flow == FLOW_CALL)
		vec_push(&analysis->callees, node->insn.target);
	if (insn_is_call(&node->insn) &&
	    (!function->call ||
	     sp_before(cfg, id) > sp_before(cfg, function->call)))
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
	if (pass->is_void || cfg->budget <= 0 ||
	    cfg->functions.count == UINT16_MAX) {
		function_analysis_reject(analysis);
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
	vec_for_each(literal, &pass->literals)
		cfg_add_data(cfg, literal->start, literal->size);
}
