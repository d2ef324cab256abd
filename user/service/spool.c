// SPDX-License-Identifier: GPL-2.0-or-later
/* The bounded queue of one destination, and its counters. */
#include "service/spool.h"

#include <errno.h>

#include "service/log.h"
#include "service/shelf.h"
#include "util/thread.h"

struct spool {
	const char *name;
	pthread_mutex_t lock; /* guards all below */
	struct shelf shelf;
	struct spool_stats stats;
	bool overflowing, failing; /* each is logged as it starts */
};

struct error *spool_open(const char *name, const char *path, struct spool **out)
{
	struct shelf shelf = SHELF_IN_MEMORY;

	if (path)
		TRY(shelf_open(path, PARCEL_SUFFIX, &shelf));
	if (path && shelf_is_foreign(&shelf)) {
		shelf_close(&shelf);
		return error_new(
			"%s belongs to another user: remove it, or choose another spool",
			path);
	}
	*out = xcalloc(1, sizeof(**out));
	(*out)->name = name;
	(*out)->shelf = shelf;
	pthread_mutex_init(&(*out)->lock, NULL);
	return NULL;
}

void spool_close(struct spool *spool)
{
	if (!spool)
		return;
	shelf_close(&spool->shelf);
	pthread_mutex_destroy(&spool->lock);
	free(spool);
}

static void overflow(struct spool *spool, struct shelf_item *item)
{
	shelf_remove(&spool->shelf, item);
	spool->stats.fates[FATE_SPOOL_FULL]++;
	if (!spool->overflowing)
		log_warn("the spool is full: dropping the oldest profiles",
			 "destination", spool->name);
	spool->overflowing = true;
}

static void write_waiting(struct spool *spool)
{
	struct shelf *shelf = &spool->shelf;
	struct shelf_item *item = shelf->last;
	struct error *err = NULL;

	if (shelf->folder < 0 || !shelf->memory)
		return;
	if (item->name || item->cost != shelf->memory)
		item = shelf->first;
	for (; item && !err; item = item->next)
		if (!item->name)
			err = shelf_write(shelf, item, PARCEL_SUFFIX);
	if (err && !spool->failing)
		log_warn("keeping profiles in memory", "destination",
			 spool->name, "error", err->message);
	spool->stats.write_failures += !!err;
	spool->failing = err;
	error_free(err);
}

uint64_t spool_put(struct spool *spool, const struct buf *bytes, uint64_t cap)
{
	LOCKED(&spool->lock);
	struct shelf *shelf = &spool->shelf;
	struct shelf_item *item = shelf_add(shelf, bytes->data, bytes->size);
	bool on_disk = shelf->folder >= 0;

	if (!cap)
		cap = on_disk ? SPOOL_DISK_BYTES : SPOOL_MEMORY_BYTES;
	/* The newest stays even if it alone is over the cap. */
	while (shelf->cost > cap && shelf->first != item)
		overflow(spool, shelf->first);
	write_waiting(spool);
	while (on_disk && shelf->memory > SPOOL_MEMORY_BYTES &&
	       shelf->first != item) {
		overflow(spool, shelf->first);
		write_waiting(spool);
	}
	return item->number;
}

void spool_sync(struct spool *spool)
{
	LOCKED(&spool->lock);

	write_waiting(spool);
}

static struct shelf_item *first_above(const struct spool *spool, uint64_t after)
{
	struct shelf_item *item = spool->shelf.first;

	while (item && item->number <= after)
		item = item->next;
	return item;
}

static bool is_passing(const struct error *err)
{
	return err->code == EMFILE || err->code == ENFILE ||
	       err->code == ENOMEM;
}

bool spool_next(struct spool *spool, uint64_t after, struct parcel *parcel)
{
	LOCKED(&spool->lock);

	while (spool->shelf.first) {
		struct shelf_item *item = first_above(spool, after) ?:
						  spool->shelf.first;
		struct error *err;

		buf_truncate(&parcel->bytes, 0);
		parcel->number = item->number;
		parcel->note = item->note;
		err = shelf_read(&spool->shelf, item, PARCEL_MAX_BYTES, &parcel->bytes) ?:
			      parcel_parse(parcel);
		if (!err)
			return true;
		if (is_passing(err)) {
			error_free(err);
			return false;
		}
		log_error("dropped a damaged spool file", "destination",
			  spool->name, "file", item->name ?: "", "error",
			  err->message);
		error_free(err);
		shelf_remove(&spool->shelf, item);
		spool->stats.fates[FATE_DAMAGED]++;
	}
	return false;
}

/* NULL if a full spool has dropped it meanwhile. */
static struct shelf_item *item_of(const struct spool *spool,
				  const struct parcel *parcel)
{
	struct shelf_item *item = first_above(spool, parcel->number - 1);

	return item && item->number == parcel->number ? item : NULL;
}

void spool_update(struct spool *spool, const struct parcel *parcel)
{
	LOCKED(&spool->lock);
	struct shelf_item *item = item_of(spool, parcel);
	struct error *err = NULL;

	if (item)
		err = shelf_patch(&spool->shelf, item, PARCEL_HEADER_BYTES,
				  parcel->settled, parcel->settled_size);
	spool->stats.write_failures += !!err;
	error_free(err);
}

void spool_keep_note(struct spool *spool, const struct parcel *parcel)
{
	LOCKED(&spool->lock);
	struct shelf_item *item = item_of(spool, parcel);

	if (item)
		item->note = parcel->note;
}

void spool_remove(struct spool *spool, const struct parcel *parcel,
		  enum fate fate)
{
	LOCKED(&spool->lock);
	struct shelf_item *item = item_of(spool, parcel);

	if (!item)
		return;
	shelf_remove(&spool->shelf, item);
	spool->stats.fates[fate]++;
	spool->overflowing &= spool->shelf.count > 0;
}

void spool_stats(struct spool *spool, struct spool_stats *stats)
{
	LOCKED(&spool->lock);

	*stats = spool->stats;
	stats->profiles = spool->shelf.count;
	stats->bytes = spool->shelf.cost;
	stats->unwritten_bytes = spool->shelf.memory;
}
