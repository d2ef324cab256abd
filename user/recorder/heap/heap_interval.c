// SPDX-License-Identifier: GPL-2.0-or-later
/* Builds the two halves of a heap profile, each as any other profile is built. */
#include "recorder/heap/heap_interval.h"

#include "ehprof/heap_region.h"
#include "profile/heap_values.h"
#include "recorder/heap/heap_backend.h"

struct heap_interval {
	struct interval_sampler sampler;
	struct interval *interval;
	struct stack_counts in_use; /* from a cut until its profile is built */
};

static struct heap_interval *self_of(struct interval_sampler *sampler)
{
	return container_of(sampler, struct heap_interval, sampler);
}

static void count(struct interval_sampler *sampler,
		  const struct ehprof_sample *sample)
{
	recorder_count(self_of(sampler)->interval, sample);
}

static void catch_up(struct interval_sampler *sampler)
{
	heap_backend_catch_up(self_of(sampler)->interval->rec->backend);
}

static void count_in_use(void *context, const struct ehprof_sample *sample)
{
	struct heap_interval *self = context;

	recorder_count_aside(self->interval->rec, &self->in_use, sample);
}

static void flush(struct interval_sampler *sampler)
{
	struct heap_interval *self = self_of(sampler);
	struct recorder *rec = self->interval->rec;

	self->in_use = (struct stack_counts){ &rec->limits,
					      self->interval->counts.start_ns };
	heap_blocks_list(rec->heap, count_in_use, self);
}

static struct profile *finish(struct interval_sampler *sampler,
			      struct profile *allocated)
{
	struct heap_interval *self = self_of(sampler);
	struct recorder *rec = self->interval->rec;
	struct recorder_counters uncounted = { 0 };
	struct profile *in_use =
		profile_builder_build(&rec->builder, &self->in_use,
				      &self->interval->opts, &uncounted);

	stack_counts_free(&self->in_use);
	return heap_profile_join(allocated, in_use,
				 (uint32_t)rec->opts.heap_rate ?:
					 HEAP_DEFAULT_RATE);
}

static void close_sampler(struct interval_sampler *sampler)
{
	free(self_of(sampler));
}

struct interval_sampler *heap_interval_new(struct interval *interval)
{
	struct heap_interval *self = xcalloc(1, sizeof(*self));

	self->interval = interval;
	self->sampler = (struct interval_sampler){ .count = count,
						   .catch_up = catch_up,
						   .flush = flush,
						   .finish = finish,
						   .close = close_sampler };
	return &self->sampler;
}
