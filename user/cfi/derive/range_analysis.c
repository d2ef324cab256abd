// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Traces the known functions of a range, then sweeps it for code that no direct
 * branch reaches. Such an orphan is another function, a case of a switch or an
 * exception's landing pad: each guess is tried, and a return tells them apart.
 */
#include "cfi/derive/range_analysis.h"

#include "cfi/derive/function_analysis.h"

#define STEPS_PER_BYTE 48
#define FIRST_REACH 1536
/* Smaller gaps are not worth reading a big object's symbols for. */
#define MIN_BYTES_FOR_LANDMARKS 2048
#define MAX_GUESSES (MAX_SWITCHES + 3)

enum phase {
	PHASE_STRICT,
	/* Out of step with the code: accept only whole functions that call. */
	PHASE_ANCHOR,
	/* Also accept code that never returns, if nothing speaks against it. */
	PHASE_LENIENT,
};

struct survey {
	const struct machine *machine;
	struct graph graph;
	struct trace trace;
	struct frame entry;
	uint32_t start, end; /* of the code that is swept */
	enum phase phase;
	bool has_anchor;

	/* What the sweep has last passed. */
	node_id last, last_call, last_switch;
	bool in_body; /* all since the last entry belongs to its function */
};

static struct node *node_of(const struct survey *s, node_id id)
{
	return graph_node(&s->graph, id);
}

static void mark_entry(struct survey *s, uint32_t address)
{
	node_id id = graph_get(&s->graph, address);

	if (id)
		node_of(s, id)->is_entry = true;
}

static bool is_claimed(const struct survey *s, uint32_t address)
{
	return node_of(s, graph_find(&s->graph, address))->owner;
}

static bool finish(struct survey *s, bool accept, function_id owner)
{
	if (accept)
		trace_accept(&s->trace, owner);
	else
		trace_reject(&s->trace);
	return accept && is_claimed(s, s->trace.walk.start);
}

/* @address is known to be called. */
static void trace_function(struct survey *s, uint32_t address)
{
	if (address < s->start || address >= s->end)
		return;
	mark_entry(s, address);
	if (is_claimed(s, address))
		return;
	s->trace.walk.is_guess = false;
	trace_run(&s->trace, address, &s->entry);
	finish(s, !trace_has(&s->trace, FAULT_UNBALANCED), 0);
	s->trace.walk.is_guess = true;
}

static void trace_callees(struct survey *s)
{
	while (s->trace.callees.count && s->graph.budget > 0)
		trace_function(
			s, s->trace.callees.items[--s->trace.callees.count]);
}

static bool is_proven(const struct survey *s, bool strict)
{
	const struct trace *trace = &s->trace;
	const struct evidence *evidence = &trace->walk.evidence;

	/* Between ARM's functions lies data, which often reads as code. */
	if ((strict || s->machine->has_thumb) &&
	    (evidence->sloppy || trace_has(trace, FAULT_INVALID)))
		return false;
	if (s->machine->has_thumb && !evidence->calls &&
	    (evidence->gave_up || evidence->borrows))
		return false;
	/* Only a whole function may contradict what has been accepted. */
	if (trace_has(trace, FAULT_CONFLICT) &&
	    (evidence->misaligned || !evidence->calls))
		return false;
	return evidence->proven && !trace_has(trace, FAULT_LOST) &&
	       !trace_has(trace, FAULT_MISALIGNED) &&
	       !trace_has(trace, FAULT_UNBALANCED);
}

/* Nothing speaks against the trace, though nothing proves it. */
static bool is_plausible(const struct survey *s)
{
	const struct evidence *evidence = &s->trace.walk.evidence;

	return !s->trace.faults && !s->trace.has_doubtful_cut &&
	       !evidence->misaligned && !evidence->sloppy &&
	       !evidence->borrows && !evidence->gave_up;
}

