/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns counted stacks into profiles. */
#ifndef EHPROF_RECORDER_PROFILE_BUILDER_H
#define EHPROF_RECORDER_PROFILE_BUILDER_H

#include "recorder/recorder_stats.h"
#include "recorder/stack_locations.h"

struct profile_builder {
	/* Guards the kernel's mappings and all below, and is taken before the DSO cache's lock. */
	pthread_mutex_t lock;
	struct name_sources from;

	/* Zero at first. */
	struct kernel_names kernel_names;
	size_t last_nr_frames; /* distinct ones; the next profile is much alike */
};

/* Frees the kernel's mappings too. */
void profile_builder_free(struct profile_builder *builder);

/*
 * Must be called with no lock held. Symbolizing can change why a stack stopped, so
 * this adds to @corrections what the recorder's counters are to change by.
 */
struct profile *profile_builder_build(struct profile_builder *builder,
				      const struct stack_counts *counts,
				      const struct interval_options *opts,
				      struct recorder_counters *corrections);

#endif
