// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Analyzes the known functions of a range, then sweeps it for code that no direct
 * branch reaches. Such code is another function, a case of a switch or an
 * exception's landing pad: each guess is tried, and a return tells them apart.
 */
#include "cfi/derive/range_analysis.h"

#include "cfi/derive/function_analysis.h"

#define STEPS_PER_BYTE 48
#define FIRST_REACH 1536
/* Smaller gaps are not worth reading a big binary's symbols for. */
#define MIN_BYTES_FOR_SYMBOLS 2048
#define MAX_GUESSES (MAX_SWITCHES + 3)

enum phase {
	PHASE_STRICT,
	/* Out of step with the code: accept only whole functions that call. */
	PHASE_ANCHOR,
	/* Also accept code that never returns, if nothing speaks against it. */
	PHASE_LENIENT,
};

struct range_analysis {
	const struct insn_decoder *arch;
	struct cfg cfg;
	struct function_analysis analysis;
	struct frame entry;
	uint32_t start, end; /* of the code that is swept */
	enum phase phase;
	bool has_anchor;

	/* What the sweep has last passed. */
	node_id last, last_call, last_switch;
	bool in_body; /* all since the last entry belongs to its function */
};

static struct node *node_of(const struct range_analysis *s, node_id id)
{
	return cfg_node(&s->cfg, id);
}

static void mark_entry(struct range_analysis *s, uint32_t address)
{
	node_id id = cfg_get(&s->cfg, address);

	if (id)
		node_of(s, id)->is_entry = true;
}

static bool is_claimed(const struct range_analysis *s, uint32_t address)
{
	return node_of(s, cfg_find(&s->cfg, address))->owner;
}

static bool finish(struct range_analysis *s, bool accept, function_id owner)
{
	if (accept)
		function_analysis_accept(&s->analysis, owner);
	else
		dataflow_undo(&s->analysis.pass);
	return accept && is_claimed(s, s->analysis.pass.start);
}

/* @address is known to be called. */
static void analyze_function(struct range_analysis *s, uint32_t address)
{
	if (address < s->start || address >= s->end)
		return;
	mark_entry(s, address);
	if (is_claimed(s, address))
		return;
	s->analysis.pass.is_guess = false;
	function_analysis_run(&s->analysis, address, &s->entry);
	finish(s, !function_analysis_has(&s->analysis, UNBALANCED_STACK), 0);
	s->analysis.pass.is_guess = true;
}

static void analyze_callees(struct range_analysis *s)
{
	while (s->analysis.callees.count && s->cfg.budget > 0)
		analyze_function(
			s,
			s->analysis.callees.items[--s->analysis.callees.count]);
}

static bool is_proven(const struct range_analysis *s, bool strict)
{
	const struct function_analysis *analysis = &s->analysis;
	const struct evidence *evidence = &analysis->pass.evidence;

	/* Between ARM's functions lies data, which often reads as code. */
	if ((strict || s->arch->has_thumb) &&
	    (evidence->sloppy || function_analysis_has(analysis, INVALID_CODE)))
		return false;
	if (s->arch->has_thumb && !evidence->calls &&
	    (evidence->gave_up || evidence->borrows))
		return false;
	/* Only a whole function may contradict what has been accepted. */
	if (function_analysis_has(analysis, CONFLICTING_FRAMES) &&
	    (evidence->misaligned || !evidence->calls))
		return false;
	return evidence->proven &&
	       !function_analysis_has(analysis, LOST_RETURN_ADDRESS) &&
	       !function_analysis_has(analysis, MISALIGNED_CALL) &&
	       !function_analysis_has(analysis, UNBALANCED_STACK);
}

/* Nothing speaks against the guess, though nothing proves it. */
static bool is_plausible(const struct range_analysis *s)
{
	const struct evidence *evidence = &s->analysis.pass.evidence;

	return !s->analysis.contradictions && !s->analysis.has_doubtful_cut &&
	       !evidence->misaligned && !evidence->sloppy &&
	       !evidence->borrows && !evidence->gave_up;
}

/* It never returns, or only from the cases of a switch. */
static bool has_prologue(const struct range_analysis *s)
{
	const struct evidence *evidence = &s->analysis.pass.evidence;

	return is_plausible(s) && (evidence->calls || evidence->switches);
}

