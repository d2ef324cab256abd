// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a profile of one event from the output of `perf script`. */
#include "formats/perf_script_lines.h"

#include "formats/perf_names.h"
#include "profile/events.h"
#include "profile/kernel_addresses.h"
#include "profile/sample_times.h"
#include "util/clock.h"
#include "util/map.h"

#define MAX_EVENTS 256
#define MAX_EVENT_NAME 128
#define MAX_INLINED 1024
#define MAX_LISTED_EVENTS 8
#define KERNEL_SPACE 0xffff800000000000ULL
/* No machine has been up this long, so a later time is a time of day. */
#define EARLIEST_DATE_NS (1000000000 * (int64_t)NS_PER_SECOND)

struct event {
	char *name; /* as perf has it, without modifiers */
	size_t count, nr_periods, nr_times;
	int64_t first_ns, last_ns;
};

struct reader {
	struct import *import;
	struct profile *profile;
	VEC(struct event) events;
	const struct event *event; /* the one that is read */
	struct map process_names; /* from a pid to a string */
	struct map functions; /* from the string of a symbol */
	VEC(struct profile_line) lines;
	VEC(uint32_t) locations;
	uint64_t total, nr_frames;
};

static void reader_free(struct reader *reader)
{
	vec_for_each(event, &reader->events)
		free(event->name);
	vec_free(&reader->events);
	map_free(&reader->process_names);
	map_free(&reader->functions);
	vec_free(&reader->lines);
	vec_free(&reader->locations);
}

/* "cycles:ppp" is "cycles", but the tracepoint "sched:sched_switch" stays whole. */
static struct span without_modifiers(struct span name)
{
	const char *at = name.end;

	while (at > name.at && strchr("ukhIGHpPSDWeb", at[-1]))
		at--;
	if (at > name.at && at[-1] == ':')
		name.end = at - 1;
	if (span_length(name) > MAX_EVENT_NAME)
		name.end = name.at + MAX_EVENT_NAME;
	return name;
}

static struct event *find_event(struct reader *reader, struct span name)
{
	name = without_modifiers(name);
	vec_for_each(event, &reader->events)
		if (span_is(name, event->name))
			return event;
	if (reader->events.count == MAX_EVENTS)
		return NULL;
	vec_push(&reader->events, { xstrndup(name.at ?: "", span_length(name)),
				    .first_ns = INT64_MAX });
	return &reader->events.items[reader->events.count - 1];
}

static uint32_t intern(struct profile *profile, struct span text)
{
	return profile_intern_name(profile, text.at, span_length(text));
}

/* A process is called after its main thread, or else its first that ran. */
static void name_process(struct reader *reader,
			 const struct perf_sample *sample)
{
	uint64_t pid = (uint64_t)sample->pid;

	if (sample->pid >= 0 && span_length(sample->comm) &&
	    (sample->pid == sample->tid ||
	     !map_get_number(&reader->process_names, pid)))
		map_put_number(&reader->process_names, pid,
			       intern(reader->profile, sample->comm));
}

static struct error *survey(struct reader *reader, struct span text)
{
	CLEANUP(perf_script_free)
	struct perf_script script = { reader->import, text };
	const struct perf_sample *sample = &script.sample;
	struct event *event;
	bool found;

	for (;;) {
		TRY(perf_script_next(&script, &found));
		if (!found)
			return NULL;
		event = find_event(reader, sample->event);
		if (!event)
			return error_new(
				"line %zu: more than the limit of %d events",
				sample->line, MAX_EVENTS);
		event->count++;
		event->nr_periods += sample->period >= 0;
		if (sample->time_ns >= 0) {
			event->nr_times++;
			event->first_ns = MIN(event->first_ns, sample->time_ns);
			event->last_ns = MAX(event->last_ns, sample->time_ns);
		}
		name_process(reader, sample);
	}
}

static void list_events(const struct reader *reader, struct buf *out)
{
	size_t listed = 0;

	vec_for_each(event, &reader->events)
		if (event != reader->event && listed++ < MAX_LISTED_EVENTS)
			buf_printf(out, "%s%s (%zu sample%s)",
				   listed > 1 ? ", " : "",
				   *event->name ? event->name : "unnamed",
				   event->count, event->count == 1 ? "" : "s");
	if (listed > MAX_LISTED_EVENTS)
		buf_add_text(out, " and more");
}

/* Different events do not add up. The default is CPU time, else the first. */
static struct error *choose_event(struct reader *reader)
{
	const char *wanted = reader->import->opts->event;
	struct buf *notes = &reader->import->notes;
	AUTO_BUF struct buf names = { 0 };

