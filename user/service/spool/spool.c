// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The bounded queue of one destination, and its counters. A new entry is only a
 * reference to its profile. It is encoded and written once it is clear that it must
 * wait, so a server that answers costs no compression here and no wear on flash.
 */
#include "service/spool/spool.h"

#include <errno.h>
#include <unistd.h>

#include "formats/format_writers.h"
#include "util/log.h"
#include "service/spool/file_queue.h"
#include "util/file.h"
#include "util/thread.h"

/*
 * Until the server takes a newer entry, a failure may be its own fault. An entry
 * in that state ranks as if it had failed this many more times.
 */
#define UNPROVEN_FAILURES 8

struct spool {
	const char *name;
	char *late_path; /* NULL if it has no folder */
	uint64_t default_limit;

	pthread_mutex_t lock; /* guards all below */
	struct file_queue queue, late;
	struct spool_stats stats;
	uint64_t limit; /* as of the newest entry */
	bool last_try_failed;
	bool overflowing, failing; /* each is logged as it starts */
};

struct error *spool_open(const char *name, const char *path, struct spool **out)
{
	struct spool spool = { .name = name,
			       .default_limit = SPOOL_MEMORY_BYTES,
			       .lock = PTHREAD_MUTEX_INITIALIZER,
			       .queue = FILE_QUEUE_IN_MEMORY,
			       .late = FILE_QUEUE_IN_MEMORY };

	if (path) {
		TRY(file_queue_open(path, SPOOL_ENTRY_SUFFIX, &spool.queue));
		if (spool.queue.foreign) {
			file_queue_close(&spool.queue);
			return error_new(
				"%s belongs to another user: remove it, or choose another spool",
				path);
		}
		if (!file_is_in_memory(spool.queue.folder))
			spool.default_limit = SPOOL_DISK_BYTES;
		spool.late_path = xasprintf("%s/late", path);
		if (!access(spool.late_path, F_OK))
			error_free(file_queue_open(spool.late_path,
						   PPROF_SUFFIX, &spool.late));
	}
	*out = xmemdup(&spool, sizeof(spool));
	return NULL;
}

void spool_close(struct spool *spool)
{
	file_queue_close(&spool->queue);
	file_queue_close(&spool->late);
	free(spool->late_path);
	free(spool);
}

static void overflow(struct spool *spool, struct file_queue *queue,
		     struct queue_item *item)
{
	file_queue_remove(queue, item);
	/* A late file has been counted already. */
	spool->stats.outcomes[OUTCOME_SPOOL_FULL] += queue != &spool->late;
	if (!spool->overflowing)
		log_warn("the spool is full: dropping the oldest profiles",
			 "destination", spool->name);
	spool->overflowing = true;
}

static void write_waiting(struct spool *spool)
{
	struct file_queue *queue = &spool->queue;
	struct error *err = NULL;

	if (queue->folder < 0)
		return;
	for (struct queue_item *item = queue->first; item && !err;
	     item = item->next)
		if (!item->name)
			err = file_queue_write(queue, item, SPOOL_ENTRY_SUFFIX);
	if (err && !spool->failing)
		log_warn("keeping profiles in memory", "destination",
			 spool->name, "error", err->message);
	spool->stats.write_failures += !!err;
	spool->failing = err;
	error_free(err);
}

static void finish_entries(struct spool *spool)
{
	struct file_queue *queue = &spool->queue;

	for (struct queue_item *item = queue->first, *next; item; item = next) {
		AUTO_PROFILE struct profile *profile = TAKE(item->profile);
		struct error *err;

		next = item->next;
		if (!profile)
			continue;
		err = spool_entry_finish(profile, &item->bytes);
		file_queue_recount(queue, item);
		if (!err)
			continue;
		log_error("lost a profile", "error", err->message);
		error_free(err);
		file_queue_remove(queue, item);
		spool->stats.outcomes[OUTCOME_DAMAGED]++;
	}
}

static void trim_late(struct spool *spool)
{
	while (spool->queue.cost + spool->late.cost > spool->limit &&
	       spool->late.first)
		overflow(spool, &spool->late, spool->late.first);
}

/* The newest entry stays even if it alone is over a limit. */
static void store(struct spool *spool)
{
	struct file_queue *queue = &spool->queue;

	if (!queue->memory)
		return;
	finish_entries(spool);
	trim_late(spool);
	while (queue->cost > spool->limit && queue->first != queue->last)
		overflow(spool, queue, queue->first);
	write_waiting(spool);
	/* When the disk is full, drop what waits in memory, and no file. */
	for (struct queue_item *old = queue->first, *next;
	     queue->folder >= 0 && queue->memory > SPOOL_MEMORY_BYTES &&
	     old != queue->last;
	     old = next) {
		next = old->next;
		if (!old->name)
			overflow(spool, queue, old);
	}
}

