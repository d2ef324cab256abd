// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Goes from chunks straight to compressed pprof. A profile of the whole history
 * would take ten times its memory, and is often wanted just as memory runs out.
 */
#include "service/history/history_pprof.h"

#include <errno.h>

#include "formats/pprof_times.h"
#include "formats/protobuf_packer.h"
#include "util/clock.h"
#include "util/gzip.h"

#define PIECE_BYTES 8192
#define MS ((int64_t)NS_PER_MS)
#define MAX_COMM_BYTES 15
#define THINNED \
	"Parts of this history were thinned to fit history-size: they are as if sampled at a lower rate."

struct writer {
	const struct history *history;
	const struct history_query *query;
	int64_t start_ns, end_ns, step_ns;
	bool cuts_start; /* what is before @start_ns is left out */
	uint64_t nr_samples;

	uint32_t *numbers; /* pprof's, for each record; 0 until it is used */
	uint32_t counts[NR_RECORD_KINDS];
	VEC(uint32_t) strings; /* the records among them, in order */
	struct buf plain;
	struct gzip_stream *gzip; /* or NULL to leave it all in @plain */
	struct chunk_reader reader;
};

static struct record record_of(const struct writer *self, uint64_t id)
{
	return record_table_get(&self->history->table, (uint32_t)id);
}

static uint32_t number_of(struct writer *self, uint64_t id)
{
	if (id && !self->numbers[id]) {
		enum record_kind kind = record_of(self, id).kind;

		self->numbers[id] = ++self->counts[kind];
		if (kind == RECORD_STRING)
			vec_push(&self->strings, (uint32_t)id);
	}
	return self->numbers[id];
}

static uint32_t next_number(struct writer *self, struct record *record)
{
	return number_of(self, record_next(record));
}

static void flush(struct writer *self, size_t least)
{
	if (!self->gzip || self->plain.size < least)
		return;
	gzip_stream_add(self->gzip, self->plain.data, self->plain.size);
	self->plain.size = 0;
}

/* The header's strings come first, so they can be written at once. */
static uint32_t add_text(struct writer *self, const char *text)
{
	pack_text(&self->plain, PPROF_STRINGS, text);
	return ++self->counts[RECORD_STRING];
}

static void add_header(struct writer *self, int64_t time_ns, bool is_thinned)
{
	const struct event_type *event = self->history->event;
	struct buf *out = &self->plain;
	uint32_t name = 0, unit = 0;

	pack_text(out, PPROF_STRINGS, "");
	for (size_t i = 0; i < EVENT_NR_VALUES; i++) {
		name = add_text(self, event->sample_types[i].type);
		unit = add_text(self, event->sample_types[i].unit);
		PACK_MESSAGE(out, PPROF_TYPES, name, unit);
	}
	PACK_MESSAGE(out, PPROF_PERIOD_TYPE, name, unit);
	pack_number(out, PPROF_PERIOD, (uint64_t)self->history->period);
	pack_number(out, PPROF_TIME, (uint64_t)MAX(time_ns, 1));
	pack_number(out, PPROF_DURATION,
		    (uint64_t)(self->end_ns - self->start_ns));
	pack_number(out, PPROF_TIME_STEP, (uint64_t)self->step_ns);
	if (self->query->comment)
		pack_number(out, PPROF_COMMENTS,
			    add_text(self, self->query->comment));
	if (is_thinned)
		pack_number(out, PPROF_COMMENTS, add_text(self, THINNED));
}

struct label_reader {
	struct record thread, labels;
	/* Of the label that was read last. */
	uint64_t key, text, unit, number;
};

static struct label_reader labels_of(const struct writer *self)
{
	struct label_reader reader = { record_of(self, self->reader.thread) };

	reader.labels = record_of(self, record_next(&reader.thread));
	return reader;
}

static bool next_label(struct label_reader *reader)
{
	if (!reader->labels.nr_ids)
		return false;
	reader->labels.nr_ids -= 3;
	reader->key = record_next(&reader->labels);
	reader->text = record_next(&reader->labels);
	reader->unit = record_next(&reader->labels);
	reader->number = reader->text ? 0 : record_next(&reader->thread);
	return true;
}

/* The kernel cuts a process's name short, and whoever asks may not have. */
static bool is_text(const struct writer *self, uint64_t id, const char *text)
{
	struct record string;
	size_t size;

	if (!id)
		return !*text;
	string = record_of(self, id);
	size = (size_t)(string.end - string.at);
	return strnlen(text, size + (size != MAX_COMM_BYTES)) == size &&
	       !memcmp(string.at, text, size);
}

