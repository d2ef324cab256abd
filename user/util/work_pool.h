/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Threads, started when first needed, for work that may hang in a file system.
 * A pool has no lock of its own. Its owner lends it one, which guards the pool
 * and its work, and is held for each call and each callback below.
 */
#ifndef EHPROF_UTIL_WORK_POOL_H
#define EHPROF_UTIL_WORK_POOL_H

#include "util/thread.h"
#include "util/vec.h"

#define WORK_POOL_MAX_THREADS 8

/* Lies inside the owner's own struct. Work that is running can be queued again. */
struct work {
	bool queued, running;
	uint64_t changed_ns; /* when it last began or ended */
};

struct work_pool;

struct work_pool_ops {
	const char *thread_name;
	unsigned int max_threads;
	/* A thread is added only if no work has begun for this long. */
	uint64_t grow_after_ns;
	/* When @work may begin. The earliest goes first, and then the oldest. */
	uint64_t (*due_ns)(const struct work *work);
	/* Optional: whether @work may begin beside that which is running. */
	bool (*has_room)(const struct work_pool *pool, const struct work *work);
	/* Lets go of the lock while it waits. */
	void (*run)(struct work_pool *pool, struct work *work);
	/* Optional: follows run(), and may free @work. */
	void (*done)(struct work_pool *pool, struct work *work);
};

struct work_pool {
	const struct work_pool_ops *ops;
	pthread_mutex_t *lock;
	struct condition has_work;
	struct condition has_progress; /* is broadcast whenever work ends */
	VEC(struct work *) queue, running;
	pthread_t threads[WORK_POOL_MAX_THREADS];
	unsigned int nr_threads;
	uint64_t begun_ns; /* when work last began */
	bool closing;
};

/* @pool must be all zero. */
void work_pool_init(struct work_pool *pool, const struct work_pool_ops *ops,
		    pthread_mutex_t *lock);
/*
 * Ends the threads and frees the pool, letting go of the lock meanwhile. Returns
 * false if work outlasts @patience_ns: all that it uses must then stay allocated.
 */
bool work_pool_close(struct work_pool *pool, uint64_t patience_ns);

/* Does nothing if @work is queued already. */
void work_pool_queue(struct work_pool *pool, struct work *work);
void work_pool_cancel(struct work_pool *pool, struct work *work);
/* Has a thread look at the queue again. */
void work_pool_wake(struct work_pool *pool);
/* When the next work may begin, or UINT64_MAX. */
uint64_t work_pool_next_due_ns(const struct work_pool *pool);

#endif
