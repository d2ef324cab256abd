/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes the unwind of one stack copy as far as it can go at present. */
#ifndef EHPROF_RECORDER_COPY_RESUME_H
#define EHPROF_RECORDER_COPY_RESUME_H

#include "recorder/deferred_map_lists.h"
#include "recorder/dso_loader.h"

/* How an unwind treats generated code. */
enum generated_code {
	GENERATED_FOLLOWED, /* by its frame pointer, or by its DSO's rules */
	GENERATED_UNDECIDED, /* until some is met */
	GENERATED_MET, /* it has stopped there, for a walker */
};

struct copy_resume {
	/* Set by the owner. The rest is zero at first. */
	struct dso_loader *loader;
	struct dso_cache *dsos;
	struct walkers *walkers; /* or NULL */

	struct ehprof_unwinder unwinder;
	void *cache_memory;
	bool is_cache_used;
	VEC(uint64_t) finished; /* a sample under construction */
	struct deferred_map_lists deferred;

	/* For the unwind under way. */
	const struct ehprof_sample *sample;
	const struct ehprof_stack_copy *copy;
	uint64_t time_ns;
	uint64_t missing_frame, missing_address;
	uint32_t nr_unwound; /* the frames before that one */
	struct dso *unread;
	bool used_deferred;
	enum generated_code generated;
};

void copy_resume_init(struct copy_resume *self);
void copy_resume_free(struct copy_resume *self);
void copy_resume_forget_rules(struct copy_resume *self);
/* The frame that @sample's copy is at, or 0 if that is in no mapping or is walked. */
uint64_t copy_resume_first_frame(struct copy_resume *self,
				 const struct ehprof_sample *sample);
/*
 * Unwinds on, after the frames of @walked if that is not NULL. Returns the result as a
 * sample that has no stack copy, which lasts until the next call.
 */
struct ehprof_sample *copy_resume_unwind(struct copy_resume *self,
					 const struct ehprof_sample *sample,
					 const struct walk_job *walked);
/*
 * Gives @sample as the module would have, had it got as far as the unwind that has
 * just stopped. That takes less memory, and no frame is unwound twice.
 */
struct ehprof_sample *copy_resume_advance(const struct copy_resume *self,
					  const struct ehprof_sample *sample);

#endif
