// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes requests for Pyroscope's two routes. */
#include "formats/push_batch.h"

#include <ctype.h>
#include <inttypes.h>

#include "backend/event_types.h"
#include "formats/format_writers.h"
#include "profile/subset.h"
#include "profile/units.h"
#include "net/url.h"
#include "pyroscope.pb-c.h"
#include "util/clock.h"

static void write_pprof(const struct push_batch *batch,
			const struct series_labels *shared, struct buf *out)
{
	/* Pyroscope leaves a location with no function out of its graphs. */
	AUTO_SUBSET struct subset subset = { .from = batch->profile,
					     .max_depth = batch->max_depth,
					     .name_all = true };

	subset_start(&subset);
	subset.to->time_ns = batch->time_ns;
	for (size_t i = 0; i < batch->count; i++)
		subset_sample(&subset, batch->samples[i], shared->key_strings,
			      shared->count);
	pprof_write_plain(subset.to, out);
}

void pyroscope_write_push(const struct push_batch *batch, struct buf *body,
			  struct buf *query)
{
	Pyroscope__Label labels[SERIES_MAX_LABELS + 1];
	Pyroscope__Label *pointers[SERIES_MAX_LABELS + 1];
	Pyroscope__Payload payload = PYROSCOPE__PAYLOAD__INIT;
	Pyroscope__Series message = PYROSCOPE__SERIES__INIT;
	Pyroscope__Push push = PYROSCOPE__PUSH__INIT;
	struct view view = view_of(batch->profile);
	const char *name = event_type_pyroscope_name(view_type(&view));
	AUTO_BUF struct buf pprof = { 0 };
	struct series_labels shared;
	void *room;

	push_batch_labels(batch, NULL, &shared);
	write_pprof(batch, &shared, &pprof);
	for (size_t i = 0; i <= shared.count; i++) {
		pointers[i] = &labels[i];
		pyroscope__label__init(&labels[i]);
		labels[i].key = (char *)(i ? shared.keys[i - 1] : "__name__");
		labels[i].text = (char *)(i ? shared.values[i - 1] : name);
	}
	payload.pprof.data = (uint8_t *)pprof.data;
	payload.pprof.len = pprof.size;
	message.n_labels = shared.count + 1;
	message.labels = pointers;
	message.payload = &payload;
	push.series = &message;
	room = buf_reserve(body, pyroscope__push__get_packed_size(&push));
	buf_commit(body, pyroscope__push__pack(&push, room));
}

/* The query's own syntax has no escapes. Other labels stay on the samples. */
static bool fits_in_name(const char *key, const char *value)
{
	return !strcmp(key, LABEL_SERVICE) || !strpbrk(value, ",{}= \t\r\n");
}

static void add_name(const struct series_labels *shared, struct buf *name)
{
	const char *service = "unknown_service", *comma = "";

	for (size_t i = 0; i < shared->count; i++)
		if (!strcmp(shared->keys[i], LABEL_SERVICE))
			service = shared->values[i];
	for (; *service; service++)
		if (isalnum((unsigned char)*service) || strchr(".-/", *service))
			buf_add_char(name, *service);
		else
			buf_add_char(name, '_');
	buf_add_char(name, '{');
	for (size_t i = 0; i < shared->count; i++) {
		if (!strcmp(shared->keys[i], LABEL_SERVICE))
			continue;
		buf_printf(name, "%s%s=%s", comma, shared->keys[i],
			   shared->values[i]);
		comma = ",";
	}
	buf_add_char(name, '}');
}

void pyroscope_write_ingest(const struct push_batch *batch, struct buf *body,
			    struct buf *query)
{
	uint64_t from_ns = (uint64_t)batch->time_ns;
	uint64_t until_ns = from_ns + (uint64_t)batch->profile->duration_ns;
	AUTO_BUF struct buf name = { 0 };
	struct series_labels shared;

	push_batch_labels(batch, fits_in_name, &shared);
	add_name(&shared, &name);
	buf_add_text(query, "name=");
	url_add_escaped(query, buf_text(&name));
	buf_printf(query,
		   "&from=%" PRIu64 "&until=%" PRIu64
		   "&format=pprof&spyName=ehprof",
		   (uint64_t)(from_ns / NS_PER_SECOND),
		   (uint64_t)(until_ns / NS_PER_SECOND));
	write_pprof(batch, &shared, body);
}
