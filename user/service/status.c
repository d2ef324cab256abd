// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the top processes of an interval. */
#include "service/status.h"

#include <stdio.h>

#include "profile/subset.h"
#include "util/map.h"
#include "util/thread.h"

struct process_total {
	uint32_t process, service; /* strings */
	int64_t value;
};

static int busiest_first(const void *a, const void *b)
{
	return COMPARE(((const struct process_total *)b)->value,
		       ((const struct process_total *)a)->value);
}

static void add_row(struct top_processes *top, const struct profile *profile,
		    const struct process_total *total)
{
	struct top_process *row = &top->rows[top->count++];
	char *comm;

	row->pid = strtol(profile_string(profile, total->process), &comm, 10);
	row->value = total->value;
	snprintf(row->comm, sizeof(row->comm), "%s", comm + (*comm == ' '));
	snprintf(row->service, sizeof(row->service), "%s",
		 profile_string(profile, total->service));
}

static void count_processes(const struct profile *profile,
			    struct top_processes *top)
{
	uint32_t column = profile_default_value(profile);
	AUTO_VEC VEC(struct process_total) totals = { 0 };
	AUTO_MAP struct map places = { 0 };

	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample =
			&profile->samples.items[i];
		const struct profile_label *process =
			profile_find_label(profile, sample, LABEL_TOP_PROCESS);
		const struct profile_label *service =
			profile_find_label(profile, sample, LABEL_SERVICE);
		int64_t value = profile_value(profile, i, column);
		size_t place;

		top->total += value;
		if (!process)
			continue;
		place = map_get_number(&places, process->text);
		if (place && totals.items) {
			totals.items[place - 1].value += value;
			continue;
		}
		vec_push(&totals,
			 { process->text, service ? service->text : 0, value });
		map_put_number(&places, process->text, totals.count);
	}
	vec_sort(&totals, busiest_first);
	for (size_t i = 0; i < MIN(totals.count, MAX_TOP_PROCESSES); i++)
		add_row(top, profile, &totals.items[i]);
}

struct profile *status_count_top(struct status *status,
				 const struct profile *profile)
{
	LOCKED(&status->lock);
	struct top_processes *top = &status->top;
	AUTO_SUBSET struct subset subset = { .from = profile };

	top->count = 0;
	top->total = 0;
	top->duration_ns = profile->duration_ns;
	count_processes(profile, top);

	subset_start(&subset);
	vec_for_each(comment, &profile->comments)
		vec_push(&subset.to->comments,
			 subset_string(&subset, *comment));
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct profile_label *label = profile_find_label(
			profile, &profile->samples.items[i], LABEL_TOP_PROCESS);

		subset_sample(&subset, i, label ? &label->key : NULL, !!label);
	}
	return TAKE(subset.to);
}
