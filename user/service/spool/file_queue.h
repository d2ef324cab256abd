/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A folder of numbered private files, oldest first. The order comes from the
 * numbers, since the clock may be wrong. Other files there are left alone.
 */
#ifndef EHPROF_SERVICE_SPOOL_FILE_QUEUE_H
#define EHPROF_SERVICE_SPOOL_FILE_QUEUE_H

#include "service/spool/spool_entry.h"

struct shelf_item {
	struct shelf_item *next;
	uint64_t number, cost;
	struct retry_state retry; /* the owner's, and never stored */
	char *name; /* NULL until it is written */
	struct buf bytes; /* until it is written */
};

struct shelf {
	int folder; /* -1 if it has none, and so holds everything in memory */
	char *path;
	bool foreign; /* the folder belongs to another user */
	struct shelf_item *first, *last;
	uint64_t count, cost, memory; /* @memory is the cost of the unwritten */
	uint64_t last_number;
};

#define SHELF_IN_MEMORY ((struct shelf){ .folder = -1 })
#define PPROF_SUFFIX ".pb.gz"

/* Makes the folder if need be, and lists its files "ehprof-NUMBER*@suffix". */
struct error *shelf_open(const char *path, const char *suffix,
			 struct shelf *shelf);
void shelf_close(struct shelf *shelf);

/* Adds a copy of the bytes, in memory. */
struct shelf_item *shelf_add(struct shelf *shelf, const void *bytes,
			     size_t size);
/* Moves @item to a file that survives a power cut, named with @tail. */
struct error *shelf_write(struct shelf *shelf, struct shelf_item *item,
			  const char *tail);
/*
 * Adds a pprof file that is named by its time and event, and removes the oldest
 * to stay within @cap. Makes the folder at @path if the shelf has none.
 */
struct error *shelf_store_pprof(struct shelf *shelf, const char *path,
				const struct buf *pprof, int64_t time_ns,
				const char *event, uint64_t cap);
struct error *shelf_read(const struct shelf *shelf,
			 const struct shelf_item *item, size_t limit,
			 struct buf *out);
/* Overwrites some of @item, which takes no more room. */
struct error *shelf_patch(const struct shelf *shelf, struct shelf_item *item,
			  size_t offset, const void *bytes, size_t size);
void shelf_remove(struct shelf *shelf, struct shelf_item *item);

#endif