static bool try_function(struct range_analysis *s, uint32_t address,
			 function_id owner)
{
	const struct evidence *evidence = &s->analysis.pass.evidence;
	bool accept;

	function_analysis_run(&s->analysis, address, &s->entry);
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

static bool looks_like_arm(const struct range_analysis *s, uint32_t address)
{
	return s->arch->has_thumb &&
	       s->arch->looks_like_arm(s->cfg.program->code, address);
}

/* @address in the mode of the code before it. */
static uint32_t in_mode(const struct range_analysis *s, uint32_t address)
{
	bool thumb = s->arch->has_thumb &&
		     (!s->last || (node_of(s, s->last)->address & 1));

	return address | thumb;
}

/* A function has one mode, so within @owner there is no choice. */
static bool try_any_mode(struct range_analysis *s, uint32_t address,
			 function_id owner)
{
	bool was_thumb = in_mode(s, address) & 1;

	if (!s->arch->has_thumb || owner)
		return try_function(s, in_mode(s, address), owner);
	if ((looks_like_arm(s, address) || (!was_thumb && !(address % 4))) &&
	    try_function(s, address, 0))
		return true;
	if ((!was_thumb || !s->last) && looks_like_arm(s, address & ~3u))
		return false;
	return try_function(s, address | 1, 0);
}

/* The function that has code both right before and after @address, or 0. */
static function_id enclosing(struct range_analysis *s, uint32_t address)
{
	const struct node *next = node_of(s, cfg_next_owned(&s->cfg, address));

	return !next->is_entry && next->owner == node_of(s, s->last)->owner ?
		       next->owner :
		       0;
}

struct guesses {
	struct frame frames[MAX_GUESSES];
	size_t count;
};

static void add_guess(const struct range_analysis *s, struct guesses *guesses,
		      node_id from)
{
	struct frame frame;

	if (!from)
		return;
	frame = cfg_frame_after(&s->cfg, from);
	if (!frame_has_cfa(&frame) || frame_is_empty(s->arch, &frame))
		return;
	frame_drop_extras(s->arch, &frame);
	if (!(frame.intact & REG_BIT(s->arch->ra)) && !s->arch->call_pushes)
		frame.flags |= FRAME_LINK_DEAD;
	for (size_t i = 0; i < guesses->count; i++) {
		if (!memcmp(&frame, &guesses->frames[i], sizeof(frame)))
			return;
	}
	guesses->frames[guesses->count++] = frame;
}

/* Tries @address as more of the function before it. */
static bool try_part(struct range_analysis *s, uint32_t address,
		     bool needs_proof)
{
	function_id owner = node_of(s, s->last)->owner;
	struct function function = s->cfg.functions.items[owner];
	struct guesses guesses;

	guesses.count = 0;
	add_guess(s, &guesses, s->last_switch);
	for (int i = 0; i < MAX_SWITCHES; i++)
		add_guess(s, &guesses, function.switches[i]);
	add_guess(s, &guesses, function.call);
	add_guess(s, &guesses, s->last_call);
	for (size_t i = 0; i < guesses.count; i++) {
		function_analysis_run(&s->analysis, in_mode(s, address),
				      &guesses.frames[i]);
		if (finish(s,
			   needs_proof ? is_proven(s, true) : is_plausible(s),
			   owner))
			return true;
	}
	return false;
}

/* Whether the nearest indirect jump is one that keeps a frame. */
static bool is_in_framed_switch(const struct range_analysis *s)
{
	struct frame frame;

	if (!s->last_switch)
		return s->cfg.functions.items[node_of(s, s->last)->owner]
			.switches[0];
	frame = cfg_frame_after(&s->cfg, s->last_switch);
	return !frame_is_empty(s->arch, &frame);
}

/* The code ends in an indirect jump, or in a call that never returns. */
static bool try_unproven(struct range_analysis *s, uint32_t address,
			 function_id inside)
{
	function_id owner = node_of(s, s->last)->owner;
	uint32_t entry = !inside && looks_like_arm(s, address) ?
				 address :
				 in_mode(s, address);
	bool may_be_function;

	function_analysis_run(&s->analysis, entry, &s->entry);
	may_be_function = is_plausible(s) &&
			  !s->analysis.pass.evidence.writes_above;
	if (finish(s,
		   is_plausible(s) && s->analysis.pass.evidence.leaves &&
			   !is_in_framed_switch(s),
		   inside)) {
		if (!inside)
			mark_entry(s, entry);
		return true;
	}
	return (inside || (!may_be_function && s->in_body &&
			   s->cfg.functions.items[owner].proven)) &&
	       try_part(s, address, false);
}

static bool try_unreached(struct range_analysis *s, uint32_t address)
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

static void note_passed(struct range_analysis *s, node_id id)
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

/* The next address at which code could start, past one at which none does. */
static uint32_t skip(struct range_analysis *s, uint32_t address, uint32_t end)
{
	struct code_reader *code = s->cfg.program->code;

	for (;;) {
		node_id id = cfg_get(&s->cfg, in_mode(s, address));
		const struct insn *insn = &node_of(s, id)->insn;
		uint32_t next = address + insn->size;

		do {
			address += s->arch->code_align;
			if (address >= end ||
			    (s->arch->has_thumb &&
			     s->arch->looks_like_push(code, address)) ||
			    cfg_is_data(&s->cfg, address) ||
			    cfg_owned_at(&s->cfg, address))
				return address;
		} while (address < next);
		if (insn->padding ||
		    (insn->flow != FLOW_NEXT && !insn->condition))
			return address;
	}
}

static void sweep(struct range_analysis *s, uint32_t start, uint32_t end)
{
	struct cfg *cfg = &s->cfg;

	s->last = s->last_call = s->last_switch = 0;
	for (uint32_t at = start; at < end && cfg->budget-- > 0;) {
		node_id id = cfg_owned_at(cfg, at);

		if (id) {
			note_passed(s, id);
			at += node_of(s, id)->insn.size;
		} else if (cfg_is_data(cfg, at)) {
			at += s->arch->code_align;
		} else if (id = cfg_get(cfg, in_mode(s, at)),
			   node_of(s, id)->insn.padding) {
			at += node_of(s, id)->insn.size;
		} else if (try_unreached(s, at)) {
			analyze_callees(s);
		} else {
			at = skip(s, at, end);
		}
	}
}

/* Moves the start back to a function, so that the one across it is analyzed. */
static void find_anchor(struct range_analysis *s, uint32_t floor)
{
	uint32_t start = s->start, end = s->start;
	const struct node *node;

	s->phase = PHASE_ANCHOR;
	for (uint32_t reach = FIRST_REACH; s->start > floor && !s->has_anchor;
	     reach *= 2) {
		s->start = start - MIN(reach, start - floor);
		s->cfg.budget += (long)(end - s->start) * STEPS_PER_BYTE;
		sweep(s, s->start, end);
		end = s->start;
	}
	s->phase = PHASE_STRICT;
	node = node_of(s, cfg_next_owned(&s->cfg, s->start));
	if (s->has_anchor)
		s->start = MIN(start, insn_bytes_at(s->arch, node->address));
}

/* A library's entry point can be an ordinary function, which returns. */
static void analyze_process_entry(struct range_analysis *s, uint32_t address)
{
	struct frame outermost = frame_unknown(FRAME_OUTERMOST);

	if (!address || address < s->start || address >= s->end ||
	    is_claimed(s, address))
		return;
	mark_entry(s, address);
	function_analysis_run(&s->analysis, address, &s->entry);
	if (finish(s, is_proven(s, false), 0))
		return;
	function_analysis_run(&s->analysis, address, &outermost);
	finish(s, !function_analysis_has(&s->analysis, CONFLICTING_FRAMES), 0);
}

static bool next_entry_point(const struct range_analysis *s,
			     enum entry_kind kind, uint32_t *address)
{
	return entry_points_next(s->cfg.program->entry_points, kind, *address,
				 address) &&
	       *address < s->end && s->cfg.budget > 0;
}

static void analyze_entry_points(struct range_analysis *s,
				 const struct range_request *request)
{
	uint32_t at;

	for (at = s->start; next_entry_point(s, ENTRY_FUNCTION, &at); at++)
		mark_entry(s, at);
	for (at = s->start; next_entry_point(s, ENTRY_FUNCTION, &at); at++)
		analyze_function(s, at);
	analyze_callees(s);
	for (at = s->start; next_entry_point(s, ENTRY_POINTER, &at); at++) {
		if (!is_claimed(s, at) && try_function(s, at, 0))
			analyze_callees(s);
	}
	for (size_t i = 0; i < request->nr_hints && s->cfg.budget > 0; i++) {
		at = request->hints[i];
		if (!cfg_owned_at(&s->cfg, at) && try_any_mode(s, at, 0))
			analyze_callees(s);
	}
}

void range_analysis_run(const struct program *program,
			const struct range_request *request, span_fn *report,
			void *context)
{
	const struct insn_decoder *arch = program->arch;
	uint32_t align = arch->code_align;
	uint32_t floor = request->floor / align * align;
	uint32_t code_start =
		entry_points_code_start(program->entry_points) / align * align;
	struct range_analysis s = { .arch = arch,
				    .entry = frame_at_entry(arch),
				    .start = request->start / align * align,
				    .end = request->end };

	/* With no section headers, tables can pass for code. */
	if (code_start > floor && code_start < s.end) {
		floor = code_start;
		s.start = MAX(s.start, floor);
	}
	cfg_init(&s.cfg, program, floor, s.end);
	s.cfg.budget = (long)(s.end - s.start + 4096) * STEPS_PER_BYTE;
	function_analysis_init(&s.analysis, &s.cfg, s.end);
	analyze_process_entry(&s, request->process_entry);
	if (s.end - request->floor >= MIN_BYTES_FOR_SYMBOLS)
		analyze_entry_points(&s, request);
	analyze_callees(&s);
	find_anchor(&s, floor);
	sweep(&s, s.start, s.end);
	s.phase = PHASE_LENIENT;
	sweep(&s, s.start, s.end);
	range_spans_report(&s.cfg, s.start, request->start, request->end,
			   report, context);
	function_analysis_free(&s.analysis);
	cfg_free(&s.cfg);
}
