// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Analyzes the known functions of a range, then sweeps it for code that no direct
 * branch reaches. Such code is another function, a case of a switch or an
 * exception's landing pad: each guess is tried, and a return tells them apart.
 */
#include "cfi/derive/range_analysis.h"

#include "cfi/derive/musl_start.h"
#include "cfi/derive/range_guesses.h"

#define STEPS_PER_BYTE 48
#define FIRST_REACH 1536
/* Smaller gaps are not worth reading a big binary's symbols for. */
#define MIN_BYTES_FOR_SYMBOLS 2048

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
	range_finish(s, !function_analysis_has(&s->analysis, UNBALANCED_STACK),
		     0);
	s->analysis.pass.is_guess = true;
}

static void analyze_callees(struct range_analysis *s)
{
	while (s->analysis.callees.count && s->cfg.budget > 0)
		analyze_function(
			s,
			s->analysis.callees.items[--s->analysis.callees.count]);
}

static void note_passed(struct range_analysis *s, node_id id)
{
	const struct node *node = node_of(s, id);

	if (node->is_entry || node->owner != node_of(s, s->last)->owner) {
		s->last_call = s->last_switch = 0;
		s->in_body = node->is_entry;
	}
	if (insn_shows_body_frame(s->arch, &node->insn))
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
			    (s->arch->has_mode_bit &&
			     s->arch->looks_like_prologue(code, address)) ||
			    cfg_is_data(&s->cfg, address) ||
			    cfg_owned_at(&s->cfg, address))
				return address;
		} while (address < next);
		if (insn->padding ||
		    (insn->flow != FLOW_NEXT && !insn->condition))
			return address;
	}
}

/* Then @address is reached, on a stack of which nothing is known: longjmp's. */
static bool follows_stack_switch(struct range_analysis *s, uint32_t address)
{
	const struct node *last = node_of(s, s->last);

	return last->insn.flow == FLOW_NEXT &&
	       (last->insn.clobbers & REG_BIT(s->arch->sp)) &&
	       insn_bytes_at(s->arch, last->address) + last->insn.size ==
		       address;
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
		} else if (!follows_stack_switch(s, at) &&
			   range_try_unreached(s, at)) {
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
	if (range_finish(s, range_is_proven(s, false), 0))
		return;
	function_analysis_run(&s->analysis, address, &outermost);
	range_finish(
		s, !function_analysis_has(&s->analysis, CONFLICTING_FRAMES), 0);
}

static bool next_entry_point(const struct range_analysis *s,
			     enum entry_kind kind, uint32_t *address)
{
	return entry_points_next(s->cfg.program->entry_points, kind, *address,
				 address) &&
	       *address < s->end && s->cfg.budget > 0;
}

static void analyze_sure_functions(struct range_analysis *s)
{
	uint32_t align = s->arch->function_align;

	for (uint32_t at = (s->start + align - 1) / align * align;
	     at < s->end && s->cfg.budget > 0; at += align) {
		uint32_t found = s->arch->function_at(s->cfg.program->code, at);

		if (found)
			analyze_function(s, found);
	}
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
		if (!is_claimed(s, at) && range_try_function(s, at, 0))
			analyze_callees(s);
	}
	for (size_t i = 0; i < request->nr_hints && s->cfg.budget > 0; i++) {
		at = request->hints[i];
		if (!cfg_owned_at(&s->cfg, at) && range_try_any_mode(s, at, 0))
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
	s.end = MIN(s.end, entry_points_code_end(program->entry_points));
	if (s.end <= s.start)
		return;
	cfg_init(&s.cfg, program, floor, s.end);
	s.cfg.budget = (long)(s.end - s.start + 4096) * STEPS_PER_BYTE;
	if (arch->callee_may_pop)
		callee_pops_survey(&s.cfg);
	function_analysis_init(&s.analysis, &s.cfg, s.end);
	analyze_process_entry(&s, request->process_entry);
	if (arch->function_at)
		analyze_sure_functions(&s);
	if (s.end - request->floor >= MIN_BYTES_FOR_SYMBOLS)
		analyze_entry_points(&s, request);
	analyze_callees(&s);
	find_anchor(&s, floor);
	sweep(&s, s.start, s.end);
	s.phase = PHASE_LENIENT;
	sweep(&s, s.start, s.end);
	if (arch->has_stale_start_link)
		musl_start_mark(&s.cfg);
	range_spans_report(&s.cfg, s.start, request->start, request->end,
			   report, context);
	function_analysis_free(&s.analysis);
	cfg_free(&s.cfg);
}
