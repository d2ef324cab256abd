// SPDX-License-Identifier: GPL-2.0-or-later
/* Rules that include, exclude or rename processes. */
#include "service/labels/filter_rules.h"

#include <fnmatch.h>
#include <strings.h>

#include "formats/push_batch.h"
#include "util/text.h"

const char *const field_names[NR_FIELDS] = {
	[FIELD_SERVICE] = LABEL_SERVICE,
	[FIELD_EXECUTABLE] = LABEL_EXECUTABLE,
	[FIELD_CONTAINER] = LABEL_CONTAINER,
	[FIELD_UNIT] = LABEL_UNIT,
	[FIELD_CGROUP] = LABEL_CGROUP,
	[FIELD_COMM] = LABEL_PROCESS,
	[FIELD_PID] = LABEL_PID,
};

struct error *filter_rules_find_field(const char *name, enum field *field)
{
	AUTO_BUF struct buf known = { 0 };

	/* In a profile, "comm" is the label for a thread's name. */
	if (!strcasecmp(name, LABEL_COMM))
		name = LABEL_PROCESS;
	for (int i = 0; i < NR_FIELDS; i++) {
		if (!strcasecmp(name, field_names[i])) {
			*field = (enum field)i;
			return NULL;
		}
		buf_printf(&known, "%s%s", i ? ", " : "", field_names[i]);
	}
	return error_usage("unknown field '%s': use one of %s", name,
			   known.data);
}

struct error *filter_rules_parse(enum rule_action action, char *text,
				 struct rule *rule)
{
	char *equals = strrchr(text, '='), *separator;

	*rule = (struct rule){ action, FIELD_SERVICE, text };
	if (action == RULE_RENAME) {
		if (!equals || !equals[1])
			return error_usage(
				"write FIELD:PATTERN=NAME, as in 'executable:java=shop'");
		*equals = '\0';
		rule->name = equals + 1;
	}
	separator = strpbrk(text, ":=");
	if (separator) {
		*separator = '\0';
		rule->pattern = separator + 1;
		TRY(filter_rules_find_field(text, &rule->field));
	}
	if (!*rule->pattern)
		return error_usage("the pattern is empty");
	return NULL;
}

static bool matches(const struct rule *rule,
		    const char *const fields[NR_FIELDS])
{
	const char *text = fields[rule->field];

	if (rule->field == FIELD_EXECUTABLE && !strchr(rule->pattern, '/'))
		text = text_basename(text);
	return *text && !fnmatch(rule->pattern, text, 0);
}

bool filter_rules_are_selective(const struct rule *rules, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (rules[i].action == RULE_INCLUDE)
			return true;
	return false;
}

enum rule_outcome filter_rules_apply(const struct rule *rules, size_t count,
				     const char *const fields[NR_FIELDS],
				     uint32_t unknown, const char **service)
{
	bool included = !filter_rules_are_selective(rules, count);
	bool may_include = false, in_doubt = false;
	const char *name = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct rule *rule = &rules[i];

		if (unknown >> rule->field & 1) {
			may_include |= rule->action == RULE_INCLUDE;
			in_doubt |= rule->action == RULE_EXCLUDE ||
				    (rule->action == RULE_RENAME && !name);
		} else if (matches(rule, fields)) {
			if (rule->action == RULE_EXCLUDE)
				return RULES_EXCLUDE;
			included |= rule->action == RULE_INCLUDE;
			name = name ?: rule->name;
		}
	}
	if (!included && !may_include)
		return RULES_EXCLUDE;
	*service = name ?: fields[FIELD_SERVICE];
	return included && !in_doubt ? RULES_KEEP : RULES_UNDECIDED;
}

static bool all_are_among(const struct rule *some, size_t nr_some,
			  const struct rule *all, size_t nr_all)
{
	for (const struct rule *rule = some; nr_some--; rule++) {
		bool found = rule->action == RULE_RENAME;

		for (size_t i = 0; !found && i < nr_all; i++)
			found = all[i].action == rule->action &&
				all[i].field == rule->field &&
				!strcmp(all[i].pattern, rule->pattern);
		if (!found)
			return false;
	}
	return true;
}

bool filter_rules_keep_the_same(const struct rule *one, size_t nr_one,
				const struct rule *other, size_t nr_other)
{
	return all_are_among(one, nr_one, other, nr_other) &&
	       all_are_among(other, nr_other, one, nr_one);
}
