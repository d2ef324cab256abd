/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Equal stacks, counted as the module wrote them. */
#ifndef EHPROF_RECORDER_STACK_COUNTS_H
#define EHPROF_RECORDER_STACK_COUNTS_H

#include "recorder/recorder_internal.h"
#include "backend/record_check.h"

struct timed_weight {
	uint64_t time_ns, weight;
};

struct counted_stack {
	const struct process *process;
	uint64_t count;
	/* Each sample, if the stack has generated code, whose names can change. */
	VEC(struct timed_weight) times;
	struct ehprof_sample sample; /* with the sum of weights; words follow */
};

/* The module's totals of what it dropped, by cause. */
struct drops {
	uint64_t count[EHPROF_NR_DROPS], weight[EHPROF_NR_DROPS];
};

struct tally {
	struct map by_hash;
	VEC(struct counted_stack *) stacks;
	size_t bytes, granted_bytes;
	uint64_t refused_ns; /* when more memory last was */
	struct drops drops; /* in its time */
	uint64_t weight; /* of all stacks; it stops at PROFILE_MAX_TOTAL */
	uint64_t start_ns, duration_ns;
	bool feeds_stats; /* as only one window at a time may */
};

static inline struct runtime_stack
runtime_stack_of(const struct ehprof_sample *sample)
{
	struct runtime_stack stack = {
		.pid = (pid_t)sample->pid,
		.parent_pid = (pid_t)sample->parent_pid,
		.image = sample->exec_id,
		.user = sample_user(sample),
		.script = sample_interp_words(sample),
		.nr_user = sample->nr_user,
		.nr_interp = sample->nr_interp,
		.uid = sample->uid,
		.gid = sample->gid,
		.time_ns = sample->time_ns,
		.end = sample->stop_reason,
		.same_until_ns = UINT64_MAX,
	};

	return stack;
}

/* Needs the recorder's lock. Returns false if the stack had to be left out. */
bool tally_add(struct tally *tally, struct recorder *rec,
	       const struct ehprof_sample *sample,
	       const struct process *process);
void tally_free(struct tally *tally);

/* profile_builder.c. Takes the recorder's lock as it needs it. */
struct profile *tally_to_profile(const struct tally *tally,
				 struct recorder *rec,
				 const struct interval_options *opts);

#endif
