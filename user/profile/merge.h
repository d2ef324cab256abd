/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes one profile of several, or of a part of one. */
#ifndef EHPROF_PROFILE_MERGE_H
#define EHPROF_PROFILE_MERGE_H

#include "profile/profile.h"
#include "util/buf.h"
#include "util/error.h"

/*
 * Adds the samples of @from that are set in @keep, or all if it is NULL, and
 * nothing that only the others use. A new @into takes the types of @from; any
 * other is left with the types that both have. It is unchanged after an error.
 */
struct error *profile_merge(struct profile *into, const struct profile *from,
			    const bool *keep);

/* Returns false to drop @label, which it may also change. */
typedef bool relabel_fn(struct profile *profile, struct profile_label *label);
/* Passes each label through @relabel, and merges the samples that are then equal. */
void profile_relabel(struct profile *profile, relabel_fn *relabel);

/* Leaves @profile with the one type at @value. */
void profile_keep_value(struct profile *profile, uint32_t value);
/* Leaves each with the types that both have, in the order of @one. */
struct error *profile_share_types(struct profile *one, struct profile *other);

/* Gives a profile whose values are @value of @base, then @value of @after. */
struct profile *profile_compare(const struct profile *base,
				const struct profile *after, uint32_t value);

/* Adds a list such as "samples/count, cpu/nanoseconds". */
void profile_list_types(const struct profile *profile, struct buf *out);

#endif
