/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses samples by their labels and by the functions in their stacks. */
#ifndef EHPROF_PROFILE_FILTER_H
#define EHPROF_PROFILE_FILTER_H

#include <regex.h>

#include "profile/profile.h"
#include "util/error.h"

enum filter_kind {
	FILTER_PID,
	FILTER_TID,
	FILTER_PROCESS,
	FILTER_THREAD,
	FILTER_LABEL,
	FILTER_FOCUS,
	FILTER_IGNORE,
	NR_FILTER_KINDS,
};

struct filter_rule {
	enum filter_kind kind;
	char *key; /* of a label */
	const char *pattern;
	regex_t *regex;
};

/*
 * A sample must match one rule of each kind that has any, and of each label
 * key, but no rule to ignore. All zero keeps everything.
 */
struct filter {
	VEC(struct filter_rule) rules;
};

/* Borrows @text: a regular expression, KEY=PATTERN or a shell pattern. */
struct error *filter_add(struct filter *filter, enum filter_kind kind,
			 const char *text);
void filter_free(struct filter *filter);
/* Gives, for each sample, whether it is kept. The caller frees it. */
bool *filter_apply(const struct filter *filter, const struct profile *profile);

#endif