static bool is_wanted(const struct writer *self)
{
	const struct history_query *query = self->query;
	bool has_pid = !query->pid, has_process = !query->process;
	struct label_reader label = labels_of(self);

	while (!(has_pid && has_process) && next_label(&label)) {
		if (is_text(self, label.key, LABEL_PID))
			has_pid |= label.number == (uint64_t)query->pid;
		else if (!has_process &&
			 is_text(self, label.key, LABEL_PROCESS))
			has_process = is_text(self, label.text, query->process);
	}
	return has_pid && has_process;
}

/* Leaves the reader with the times to write. Returns false if nothing is left. */
static bool sum_values(struct writer *self, const struct chunk *chunk,
		       int64_t *values)
{
	struct chunk_reader *reader = &self->reader;
	int64_t lead_ns = chunk->start_ns - self->start_ns;
	/* Lost samples have no time, and are taken to be evenly spread. */
	double share = lead_ns >= 0 ?
			       1 :
			       1 + (double)lead_ns / (double)chunk->duration_ns;
	bool has_any = false;
	size_t kept = 0;

	vec_for_each(time, &reader->times)
		if (!self->cuts_start || lead_ns + time->offset_ms * MS >= 0)
			reader->times.items[kept++] = *time;
	reader->times.count = kept;
	for (size_t i = 0; i < EVENT_NR_VALUES; i++) {
		values[i] = reader->untimed[i];
		if (lead_ns < 0)
			values[i] = (int64_t)((double)values[i] * share + 0.5);
		vec_for_each(time, &reader->times)
			values[i] += time->values[i];
		has_any |= values[i] != 0;
	}
	return has_any;
}

static void add_times(struct writer *self, const struct chunk *chunk,
		      const int64_t *values)
{
	struct pprof_time_packer packer;

	if (!self->reader.times.count)
		return;
	pprof_times_begin(&packer, self->step_ns, values, EVENT_NR_VALUES,
			  &self->plain);
	vec_for_each(time, &self->reader.times)
		pprof_times_add(&packer,
				chunk->start_ns - self->start_ns +
					time->offset_ms * MS,
				time->values);
	pprof_times_end(&packer);
}

static void add_sample(struct writer *self, const struct chunk *chunk)
{
	const struct chunk_reader *reader = &self->reader;
	int64_t values[EVENT_NR_VALUES];
	struct buf *out = &self->plain;
	size_t start, list;

	if (!is_wanted(self) || !sum_values(self, chunk, values))
		return;
	self->nr_samples += (uint64_t)values[0];
	start = pack_begin(out, PPROF_SAMPLES);
	list = pack_begin(out, 1);
	for (size_t i = reader->locations.count; i--;)
		pack_varint(out, number_of(self, reader->locations.items[i]));
	pack_end(out, list);
	list = pack_begin(out, 2);
	for (size_t i = 0; i < EVENT_NR_VALUES; i++)
		pack_varint(out, (uint64_t)values[i]);
	pack_end(out, list);
	for (struct label_reader label = labels_of(self); next_label(&label);)
		PACK_MESSAGE(out, 3, number_of(self, label.key),
			     number_of(self, label.text), label.number,
			     number_of(self, label.unit));
	add_times(self, chunk, values);
	pack_end(out, start);
	flush(self, PIECE_BYTES);
}

static void add_location(struct writer *self, uint32_t number,
			 struct record ids)
{
	struct record numbers = ids;
	uint32_t mapping = next_number(self, &ids);
	size_t start;

	for (uint32_t i = 0; i < ids.nr_ids; i++)
		record_next(&numbers);
	start = PACK_BEGIN(&self->plain, PPROF_LOCATIONS, number, mapping,
			   record_next(&numbers));
	for (uint32_t i = 1; i < ids.nr_ids; i++) {
		uint64_t line = record_next(&numbers);

		PACK_MESSAGE(&self->plain, 4, next_number(self, &ids), line,
			     record_next(&numbers));
	}
	pack_end(&self->plain, start);
}

static void add_record(struct writer *self, uint32_t number,
		       struct record record)
{
	uint64_t n[6];

