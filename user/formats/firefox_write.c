// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes the Firefox Profiler's "processed" JSON, in version 48, which later
 * viewers upgrade. Each thread has its own tables, and each table is a set of
 * columns. Unlike Firefox's own raw format, it gives a sample a weight.
 */
#include "formats/format_writers.h"

#include <inttypes.h>

#include "formats/firefox_tracks.h"
#include "profile/events.h"
#include "profile/frame_names.h"
#include "util/clock.h"
#include "util/text.h"

/* A browser cannot hold a longer string. */
#define MAX_OUTPUT (500U << 20)
#define MAX_INTERVAL_NS (3600 * (int64_t)NS_PER_SECOND)

/* In the order of enum frame_kind. */
static const char *const categories[][2] = {
	{ "Native", "yellow" }, { "Kernel", "orange" }, { "JIT", "green" },
	{ "Script", "blue" },	{ "Other", "grey" },
};

struct node {
	uint32_t parent; /* plus one; 0 at the root */
	uint32_t frame;
};

struct writer {
	const struct view *view;
	struct buf *out;
	struct frame_names names;
	struct tracks tracks;
	bool is_cpu;
	uint32_t *leaves; /* for each sample, its node, plus one */

	/* Of the track that is being written. A frame is also its own function. */
	VEC(uint32_t) frames; /* indices of names */
	VEC(struct node) nodes;
	struct map frame_index, node_index; /* each gives an index plus one */
};

static void writer_free(struct writer *self)
{
	frame_names_free(&self->names);
	tracks_free(&self->tracks);
	free(self->leaves);
	vec_free(&self->frames);
	vec_free(&self->nodes);
}

static uint32_t add_node(struct writer *self, uint32_t parent, uint32_t name)
{
	uint32_t frame = (uint32_t)map_get_number(&self->frame_index, name);
	uint64_t key;

	if (!frame) {
		vec_push(&self->frames, name);
		frame = (uint32_t)self->frames.count;
		map_put_number(&self->frame_index, name, frame);
	}
	key = (uint64_t)parent << 32 | frame;
	if (!map_get_number(&self->node_index, key)) {
		vec_push(&self->nodes, { parent, frame - 1 });
		map_put_number(&self->node_index, key, self->nodes.count);
	}
	return (uint32_t)map_get_number(&self->node_index, key);
}

static uint32_t add_stack(struct writer *self, uint32_t index)
{
	const struct profile *profile = self->view->profile;
	const struct profile_sample *sample = &profile->samples.items[index];
	const uint32_t *locations = profile_frames(profile, sample);
	const struct frame_names *names = &self->names;
	uint32_t node = 0;

	for (uint32_t i = sample->nr_frames; i-- > 0;)
		for (uint32_t at = names->starts[locations[i]];
		     at < names->starts[locations[i] + 1]; at++)
			node = add_node(self, node,
					FRAME_NAME(names->frames.items[at]));
	return node ?: add_node(self, 0, FRAME_NAME(names->no_stack));
}

static void end_list(struct buf *out)
{
	if (out->data[out->size - 1] == ',')
		buf_truncate(out, out->size - 1);
	buf_add_text(out, "],");
}

static void add_ms(struct buf *out, int64_t ns)
{
	buf_printf(out, "%.*f,", ns % 1000 ? 6 : 3, (double)ns / NS_PER_MS);
}

/* Adds a column for each of @keys, which end in spaces, with @value in each row. */
static void add_constants(struct buf *out, const char *keys, const char *value,
			  size_t count)
{
	for (int size; *keys; keys += size + 1) {
		size = (int)strcspn(keys, " ");
		buf_printf(out, "\"%.*s\":[", size, keys);
		for (size_t i = 0; i < count; i++) {
			buf_add_text(out, value);
			buf_add_char(out, ',');
		}
		end_list(out);
	}
}

static void add_indices(struct buf *out, const char *key, size_t count)
{
	buf_printf(out, "\"%s\":[", key);
	for (size_t i = 0; i < count; i++)
		buf_printf(out, "%zu,", i);
	end_list(out);
}

static void end_table(struct buf *out, size_t count)
{
	buf_printf(out, "\"length\":%zu},", count);
}

