// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the result of an analysis out of its graph, in the order of addresses. */
#include "cfi/derive/range_analysis.h"

/* Frame 0 unless two readings of the same bytes agree. */
static frame_id agreed_frame(const struct cfg *cfg, node_id id,
			     uint32_t address)
{
	unsigned int align = cfg->program->arch->code_align;

	for (unsigned int i = align; i < cfg_node(cfg, id)->insn.size;
	     i += align) {
		node_id inner = cfg_owned_at(cfg, address + i);

		if (inner && cfg_frame_id(cfg, inner) != cfg_frame_id(cfg, id))
			return 0;
	}
	return cfg_frame_id(cfg, id);
}

static struct frame frame_to_report(const struct cfg *cfg, node_id id,
				    frame_id agreed)
{
	const struct node *node = cfg_node(cfg, id);
	const struct function *function = &cfg->functions.items[node->owner];
	struct frame frame;

	if (function->is_outermost)
		return frame_unknown(FRAME_OUTERMOST);
	/* A call's rule also serves while the callee runs. */
	frame = agreed && insn_is_call(&node->insn) ? cfg_frame_after(cfg, id) :
						      *cfg_frame(cfg, agreed);
	/* A function may save a register on some of its paths only. */
	if (node->is_unproven)
		frame.intact &= ~function->saved;
	return frame;
}

/* Whether one frame is reported alike for both. */
static bool are_alike(const struct node *node, const struct node *last)
{
	return !node->is_entry && node->owner == last->owner &&
	       node->is_unproven == last->is_unproven &&
	       !insn_is_call(&node->insn) && !insn_is_call(&last->insn);
}

struct reporter {
	uint32_t start, end;
	span_fn *report;
	void *context;
	struct span span;
};

static void flush(struct reporter *to)
{
	to->span.start = MAX(to->span.start, to->start);
	to->span.end = MIN(to->span.end, to->end);
	if (to->span.start < to->span.end)
		to->report(to->context, &to->span);
}

static void add(struct reporter *to, const struct span *span)
{
	if (span->start == to->span.end &&
	    span->function == to->span.function &&
	    frame_equal(&span->frame, &to->span.frame)) {
		to->span.end = span->end;
		return;
	}
	flush(to);
	to->span = *span;
}

/*
 * An interrupt in a delay slot resumes at the call, which may have linked by
 * then. Only the call's last bytes stand for the time in the callee.
 */
static void add_before_slot(struct reporter *to, const struct cfg *cfg,
			    node_id id, struct span *span)
{
	const struct insn call = insn_without_slot(&cfg_node(cfg, id)->insn);
	struct constants constants = { .loaded_reg = NO_REG };
	struct span first = *span;

	if (!frame_has_cfa(&span->frame))
		return;
	first.end -= cfg->program->arch->code_align;
	first.frame = *cfg_frame(cfg, cfg_frame_id(cfg, id));
	frame_step(cfg->program->arch, &first.frame, &constants, &call);
	add(to, &first);
	span->start = first.end;
}

/* The size of any padding at @address, in the mode of @last. */
static unsigned int padding_at(const struct cfg *cfg, uint32_t address,
			       const struct node *last)
{
	bool thumb = last->address & cfg->program->arch->has_mode_bit;
	const struct insn *insn =
		&cfg_node(cfg, cfg_find(cfg, address | thumb))->insn;

	return insn->padding ? insn->size : 0;
}

void range_spans_report(struct cfg *cfg, uint32_t from, uint32_t start,
			uint32_t end, span_fn *report, void *context)
{
	struct reporter to = { start, end, report, context };
	const struct node *last = cfg_node(cfg, 0);
	struct span span = { .start = from };
	frame_id agreed, last_agreed = 0;

	for (uint32_t at = from, size; at < end; at += size) {
		node_id id = cfg_owned_at(cfg, at);
		const struct node *node = cfg_node(cfg, id);

		size = id ? node->insn.size : padding_at(cfg, at, last);
		if (!size) {
			size = cfg->program->arch->code_align;
			span.start = at + size;
		}
		/* Padding, if it ever runs, leads to the next instruction. */
		if (!id)
			continue;
		if (node->is_entry || node->owner != last->owner)
			span.function = at;
		span.end = at + size;
		agreed = agreed_frame(cfg, id, at);
		if (agreed == last_agreed && span.start == to.span.end &&
		    are_alike(node, last)) {
			to.span.end = span.end;
		} else {
			span.frame = frame_to_report(cfg, id, agreed);
			if (node->insn.has_delay_slot &&
			    insn_is_call(&node->insn))
				add_before_slot(&to, cfg, id, &span);
			add(&to, &span);
		}
		last_agreed = agreed;
		span.start = span.end;
		last = node;
	}
	flush(&to);
}
