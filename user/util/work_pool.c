// SPDX-License-Identifier: GPL-2.0-or-later
/* Threads for work that may hang. */
#include "util/work_pool.h"

#include "util/clock.h"

void work_pool_init(struct work_pool *pool, const struct work_pool_ops *ops,
		    pthread_mutex_t *lock)
{
	pool->ops = ops;
	pool->lock = lock;
}

static bool can_begin(const struct work_pool *pool, const struct work *work)
{
	return !work->running &&
	       (!pool->ops->has_room || pool->ops->has_room(pool, work));
}

static struct work *next_work(const struct work_pool *pool, uint64_t *due_ns)
{
	struct work *next = NULL;

	*due_ns = UINT64_MAX;
	for (size_t i = 0; i < pool->queue.count && *due_ns; i++) {
		struct work *work = pool->queue.items[i];
		uint64_t own_ns = pool->ops->due_ns(work);

		if (own_ns < *due_ns && can_begin(pool, work)) {
			next = work;
			*due_ns = own_ns;
		}
	}
	return next;
}

uint64_t work_pool_next_due_ns(const struct work_pool *pool)
{
	uint64_t due_ns;

	next_work(pool, &due_ns);
	return due_ns;
}

static void run(struct work_pool *pool, struct work *work)
{
	work_pool_cancel(pool, work);
	work->running = true;
	pool->begun_ns = work->changed_ns = clock_monotonic_ns();
	vec_push(&pool->running, work);
	if (work_pool_next_due_ns(pool) <= pool->begun_ns)
		work_pool_wake(pool);

	pool->ops->run(pool, work);

	vec_remove(&pool->running, work);
	work->running = false;
	work->changed_ns = clock_monotonic_ns();
	if (pool->ops->done)
		pool->ops->done(pool, work);
	condition_broadcast(&pool->has_progress);
}

static void *serve(void *context)
{
	struct work_pool *pool = context;
	LOCKED(pool->lock);

	while (!pool->closing) {
		uint64_t due_ns;
		struct work *work = next_work(pool, &due_ns);

		if (!work)
			condition_wait(&pool->has_work, pool->lock);
		else if (due_ns > clock_monotonic_ns())
			condition_wait_until(&pool->has_work, pool->lock,
					     due_ns);
		else
			run(pool, work);
	}
	return NULL;
}

void work_pool_wake(struct work_pool *pool)
{
	struct error *err;

	condition_signal(&pool->has_work);
	if (pool->running.count < pool->nr_threads || pool->closing ||
	    pool->nr_threads == pool->ops->max_threads ||
	    (pool->nr_threads &&
	     clock_monotonic_ns() - pool->begun_ns < pool->ops->grow_after_ns))
		return;
	/* If the thread cannot be started, the work waits for the next try. */
	err = thread_start(&pool->threads[pool->nr_threads],
			   pool->ops->thread_name, serve, pool);
	pool->nr_threads += !err;
	error_free(err);
}

void work_pool_queue(struct work_pool *pool, struct work *work)
{
	if (work->queued)
		return;
	work->queued = true;
	vec_push(&pool->queue, work);
	if (can_begin(pool, work))
		work_pool_wake(pool);
}

void work_pool_cancel(struct work_pool *pool, struct work *work)
{
	vec_remove(&pool->queue, work);
	work->queued = false;
}

bool work_pool_close(struct work_pool *pool, uint64_t patience_ns)
{
	uint64_t deadline_ns = clock_monotonic_ns() + patience_ns;

	pool->closing = true;
	condition_broadcast(&pool->has_work);
	while (pool->running.count &&
	       condition_wait_until(&pool->has_progress, pool->lock,
				    deadline_ns))
		;
	if (pool->running.count) {
		for (unsigned int i = 0; i < pool->nr_threads; i++)
			pthread_detach(pool->threads[i]);
		return false;
	}
	UNLOCKED(pool->lock);

	for (unsigned int i = 0; i < pool->nr_threads; i++)
		pthread_join(pool->threads[i], NULL);
	vec_free(&pool->queue);
	vec_free(&pool->running);
	return true;
}
