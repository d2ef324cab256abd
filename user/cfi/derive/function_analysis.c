// SPDX-License-Identifier: GPL-2.0-or-later
/* Repeats a walk, cutting the calls that do not return, and keeps its result. */
#include "cfi/derive/function_analysis.h"

/* How far back a fault that shows late is blamed. */
#define MAX_SUSPECTS 4

void trace_init(struct trace *trace, struct graph *graph, uint32_t limit)
{
	*trace = (struct trace){ .walk = { .graph = graph,
					   .probe = &trace->probe,
					   .limit = limit,
					   .is_guess = true },
				 .probe = { .graph = graph } };
}

void trace_free(struct trace *trace)
{
	walk_free(&trace->walk);
	walk_free(&trace->probe);
	vec_free(&trace->callees);
}

static const struct mark *mark_of(const struct trace *trace, node_id id)
{
	return &graph_node(trace->walk.graph, id)->marks[LAYER_TRACE];
}

static bool is_suspect(const struct trace *trace, node_id call)
{
	return call && !graph_node(trace->walk.graph, call)->owner &&
	       !mark_of(trace, call)->returns;
}

static node_id culprit(const struct trace *trace, const struct fault *fault)
{
	node_id call = is_suspect(trace, fault->call) ? fault->call :
							fault->other_call;

	if (!is_suspect(trace, call))
		return 0;
	/* Cutting too early costs little: what follows gets its own trace. */
	for (int i = 1; !fault->prompt && i < MAX_SUSPECTS &&
			is_suspect(trace, mark_of(trace, call)->last_call);
	     i++)
		call = mark_of(trace, call)->last_call;
	return call;
}

static bool cut(struct trace *trace, node_id call)
{
	if (!call || trace->nr_cuts == MAX_CUTS || mark_of(trace, call)->cut)
		return false;
	walk_change(&trace->walk, call)->cut = true;
	trace->cuts[trace->nr_cuts++] = call;
	return true;
}

/* Later faults may only echo the first, so the uncertain go one at a time. */
static bool cut_culprits(struct trace *trace)
{
	bool any = false;

	vec_for_each(fault, &trace->walk.faults) {
		if (fault->certain)
			any |= cut(trace, culprit(trace, fault));
	}
	vec_for_each(fault, &trace->walk.faults) {
		if (!any && cut(trace, culprit(trace, fault))) {
			trace->has_doubtful_cut |= !fault->prompt;
			any = true;
		}
	}
	return any;
}

static void walk_again(struct trace *trace, uint32_t address)
{
	walk_undo(&trace->walk);
	for (unsigned int i = 0; i < trace->nr_cuts; i++)
		walk_change(&trace->walk, trace->cuts[i])->cut = true;
	walk_run(&trace->walk, address, &trace->frame);
}

void trace_run(struct trace *trace, uint32_t address, const struct frame *frame)
{
	trace->frame = *frame;
	trace->nr_cuts = trace->faults = 0;
	trace->walk.poison = trace->has_doubtful_cut = false;
	do
		walk_again(trace, address);
	while (trace->walk.graph->budget > 0 && !trace->walk.is_void &&
	       cut_culprits(trace));
	vec_for_each(fault, &trace->walk.faults)
		trace->faults |= 1u << fault->kind;
}

void trace_reject(struct trace *trace)
{
	walk_undo(&trace->walk);
}

static void note_switch(const struct graph *graph, struct function *function,
			node_id id)
{
	frame_id frame = graph_node(graph, id)->marks[LAYER_TRACE].frame;

	if (frame_is_empty(graph->program->machine, graph_frame(graph, frame)))
		return;
	for (int i = 0; i < MAX_SWITCHES; i++) {
		node_id *known = &function->switches[i];

		if (!*known)
			*known = id;
		if (graph_node(graph, *known)->marks[LAYER_TRACE].frame ==
		    frame)
			break;
	}
}

static int32_t sp_before(const struct graph *graph, node_id id)
{
	return graph_frame(graph,
			   graph_node(graph, id)->marks[LAYER_TRACE].frame)
		->base[BASE_SP];
}

static void claim(struct trace *trace, node_id id, function_id owner)
{
	struct graph *graph = trace->walk.graph;
	struct function *function = &graph->functions.items[owner];
	struct node *node = graph_node(graph, id);

	if (node->owner || !node->marks[LAYER_TRACE].frame)
		return;
	graph_give(graph, id, owner);
	if (node->insn.flow == FLOW_INDIRECT_JUMP && !node->insn.target)
		note_switch(graph, function, id);
	if (node->insn.flow == FLOW_CALL)
		vec_push(&trace->callees, node->insn.target);
	if (insn_is_call(&node->insn) &&
	    (!function->call ||
	     sp_before(graph, id) > sp_before(graph, function->call)))
		function->call = id;
}

void trace_accept(struct trace *trace, function_id owner)
{
	struct walk *walk = &trace->walk;
	struct graph *graph = walk->graph;
	bool proven = walk->evidence.proven;

	if (trace_has(trace, FAULT_CONFLICT)) {
		walk->poison = true;
		walk_again(trace, walk->start);
	}
	if (walk->is_void || graph->budget <= 0 ||
	    graph->functions.count == UINT16_MAX) {
		trace_reject(trace);
		return;
	}
	if (!owner) {
		owner = graph->functions.count;
		vec_push(&graph->functions,
			 (struct function){ .proven = false });
	}
	graph->functions.items[owner].proven |= proven;
	vec_for_each(undo, &walk->undo)
		claim(trace, undo->node, owner);
	walk->undo.count = 0;
	vec_for_each(literal, &walk->literals)
		graph_add_data(graph, literal->start, literal->size);
}
