// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts a profile into the page of assets/, where profile.js reads it. */
#include "formats/format_writers.h"

#include <inttypes.h>

#include "formats/flame_stacks.h"
#include "formats/flame_times.h"
#include "formats/push_batch.h"
#include "util/gzip.h"
#include "util/text.h"

/* The build joins the parts of the page, and compresses it with gzip. */
extern const unsigned char flame_page[];
extern const unsigned int flame_page_size;

static bool is_script(enum frame_kind kind)
{
	return kind == FRAME_SCRIPT || kind == FRAME_JIT;
}

static uint32_t file_of(const struct profile *profile,
			const struct profile_location *location)
{
	return profile->mappings.items[location->mapping].file;
}

/* Gives, by the string of its file, whether a binary calls script or JIT code. */
static bool *find_interpreters(const struct profile *profile)
{
	const struct profile_location *locations = profile->locations.items;
	bool *found = xcalloc(profile_nr_strings(profile), sizeof(*found));

	vec_for_each(sample, &profile->samples) {
		const uint32_t *frames = profile_frames(profile, sample);

		for (uint32_t i = 1; i < sample->nr_frames; i++)
			if (is_script(locations[frames[i - 1]].kind) &&
			    locations[frames[i]].kind == FRAME_NATIVE)
				found[file_of(profile, &locations[frames[i]])] =
					true;
	}
	return found;
}

/* Gives a letter for each name, which KINDS in names.js explains. */
static char *kind_letters(const struct profile *profile,
			  const struct flame_stacks *stacks)
{
	static const char by_kind[] = {
		[FRAME_NATIVE] = 'n', [FRAME_KERNEL] = 'k', [FRAME_JIT] = 'j',
		[FRAME_SCRIPT] = 's', [FRAME_MARKER] = 'm',
	};
	const struct frame_names *names = &stacks->names;
	AUTO_FREE bool *is_interpreter = find_interpreters(profile);
	char *letters = xcalloc(names->list.count + stacks->tasks.count + 1, 1);
	char *next = letters;

	vec_for_each(name, &names->list)
		*next++ = name_is_truncation(name) ? 't' : by_kind[name->kind];
	vec_for_each(task, &stacks->tasks)
		*next++ = task->is_thread ? 'c' : 'p';
	for (uint32_t i = 1; i < profile->locations.count; i++) {
		const struct profile_location *at =
			&profile->locations.items[i];

		if (at->kind != FRAME_NATIVE ||
		    !is_interpreter[file_of(profile, at)])
			continue;
		for (uint32_t j = names->starts[i]; j < names->starts[i + 1];
		     j++)
			letters[FRAME_NAME(names->frames.items[j])] = 'r';
	}
	return letters;
}

/* The host that all samples with one are from, or "". */
static const char *sole_host(const struct profile *profile)
{
	uint32_t host = 0;

	vec_for_each(sample, &profile->samples) {
		const struct profile_label *label =
			profile_find_label(profile, sample, LABEL_HOSTNAME);

		if (label && host && label->text != host)
			return "";
		host = label ? label->text : host;
	}
	return profile_string(profile, host);
}

static void add_text(struct buf *out, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	text_add_json(out, printable);
	buf_add_char(out, ',');
}

static void add_field(struct buf *out, const char *key, const char *text)
{
	buf_printf(out, "\"%s\":", key);
	add_text(out, text);
}

/* Ends a list or an object, whose last comma JSON does not allow. */
static void add_end(struct buf *out, const char *end)
{
	if (out->data[out->size - 1] == ',')
		buf_truncate(out, out->size - 1);
	buf_add_text(out, end);
}

static void add_names(struct buf *out, const struct profile *profile,
		      const struct flame_stacks *stacks)
{
	AUTO_FREE char *kinds = kind_letters(profile, stacks);

	add_field(out, "kinds", kinds);
	buf_add_text(out, "\"names\":[");
	vec_for_each(name, &stacks->names.list)
		add_text(out, name->text);
	vec_for_each(task, &stacks->tasks)
		add_text(out, task->name);
	add_end(out, "],\"ids\":[");
	vec_for_each(task, &stacks->tasks)
		buf_printf(out, "%" PRIu32 ",", task->id);
	add_end(out, "],");
}