	if (record.kind == RECORD_LOCATION) {
		add_location(self, number, record);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(n); i++)
		n[i] = i < record.nr_ids ? next_number(self, &record) :
					   record_next(&record);
	if (record.kind == RECORD_FUNCTION)
		PACK_MESSAGE(&self->plain, PPROF_FUNCTIONS, number, n[0], n[1],
			     n[2], n[3]);
	else
		PACK_MESSAGE(&self->plain, PPROF_MAPPINGS, number, n[2], n[3],
			     n[4], n[0], n[1], n[5] & 1, n[5] >> 1 & 1,
			     n[5] >> 2 & 1, n[5] >> 3 & 1);
}

/* Each kind is written after all that refer to it, and so give it its numbers. */
static void add_tables(struct writer *self)
{
	const struct record_table *table = &self->history->table;

	for (enum record_kind kind = RECORD_LOCATION; kind != RECORD_STRING;
	     kind--) {
		for (uint32_t id = 1; id < table->nr_ids; id++) {
			if (!self->numbers[id] ||
			    record_of(self, id).kind != kind)
				continue;
			add_record(self, self->numbers[id],
				   record_of(self, id));
			flush(self, PIECE_BYTES);
		}
	}
	vec_for_each(id, &self->strings) {
		struct record string = record_of(self, *id);

		pack_bytes(&self->plain, PPROF_STRINGS, string.at,
			   (size_t)(string.end - string.at));
		flush(self, PIECE_BYTES);
	}
	flush(self, 1);
}

/* Writes the chunks from @first until @end. Returns whether any is thinned. */
static bool write_chunks(struct writer *self, const struct chunk *first,
			 const struct chunk *end, int64_t boot_ns)
{
	bool is_thinned = false;

	self->step_ns = PROFILE_FINEST_STEP_NS;
	for (const struct chunk *at = first; at != end; at = at->next) {
		is_thinned |= at->is_thinned;
		if (at->has_joined_times)
			self->step_ns = MS;
	}
	self->numbers = xcalloc(self->history->table.nr_ids + 1,
				sizeof(*self->numbers));
	add_header(self, boot_ns + self->start_ns, is_thinned);
	for (const struct chunk *at = first; at != end; at = at->next) {
		chunk_reader_start(&self->reader, at);
		while (chunk_reader_next(&self->reader))
			add_sample(self, at);
	}
	add_tables(self);
	chunk_reader_free(&self->reader);
	vec_free(&self->strings);
	free(self->numbers);
	return is_thinned;
}

static int64_t end_of(const struct chunk *chunk)
{
	return chunk->start_ns + chunk->duration_ns;
}

struct error *history_pprof(const struct history *history,
			    const struct history_query *query,
			    struct history_extract *out)
{
	int64_t now_ns = (int64_t)clock_read_ns(CLOCK_BOOTTIME);
	int64_t boot_ns = (int64_t)clock_wall_ns() - now_ns, since_ns = 0;
	AUTO_FREE struct writer *self = xcalloc(1, sizeof(*self));
	const struct chunk *first = history->first, *end;

	if (query->last_ns && history->last)
		since_ns = end_of(history->last) -
			   (int64_t)MIN(query->last_ns, (uint64_t)now_ns);
	while (first &&
	       (first->interval < query->interval || end_of(first) <= since_ns))
		first = first->next;
	if (query->interval && (!first || first->interval != query->interval)) {
		struct error *err = error_new(
			"that interval is no longer in the history, or was before a restart");

		err->code = ENOENT;
		return err;
	}
	self->history = history;
	self->query = query;
	self->start_ns = first ? MAX(first->start_ns, since_ns) : now_ns;
	self->end_ns = self->start_ns;
	self->cuts_start = self->start_ns == since_ns;
	for (end = first;
	     end && (!query->interval || end->interval == query->interval);
	     end = end->next)
		self->end_ns = MAX(self->end_ns, end_of(end));
	TRY(gzip_stream_open(&out->pprof, &self->gzip));
	out->is_thinned = write_chunks(self, first, end, boot_ns);
	out->time_ns = boot_ns + self->start_ns;
	out->duration_ns = self->end_ns - self->start_ns;
	out->nr_samples = self->nr_samples;
	gzip_stream_close(self->gzip);
	buf_free(&self->plain);
	return NULL;
}

void history_pprof_of_chunk(const struct history *history,
			    const struct chunk *chunk, struct buf *out)
{
	static const struct history_query everything;
	AUTO_FREE struct writer *self = xcalloc(1, sizeof(*self));

	self->history = history;
	self->query = &everything;
	self->start_ns = chunk->start_ns;
	self->end_ns = end_of(chunk);
	self->plain = *out;
	write_chunks(self, chunk, chunk->next, 0);
	*out = self->plain;
}
