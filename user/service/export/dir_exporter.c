// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps profiles as a folder of pprof files under a size cap. */
#include "service/export/exporter.h"
#include "service/spool/file_queue.h"

struct archive {
	struct carrier carrier;
	const char *path;
	struct file_queue queue;
};

static struct error *store(struct carrier *carrier, struct attempt *attempt)
{
	struct archive *archive =
		container_of(carrier, struct archive, carrier);
	const struct spool_entry *entry = attempt->entry;
	const struct buf pprof = { (char *)entry->pprof, entry->pprof_size };
	struct error *err = file_queue_store_pprof(
		&archive->queue, archive->path, &pprof, entry->time_ns,
		entry->event, attempt->config->output_size);

	attempt->pushes = 1;
	attempt->failed_pushes = !!err;
	attempt->bytes = err ? 0 : pprof.size;
	attempt->progress = !err;
	return err;
}

static void archive_free(struct carrier *carrier)
{
	struct archive *archive =
		container_of(carrier, struct archive, carrier);

	file_queue_close(&archive->queue);
	free(archive);
}

struct error *archive_new(const char *path, struct carrier **out, bool *foreign)
{
	AUTO_FREE struct archive *archive = xcalloc(1, sizeof(*archive));

	TRY(file_queue_open(path, PPROF_SUFFIX, &archive->queue));
	archive->path = path;
	archive->carrier = (struct carrier){ store, archive_free };
	*foreign = archive->queue.foreign;
	*out = &TAKE(archive)->carrier;
	return NULL;
}
