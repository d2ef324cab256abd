// SPDX-License-Identifier: GPL-2.0-or-later
/* The bounded queue of one destination, and its counters. */
#include "service/spool/spool.h"

#include <errno.h>
#include <unistd.h>

#include "formats/pprof_write.h"
#include "util/log.h"
#include "service/spool/file_queue.h"
#include "util/file.h"
#include "util/thread.h"

/* A failure says little until a newer parcel has passed, so such retries wait. */
#define UNPROVEN_FAILURES 8

struct spool {
	const char *name;
	char *late_path; /* NULL if it has no folder */
	uint64_t default_cap;

	pthread_mutex_t lock; /* guards all below */
	struct shelf shelf, late;
	struct spool_stats stats;
	bool overflowing, failing; /* each is logged as it starts */
};

struct error *spool_open(const char *name, const char *path, struct spool **out)
{
	struct spool spool = { name,
			       NULL,
			       SPOOL_MEMORY_BYTES,
			       PTHREAD_MUTEX_INITIALIZER,
			       SHELF_IN_MEMORY,
			       SHELF_IN_MEMORY };

	if (path) {
		TRY(shelf_open(path, PARCEL_SUFFIX, &spool.shelf));
		if (spool.shelf.foreign) {
			shelf_close(&spool.shelf);
			return error_new(
				"%s belongs to another user: remove it, or choose another spool",
				path);
		}
		if (!file_is_in_memory(spool.shelf.folder))
			spool.default_cap = SPOOL_DISK_BYTES;
		spool.late_path = xasprintf("%s/late", path);
		if (!access(spool.late_path, F_OK))
			error_free(shelf_open(spool.late_path, PPROF_SUFFIX,
					      &spool.late));
	}
	*out = xmemdup(&spool, sizeof(spool));
	return NULL;
}

void spool_close(struct spool *spool)
{
	shelf_close(&spool->shelf);
	shelf_close(&spool->late);
	free(spool->late_path);
	free(spool);
}

static void overflow(struct spool *spool, struct shelf *shelf,
		     struct shelf_item *item)
{
	shelf_remove(shelf, item);
	/* A late file has been counted already. */
	spool->stats.fates[FATE_SPOOL_FULL] += shelf != &spool->late;
	if (!spool->overflowing)
		log_warn("the spool is full: dropping the oldest profiles",
			 "destination", spool->name);
	spool->overflowing = true;
}

static void write_waiting(struct spool *spool)
{
	struct shelf *shelf = &spool->shelf;
	struct error *err = NULL;

	if (shelf->folder < 0)
		return;
	for (struct shelf_item *item = shelf->first; item && !err;
	     item = item->next)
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

	cap = cap ?: spool->default_cap;
	while (shelf->cost + spool->late.cost > cap && spool->late.first)
		overflow(spool, &spool->late, spool->late.first);
	/* The newest stays even if it alone is over the cap. */
	while (shelf->cost > cap && shelf->first != item)
		overflow(spool, shelf, shelf->first);
	write_waiting(spool);
	/* A full disk costs what waits in memory, and never a file. */
	for (struct shelf_item *old = shelf->first, *next;
	     shelf->folder >= 0 && shelf->memory > SPOOL_MEMORY_BYTES &&
	     old != item;
	     old = next) {
		next = old->next;
		if (!old->name)
			overflow(spool, shelf, old);
	}
	return item->number;
}

void spool_sync(struct spool *spool)
{
	LOCKED(&spool->lock);

	write_waiting(spool);
}

static struct shelf_item *choose(const struct spool *spool,
				 enum spool_choice choice,
				 uint64_t newest_taken)
{
	struct shelf_item *best = NULL;
	unsigned int least = choice == SPOOL_OLDEST_UNTRIED ? 0 : UINT32_MAX;

	for (struct shelf_item *at = spool->shelf.first; at; at = at->next) {
		unsigned int rank = at->retry.failures;

		if (!rank && choice != SPOOL_NEWEST_UNTRIED)
			return at;
		if (rank && (at->retry.refused ? at->retry.newest :
						 at->number) >= newest_taken)
			rank += UNPROVEN_FAILURES;
		if (!rank || rank < least) {
			best = at;
			least = rank;
		}
	}
	return best;
}

bool spool_next(struct spool *spool, enum spool_choice choice,
		uint64_t newest_taken, struct parcel *parcel)
{
	LOCKED(&spool->lock);
	struct shelf_item *item;

	while ((item = choose(spool, choice, newest_taken))) {
		struct error *err;

		buf_truncate(&parcel->bytes, 0);
		parcel->number = item->number;
		parcel->retry = item->retry;
		err = shelf_read(&spool->shelf, item, PARCEL_MAX_BYTES, &parcel->bytes) ?:
			      parcel_parse(parcel);
		if (!err)
			return true;
		/* An error of the system's may pass, so the file steps aside. */
		if (err->code && err->code != ENOENT && err->code != EFBIG) {
			if (!item->retry.failures++)
				log_warn(
					"cannot read a spool file: will try again",
					"destination", spool->name, "error",
					err->message);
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
	struct shelf_item *item = spool->shelf.first;

	while (item && item->number != parcel->number)
		item = item->next;
	return item;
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

void spool_release(struct spool *spool, const struct parcel *parcel, bool done)
{
	LOCKED(&spool->lock);
	struct shelf_item *item = item_of(spool, parcel);

	if (!item)
		return;
	item->retry = parcel->retry;
	if (!done)
		return;
	shelf_remove(&spool->shelf, item);
	spool->stats.fates[parcel->retry.fate]++;
	spool->overflowing &= spool->shelf.count > 0;
}

bool spool_can_keep(const struct spool *spool)
{
	return spool->late_path;
}

/* The file takes the place of a parcel, so the cap waits for the next put. */
struct error *spool_keep(struct spool *spool, const struct profile *profile,
			 const char *event)
{
	LOCKED(&spool->lock);
	AUTO_BUF struct buf pprof = { 0 };

	TRY(pprof_write(profile, &pprof));
	TRY(shelf_store_pprof(&spool->late, spool->late_path, &pprof,
			      profile->time_ns, event, UINT64_MAX));
	spool->stats.kept++;
	return NULL;
}

void spool_stats(struct spool *spool, struct spool_stats *stats)
{
	LOCKED(&spool->lock);

	*stats = spool->stats;
	stats->profiles = spool->shelf.count;
	stats->bytes = spool->shelf.cost;
	stats->unwritten_bytes = spool->shelf.memory;
}
