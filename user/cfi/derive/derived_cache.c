// SPDX-License-Identifier: GPL-2.0-or-later
/* Packs the spans of a range into four bytes each, and unpacks them. */
#include "cfi/derive/derived_cache.h"

#define MAX_RULES 0x7fff

void derived_cache_free(struct derived_cache *cache)
{
	vec_free(&cache->ranges);
	vec_free(&cache->steps);
	packed_frames_free(&cache->rules);
}

size_t derived_cache_bytes(const struct derived_cache *cache)
{
	return cache->ranges.count * sizeof(struct analyzed_range) +
	       cache->steps.count * sizeof(struct step) +
	       packed_frames_bytes(&cache->rules);
}

/* The index of the first range that ends above @address. */
static size_t range_after(const struct derived_cache *cache, uint32_t address)
{
	return vec_count_while(range, &cache->ranges, range->end <= address);
}

const struct analyzed_range *
derived_cache_find(const struct derived_cache *cache, uint32_t address)
{
	size_t at = range_after(cache, address);

	if (at == cache->ranges.count ||
	    cache->ranges.items[at].start > address)
		return NULL;
	return &cache->ranges.items[at];
}

struct packer {
	struct derived_cache *cache;
	const struct insn_decoder *arch;
	struct analyzed_range range;
	uint32_t end, function; /* of the last span */
};

static void add_step(struct packer *to, uint32_t address, size_t rule,
		     bool starts_function)
{
	struct derived_cache *cache = to->cache;

	if (to->range.nr_steps && !starts_function &&
	    cache->steps.items[cache->steps.count - 1].rule == rule)
		return;
	vec_push(&cache->steps, (struct step){ address - to->range.start,
					       starts_function, rule });
	to->range.nr_steps++;
}

static size_t rule_of(struct packer *to, struct frame frame)
{
	frame_simplify(to->arch, &frame);
	return packed_frames_add(&to->cache->rules, &frame, MAX_RULES);
}

static void pack(void *context, const struct span *span)
{
	struct packer *to = context;
	bool is_new = span->function != to->function;
	size_t rule = rule_of(to, span->frame);

	if (span->start != to->end)
		add_step(to, to->end,
			 is_new ? 0 : rule_of(to, frame_unknown(0)), false);
	if (span->function < to->range.start) {
		to->range.first_function = span->function;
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

const struct analyzed_range *
derived_cache_add(struct derived_cache *cache, const struct program *program,
		  const struct range_request *request)
{
	size_t at = range_after(cache, request->start);
	struct packer to = { .cache = cache,
			     .range = { .start = request->start,
					.end = request->end,
					.first_step = cache->steps.count },
			     .end = request->start };
	struct analyzed_range *range;

	if (program) {
		to.arch = program->arch;
		range_analysis_run(program, request, pack, &to);
	}
	if (to.range.nr_steps && to.end < request->end)
		add_step(&to, to.end, 0, false);
	vec_reserve(&cache->ranges, 1);
	range = &cache->ranges.items[at];
	memmove(range + 1, range,
		(cache->ranges.count++ - at) * sizeof(*range));
	*range = to.range;
	return range;
}

void derived_cache_report(const struct derived_cache *cache,
			  const struct analyzed_range *range, uint32_t start,
			  uint32_t end, span_fn *report, void *context)
{
	struct span span = { .function = range->first_function };

	for (uint32_t i = 0; i < range->nr_steps; i++) {
		const struct step *step =
			&cache->steps.items[range->first_step + i];

		span.start = range->start + step->offset;
		span.end = i + 1 < range->nr_steps ?
				   range->start + step[1].offset :
				   range->end;
		if (span.start >= end)
			break;
		if (step->starts_function)
			span.function = span.start;
		if (!step->rule || span.end <= start)
			continue;
		span.frame = packed_frames_get(&cache->rules, step->rule);
		report(context, &span);
	}
}