/* It never returns, or only from the cases of a switch. */
static bool has_prologue(const struct survey *s)
{
	const struct evidence *evidence = &s->trace.walk.evidence;

	return is_plausible(s) && (evidence->calls || evidence->switches);
}

static bool try_function(struct survey *s, uint32_t address, function_id owner)
{
	const struct evidence *evidence = &s->trace.walk.evidence;
	bool accept;

	trace_run(&s->trace, address, &s->entry);
	accept = is_proven(s, false) || has_prologue(s);
	if (s->phase == PHASE_ANCHOR)
		accept &= evidence->calls && !evidence->sloppy;
	if (!finish(s, accept, owner))
		return false;
	if (!owner)
		mark_entry(s, address);
	s->has_anchor |= s->phase == PHASE_ANCHOR;
	return true;
}

/* Most ARM instructions start with the nibble that means "always". */
static bool looks_like_arm(const struct survey *s, uint32_t address)
{
	struct code *code = s->graph.program->code;
	uint32_t first, second;

	return !(address % 4) && code_number(code, address, 4, &first) &&
	       code_number(code, address + 4, 4, &second) &&
	       first >> 28 == 0xe && second >> 28 == 0xe;
}

/* @address in the mode of the code before it. */
static uint32_t in_mode(const struct survey *s, uint32_t address)
{
	bool thumb = s->machine->has_thumb &&
		     (!s->last || (node_of(s, s->last)->address & 1));

	return address | thumb;
}

/* A function has one mode, so within @owner there is no choice. */
static bool try_any_mode(struct survey *s, uint32_t address, function_id owner)
{
	bool was_thumb = in_mode(s, address) & 1;

	if (!s->machine->has_thumb || owner)
		return try_function(s, in_mode(s, address), owner);
	if (looks_like_arm(s, address) || (!was_thumb && !(address % 4))) {
		if (try_function(s, address, 0))
			return true;
	}
	if ((!was_thumb || !s->last) && looks_like_arm(s, address & ~3u))
		return false;
	return try_function(s, address | 1, 0);
}

/* The function that has code both right before and after @address, or 0. */
static function_id enclosing(struct survey *s, uint32_t address)
{
	const struct node *next =
		node_of(s, graph_next_owned(&s->graph, address));

	return !next->is_entry && next->owner == node_of(s, s->last)->owner ?
		       next->owner :
		       0;
}

struct guesses {
	struct frame frames[MAX_GUESSES];
	size_t count;
};

static void add_guess(const struct survey *s, struct guesses *guesses,
		      node_id from)
{
	struct frame frame;

	if (!from)
		return;
	frame = graph_frame_after(&s->graph, from);
	if (!frame_has_cfa(&frame) || frame_is_empty(s->machine, &frame))
		return;
	frame_drop_extras(s->machine, &frame);
	if (!(frame.intact & REG_BIT(s->machine->ra)) &&
	    !s->machine->call_pushes)
		frame.flags |= FRAME_LINK_DEAD;
	for (size_t i = 0; i < guesses->count; i++) {
		if (!memcmp(&frame, &guesses->frames[i], sizeof(frame)))
			return;
	}
	guesses->frames[guesses->count++] = frame;
}

/* Tries @address as more of the function before it. */
static bool try_part(struct survey *s, uint32_t address, bool needs_proof)
{
	function_id owner = node_of(s, s->last)->owner;
	struct function function = s->graph.functions.items[owner];
	struct guesses guesses;

	guesses.count = 0;
	add_guess(s, &guesses, s->last_switch);
	for (int i = 0; i < MAX_SWITCHES; i++)
		add_guess(s, &guesses, function.switches[i]);
	add_guess(s, &guesses, function.call);
	add_guess(s, &guesses, s->last_call);
	for (size_t i = 0; i < guesses.count; i++) {
		trace_run(&s->trace, in_mode(s, address), &guesses.frames[i]);
		if (finish(s,
			   needs_proof ? is_proven(s, true) : is_plausible(s),
			   owner))
			return true;
	}
	return false;
}