static void add_types(struct buf *out, const struct view *view,
		      const struct flame_stacks *stacks)
{
	struct view each = *view;

	buf_printf(out, "\"type\":%" PRIu32 ",\"types\":[", view->value);
	for (each.value = 0; each.value < view->profile->nr_types;
	     each.value++) {
		AUTO_BUF struct buf summary = { 0 };

		view_describe(&each, &summary);
		buf_printf(out, "{\"negative\":%d,",
			   stacks->is_negative[each.value]);
		add_field(out, "name", view_type(&each));
		add_field(out, "unit", view_unit(&each));
		add_field(out, "summary", buf_text(&summary));
		add_end(out, "},");
	}
	add_end(out, "],");
}

static void add_header(struct buf *out, const struct view *view)
{
	const struct profile *profile = view->profile;

	add_field(out, "title", view->title ? view->title : "");
	add_field(out, "host", sole_host(profile));
	add_field(out, "periodType",
		  profile_string(profile, profile->period_type.name));
	add_field(out, "periodUnit",
		  profile_string(profile, profile->period_type.unit));
	buf_printf(out,
		   "\"period\":%" PRId64 ",\"duration\":%" PRId64
		   ",\"compared\":%s,\"baseScale\":%.17g,\"comments\":[",
		   MAX(profile->period, 0), MAX(profile->duration_ns, 0),
		   view->compared ? "true" : "false", view->base_scale);
	vec_for_each(comment, &profile->comments)
		add_text(out, profile_string(profile, *comment));
	add_end(out, "],");
}

/* Times are in microseconds. "start" is since 1970, or 0 if that is not known. */
static void add_profile(struct buf *out, const struct view *view,
			const struct flame_stacks *stacks,
			const struct flame_times *strip)
{
	int64_t start_us = view->profile->time_ns / 1000;

	buf_add_char(out, '{');
	add_header(out, view);
	add_types(out, view, stacks);
	add_names(out, view->profile, stacks);
	buf_printf(out,
		   "\"rowCount\":%" PRIu32
		   ",\"frameCount\":%zu,\"timeCount\":%zu,\"start\":%" PRId64
		   ",\"span\":%" PRId64 ",\"step\":%" PRId64
		   ",\"waitType\":%d}",
		   stacks->nr_rows, stacks->nr_frames, strip->count,
		   start_us < 1000000 ? 0 : MAX(start_us + strip->start_us, 0),
		   strip->span_us, strip->step_us, strip->wait_type);
}

/* Adds the page up to @mark, and returns what follows that. */
static const char *add_until(struct buf *out, const char *page,
			     const char *mark)
{
	const char *at = strstr(page, mark);

	buf_add(out, page, (size_t)(at - page));
	return at + strlen(mark);
}

struct error *flame_graph_write(const struct view *view, struct buf *out)
{
	CLEANUP(flame_stacks_free)
	struct flame_stacks stacks = { .rows = NULL };
	AUTO_BUF struct buf page = { 0 };
	struct flame_times strip;
	const char *rest;

	buf_add(&page, flame_page, flame_page_size);
	TRY(gzip_expand(&page, SIZE_MAX));
	rest = add_until(out, page.data, "@NUMBERS@");
	flame_stacks_write(&stacks, view, out);
	if (stacks.is_negative[view->value] ||
	    (view->compared && stacks.is_negative[0]))
		return error_new(
			"a flame graph cannot show negative values: use 'ehprof report --format text', or give the two profiles with --diff");
	flame_times_write(&strip, view->profile, stacks.rows, out);
	rest = add_until(out, rest, "@PROFILE@");
	add_profile(out, view, &stacks, &strip);
	buf_add_text(out, rest);
	return NULL;
}
