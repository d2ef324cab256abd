/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A folder of numbered private files, oldest first. The order comes from the
 * numbers, since the clock may be wrong. Other files there are left alone.
 */
#ifndef EHPROF_SERVICE_SPOOL_FILE_QUEUE_H
#define EHPROF_SERVICE_SPOOL_FILE_QUEUE_H

#include "service/spool/spool_entry.h"

struct queue_item {
	struct queue_item *next;
	uint64_t number, cost;
	struct retry_state retry; /* the owner's, and never stored */
	char *name; /* NULL until it is written */
	struct buf bytes; /* until it is written */
	struct profile *profile; /* a reference, while @bytes lack it */
};

struct file_queue {
	int folder; /* -1 if it has none, and so holds everything in memory */
	char *path;
	bool foreign; /* the folder belongs to another user */
	struct queue_item *first, *last;
	uint64_t count, cost, memory; /* @memory is the cost of the unwritten */
	uint64_t last_number;
};

#define FILE_QUEUE_IN_MEMORY ((struct file_queue){ .folder = -1 })
#define PPROF_SUFFIX ".pb.gz"

/* Makes the folder if need be, and lists its files "ehprof-NUMBER*@suffix". */
struct error *file_queue_open(const char *path, const char *suffix,
			      struct file_queue *queue);
void file_queue_close(struct file_queue *queue);

/* Adds a copy of the bytes, in memory. */
struct queue_item *file_queue_add(struct file_queue *queue, const void *bytes,
				  size_t size);
/* Counts @item anew, after its bytes have changed. */
void file_queue_recount(struct file_queue *queue, struct queue_item *item);
/* Moves @item to a file that survives a power cut, named with @tail. */
struct error *file_queue_write(struct file_queue *queue,
			       struct queue_item *item, const char *tail);
/*
 * Adds a pprof file that is named by its time and event, and removes the oldest
 * to stay within @limit. Makes the folder at @path if the queue has none.
 */
struct error *file_queue_store_pprof(struct file_queue *queue, const char *path,
				     const struct buf *pprof, int64_t time_ns,
				     const char *event, uint64_t limit);
struct error *file_queue_read(const struct file_queue *queue,
			      const struct queue_item *item, size_t limit,
			      struct buf *out);
/* Gives @item other bytes. A file changes as a whole, or not at all. */
struct error *file_queue_replace(struct file_queue *queue,
				 struct queue_item *item,
				 const struct buf *bytes);
/* Overwrites some of @item, which takes no more room. */
struct error *file_queue_patch(const struct file_queue *queue,
			       struct queue_item *item, size_t offset,
			       const void *bytes, size_t size);
void file_queue_remove(struct file_queue *queue, struct queue_item *item);

#endif