/* Whether the nearest indirect jump is one that keeps a frame. */
static bool is_in_framed_switch(const struct survey *s)
{
	struct frame frame;

	if (!s->last_switch)
		return s->graph.functions.items[node_of(s, s->last)->owner]
			.switches[0];
	frame = graph_frame_after(&s->graph, s->last_switch);
	return !frame_is_empty(s->machine, &frame);
}

/* The code ends in an indirect jump, or in a call that never returns. */
static bool try_unproven(struct survey *s, uint32_t address, function_id inside)
{
	function_id owner = node_of(s, s->last)->owner;
	uint32_t entry = !inside && looks_like_arm(s, address) ?
				 address :
				 in_mode(s, address);
	bool may_be_function;

	trace_run(&s->trace, entry, &s->entry);
	may_be_function = is_plausible(s) &&
			  !s->trace.walk.evidence.writes_above;
	if (finish(s,
		   is_plausible(s) && s->trace.walk.evidence.leaves &&
			   !is_in_framed_switch(s),
		   inside)) {
		if (!inside)
			mark_entry(s, entry);
		return true;
	}
	return (inside || (!may_be_function && s->in_body &&
			   s->graph.functions.items[owner].proven)) &&
	       try_part(s, address, false);
}

static bool try_orphan(struct survey *s, uint32_t address)
{
	function_id inside = enclosing(s, address);

	if (s->phase == PHASE_ANCHOR)
		return !inside && try_any_mode(s, address, 0);
	if ((inside && try_part(s, address, true)) ||
	    try_any_mode(s, address, inside) ||
	    (!inside && try_part(s, address, true)))
		return true;
	return s->phase == PHASE_LENIENT && try_unproven(s, address, inside);
}

static void pass(struct survey *s, node_id id)
{
	const struct node *node = node_of(s, id);

	if (node->is_entry || node->owner != node_of(s, s->last)->owner) {
		s->last_call = s->last_switch = 0;
		s->in_body = node->is_entry;
	}
	if (insn_is_call(&node->insn))
		s->last_call = id;
	if (node->insn.flow == FLOW_INDIRECT_JUMP)
		s->last_switch = id;
	s->last = id;
}

/* Data can put a linear reading of ARM code out of step, so any place counts. */
static bool looks_like_push(const struct survey *s, uint32_t address)
{
	uint32_t half;

	if (!s->machine->has_thumb ||
	    !code_number(s->graph.program->code, address, 2, &half))
		return false;
	if (looks_like_arm(s, address))
		code_number(s->graph.program->code, address + 2, 2, &half);
	return half == 0xe92d || (half & 0xfe00) == 0xb400;
}

/* The next address at which code could start, past one at which none does. */
static uint32_t skip(struct survey *s, uint32_t address, uint32_t end)
{
	for (;;) {
		node_id id = graph_get(&s->graph, in_mode(s, address));
		const struct insn *insn = &node_of(s, id)->insn;
		uint32_t next = address + insn->size;

		do {
			address += s->machine->code_align;
			if (address >= end || looks_like_push(s, address) ||
			    graph_is_data(&s->graph, address) ||
			    graph_owned_at(&s->graph, address))
				return address;
		} while (address < next);
		if (insn->padding ||
		    (insn->flow != FLOW_NEXT && !insn->condition))
			return address;
	}
}

static void sweep(struct survey *s, uint32_t start, uint32_t end)
{
	struct graph *graph = &s->graph;

	s->last = s->last_call = s->last_switch = 0;
	for (uint32_t at = start; at < end && graph->budget-- > 0;) {
		node_id id = graph_owned_at(graph, at);

		if (id) {
			pass(s, id);
			at += node_of(s, id)->insn.size;
		} else if (graph_is_data(graph, at)) {
			at += s->machine->code_align;
		} else if (id = graph_get(graph, in_mode(s, at)),
			   node_of(s, id)->insn.padding) {
			at += node_of(s, id)->insn.size;
		} else if (try_orphan(s, at)) {
			trace_callees(s);
		} else {
			at = skip(s, at, end);
		}
	}
}

