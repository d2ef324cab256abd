/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile's samples, in one group for each service. */
#ifndef EHPROF_SERVICE_EXPORT_SERVICE_GROUPS_H
#define EHPROF_SERVICE_EXPORT_SERVICE_GROUPS_H

#include "profile/profile.h"

struct group {
	const uint32_t *samples;
	size_t count;

	/* The sender's, and zero at first. */
	size_t max_samples; /* in a request, or 0 for the default */
	size_t next; /* this attempt is done with those before it */
	bool restamped;
};

/* All zero at first. */
struct service_groups {
	VEC(struct group) list;
	VEC(uint32_t) order; /* what the groups point into */
};

/* Takes the samples that are set in @keep, or all if it is NULL. */
void service_groups_find(struct service_groups *groups,
			 const struct profile *profile, const bool *keep);
void service_groups_free(struct service_groups *groups);

#endif