static void add_samples(struct writer *self, const struct track *track)
{
	const char *unit = view_unit(self->view);
	bool is_time = !self->is_cpu && !strcmp(unit, "nanoseconds");
	struct buf *out = self->out;

	buf_printf(out, "\"samples\":{\"weightType\":\"%s\",\"stack\":[",
		   is_time		  ? "tracing-ms" :
		   !strcmp(unit, "bytes") ? "bytes" :
					    "samples");
	vec_for_each(entry, &track->entries) {
		uint32_t *leaf = &self->leaves[entry->sample];

		if (!*leaf)
			*leaf = add_stack(self, entry->sample);
		buf_printf(out, "%" PRIu32 ",", *leaf - 1);
	}
	end_list(out);
	buf_add_text(out, "\"time\":[");
	vec_for_each(entry, &track->entries)
		add_ms(out, entry->offset_ns);
	end_list(out);
	buf_add_text(out, "\"weight\":[");
	vec_for_each(entry, &track->entries) {
		if (is_time)
			add_ms(out, entry->value);
		else
			buf_printf(out, "%" PRId64 ",",
				   self->is_cpu ? entry->count : entry->value);
	}
	end_list(out);
	/* Without it, the graph would show a thread as busy between its samples. */
	if (self->is_cpu) {
		buf_add_text(out, "\"threadCPUDelta\":[");
		vec_for_each(entry, &track->entries)
			buf_printf(out, "%" PRId64 ",", entry->value);
		end_list(out);
	}
	end_table(out, track->entries.count);
}

/* A wait is also a bar with its stack. Its name is the string after the frames'. */
static void add_markers(struct writer *self, const struct track *track)
{
	struct buf *out = self->out;
	AUTO_FREE char *name = xasprintf("%zu", self->frames.count);
	size_t count = 0;

	buf_add_text(out, "\"markers\":{");
	for (int is_end = 0; is_end <= 1; is_end++) {
		buf_add_text(out, is_end ? "\"endTime\":[" : "\"startTime\":[");
		vec_for_each(entry, &track->entries) {
			if (!entry->length_ns)
				continue;
			add_ms(out,
			       entry->offset_ns + is_end * entry->length_ns);
			count += is_end;
		}
		end_list(out);
	}
	add_constants(out, "name ", name, count);
	buf_add_text(out, "\"data\":[");
	vec_for_each(entry, &track->entries)
		if (entry->length_ns)
			buf_printf(
				out,
				"{\"type\":\"Wait\",\"cause\":{\"stack\":%" PRIu32
				"}},",
				self->leaves[entry->sample] - 1);
	end_list(out);
	add_constants(out, "phase ", "1", count);
	add_constants(out, "category ", "1", count);
	end_table(out, count);
}

static enum frame_kind kind_of(const struct writer *self, uint32_t frame)
{
	return self->names.list.items[self->frames.items[frame]].kind;
}

static void add_stack_table(struct writer *self)
{
	struct buf *out = self->out;

	buf_add_text(out, "\"stackTable\":{\"prefix\":[");
	vec_for_each(node, &self->nodes)
		buf_printf(out, node->parent ? "%" PRIu32 "," : "null,",
			   node->parent - 1);
	end_list(out);
	buf_add_text(out, "\"frame\":[");
	vec_for_each(node, &self->nodes)
		buf_printf(out, "%" PRIu32 ",", node->frame);
	end_list(out);
	buf_add_text(out, "\"category\":[");
	vec_for_each(node, &self->nodes)
		buf_printf(out, "%d,", kind_of(self, node->frame));
	end_list(out);
	add_constants(out, "subcategory ", "0", self->nodes.count);
	end_table(out, self->nodes.count);
}

static void add_frame_tables(struct writer *self)
{
	size_t count = self->frames.count;
	struct buf *out = self->out;

	buf_add_text(out, "\"frameTable\":{\"category\":[");
	for (uint32_t i = 0; i < count; i++)
		buf_printf(out, "%d,", kind_of(self, i));
	end_list(out);
	add_indices(out, "func", count);
	add_constants(out, "address ", "-1", count);
	add_constants(out, "inlineDepth subcategory ", "0", count);
	add_constants(out,
		      "nativeSymbol innerWindowID implementation line column ",
		      "null", count);
	end_table(out, count);

	/* The viewer's switch for JavaScript then shows any script alone. */
	buf_add_text(out, "\"funcTable\":{\"isJS\":[");
	for (uint32_t i = 0; i < count; i++)
		buf_add_text(out,
			     kind_of(self, i) == FRAME_SCRIPT ||
					     kind_of(self, i) == FRAME_JIT ?
				     "true," :
				     "false,");
	end_list(out);
	add_indices(out, "name", count);
	add_constants(out, "relevantForJS ", "false", count);
	add_constants(out, "resource ", "-1", count);
	add_constants(out, "fileName lineNumber columnNumber ", "null", count);
	end_table(out, count);

	buf_add_text(out, "\"resourceTable\":{");
	add_constants(out, "lib name host type ", "", 0);
	end_table(out, 0);
	buf_add_text(out, "\"nativeSymbols\":{");
	add_constants(out, "libIndex address name functionSize ", "", 0);
	end_table(out, 0);
}

