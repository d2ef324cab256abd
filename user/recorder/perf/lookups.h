/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs what may block on threads that can be left behind: a path can lead into a
 * file system that hangs, and /proc can wait for a process. Each call needs the lock
 * that the owner has lent.
 */
#ifndef EHPROF_RECORDER_PERF_LOOKUPS_H
#define EHPROF_RECORDER_PERF_LOOKUPS_H

#include "util/buf.h"
#include "util/work_pool.h"

/* Is first in a struct from malloc(), which only @run touches until it is done. */
struct lookup {
	struct work work;
	void (*run)(struct lookup *self); /* without the lock */
	void (*clear)(struct lookup *self); /* frees all but the struct */
	uint64_t key; /* those with one key would hang together, so they take turns */
	bool is_done, is_awaited, is_dropped;
};

struct lookups {
	struct work_pool pool;
	int wake_fd; /* is written to when a lookup that is awaited is done */
};

/* Reads a file of /proc/TID, and where its exe link leads. */
struct text_lookup {
	struct lookup lookup;
	uint32_t tid;
	const char *name;
	struct buf text; /* empty on failure */
	int code; /* an errno value, or 0 */
	char *program; /* only for "maps"; NULL if unknown */
};

void lookups_init(struct lookups *self, pthread_mutex_t *lock, int wake_fd);
/* Returns false if a thread is stuck. All that it uses must then stay allocated. */
bool lookups_close(struct lookups *self);
void lookups_start(struct lookups *self, struct lookup *lookup);
struct text_lookup *lookups_start_text(struct lookups *self, uint32_t pid,
				       uint32_t tid, const char *name);
/* Whether it is neither done nor behind one that hangs. If so, its end wakes the owner. */
bool lookups_must_await(struct lookups *self, struct lookup *lookup);
/* Frees it, now or when it has run. Accepts NULL. */
void lookups_drop(struct lookups *self, struct lookup *lookup);
/* Likewise, but it is still to run. */
void lookups_detach(struct lookups *self, struct lookup *lookup);

#endif