	if (!reader->events.count)
		return error_new("it has no samples");
	vec_for_each(event, &reader->events)
		if (!reader->event &&
		    event_names_agree(event->name, wanted ?: EVENT_CPU))
			reader->event = event;
	if (!reader->event && wanted) {
		list_events(reader, &names);
		return error_new("it has no event '%s', but %s", wanted,
				 names.data);
	}
	if (!reader->event)
		reader->event = reader->events.items;
	if (wanted || reader->events.count == 1)
		return NULL;
	list_events(reader, &names);
	buf_printf(notes, "this is its event %s; --event picks %s\n",
		   reader->event->name, names.data);
	return NULL;
}

static void describe_event(struct reader *reader)
{
	const struct event *event = reader->event;
	struct profile *profile = reader->profile;

	profile_add_type(profile, "samples", "count");
	if (event->nr_periods == event->count) {
		AUTO_FREE char *type = event_sample_type(
			*event->name ? event->name : "period");

		profile_add_type(profile, type,
				 strcmp(type, EVENT_CPU) ? "count" :
							   "nanoseconds");
		profile->period_type = profile->types[1];
	}
	if (event->nr_times != event->count)
		return;
	profile->time_ns = event->first_ns >= EARLIEST_DATE_NS ?
				   event->first_ns :
				   PROFILE_UNDATED_NS;
	profile->duration_ns = event->last_ns - event->first_ns;
	profile->time_step_ns = PROFILE_FINEST_STEP_NS;
}

static bool is_kernel_file(struct span path, const char *text)
{
	struct span name = span_basename(path);
	enum frame_kind kind = profile_mapping_kind(text);

	/* A module is "[ext4]", which looks like an interpreter's mapping. */
	return kind == FRAME_KERNEL || kind == FRAME_SCRIPT ||
	       span_starts_with(name, "vmlinux") ||
	       span_ends_with(name, ".ko") || span_has(name, ".ko.");
}

static bool is_jit_file(struct span path)
{
	struct span name = span_basename(path);

	return (span_starts_with(name, "perf-") &&
		span_ends_with(name, ".map")) ||
	       (span_starts_with(name, "jitted-") &&
		span_ends_with(name, ".so"));
}

/* @under_user: a frame nearer the leaf was in user mode, so this one is too. */
static uint32_t mapping_file(struct profile *profile,
			     const struct perf_frame *frame, bool under_user)
{
	bool is_known = span_length(frame->file) &&
			!span_is(frame->file, "[unknown]");
	uint32_t file = is_known ? intern(profile, frame->file) : 0;

	if (is_jit_file(frame->file))
		return profile_intern(profile, MAPPING_JIT);
	if ((is_known &&
	     is_kernel_file(frame->file, profile_string(profile, file))) ||
	    (frame->address >= KERNEL_SPACE && !under_user &&
	     !span_is(frame->file, "[vsyscall]")))
		return profile_intern(profile, MAPPING_KERNEL);
	return file;
}

static uint32_t find_function(struct reader *reader, uint32_t symbol)
{
	uint32_t index = (uint32_t)map_get_number(&reader->functions, symbol);
	struct profile *profile = reader->profile;
	struct profile_function function = { 0 };
	AUTO_BUF struct buf name = { 0 };

	if (index)
		return index;
	perf_name_add(&name, profile_string(profile, symbol));
	function.name = profile_intern_name(profile, name.data, name.size);
	function.system_name = function.name == symbol ? 0 : symbol;
	index = profile_add_function(profile, &function);
	map_put_number(&reader->functions, symbol, index);
	return index;
}

static void add_line(struct reader *reader, struct span name)
{
	if (reader->lines.count < MAX_INLINED)
		vec_push(&reader->lines,
			 { find_function(reader,
					 intern(reader->profile, name)) });
}

/*
 * Whether an address is absolute or in its file varies with perf's version, so
 * code with no symbol is called after its file alone.
 */
static void add_unknown(struct reader *reader, struct span path)
{
	struct span file = span_basename(path);
	AUTO_BUF struct buf name = { 0 };

	if (!span_length(file))
		file = span_of("unknown");
	span_take(&file, "[");
	span_take_suffix(&file, "]");
	buf_add_char(&name, '[');
	buf_add(&name, file.at, span_length(file));
	buf_add_char(&name, ']');
	add_line(reader, span_of(name.data));
}

