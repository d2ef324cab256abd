// SPDX-License-Identifier: GPL-2.0-or-later
/* Guesses what a piece of code is, and judges the evidence for each guess. */
#include "cfi/derive/range_guesses.h"

#define MAX_GUESSES (MAX_SWITCHES + 3)

bool range_finish(struct range_analysis *s, bool accept, function_id owner)
{
	if (accept)
		function_analysis_accept(&s->analysis, owner);
	else
		dataflow_undo(&s->analysis.pass);
	return accept && is_claimed(s, s->analysis.pass.start);
}

bool range_is_proven(const struct range_analysis *s, bool strict)
{
	const struct function_analysis *analysis = &s->analysis;
	const struct evidence *evidence = &analysis->pass.evidence;

	/* Between ARM's functions lies data, which often reads as code. */
	if ((strict || s->arch->has_mode_bit) &&
	    (evidence->sloppy || function_analysis_has(analysis, INVALID_CODE)))
		return false;
	if (s->arch->has_mode_bit && !evidence->calls &&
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

static bool may_start_function(const struct range_analysis *s, uint32_t address)
{
	return !s->arch->function_align ||
	       !(insn_bytes_at(s->arch, address) % s->arch->function_align);
}

bool range_try_function(struct range_analysis *s, uint32_t address,
			function_id owner)
{
	const struct evidence *evidence = &s->analysis.pass.evidence;
	bool accept;

	if (!owner && !may_start_function(s, address))
		return false;
	function_analysis_run(&s->analysis, address, &s->entry);
	accept = range_is_proven(s, false) || has_prologue(s);
	if (s->phase == PHASE_ANCHOR)
		accept &= evidence->calls && !evidence->sloppy;
	if (!range_finish(s, accept, owner))
		return false;
	if (!owner)
		mark_entry(s, address);
	s->has_anchor |= s->phase == PHASE_ANCHOR;
	return true;
}

static bool looks_like_wide(const struct range_analysis *s, uint32_t address)
{
	return s->arch->has_mode_bit &&
	       s->arch->looks_like_wide(s->cfg.program->code, address);
}

/* A function has one mode, so within @owner there is no choice. */
bool range_try_any_mode(struct range_analysis *s, uint32_t address,
			function_id owner)
{
	bool was_thumb = in_mode(s, address) & 1;

	if (!s->arch->has_mode_bit || owner)
		return range_try_function(s, in_mode(s, address), owner);
	if ((looks_like_wide(s, address) || (!was_thumb && !(address % 4))) &&
	    range_try_function(s, address, 0))
		return true;
	if ((!was_thumb || !s->last) && looks_like_wide(s, address & ~3u))
		return false;
	return range_try_function(s, address | 1, 0);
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
		if (frame_equal(&frame, &guesses->frames[i]))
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
		if (range_finish(s,
				 needs_proof ? range_is_proven(s, true) :
					       is_plausible(s),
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
	uint32_t entry = !inside && looks_like_wide(s, address) ?
				 address :
				 in_mode(s, address);
	bool may_be_function;

	function_analysis_run(&s->analysis, entry, &s->entry);
	may_be_function = is_plausible(s) && may_start_function(s, entry) &&
			  !s->analysis.pass.evidence.writes_above;
	if (range_finish(s,
			 is_plausible(s) && s->analysis.pass.evidence.leaves &&
				 (inside || may_start_function(s, entry)) &&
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

/* The dynamic linker's resolver returns to the caller of the stub. */
static bool try_resolver(struct range_analysis *s, uint32_t address)
{
	struct frame frame;

	if (!s->arch->resolver_link || !may_start_function(s, address))
		return false;
	frame = frame_with_link(s->arch, s->arch->resolver_link);
	function_analysis_run(&s->analysis, address, &frame);
	if (!range_finish(s,
			  range_is_proven(s, true) &&
				  s->analysis.pass.evidence.calls,
			  0))
		return false;
	mark_entry(s, address);
	return true;
}

static bool try_every_guess(struct range_analysis *s, uint32_t address)
{
	function_id inside = enclosing(s, address);

	if (s->phase == PHASE_ANCHOR)
		return !inside && range_try_any_mode(s, address, 0);
	if ((inside && try_part(s, address, true)) ||
	    range_try_any_mode(s, address, inside) ||
	    (!inside &&
	     (try_part(s, address, true) || try_resolver(s, address))))
		return true;
	return s->phase == PHASE_LENIENT && try_unproven(s, address, inside);
}

/* Data reads as code that jumps anywhere, and that would fill the graph. */
bool range_try_unreached(struct range_analysis *s, uint32_t address)
{
	size_t nr_nodes = s->cfg.nodes.count;
	size_t nr_owned = s->cfg.nr_owned;

	if (try_every_guess(s, address))
		return true;
	if (s->cfg.nr_owned == nr_owned)
		cfg_forget(&s->cfg, nr_nodes);
	return false;
}
