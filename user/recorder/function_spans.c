// SPDX-License-Identifier: GPL-2.0-or-later
/* Stretches of a binary that are known to lie in one function. */
#include "recorder/function_spans.h"

/* None makes way for another, since an open interval may rely on it. */
#define MAX_SPANS 1024

static size_t count_up_to(const function_spans_t *spans, uint64_t offset)
{
	return vec_count_while(span, spans, span->first <= offset);
}

struct function_span *function_spans_find(const function_spans_t *spans,
					  uint64_t offset)
{
	size_t count = count_up_to(spans, offset);

	if (!count || spans->items[count - 1].last < offset)
		return NULL;
	return &spans->items[count - 1];
}

/* Lines and inlined frames change from one instruction to the next. */
static bool holds_for_neighbours(const struct address_info *info,
				 const struct source_frame *frames,
				 size_t nr_frames)
{
	if (!info->has_function || info->signal_frame ||
	    info->origin == RULE_NONE || info->origin == RULE_STUB)
		return false;
	return !nr_frames || (nr_frames == 1 && !frames->file && !frames->line);
}

static bool is_same_function(const struct function_span *one,
			     const struct function_span *other)
{
	return one->function_offset == other->function_offset &&
	       one->origin == other->origin && one->name == other->name &&
	       one->system_name == other->system_name;
}

void function_spans_learn(function_spans_t *spans, uint64_t offset,
			  const struct address_info *info,
			  const struct source_frame *frames, size_t nr_frames,
			  uint64_t used_ns)
{
	struct function_span fresh = { offset, offset, info->function_offset,
				       used_ns, .origin = info->origin };
	size_t at = count_up_to(spans, offset);

	if (!holds_for_neighbours(info, frames, nr_frames) ||
	    (at && offset <= spans->items[at - 1].last))
		return;
	if (nr_frames) {
		fresh.name = frames->name;
		fresh.system_name = frames->system_name;
	}
	if (at && is_same_function(&spans->items[at - 1], &fresh)) {
		spans->items[at - 1].last = offset;
	} else if (at < spans->count &&
		   is_same_function(&spans->items[at], &fresh)) {
		spans->items[at].first = offset;
	} else if (spans->count < MAX_SPANS) {
		vec_reserve(spans, 1);
		memmove(spans->items + at + 1, spans->items + at,
			(spans->count++ - at) * sizeof(fresh));
		spans->items[at] = fresh;
	}
}
