// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes requests for Pyroscope's two routes. */
#include "formats/push_batch.h"

#include <ctype.h>
#include <inttypes.h>

#include "backend/event_types.h"
#include "formats/protobuf_packer.h"
#include "profile/heap_values.h"
#include "profile/totals.h"
#include "profile/units.h"
#include "net/url.h"
#include "util/clock.h"

static void write_pprof(const struct push_batch *batch,
			const struct series_labels *shared, struct buf *out)
{
	const struct pprof_part part = { .samples = batch->samples,
					 .nr_samples = batch->count,
					 .time_ns = batch->time_ns,
					 .max_depth = batch->max_depth,
					 .omitted = shared->key_strings,
					 .nr_omitted = shared->count };

	pprof_write_part(batch->profile, &part, batch->ids, out);
}

static void add_label(struct buf *out, const char *key, const char *value)
{
	size_t start = pack_begin(out, 1);

	pack_text(out, 1, key);
	pack_text(out, 2, value);
	pack_end(out, start);
}

/* A PushRequest with one RawProfileSeries: its labels, then one RawSample. */
void pyroscope_write_push(const struct push_batch *batch, struct buf *body,
			  struct buf *query)
{
	struct view view = view_of(batch->profile);
	size_t series = pack_begin(body, 1), sample, pprof;
	struct series_labels shared;

	push_batch_labels(batch, NULL, &shared);
	add_label(body, "__name__",
		  event_type_pyroscope_name(view_type(&view)));
	/* Else it takes allocations for totals since the start, as Go's are. */
	if (profile_is_heap(batch->profile))
		add_label(body, "__delta__", "false");
	for (size_t i = 0; i < shared.count; i++)
		add_label(body, shared.keys[i], shared.values[i]);
	sample = pack_begin(body, 2);
	pprof = pack_begin(body, 1);
	write_pprof(batch, &shared, body);
	pack_end_nested(body, (size_t[]){ series, sample, pprof }, 3);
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
