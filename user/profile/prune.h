/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Removes frames from stacks, in place. Their amounts go to their callers. Samples
 * that have become equal stay apart until the profile is merged into another.
 */
#ifndef EHPROF_PROFILE_PRUNE_H
#define EHPROF_PROFILE_PRUNE_H

#include "profile/profile.h"
#include "util/error.h"

/*
 * Obeys pprof's drop_frames and keep_frames: a function that matches the first
 * and not the second goes, with all that it called. An error changes nothing.
 */
struct error *prune_by_name(struct profile *profile, const char *drop,
			    const char *keep);
/* A stack with no other code becomes the one frame "[kernel]". */
void prune_kernel(struct profile *profile);

#endif
