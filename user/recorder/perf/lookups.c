// SPDX-License-Identifier: GPL-2.0-or-later
/* Threads for the backend's lookups. */
#include "recorder/perf/lookups.h"

#include <limits.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"

#define STUCK_NS NS_PER_SECOND
#define CLOSE_PATIENCE_NS (200 * NS_PER_MS)
#define MAX_TEXT_BYTES (32 << 20)
/* Keeps a pid apart from a device's number. */
#define PROCESS_KEY (1ULL << 63)

static struct lookup *lookup_of(const struct work *work)
{
	return container_of(work, struct lookup, work);
}

static uint64_t due_ns(const struct work *work)
{
	return 0;
}

/* The lookup with the same key that is running, or NULL. */
static const struct work *rival_of(const struct work_pool *pool,
				   const struct work *work)
{
	vec_for_each(other, &pool->running)
		if (lookup_of(*other)->key == lookup_of(work)->key)
			return *other;
	return NULL;
}

static bool has_room(const struct work_pool *pool, const struct work *work)
{
	return !rival_of(pool, work);
}

static void run(struct work_pool *pool, struct work *work)
{
	UNLOCKED(pool->lock);

	lookup_of(work)->run(lookup_of(work));
}

static void free_lookup(struct lookup *lookup)
{
	lookup->clear(lookup);
	free(lookup);
}

static void done(struct work_pool *pool, struct work *work)
{
	struct lookup *lookup = lookup_of(work);

	lookup->is_done = true;
	if (lookup->is_dropped)
		free_lookup(lookup);
	else if (lookup->is_awaited)
		eventfd_write(container_of(pool, struct lookups, pool)->wake_fd,
			      1);
}

void lookups_init(struct lookups *self, pthread_mutex_t *lock, int wake_fd)
{
	static const struct work_pool_ops ops = {
		.thread_name = "ehprof-lookup",
		.max_threads = WORK_POOL_MAX_THREADS,
		.due_ns = due_ns,
		.has_room = has_room,
		.run = run,
		.done = done,
	};

	self->wake_fd = wake_fd;
	work_pool_init(&self->pool, &ops, lock);
}

bool lookups_close(struct lookups *self)
{
	for (size_t i = self->pool.queue.count; i--;)
		if (lookup_of(self->pool.queue.items[i])->is_dropped)
			lookups_drop(self,
				     lookup_of(self->pool.queue.items[i]));
	return work_pool_close(&self->pool, CLOSE_PATIENCE_NS);
}

void lookups_start(struct lookups *self, struct lookup *lookup)
{
	work_pool_queue(&self->pool, &lookup->work);
}

static void read_text(struct lookup *lookup)
{
	struct text_lookup *self = (void *)lookup;
	AUTO_FREE char *path = xasprintf("/proc/%u/%s", self->tid, self->name);
	AUTO_FREE char *link = xasprintf("/proc/%u/exe", self->tid);
	struct error *err = file_read(path, MAX_TEXT_BYTES, &self->text);
	char program[PATH_MAX] = "";

	if (err) {
		self->code = err->code;
		buf_free(&self->text);
	} else if (!strcmp(self->name, "maps") &&
		   readlink(link, program, sizeof(program) - 1) > 0) {
		self->program = xstrdup(program);
	}
	error_free(err);
}

static void clear_text(struct lookup *lookup)
{
	struct text_lookup *self = (void *)lookup;

	buf_free(&self->text);
	free(self->program);
}

struct text_lookup *lookups_start_text(struct lookups *self, uint32_t pid,
				       uint32_t tid, const char *name)
{
	struct text_lookup *text = xmalloc(sizeof(*text));

	*text = (struct text_lookup){ { .run = read_text,
					.clear = clear_text,
					.key = PROCESS_KEY | pid },
				      tid,
				      name };
	lookups_start(self, &text->lookup);
	return text;
}

bool lookups_must_await(struct lookups *self, struct lookup *lookup)
{
	const struct work *rival;

	if (lookup->is_done)
		return false;
	rival = rival_of(&self->pool, &lookup->work);
	lookup->is_awaited = !rival || rival == &lookup->work ||
			     clock_monotonic_ns() <
				     rival->changed_ns + STUCK_NS;
	return lookup->is_awaited;
}

void lookups_drop(struct lookups *self, struct lookup *lookup)
{
	if (!lookup)
		return;
	lookup->is_dropped = true;
	if (lookup->work.queued)
		work_pool_cancel(&self->pool, &lookup->work);
	if (!lookup->work.running)
		free_lookup(lookup);
}

void lookups_detach(struct lookups *self, struct lookup *lookup)
{
	lookup->is_dropped = true;
	lookups_start(self, lookup);
}
