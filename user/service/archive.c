// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps profiles as a folder of pprof files under a size cap. */
#include <errno.h>
#include <time.h>

#include "service/carrier.h"
#include "service/shelf.h"
#include "util/clock.h"

#define SUFFIX ".pb.gz"

struct archive {
	struct carrier carrier;
	struct shelf shelf;
};

static char *name_tail(const struct parcel *parcel)
{
	time_t seconds = (time_t)(parcel->time_ns / (int64_t)NS_PER_SECOND);
	struct tm parts = { 0 };
	char stamp[32];

	gmtime_r(&seconds, &parts);
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", &parts);
	return xasprintf("-%s-%s" SUFFIX, stamp, parcel->event);
}

/* A folder that was removed, as by whoever collects the files, is made again. */
static struct error *reopen(struct shelf *shelf)
{
	struct shelf fresh;

	TRY(shelf_open(shelf->path, SUFFIX, &fresh));
	fresh.last_number = MAX(fresh.last_number, shelf->last_number);
	shelf_close(shelf);
	*shelf = fresh;
	return NULL;
}

static struct error *store(struct carrier *carrier, struct attempt *attempt)
{
	struct shelf *shelf =
		&container_of(carrier, struct archive, carrier)->shelf;
	const struct parcel *parcel = attempt->parcel;
	struct shelf_item *item =
		shelf_add(shelf, parcel->pprof, parcel->pprof_size);
	AUTO_FREE char *tail = name_tail(parcel);
	struct error *err;

	while (shelf->cost > attempt->settings->output_size &&
	       shelf->first != item)
		shelf_remove(shelf, shelf->first);
	err = shelf_write(shelf, item, tail);
	attempt->pushes++;
	if (!err) {
		attempt->bytes = parcel->pprof_size;
		attempt->progress = true;
		return NULL;
	}
	attempt->failed_pushes++;
	shelf_remove(shelf, item);
	shelf->last_number--;
	/* A full disk is a lower cap, so the files rotate there too. */
	if ((err->code == ENOSPC || err->code == EDQUOT) && shelf->first)
		shelf_remove(shelf, shelf->first);
	if (err->code == ENOENT)
		error_free(reopen(shelf));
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

	TRY(shelf_open(path, SUFFIX, &archive->shelf));
	archive->carrier = (struct carrier){ store, archive_free };
	*foreign = shelf_is_foreign(&archive->shelf);
	*out = &TAKE(archive)->carrier;
	return NULL;
}
