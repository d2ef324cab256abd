// SPDX-License-Identifier: GPL-2.0-or-later
/* The files of one snapshot share a number, and the lowest numbers go first. */
#include "service/triggers/snapshot_files.h"

#include <sys/statvfs.h>

#include "service/spool/file_queue.h"
#include "util/clock.h"
#include "util/log.h"

#define USUAL_LIMIT (16 << 20)
#define LEAST_LIMIT (256 << 10)
#define SHARE_OF_DISK 32
/* That share of the disk stays free too, or this much if it is less. */
#define MAX_RESERVE (256 << 20)
#define BLOCK_BYTES 4096
#define CUT_SHORT "\n[cut short by snapshot-size]\n"

struct snapshot {
	struct file_queue queue;
	uint64_t number, limit;
	char *stem; /* what follows the number in each name */
};

static void snapshot_free(struct snapshot *self)
{
	file_queue_close(&self->queue);
	free(self->stem);
}

/* Both are 0 where there is no telling, as on a ramfs. */
static void measure_disk(const struct snapshot *self, uint64_t *size,
			 uint64_t *room)
{
	struct statvfs disk = { 0 };

	fstatvfs(self->queue.folder, &disk);
	*size = (uint64_t)disk.f_blocks * disk.f_frsize;
	*room = (uint64_t)disk.f_bavail * disk.f_frsize;
}

static bool fits(const struct snapshot *self, const struct queue_item *item)
{
	uint64_t size, room;

	measure_disk(self, &size, &room);
	return self->queue.cost <= self->limit &&
	       (!size ||
		room >= item->cost + MIN(size / SHARE_OF_DISK, MAX_RESERVE));
}

/* Takes @content. */
static struct error *store(struct snapshot *self, struct buf *content,
			   const char *event, const char *suffix)
{
	AUTO_FREE char *tail = xasprintf("%s%s%s%s", self->stem,
					 *event ? "-" : "", event, suffix);
	struct file_queue *queue = &self->queue;
	struct queue_item *item;

	queue->last_number = self->number - 1;
	item = file_queue_add(queue, "", 0);
	buf_free(&item->bytes);
	item->bytes = *content;
	*content = (struct buf){ 0 };
	file_queue_recount(queue, item);
	/* A full disk removes none, as the first may show why it filled. */
	while (queue->cost > self->limit &&
	       queue->first->number != self->number)
		for (uint64_t oldest = queue->first->number;
		     queue->first->number == oldest;)
			file_queue_remove(queue, queue->first);
	if (!fits(self, item))
		return error_new("%s has too little room", queue->path);
	return file_queue_write(queue, item, tail);
}

static struct error *store_text(struct snapshot *self, const char *reason,
				const struct buf *threads)
{
	size_t most = (size_t)(self->limit / 4);
	AUTO_BUF struct buf text = { 0 };

	buf_printf(&text, "%s %s\n\n", LOG_TIME((int64_t)clock_wall_ns()),
		   reason);
	buf_add(&text, threads->data, MIN(threads->size, most));
	if (threads->size > most)
		buf_add_text(&text, CUT_SHORT);
	return store(self, &text, "", ".txt");
}

/* A history that is too large for @room loses its older end. */
static struct error *store_history(struct snapshot *self,
				   struct collector *collector, size_t event,
				   const char *reason, uint64_t room)
{
	struct history_query query = { .comment = reason };

	for (;;) {
		CLEANUP(history_extract_free)
		struct history_extract extract = { 0 };

		TRY(collector_read_history(collector, event, &query, &extract));
		if (extract.pprof.size + BLOCK_BYTES <= room ||
		    extract.duration_ns < (int64_t)NS_PER_SECOND)
			return store(self, &extract.pprof,
				     collector->sampling->events[event]->name,
				     PPROF_SUFFIX);
		query.last_ns = (uint64_t)extract.duration_ns / 2;
	}
}

struct error *snapshot_files_write(const char *folder, uint64_t limit,
				   struct collector *collector,
				   const char *trigger, const char *reason,
				   const struct buf *threads, char **path)
{
	CLEANUP(snapshot_free)
	struct snapshot self = { .queue = FILE_QUEUE_IN_MEMORY };
	size_t nr_events = collector->sampling->count;
	uint64_t disk, room;

	TRY(file_queue_open(folder, "", &self.queue));
	measure_disk(&self, &disk, &room);
	self.limit = limit ?:
			     MAX(MIN(disk / SHARE_OF_DISK, USUAL_LIMIT),
				 LEAST_LIMIT);
	self.number = self.queue.last_number + 1;
	self.stem = xasprintf(
		"-%s-%s", UTC_TEXT("%Y%m%dT%H%M%SZ", (int64_t)clock_wall_ns()),
		trigger);
	TRY(store_text(&self, reason, threads));
	*path = xasprintf("%s/%s", folder, self.queue.last->name);
	room = (self.limit - self.queue.last->cost) / nr_events;
	for (size_t i = 0; i < nr_events; i++)
		TRY(store_history(&self, collector, i, reason, room));
	return NULL;
}