static void add_text(struct buf *out, const char *before, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	buf_add_text(out, before);
	text_add_json(out, printable);
}

static void add_track(struct writer *self, const struct track *track)
{
	struct buf *out = self->out;

	add_text(out, "{\"name\":", track->name);
	add_text(out, ",\"processName\":", track->process);
	buf_printf(
		out,
		",\"pid\":\"%" PRId64 "\",\"tid\":%" PRId64
		",\"isMainThread\":%s,\"processType\":\"default\","
		"\"processStartupTime\":0,\"processShutdownTime\":null,"
		"\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],",
		track->pid, track->tid,
		track->pid == track->tid ? "true" : "false");
	add_samples(self, track);
	add_markers(self, track);
	add_stack_table(self);
	add_frame_tables(self);
	buf_add_text(out, "\"stringArray\":[");
	vec_for_each(name, &self->frames) {
		add_text(out, "", self->names.list.items[*name].text);
		buf_add_char(out, ',');
	}
	buf_add_text(out, "\"Wait\"]},");
	self->frames.count = self->nodes.count = 0;
	map_free(&self->frame_index);
	map_free(&self->node_index);
}

/* A sum of profiles has gaps, which its duration leaves out. */
static int64_t end_of(const struct writer *self, int64_t interval_ns)
{
	int64_t end_ns = self->view->profile->duration_ns;

	vec_for_each(entry, &self->tracks.entries)
		end_ns = MAX(end_ns, entry->offset_ns +
					     (entry->length_ns ?: interval_ns));
	return end_ns;
}

/* "symbolicated" keeps the viewer from asking a server for names. */
static void add_meta(struct writer *self)
{
	const struct profile *profile = self->view->profile;
	bool is_timed =
		profile->period > 0 &&
		!strcmp(profile_string(profile, profile->period_type.unit),
			"nanoseconds");
	int64_t interval_ns = is_timed ? MIN(profile->period, MAX_INTERVAL_NS) :
					 (int64_t)NS_PER_MS;
	struct buf *out = self->out;

	add_text(out, "{\"meta\":{\"product\":", self->view->title ?: "ehprof");
	buf_add_text(out, ",\"startTime\":");
	add_ms(out, profile->time_ns);
	buf_add_text(out, "\"interval\":");
	add_ms(out, interval_ns);
	/* Without these, the viewer's axis would start at the first sample. */
	buf_add_text(out, "\"profilingStartTime\":0,\"profilingEndTime\":");
	add_ms(out, end_of(self, interval_ns));
	buf_add_text(
		out,
		"\"version\":27,\"preprocessedProfileVersion\":48,\"processType\":0,"
		"\"stackwalk\":1,\"symbolicated\":true,\"symbolicationNotSupported\":true,"
		"\"usesOnlyOneStackType\":false,\"sourceCodeIsNotOnSearchfox\":true,"
		"\"markerSchema\":[],\"sampleUnits\":{\"time\":\"ms\","
		"\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},\"categories\":[");
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		buf_printf(
			out,
			"%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			i ? "," : "", categories[i][0], categories[i][1]);
	buf_add_text(out, "]},\"libs\":[],");
}

struct error *firefox_write(const struct view *view, struct buf *out)
{
	const struct profile *profile = view->profile;
	CLEANUP(writer_free)
	struct writer self = {
		view,
		out,
		.is_cpu = !strcmp(view_type(view), EVENT_CPU) &&
			  !strcmp(view_unit(view), "nanoseconds") &&
			  profile_find_type(profile, "samples") == 0,
	};

	TRY(tracks_init(&self.tracks, view));
	frame_names_init(&self.names, profile);
	self.leaves = xcalloc(profile->samples.count + 1, sizeof(uint32_t));
	add_meta(&self);
	buf_add_text(out, "\"threads\":[");
	vec_for_each(track, &self.tracks.list) {
		add_track(&self, track);
		if (out->size > MAX_OUTPUT)
			return error_new(
				"the timeline would pass the limit of %u MiB: pick a part with --since and --until",
				MAX_OUTPUT >> 20);
	}
	buf_truncate(out, out->size - 1);
	buf_add_text(out, "]}\n");
	return NULL;
}
