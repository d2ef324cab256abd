/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a range's analysis, and the guesses that it makes. */
#ifndef EHPROF_CFI_DERIVE_RANGE_GUESSES_H
#define EHPROF_CFI_DERIVE_RANGE_GUESSES_H

#include "cfi/derive/function_analysis.h"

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

static inline struct node *node_of(const struct range_analysis *s, node_id id)
{
	return cfg_node(&s->cfg, id);
}

static inline void mark_entry(struct range_analysis *s, uint32_t address)
{
	node_id id = cfg_get(&s->cfg, address);

	if (id)
		node_of(s, id)->is_entry = true;
}

static inline bool is_claimed(const struct range_analysis *s, uint32_t address)
{
	return node_of(s, cfg_find(&s->cfg, address))->owner;
}

/* @address in the mode of the code before it. */
static inline uint32_t in_mode(const struct range_analysis *s, uint32_t address)
{
	bool thumb = s->arch->has_mode_bit &&
		     (!s->last || (node_of(s, s->last)->address & 1));

	return address | thumb;
}

/* Whether the analysis that has just run shows its guess to be right. */
bool range_is_proven(const struct range_analysis *s, bool strict);
/* Accepts or undoes that analysis. Returns whether its start now has an owner. */
bool range_finish(struct range_analysis *s, bool accept, function_id owner);

/* Each returns whether a guess stood. An @owner of 0 makes a new function. */
bool range_try_function(struct range_analysis *s, uint32_t address,
			function_id owner);
bool range_try_any_mode(struct range_analysis *s, uint32_t address,
			function_id owner);
bool range_try_unreached(struct range_analysis *s, uint32_t address);

#endif
