// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the inputs of ehprof report, and merges what was asked for. */
#include "cmd/report_inputs.h"

#include <errno.h>

#include "cmd/report_files.h"
#include "cmd/report_heaps.h"
#include "profile/events.h"
#include "profile/heap_values.h"
#include "profile/merge.h"
#include "profile/time_range.h"
#include "util/clock.h"
#include "util/text.h"

#define MAX_LISTED_EVENTS 8
/* An error below this is not worth a note. */
#define COARSE_STEP_NS (100 * (int64_t)NS_PER_MS)

struct loader {
	const struct report_side *side;
	const struct report_choice *choice;
	struct filtered_loss *loss;
	struct report_files files;

	bool has_range;
	struct time_range span, range;
	int64_t coarsest_step_ns; /* of the files that the range cuts */

	struct profile *sum;
	struct latest_heaps heaps;
	bool has_named_file; /* in the sum */
	VEC(char *) other_events; /* of the files that were left out */
};

static void loader_free(struct loader *loader)
{
	report_files_free(&loader->files);
	profile_free(loader->sum);
	latest_heaps_free(&loader->heaps);
	vec_for_each(name, &loader->other_events)
		free(*name);
	vec_free(&loader->other_events);
}

static void leave_out(struct loader *loader, const struct profile *profile)
{
	const char *event = profile_event(profile);

	vec_for_each(name, &loader->other_events)
		if (!strcmp(*name, event))
			return;
	if (loader->other_events.count < MAX_LISTED_EVENTS)
		vec_push(&loader->other_events, xstrdup(event));
}

static char *list_other_events(const struct loader *loader)
{
	struct buf list = { 0 };

	vec_for_each(name, &loader->other_events)
		buf_printf(&list, "%s%.64s", list.size ? ", " : "", *name);
	return buf_take(&list);
}

static bool is_wanted(const struct report_choice *choice,
		      const struct report_file *file,
		      const struct profile *profile)
{
	if (choice->read.event && !profile_has_no_event(profile) &&
	    !event_names_agree(choice->read.event, profile_event(profile)))
		return false;
	return !choice->value || !file->is_in_folder ||
	       profile_find_type(profile, choice->value) >= 0;
}

/* Leaves the file without a profile if it is not wanted, or has gone. */
static struct error *read_file(struct loader *loader, struct report_file *file,
			       bool is_first_reading)
{
	struct read_options opts = loader->choice->read;
	struct error *err;

	opts.is_quiet = !is_first_reading;
	err = profile_read_with(file->source, &opts, &file->profile);
	/* The service removes its oldest files at any time. */
	if (err && err->code == ENOENT && file->is_in_folder) {
		error_free(err);
		return NULL;
	}
	if (!err && !is_wanted(loader->choice, file, file->profile)) {
		leave_out(loader, file->profile);
		profile_free(TAKE(file->profile));
	}
	return err;
}

static struct error *about(const struct report_file *file, struct error *err)
{
	AUTO_FREE char *name = profile_read_name(file->source);

	return error_context(err, "%s", name);
}

static bool is_dated(struct time_range span)
{
	return span.since_ns != PROFILE_UNDATED_NS;
}

/* Finds the time that each file covers, and keeps few of them in memory. */
static struct error *survey(struct loader *loader)
{
	struct time_range *all = &loader->span;

	vec_for_each(file, &loader->files.list) {
		TRY(read_file(loader, file, true));
		file->is_left_out = !file->profile;
		if (file->is_left_out)
			continue;
		TRY(about(file, profile_time_span(file->profile, &file->span)));
		if (!all->until_ns)
			*all = file->span;
		if (is_dated(*all) != is_dated(file->span))
			return about(
				file,
				error_new(
					"its times and those of the other profiles are not on one clock"));
		all->since_ns = MIN(all->since_ns, file->span.since_ns);
		all->until_ns = MAX(all->until_ns, file->span.until_ns);
		/* A wait may have begun long before its file did. */
		if (profile_wait_value(file->profile) >= 0)
			file->span.since_ns = 0;
		if (!file->is_stream && loader->files.list.count > 1)
			profile_free(TAKE(file->profile));
	}
	return NULL;
}

static struct error *choose_range(struct loader *loader)
{
	const struct report_side *side = loader->side;
	AUTO_FREE char *text = NULL;
	bool chose_day;

	TRY(survey(loader));
	if (!loader->span.until_ns)
		return NULL;
	TRY(typed_range_resolve(&side->since, &side->until, loader->span,
				&loader->range, &chose_day));
	vec_for_each(file, &loader->files.list)
		file->is_left_out |=
			file->span.until_ns <= loader->range.since_ns ||
			file->span.since_ns >= loader->range.until_ns;
	text = time_range_text(loader->range, loader->span);
	if (chose_day)
		error_report(error_new(
			"that time is in the profiles on several days: this is the last, %s",
			text));
	return NULL;
}

static bool is_cpu(const struct profile *profile)
{
	return profile_has_no_event(profile) ||
	       !strcmp(profile_event(profile), EVENT_CPU);
}

/* In a folder, CPU profiles take the place of any others. */
static bool fits_sum(struct loader *loader, const struct report_file *file)
{
	const struct profile *sum = loader->sum, *profile = file->profile;

	if (!sum || !file->is_in_folder || (is_cpu(sum) && is_cpu(profile)) ||
	    !strcmp(profile_event(sum), profile_event(profile)))
		return true;
	if (!is_cpu(profile) || loader->has_named_file) {
		leave_out(loader, profile);
		return false;
	}
	leave_out(loader, sum);
	profile_free(TAKE(loader->sum));
	latest_heaps_free(&loader->heaps);
	if (loader->loss)
		*loader->loss = (struct filtered_loss){ 0 };
	return true;
}

