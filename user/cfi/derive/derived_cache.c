// SPDX-License-Identifier: GPL-2.0-or-later
/* Packs a survey's spans into four bytes each, and unpacks them. */
#include "cfi/derive/derived_cache.h"

#define MAX_RULES 0x7fff

void results_free(struct results *results)
{
	vec_free(&results->areas);
	vec_free(&results->steps);
	frame_set_free(&results->rules);
}

size_t results_bytes(const struct results *results)
{
	return results->areas.count * sizeof(struct area) +
	       results->steps.count * sizeof(struct step) +
	       results->rules.frames.count *
		       (sizeof(struct frame) + 2 * sizeof(struct map_slot));
}

/* The index of the first area that ends above @address. */
static size_t area_after(const struct results *results, uint32_t address)
{
	size_t low = 0, high = results->areas.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (results->areas.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct area *results_find(const struct results *results, uint32_t address)
{
	size_t at = area_after(results, address);

	if (at == results->areas.count ||
	    results->areas.items[at].start > address)
		return NULL;
	return &results->areas.items[at];
}

struct packer {
	struct results *results;
	const struct machine *machine;
	struct area area;
	uint32_t end, function; /* of the last span */
};

static void add_step(struct packer *to, uint32_t address, size_t rule,
		     bool starts_function)
{
	struct results *results = to->results;

	if (to->area.nr_steps && !starts_function &&
	    results->steps.items[results->steps.count - 1].rule == rule)
		return;
	vec_push(&results->steps, (struct step){ address - to->area.start,
						 starts_function, rule });
	to->area.nr_steps++;
}

static size_t rule_of(struct packer *to, struct frame frame)
{
	frame_simplify(to->machine, &frame);
	return frame_set_add(&to->results->rules, &frame, MAX_RULES);
}

static void pack(void *context, const struct span *span)
{
	struct packer *to = context;
	bool is_new = span->function != to->function;
	size_t rule = rule_of(to, span->frame);

	if (span->start != to->end)
		add_step(to, to->end,
			 is_new ? 0 : rule_of(to, frame_unknown(0)), false);
	if (span->function < to->area.start) {
		to->area.first_function = span->function;
		is_new = false;
	}
	/* A span starts with any padding before its function. */
	if (!is_new || span->function > span->start)
		add_step(to, span->start, rule, false);
	if (is_new && span->function < span->end)
		add_step(to, MAX(span->function, span->start), rule, true);
	to->end = span->end;
	to->function = span->function;
}

const struct area *results_add(struct results *results,
			       const struct program *program,
			       const struct survey_request *request)
{
	size_t at = area_after(results, request->start);
	struct packer to = { .results = results,
			     .area = { .start = request->start,
				       .end = request->end,
				       .first_step = results->steps.count },
			     .end = request->start };
	struct area *area;

	if (program) {
		to.machine = program->machine;
		survey(program, request, pack, &to);
	}
	if (to.area.nr_steps && to.end < request->end)
		add_step(&to, to.end, 0, false);
	vec_reserve(&results->areas, 1);
	area = &results->areas.items[at];
	memmove(area + 1, area, (results->areas.count++ - at) * sizeof(*area));
	*area = to.area;
	return area;
}

void results_report(const struct results *results, const struct area *area,
		    uint32_t start, uint32_t end, span_fn *report,
		    void *context)
{
	struct span span = { .function = area->first_function };

	for (uint32_t i = 0; i < area->nr_steps; i++) {
		const struct step *step =
			&results->steps.items[area->first_step + i];

		span.start = area->start + step->offset;
		span.end = i + 1 < area->nr_steps ?
				   area->start + step[1].offset :
				   area->end;
		if (span.start >= end)
			break;
		if (step->starts_function)
			span.function = span.start;
		if (!step->rule || span.end <= start)
			continue;
		span.frame = results->rules.frames.items[step->rule];
		report(context, &span);
	}
}
