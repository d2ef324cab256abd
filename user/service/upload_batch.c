// SPDX-License-Identifier: GPL-2.0-or-later
/* Merges one event's intervals into fewer and longer uploads. */
#include "service/upload_batch.h"

#include "profile/thin.h"
#include "service/collector.h"
#include "service/export/upload_budget.h"
#include "util/free_memory.h"

#define SHARE_OF_FREE_MEMORY 32
#define BYTES_PER_STACK 512
#define TIMES_PER_STACK 8 /* that take as much */
#define LEAST_PARTS 512
/* This many still fit a spool file. */
#define MOST_PARTS (1 << 17)

bool upload_batch_is_used(const struct upload_batch *batch,
			  const struct config *config)
{
	return batch->sum || config->upload_budget ||
	       config->upload_interval_ns > config->interval_ns;
}

void upload_batch_add(struct upload_batch *batch, const struct profile *profile)
{
	struct profile *sum;

	if (!batch->max_parts) {
		uint64_t parts = free_memory_bytes() / SHARE_OF_FREE_MEMORY /
				 BYTES_PER_STACK;

		batch->max_parts =
			(size_t)MAX(MIN(parts, MOST_PARTS), LEAST_PARTS);
	}
	collector_merge(&batch->sum, profile);
	sum = batch->sum;
	/* With a duty cycle, that is more than the time that was sampled. */
	sum->duration_ns =
		profile->time_ns + profile->duration_ns - sum->time_ns;
	if (sum->samples.count + sum->times.count / TIMES_PER_STACK <=
	    batch->max_parts)
		return;
	sum = profile_thin(sum, NULL, batch->max_parts / 2);
	profile_free(TAKE(batch->sum));
	collector_merge(&batch->sum, sum);
	profile_free(sum);
}

static bool is_due(const struct profile *sum, const struct config *config)
{
	uint64_t sampled_ns = config->interval_ns / 100 * config->duty_percent;

	/* The last interval's idle part is still to come. */
	return (uint64_t)sum->duration_ns + config->interval_ns -
			       sampled_ns / 2 >=
		       config->upload_interval_ns &&
	       (!config->upload_budget ||
		upload_budget_is_worth_sending(config, sum));
}

struct profile *upload_batch_take(struct upload_batch *batch,
				  const struct config *config, bool at_once)
{
	if (!batch->sum || !(at_once || is_due(batch->sum, config)))
		return NULL;
	return TAKE(batch->sum);
}
