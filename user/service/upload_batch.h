/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Merges one event's intervals into fewer and longer uploads. */
#ifndef EHPROF_SERVICE_UPLOAD_BATCH_H
#define EHPROF_SERVICE_UPLOAD_BATCH_H

#include "service/config/config_values.h"

/* All zero at first. */
struct upload_batch {
	struct profile *sum;
	size_t max_parts;
};

/* Whether profiles go through the batch, and not straight to the servers. */
bool upload_batch_is_used(const struct upload_batch *batch,
			  const struct config *config);
/* @profile is dated by CLOCK_BOOTTIME. Short of memory, the sum is thinned. */
void upload_batch_add(struct upload_batch *batch,
		      const struct profile *profile);
/* Hands over the sum if it is due or @at_once, and else gives NULL. */
struct profile *upload_batch_take(struct upload_batch *batch,
				  const struct config *config, bool at_once);

#endif