/* Lost samples have no labels or stack, so a filter hides them. */
static void apply_filter(const struct filter *filter,
			 const struct profile *profile, bool *keep,
			 struct filtered_loss *loss)
{
	AUTO_FREE bool *passes = filter_apply(filter, profile);
	uint32_t value = profile_default_value(profile);

	for (size_t i = 0; i < profile->samples.count; i++) {
		double amount = (double)profile_value(profile, i, value);

		loss->total += amount;
		if (!passes[i] &&
		    profile_loss(profile, &profile->samples.items[i]))
			loss->lost += amount;
		keep[i] &= passes[i];
	}
}

static bool *keep_all(const struct profile *profile)
{
	size_t size = (profile->samples.count + 1) * sizeof(bool);

	return memset(xmalloc(size), true, size);
}

static struct error *cut_file(struct loader *loader, struct report_file *file,
			      bool *keep)
{
	if (file->span.since_ns < loader->range.since_ns ||
	    file->span.until_ns > loader->range.until_ns)
		loader->coarsest_step_ns = MAX(loader->coarsest_step_ns,
					       file->profile->time_step_ns);
	return about(file,
		     profile_cut_to_range(file->profile, loader->range, keep));
}

static struct error *add_file(struct loader *loader, struct report_file *file)
{
	const struct filter *filter = &loader->choice->filter;
	bool filters = loader->loss && filter->rules.count;
	AUTO_FREE char *name = profile_read_name(file->source);
	AUTO_FREE bool *keep = NULL;

	if (!fits_sum(loader, file))
		return NULL;
	loader->has_named_file |= !file->is_in_folder;
	if (!loader->sum && !filters && !loader->has_range &&
	    (loader->files.list.count == 1 ||
	     !profile_is_heap(file->profile))) {
		loader->sum = TAKE(file->profile);
		return NULL;
	}
	keep = keep_all(file->profile);
	if (WITH_ANALYSIS && loader->has_range)
		TRY(cut_file(loader, file, keep));
	if (filters)
		apply_filter(filter, file->profile, keep, loader->loss);
	if (!loader->sum)
		loader->sum = profile_new();
	return error_context(latest_heaps_merge(&loader->heaps, loader->sum,
						file->profile, keep),
			     "cannot merge %s", name);
}

static struct error *empty_range(const struct loader *loader)
{
	AUTO_FREE char *range = time_range_text(loader->range, loader->span);
	AUTO_FREE char *span = time_range_text(loader->span, loader->span);

	return error_new("no sample was taken %s%s: the profiles run %s", range,
			 loader->loss && loader->choice->filter.rules.count ?
				 " that matches the filters" :
				 "",
			 span);
}

static struct error *check_sum(const struct loader *loader)
{
	const struct report_choice *choice = loader->choice;
	AUTO_FREE char *others = list_other_events(loader);

	if (WITH_ANALYSIS && loader->span.until_ns &&
	    !(loader->sum && loader->sum->samples.count))
		return empty_range(loader);
	if (!loader->sum && !*others)
		return error_new("the profiles have gone from their folder");
	if (!loader->sum)
		return error_new("no profile has the %s '%s': they measure %s",
				 choice->read.event ? "event" : "sample type",
				 choice->read.event ?: choice->value, others);
	if (*others && !choice->read.event && !is_cpu(loader->sum))
		return error_new(
			"the profiles measure %.64s, %s: choose one with --event",
			profile_event(loader->sum), others);
	if (*others && !choice->read.event && !choice->value)
		error_report(error_new(
			"this is the CPU profile; --event picks %s", others));
	if (loader->coarsest_step_ns >= COARSE_STEP_NS)
		error_report(error_new(
			"the samples' times are in steps of %.3g s, and so are the ends of the range",
			(double)loader->coarsest_step_ns / NS_PER_SECOND));
	return NULL;
}

struct error *report_inputs_load(const struct report_side *side,
				 const struct report_choice *choice,
				 struct filtered_loss *loss,
				 struct profile **out)
{
	CLEANUP(loader_free) struct loader loader = { side, choice, loss };

	loader.has_range = side->since.kind || side->until.kind;
	TRY(report_files_find(&loader.files, &side->inputs));
	if (WITH_ANALYSIS && loader.has_range)
		TRY(choose_range(&loader));
	vec_for_each(file, &loader.files.list) {
		if (!file->is_left_out && !file->profile)
			TRY(read_file(&loader, file, !loader.has_range));
		if (!file->is_left_out && file->profile)
			TRY(add_file(&loader, file));
		profile_free(TAKE(file->profile));
	}
	TRY(latest_heaps_finish(&loader.heaps, loader.sum));
	TRY(check_sum(&loader));
	*out = TAKE(loader.sum);
	return NULL;
}

struct error *report_inputs_filter(const struct filter *filter,
				   struct filtered_loss *loss,
				   struct profile **profile)
{
	AUTO_PROFILE struct profile *whole = TAKE(*profile);
	AUTO_FREE bool *keep = keep_all(whole);

	if (filter->rules.count)
		apply_filter(filter, whole, keep, loss);
	*profile = profile_new();
	return profile_merge(*profile, whole, keep);
}