/* Java's perf-map-agent writes inlined methods as "outer->inner". */
static void add_lines(struct reader *reader, const struct perf_frame *frame)
{
	struct span name = frame->symbol;

	if (!span_length(name) || span_is(name, "[unknown]")) {
		add_unknown(reader, frame->file);
		return;
	}
	if (is_jit_file(frame->file) && !span_has(name, " ")) {
		for (size_t i = span_length(name); i-- > 2;) {
			if (name.at[i - 1] != '-' || name.at[i] != '>' ||
			    name.at + i + 1 == name.end)
				continue;
			add_line(reader,
				 (struct span){ name.at + i + 1, name.end });
			name.end = name.at + --i;
		}
	}
	add_line(reader, name);
}

static enum frame_kind add_location(struct reader *reader,
				    const struct perf_frame *frame,
				    bool under_user)
{
	struct profile *profile = reader->profile;
	struct profile_mapping mapping = { .file = mapping_file(profile, frame,
								under_user),
					   .has_functions = true };
	enum frame_kind kind =
		profile_mapping_kind(profile_string(profile, mapping.file));

	vec_push(&reader->locations,
		 profile_add_lines(
			 profile, kind,
			 mapping.file ? profile_add_mapping(profile, &mapping) :
					0,
			 0, reader->lines.items, reader->lines.count));
	reader->nr_frames += reader->lines.count;
	reader->lines.count = 0;
	return kind;
}

static void add_stack(struct reader *reader, const struct perf_script *script)
{
	const struct perf_frame *end = script->frames.items;
	bool under_user = false;

	reader->locations.count = 0;
	if (script->frames.count)
		end += script->frames.count;
	vec_for_each(frame, &script->frames) {
		add_lines(reader, frame);
		/* perf also calls a function inlined that only has two names. */
		if (!frame->inlined || frame + 1 == end ||
		    frame[1].address != frame->address)
			under_user |= add_location(reader, frame, under_user) !=
				      FRAME_KERNEL;
	}
}

static size_t find_labels(struct reader *reader,
			  const struct perf_sample *sample,
			  struct profile_label *labels)
{
	struct profile *profile = reader->profile;
	uint32_t comm = intern(profile, sample->comm), process = comm;
	size_t count = 0;

	if (sample->pid != sample->tid)
		process = (uint32_t)map_get_number(&reader->process_names,
						   (uint64_t)sample->pid);
	if (sample->pid >= 0)
		labels[count++] = (struct profile_label){
			profile_intern(profile, LABEL_PID),
			.number = sample->pid
		};
	if (sample->tid >= 0)
		labels[count++] = (struct profile_label){
			profile_intern(profile, LABEL_TID),
			.number = sample->tid
		};
	if (sample->pid >= 0 && process)
		labels[count++] = (struct profile_label){
			profile_intern(profile, LABEL_PROCESS), process
		};
	if (comm)
		labels[count++] = (struct profile_label){
			profile_intern(profile, LABEL_COMM), comm
		};
	return count;
}

static struct error *add_sample(struct reader *reader,
				const struct perf_script *script)
{
	const struct perf_sample *sample = &script->sample;
	const int64_t values[] = { 1, MAX(sample->period, 0) };
	struct profile *profile = reader->profile;
	struct profile_label labels[4];
	size_t nr_labels = find_labels(reader, sample, labels);
	uint32_t index;

	if (!profile_total_fits(&reader->total, values[1]))
		return error_new("the periods add up to more than 2^62");
	add_stack(reader, script);
	if (++reader->nr_frames > PROFILE_MAX_FRAMES)
		return error_new("more than the limit of %u frames",
				 PROFILE_MAX_FRAMES);
	index = profile_add_sample(profile, reader->locations.items,
				   reader->locations.count, labels, nr_labels,
				   values);
	if (profile->time_step_ns)
		profile_add_time(profile, index,
				 sample->time_ns - reader->event->first_ns,
				 values);
	return NULL;
}

struct error *perf_script_read(struct import *import, struct span text)
{
	CLEANUP(reader_free) struct reader reader = { import, import->profile };
	CLEANUP(perf_script_free) struct perf_script script = { import, text };
	bool found;

	TRY(survey(&reader, text));
	TRY(choose_event(&reader));
	describe_event(&reader);
	/* This pass meets the same lines again. */
	import->nr_bad_lines = 0;
	for (;;) {
		TRY(perf_script_next(&script, &found));
		if (!found)
			break;
		if (span_is(without_modifiers(script.sample.event),
			    reader.event->name))
			TRY(error_context(add_sample(&reader, &script),
					  "line %zu", script.sample.line));
	}
	if (import->profile->period_type.name)
		import->profile->period =
			(int64_t)(reader.total / reader.event->count);
	return NULL;
}
