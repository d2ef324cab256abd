// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps profiles as a folder of pprof files under a size cap. */
#include "service/export/exporter.h"
#include "service/spool/file_queue.h"

struct archive {
	struct carrier carrier;
	const char *path;
	struct shelf shelf;
};

static struct error *store(struct carrier *carrier, struct attempt *attempt)
{
	struct archive *archive =
		container_of(carrier, struct archive, carrier);
	const struct parcel *parcel = attempt->parcel;
	const struct buf pprof = { (char *)parcel->pprof, parcel->pprof_size };
	struct error *err = shelf_store_pprof(&archive->shelf, archive->path,
					      &pprof, parcel->time_ns,
					      parcel->event,
					      attempt->settings->output_size);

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

	shelf_close(&archive->shelf);
	free(archive);
}

struct error *archive_new(const char *path, struct carrier **out, bool *foreign)
{
	AUTO_FREE struct archive *archive = xcalloc(1, sizeof(*archive));

	TRY(shelf_open(path, PPROF_SUFFIX, &archive->shelf));
	archive->path = path;
	archive->carrier = (struct carrier){ store, archive_free };
	*foreign = archive->shelf.foreign;
	*out = &TAKE(archive)->carrier;
	return NULL;
}
