// SPDX-License-Identifier: GPL-2.0-or-later
/* Merges heap profiles without counting a block once for each interval. */
#include "cmd/report_heaps.h"

#include "profile/heap_values.h"
#include "profile/merge.h"
#include "util/clock.h"

/* The end of one interval and the start of the next are read from two clocks. */
#define MOST_OVERLAP_NS ((int64_t)NS_PER_SECOND)

static bool is_over(const struct profile *profile, int64_t time_ns)
{
	return time_ns - profile->time_ns >=
	       profile->duration_ns -
		       MIN(profile->duration_ns / 2, MOST_OVERLAP_NS);
}

struct error *latest_heaps_merge(struct latest_heaps *self,
				 struct profile *into,
				 const struct profile *from, const bool *keep)
{
	AUTO_PROFILE struct profile *allocated = NULL;
	size_t kept = 0;

	/* Go's have no duration, and are added up as its own tool does. */
	if (!profile_is_heap(from) || from->time_ns <= 0 ||
	    from->duration_ns <= 0)
		return profile_merge(into, from, keep);
	allocated = heap_profile_half(from, keep, HEAP_ALLOC_OBJECTS);
	vec_push(&self->in_use,
		 heap_profile_half(from, keep, HEAP_INUSE_OBJECTS));
	self->last_start_ns = MAX(self->last_start_ns, from->time_ns);
	vec_for_each(each, &self->in_use) {
		if (each[0]->time_ns < self->last_start_ns &&
		    is_over(*each, self->last_start_ns))
			profile_free(*each);
		else
			self->in_use.items[kept++] = *each;
	}
	self->has_dropped |= kept < self->in_use.count;
	self->in_use.count = kept;
	return profile_merge(into, allocated, NULL);
}

struct error *latest_heaps_finish(struct latest_heaps *self,
				  struct profile *into)
{
	vec_for_each(each, &self->in_use) {
		(*each)->duration_ns = 0;
		TRY(profile_merge(into, *each, NULL));
	}
	if (self->has_dropped)
		error_report(error_new(
			"memory in use is that of the latest profiles; allocations are those of all"));
	return NULL;
}

void latest_heaps_free(struct latest_heaps *self)
{
	vec_for_each(each, &self->in_use)
		profile_free(*each);
	vec_free(&self->in_use);
	*self = (struct latest_heaps){ 0 };
}
