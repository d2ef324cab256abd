/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the frames of counted stacks into a profile's locations. */
#ifndef EHPROF_RECORDER_STACK_LOCATIONS_H
#define EHPROF_RECORDER_STACK_LOCATIONS_H

#include "recorder/dso_cache.h"
#include "recorder/kernel_names.h"
#include "recorder/recorder_options.h"
#include "recorder/stack_counts.h"
#include "runtimes/runtimes.h"

/* Where the names of frames come from. */
struct name_sources {
	const struct recorder_options *opts;
	struct dso_cache *dsos;
	struct runtimes *runtimes;
	struct kernel_mappings *kernel_mappings;
};

/* All but the first three are zero at first. */
struct stack_locations {
	struct name_sources from;
	struct profile *profile;
	struct kernel_names *kernel_name_cache;

	/* Of the last stack. */
	VEC(uint32_t) locations; /* leaf first */
	enum ehprof_stop_reason stop_reason;
	bool derived; /* a rule derived from machine code was used */
	const char *wait; /* what it waited for, in a profile of waits */
	uint64_t same_until_ns; /* from then on, its code has other names */

	/* Private. */
	struct map user_locations, kernel_locations;
	struct map mappings; /* by segment, or by DSO for none */
	VEC(const char *) kernel_names;
};

/* The part of @sample that the runtimes look at. */
static inline struct runtime_stack
stack_locations_user_half(const struct ehprof_sample *sample)
{
	return (struct runtime_stack){
		.pid = (pid_t)sample->pid,
		.parent_pid = (pid_t)sample->parent_pid,
		.exec_id = sample->exec_id,
		.user = sample_user(sample),
		.interp = sample_interp_words(sample),
		.nr_user = sample->nr_user,
		.nr_interp = sample->nr_interp,
		.uid = sample->uid,
		.gid = sample->gid,
		.time_ns = sample->time_ns,
		.stop_reason = sample->stop_reason,
		.same_until_ns = UINT64_MAX,
	};
}

void stack_locations_free(struct stack_locations *self);
/* Symbolizes @sample as of @time_ns. It takes the DSO cache's lock. */
void stack_locations_find(struct stack_locations *self,
			  const struct ehprof_sample *sample, uint64_t time_ns);
/* If @lock has a name, puts it before the leaf and returns it as a string; else 0. */
uint32_t stack_locations_add_lock(struct stack_locations *self, uint64_t lock);
/* Makes the program in the heaviest stack the profile's first mapping. */
void stack_locations_add_main(struct stack_locations *self,
			      const struct stack_counts *counts);
/* The location of a marker such as "[lost: ring full]". */
uint32_t stack_locations_marker(struct profile *profile, const char *kind,
				const char *reason);

#endif
