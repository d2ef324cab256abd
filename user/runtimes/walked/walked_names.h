/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of the frames that walkers have found in one process. */
#ifndef EHPROF_RUNTIMES_WALKED_WALKED_NAMES_H
#define EHPROF_RUNTIMES_WALKED_WALKED_NAMES_H

#include "ehprof/records.h"
#include "ehprof/regs.h"
#include "profile/profile.h"
#include "runtimes/name_budget.h"
#include "util/map.h"

/* No unwind sets both. The rest of such a word is the hash of its functions. */
#define WALKED_FRAME (EHPROF_FRAME_MAY_SKIP | EHPROF_FRAME_GUESSED)

static inline bool frame_is_walked(uint64_t frame)
{
	return WITH_WALKERS &&
	       (frame & (EHPROF_FRAME_IN_DSO | WALKED_FRAME)) == WALKED_FRAME;
}

/* The name budget's lock guards it, and each call takes that. */
struct walked_names {
	struct name_holder holder;
	struct map by_frame;
	uint64_t swept_ns;
};

/* @names must be all zero. */
void walked_names_init(struct walked_names *names, uid_t uid);
void walked_names_free(struct walked_names *names);
/* Returns their frame word, even if there is no room to keep them. */
uint64_t walked_names_add(struct walked_names *names,
			  const struct source_frame *functions, size_t count,
			  uint64_t now_ns);
/* Marks the walked ones among @frames as used. */
void walked_names_use(struct walked_names *names, const uint64_t *frames,
		      size_t count, uint64_t now_ns);
/* Now and then, drops those that have not been used since @horizon_ns. */
void walked_names_sweep(struct walked_names *names, uint64_t horizon_ns);
/* Gives 0 for a frame whose names have been dropped. */
uint32_t walked_names_location(struct walked_names *names, uint64_t frame,
			       struct profile *profile, uint32_t mapping);

#endif
