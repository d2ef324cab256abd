/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A finished profile that several threads read, and the last one frees. */
#ifndef EHPROF_SERVICE_SHARED_H
#define EHPROF_SERVICE_SHARED_H

#include "profile/profile.h"

struct shared_profile {
	struct profile *profile;
	unsigned int references;
};

/* Takes @profile. */
static inline struct shared_profile *shared_new(struct profile *profile)
{
	struct shared_profile shared = { profile, 1 };

	return xmemdup(&shared, sizeof(shared));
}

static inline struct shared_profile *shared_get(struct shared_profile *shared)
{
	__atomic_add_fetch(&shared->references, 1, __ATOMIC_RELAXED);
	return shared;
}

static inline void shared_put(struct shared_profile *shared)
{
	if (!shared ||
	    __atomic_sub_fetch(&shared->references, 1, __ATOMIC_ACQ_REL))
		return;
	profile_free(shared->profile);
	free(shared);
}

DEFINE_CLEANUP(struct shared_profile *, shared_put)

#endif