void spool_put(struct spool *spool, const struct buf *bytes,
	       struct profile *profile, uint64_t limit)
{
	LOCKED(&spool->lock);

	file_queue_add(&spool->queue, bytes->data, bytes->size)->profile =
		profile_get(profile);
	spool->limit = limit ?: spool->default_limit;
	trim_late(spool);
	if (spool->last_try_failed)
		store(spool);
}

void spool_sync(struct spool *spool)
{
	LOCKED(&spool->lock);

	store(spool);
}

static struct queue_item *choose(const struct spool *spool,
				 enum spool_choice choice,
				 uint64_t newest_taken)
{
	struct queue_item *best = NULL;
	unsigned int least = choice == SPOOL_OLDEST_UNTRIED ? 0 : UINT32_MAX;

	for (struct queue_item *at = spool->queue.first; at; at = at->next) {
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
		uint64_t newest_taken, struct spool_entry *entry)
{
	LOCKED(&spool->lock);
	struct queue_item *item;

	while ((item = choose(spool, choice, newest_taken))) {
		struct error *err;

		buf_truncate(&entry->bytes, 0);
		entry->number = item->number;
		entry->retry = item->retry;
		err = file_queue_read(&spool->queue, item, SPOOL_ENTRY_MAX_BYTES, &entry->bytes) ?:
			      spool_entry_parse(entry);
		if (!err && item->profile)
			entry->profile = profile_get(item->profile);
		if (!err)
			return true;
		/* An I/O error may pass, so the file is kept for a later try. */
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
		file_queue_remove(&spool->queue, item);
		spool->stats.outcomes[OUTCOME_DAMAGED]++;
	}
	return false;
}

/* NULL if a full spool has dropped it meanwhile. */
static struct queue_item *item_of(const struct spool *spool,
				  const struct spool_entry *entry)
{
	struct queue_item *item = spool->queue.first;

	while (item && item->number != entry->number)
		item = item->next;
	return item;
}

void spool_update(struct spool *spool, const struct spool_entry *entry)
{
	LOCKED(&spool->lock);
	struct queue_item *item = item_of(spool, entry);
	struct error *err = NULL;

	if (item)
		err = file_queue_patch(&spool->queue, item,
				       SPOOL_ENTRY_HEADER_BYTES, entry->acked,
				       entry->acked_size);
	spool->stats.write_failures += !!err;
	error_free(err);
}

struct error *spool_replace(struct spool *spool, struct spool_entry *entry,
			    struct profile *profile)
{
	LOCKED(&spool->lock);
	struct queue_item *item = item_of(spool, entry);
	AUTO_BUF struct buf bytes = { 0 };

	spool_entry_begin_again(entry, profile, &bytes);
	if (item && !item->profile)
		TRY(spool_entry_finish(profile, &bytes));
	if (item)
		TRY(file_queue_replace(&spool->queue, item, &bytes));
	if (item && item->profile) {
		profile_free(item->profile);
		item->profile = profile_get(profile);
	}
	profile_free(entry->profile);
	entry->profile = profile_get(profile);
	buf_truncate(&entry->bytes, 0);
	buf_add(&entry->bytes, bytes.data, bytes.size);
	return spool_entry_parse(entry);
}

void spool_release(struct spool *spool, const struct spool_entry *entry,
		   bool done)
{
	LOCKED(&spool->lock);
	struct queue_item *item = item_of(spool, entry);

	spool->last_try_failed = !done;
	if (item)
		item->retry = entry->retry;
	if (!done)
		store(spool);
	if (!item || !done)
		return;
	file_queue_remove(&spool->queue, item);
	spool->stats.outcomes[entry->retry.outcome]++;
	spool->overflowing &= spool->queue.count > 0;
}

bool spool_can_keep(const struct spool *spool)
{
	return spool->late_path;
}

/* The file takes the place of an entry, so the limit waits for the next put. */
struct error *spool_keep(struct spool *spool, const struct profile *profile,
			 const char *event)
{
	LOCKED(&spool->lock);
	AUTO_BUF struct buf pprof = { 0 };

	TRY(pprof_write(profile, &pprof));
	TRY(file_queue_store_pprof(&spool->late, spool->late_path, &pprof,
				   profile->time_ns, event, UINT64_MAX));
	spool->stats.kept++;
	return NULL;
}

void spool_stats(struct spool *spool, struct spool_stats *stats)
{
	LOCKED(&spool->lock);

	*stats = spool->stats;
	stats->profiles = spool->queue.count;
	stats->bytes = spool->queue.cost;
	stats->unwritten_bytes = spool->queue.memory;
}
