// SPDX-License-Identifier: GPL-2.0-or-later
/* Matches samples against a filter's rules. */
#include "profile/filter.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "profile/frame_names.h"

/* The labels that each kind looks for, in turn. "thread_id" is rbspy's. */
static const char *const keys[NR_FILTER_KINDS][2] = {
	[FILTER_PID] = { LABEL_PID },
	[FILTER_TID] = { LABEL_TID, "thread_id" },
	[FILTER_PROCESS] = { LABEL_PROCESS },
	[FILTER_THREAD] = { LABEL_COMM },
};

struct error *filter_add(struct filter *filter, enum filter_kind kind,
			 const char *text)
{
	struct filter_rule rule = { kind, .pattern = text };

	if (kind == FILTER_LABEL) {
		const char *equals = strchr(text, '=');

		if (!equals || equals == text)
			return error_usage("--label takes KEY=VALUE, not '%s'",
					   text);
		rule.key = xstrndup(text, (size_t)(equals - text));
		rule.pattern = equals + 1;
	} else if (kind == FILTER_FOCUS || kind == FILTER_IGNORE) {
		AUTO_FREE regex_t *regex = xmalloc(sizeof(*regex));
		int code = regcomp(regex, text, REG_EXTENDED | REG_NOSUB);
		char reason[128];

		if (code) {
			regerror(code, regex, reason, sizeof(reason));
			return error_usage(
				"'%s' is not a regular expression: %s", text,
				reason);
		}
		rule.regex = TAKE(regex);
	}
	vec_push(&filter->rules, rule);
	return NULL;
}

void filter_free(struct filter *filter)
{
	vec_for_each(rule, &filter->rules) {
		if (rule->regex)
			regfree(rule->regex);
		free(rule->regex);
		free(rule->key);
	}
	vec_free(&filter->rules);
}

/* "[kworker]" is a name as well as a pattern. */
static bool text_matches(const char *pattern, const char *text)
{
	return !strcmp(pattern, text) || !fnmatch(pattern, text, 0);
}

static bool label_matches(const struct filter_rule *rule,
			  const struct profile *profile,
			  const struct frame_names *names,
			  const struct profile_sample *sample)
{
	const char *const *key = keys[rule->kind];
	const struct profile_label *label = profile_find_label(
		profile, sample, rule->key ? rule->key : key[0]);
	uint32_t root;
	char number[24];

	if (!label && key[1])
		label = profile_find_label(profile, sample, key[1]);
	if (!label && rule->kind == FILTER_PROCESS)
		label = frame_names_root_label(profile, sample);
	if (label && label->text)
		return text_matches(rule->pattern,
				    profile_string(profile, label->text));
	if (label) {
		snprintf(number, sizeof(number), "%" PRId64, label->number);
		return text_matches(rule->pattern, number);
	}
	if ((rule->kind != FILTER_PROCESS && rule->kind != FILTER_THREAD) ||
	    !sample->nr_frames)
		return false;
	/* Folded text has no labels, and the name at the root. */
	root = profile_frames(profile, sample)[sample->nr_frames - 1];
	root = names->frames.items[names->starts[root]];
	return text_matches(rule->pattern,
			    names->list.items[FRAME_NAME(root)].text);
}

static void match_stacks(const struct filter_rule *rule,
			 const struct profile *profile,
			 const struct frame_names *names, bool *matched)
{
	AUTO_FREE bool *by_name = xcalloc(names->list.count, sizeof(bool));
	AUTO_FREE bool *by_location =
		xcalloc(profile->locations.count, sizeof(bool));

	for (size_t i = 0; i < names->list.count; i++)
		by_name[i] = !regexec(rule->regex, names->list.items[i].text, 0,
				      NULL, 0);
	for (size_t i = 0; i < profile->locations.count; i++)
		for (uint32_t at = names->starts[i]; at < names->starts[i + 1];
		     at++)
			by_location[i] |=
				by_name[FRAME_NAME(names->frames.items[at])];
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample =
			&profile->samples.items[i];
		const uint32_t *frames = profile_frames(profile, sample);

		for (uint32_t j = 0; j < sample->nr_frames && !matched[i]; j++)
			matched[i] = by_location[frames[j]];
	}
}

static void match_rule(const struct filter_rule *rule,
		       const struct profile *profile,
		       const struct frame_names *names, bool *matched)
{
	if (rule->regex) {
		match_stacks(rule, profile, names, matched);
		return;
	}
	for (size_t i = 0; i < profile->samples.count; i++)
		matched[i] = matched[i] ||
			     label_matches(rule, profile, names,
					   &profile->samples.items[i]);
}

static bool same_group(const struct filter_rule *a, const struct filter_rule *b)
{
	return a->kind == b->kind && (!a->key || !strcmp(a->key, b->key));
}

static bool leads_group(const struct filter *filter,
			const struct filter_rule *rule)
{
	const struct filter_rule *first = filter->rules.items;

	while (!same_group(first, rule))
		first++;
	return first == rule;
}

bool *filter_apply(const struct filter *filter, const struct profile *profile)
{
	size_t count = profile->samples.count;
	AUTO_FREE bool *matched = xcalloc(count + 1, sizeof(bool));
	bool *keep = xcalloc(count + 1, sizeof(bool));
	AUTO_FRAME_NAMES struct frame_names names;

	frame_names_init(&names, profile);
	memset(keep, true, count * sizeof(bool));
	vec_for_each(leader, &filter->rules) {
		if (!leads_group(filter, leader))
			continue;
		memset(matched, false, count * sizeof(bool));
		vec_for_each(rule, &filter->rules)
			if (same_group(leader, rule))
				match_rule(rule, profile, &names, matched);
		for (size_t i = 0; i < count; i++)
			keep[i] &= matched[i] !=
				   (leader->kind == FILTER_IGNORE);
	}
	return keep;
}
