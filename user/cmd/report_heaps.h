/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Memory in use does not add up over time. Of several heap profiles, only those count
 * that were running when the last one began: one for each machine or process.
 */
#ifndef EHPROF_CMD_REPORT_HEAPS_H
#define EHPROF_CMD_REPORT_HEAPS_H

#include "profile/profile.h"
#include "util/error.h"

/* All zero at first. */
struct latest_heaps {
	VEC(struct profile *) in_use;
	int64_t last_start_ns;
	bool has_dropped;
};

/* As profile_merge(), but what a heap profile has in use is held back in @self. */
struct error *latest_heaps_merge(struct latest_heaps *self,
				 struct profile *into,
				 const struct profile *from, const bool *keep);
/* Adds what was held back, and is still the latest. */
struct error *latest_heaps_finish(struct latest_heaps *self,
				  struct profile *into);
void latest_heaps_free(struct latest_heaps *self);

#endif