/* Moves the start back to a function, so that the one across it is traced. */
static void find_anchor(struct survey *s, uint32_t floor)
{
	uint32_t start = s->start, end = s->start;
	const struct node *node;

	s->phase = PHASE_ANCHOR;
	for (uint32_t reach = FIRST_REACH; s->start > floor && !s->has_anchor;
	     reach *= 2) {
		s->start = start - MIN(reach, start - floor);
		s->graph.budget += (long)(end - s->start) * STEPS_PER_BYTE;
		sweep(s, s->start, end);
		end = s->start;
	}
	s->phase = PHASE_STRICT;
	node = node_of(s, graph_next_owned(&s->graph, s->start));
	if (s->has_anchor)
		s->start =
			MIN(start, machine_bytes_at(s->machine, node->address));
}

/* A library's entry point can be an ordinary function, which returns. */
static void trace_process_entry(struct survey *s, uint32_t address)
{
	struct frame outermost = frame_unknown(FRAME_OUTERMOST);

	if (!address || address < s->start || address >= s->end ||
	    is_claimed(s, address))
		return;
	mark_entry(s, address);
	trace_run(&s->trace, address, &s->entry);
	if (finish(s, is_proven(s, false), 0))
		return;
	trace_run(&s->trace, address, &outermost);
	finish(s, !trace_has(&s->trace, FAULT_CONFLICT), 0);
}

static bool next_landmark(const struct survey *s, enum landmark kind,
			  uint32_t *address)
{
	return landmarks_next(s->graph.program->landmarks, kind, *address,
			      address) &&
	       *address < s->end && s->graph.budget > 0;
}

static void trace_landmarks(struct survey *s,
			    const struct survey_request *request)
{
	uint32_t at;

	for (at = s->start; next_landmark(s, LANDMARK_FUNCTION, &at); at++)
		mark_entry(s, at);
	for (at = s->start; next_landmark(s, LANDMARK_FUNCTION, &at); at++)
		trace_function(s, at);
	trace_callees(s);
	for (at = s->start; next_landmark(s, LANDMARK_POINTER, &at); at++) {
		if (!is_claimed(s, at) && try_function(s, at, 0))
			trace_callees(s);
	}
	for (size_t i = 0; i < request->nr_hints && s->graph.budget > 0; i++) {
		at = request->hints[i];
		if (!graph_owned_at(&s->graph, at) && try_any_mode(s, at, 0))
			trace_callees(s);
	}
}

void survey(const struct program *program, const struct survey_request *request,
	    span_fn *report, void *context)
{
	const struct machine *machine = program->machine;
	uint32_t align = machine->code_align;
	uint32_t floor = request->floor / align * align;
	uint32_t code_start =
		landmarks_code_start(program->landmarks) / align * align;
	struct survey s = { .machine = machine,
			    .entry = frame_at_entry(machine),
			    .start = request->start / align * align,
			    .end = request->end };

	/* With no section headers, tables can pass for code. */
	if (code_start > floor && code_start < s.end) {
		floor = code_start;
		s.start = MAX(s.start, floor);
	}
	graph_init(&s.graph, program, floor, s.end);
	s.graph.budget = (long)(s.end - s.start + 4096) * STEPS_PER_BYTE;
	trace_init(&s.trace, &s.graph, s.end);
	trace_process_entry(&s, request->process_entry);
	if (s.end - request->floor >= MIN_BYTES_FOR_LANDMARKS)
		trace_landmarks(&s, request);
	trace_callees(&s);
	find_anchor(&s, floor);
	sweep(&s, s.start, s.end);
	s.phase = PHASE_LENIENT;
	sweep(&s, s.start, s.end);
	spans_report(&s.graph, s.start, request->start, request->end, report,
		     context);
	trace_free(&s.trace);
	graph_free(&s.graph);
}
