// SPDX-License-Identifier: GPL-2.0-or-later
/* Removes frames from stacks, by their names or because they are the kernel's. */
#include "profile/prune.h"

#include "profile/name_pattern.h"
#include "util/text.h"

#define MAX_MATCHED_NAME 4096
/* About two seconds, and far more than any real pattern needs. */
#define MAX_STEPS 500000000

enum verdict {
	UNDECIDED,
	KEPT,
	DROPPED,
	CUT, /* a location that has lost only inlined frames */
};

struct rules {
	struct name_pattern *drop, *keep;
	uint8_t *by_string; /* a verdict for each */
	uint64_t steps;
};

static void rules_free(struct rules *rules)
{
	name_pattern_free(rules->drop);
	name_pattern_free(rules->keep);
	free(rules->by_string);
}

/* Patterns are written for names without their lists of arguments. */
static size_t bare_length(const char *name)
{
	size_t at = 0;

	while (name[at] && at < MAX_MATCHED_NAME) {
		if (text_starts_with(name + at, "(anonymous namespace)"))
			at += strlen("(anonymous namespace)");
		else if (text_starts_with(name + at, "operator()"))
			at += strlen("operator()");
		else if (name[at] == '(')
			break;
		else
			at++;
	}
	return at;
}

static void judge(struct rules *rules, const struct profile *profile,
		  uint32_t string)
{
	const char *name = profile_string(profile, string);
	size_t size;

	/* PowerPC's symbols for code start with a dot. */
	name += *name == '.';
	size = bare_length(name);
	rules->by_string[string] =
		string && size < MAX_MATCHED_NAME &&
				name_pattern_matches(rules->drop, name, size,
						     &rules->steps) &&
				!name_pattern_matches(rules->keep, name, size,
						      &rules->steps) ?
			DROPPED :
			KEPT;
}

static enum verdict cut_location(const struct rules *rules,
				 const struct profile *profile,
				 struct profile_location *location)
{
	for (uint32_t i = location->nr_lines; i-- > 0;) {
		uint32_t function =
			profile->lines.items[location->first_line + i].function;

		if (rules->by_string[profile->functions.items[function].name] !=
		    DROPPED)
			continue;
		if (i + 1 == location->nr_lines)
			return DROPPED;
		location->first_line += i + 1;
		location->nr_lines -= i + 1;
		return CUT;
	}
	return KEPT;
}

/* Matching frames at the root stay, or a whole runtime's stacks would go. */
static void cut_stack(const struct profile *profile, const uint8_t *verdicts,
		      struct profile_sample *sample)
{
	const uint32_t *frames = profile_frames(profile, sample);
	uint32_t at = sample->nr_frames;

	while (at && verdicts[frames[at - 1]] != KEPT)
		at--;
	while (at && verdicts[frames[at - 1]] == KEPT)
		at--;
	if (at && verdicts[frames[at - 1]] == CUT)
		at--;
	sample->first_frame += at;
	sample->nr_frames -= at;
}

struct error *prune_by_name(struct profile *profile, const char *drop,
			    const char *keep)
{
	CLEANUP(rules_free)
	struct rules rules = { name_pattern_new(drop), name_pattern_new(keep),
			       xcalloc(profile_nr_strings(profile), 1) };
	AUTO_FREE uint8_t *verdicts = xcalloc(profile->locations.count, 1);

	if (!rules.drop || !rules.keep)
		return error_new("ehprof cannot read the pattern '%.80s'",
				 rules.drop ? keep : drop);
	vec_for_each(function, &profile->functions) {
		if (rules.by_string[function->name] == UNDECIDED)
			judge(&rules, profile, function->name);
		if (rules.steps > MAX_STEPS)
			return error_new("the patterns take too long to match");
	}
	for (size_t i = 0; i < profile->locations.count; i++)
		verdicts[i] = (uint8_t)cut_location(
			&rules, profile, &profile->locations.items[i]);
	vec_for_each(sample, &profile->samples)
		cut_stack(profile, verdicts, sample);
	return NULL;
}

void prune_kernel(struct profile *profile)
{
	static const struct source_frame kernel = { .name = "[kernel]" };
	uint32_t marker =
		profile_add_location(profile, FRAME_MARKER, 0, 0, &kernel, 1);

	vec_for_each(sample, &profile->samples) {
		uint32_t *frames = profile->frames.items + sample->first_frame;
		bool has_code = false;
		uint32_t kept = 0;

		for (uint32_t i = 0; i < sample->nr_frames; i++) {
			enum frame_kind kind =
				profile->locations.items[frames[i]].kind;

			if (kind == FRAME_KERNEL)
				continue;
			has_code |= kind != FRAME_MARKER;
			frames[kept++] = frames[i];
		}
		if (!has_code && kept < sample->nr_frames) {
			memmove(frames + 1, frames, kept++ * sizeof(*frames));
			frames[0] = marker;
		}
		sample->nr_frames = kept;
	}
}
