/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The waits of an off-CPU or wall-clock profile that someone may call a stall. */
#ifndef EHPROF_PROFILE_LONG_WAITS_H
#define EHPROF_PROFILE_LONG_WAITS_H

#include "profile/frame_names.h"

struct long_wait {
	int64_t end_ns, length_ns; /* the first is from the profile's start */
	uint32_t sample, name; /* the second is an index in the names */
	/* A wall-clock profile also shows a thread that went long without a wait. */
	bool is_run;
	uint32_t order; /* private */
};

/* Of all the waits in one function. */
struct wait_sums {
	int64_t count, sum_ns, longest_ns;
	uint32_t nr_listed; /* private */
};

struct long_waits {
	VEC(struct long_wait) list; /* a few, longest first */
	struct wait_sums *by_name;
};

/* @profile is from waiting_code_init(), and @names are its own. */
void long_waits_init(struct long_waits *waits, const struct profile *profile,
		     const struct frame_names *names);
void long_waits_free(struct long_waits *waits);

#endif
