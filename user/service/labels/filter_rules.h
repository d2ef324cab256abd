/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rules that include, exclude or rename processes. */
#ifndef EHPROF_SERVICE_LABELS_FILTER_RULES_H
#define EHPROF_SERVICE_LABELS_FILTER_RULES_H

#include "util/error.h"

/* What is known of a process. Each can be matched, and can be a label. */
enum field {
	FIELD_SERVICE,
	FIELD_EXECUTABLE,
	FIELD_CONTAINER,
	FIELD_UNIT,
	FIELD_CGROUP,
	FIELD_COMM,
	FIELD_PID,
	NR_FIELDS
};

extern const char *const field_names[NR_FIELDS];

enum rule_action {
	RULE_INCLUDE,
	RULE_EXCLUDE,
	RULE_RENAME,
};

struct rule {
	enum rule_action action;
	enum field field;
	const char *pattern, *name;
};

struct error *filter_rules_find_field(const char *name, enum field *field);
/* Reads [FIELD:]PATTERN, then =NAME to rename. Cuts up @text and borrows it. */
struct error *filter_rules_parse(enum rule_action action, char *text,
				 struct rule *rule);

enum rule_outcome {
	RULES_KEEP,
	RULES_EXCLUDE,
	RULES_UNDECIDED, /* it depends on a field that is unknown */
};

/*
 * @unknown has a bit for each field that only stands in for the true one. Sets
 * @service to the name that the rules give, if they keep the process.
 */
enum rule_outcome filter_rules_apply(const struct rule *rules, size_t count,
				     const char *const fields[NR_FIELDS],
				     uint32_t unknown, const char **service);
/* Whether they keep only the processes that they name. */
bool filter_rules_are_selective(const struct rule *rules, size_t count);
/* Whether two lists have the same rules, apart from those that rename. */
bool filter_rules_keep_the_same(const struct rule *one, size_t nr_one,
				const struct rule *other, size_t nr_other);

#endif
