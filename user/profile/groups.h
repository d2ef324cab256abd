/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Amounts by process, thread, binary or label. */
#ifndef EHPROF_PROFILE_GROUPS_H
#define EHPROF_PROFILE_GROUPS_H

#include "profile/totals.h"

#define NO_ID INT64_MIN

enum group_kind {
	GROUP_PROGRAM, /* all processes of one name */
	GROUP_PROCESS,
	GROUP_THREAD,
	GROUP_BINARY,
	GROUP_LABEL,
};

struct group {
	struct total sums; /* without a name; self is total except for binaries */
	const char *text; /* NULL for a label that is a number */
	int64_t pid,
		number; /* the second is a tid or a label; each may be NO_ID */
	size_t nr_pids; /* of a program, whose @pid is one of them */
	/* It holds the samples that are lost, or have nothing to go by. */
	bool is_rest;
	size_t last_sample; /* private */
};

typedef VEC(struct group) group_list;

/*
 * Lists the groups that have any amount, largest first, with the profile's strings.
 * @label is for GROUP_LABEL. A comparison goes by names alone, as ids change.
 */
void groups_find(group_list *groups, const struct view *view,
		 enum group_kind kind, const char *label,
		 enum totals_order order);

/* The text of the label that names the process of @sample, as a string, or 0. */
uint32_t sample_process_name(const struct profile *profile,
			     const struct profile_sample *sample);
/* The number in a label, or NO_ID. */
int64_t sample_id(const struct profile *profile,
		  const struct profile_sample *sample, const char *key);

#endif
