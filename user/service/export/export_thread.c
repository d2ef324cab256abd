// SPDX-License-Identifier: GPL-2.0-or-later
/* A thread for one destination, which empties its spool and retries. */
#include "service/export/export_thread.h"

#include <unistd.h>

#include "service/config/config.h"
#include "util/log.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/thread.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (60 * NS_PER_SECOND)
#define MAX_DOUBLINGS 8 /* enough to reach the longest, with no overflow */
#define LONGEST_RETRY_AFTER_SECONDS 3600
#define NEW_FAILURE_LOG_NS (60 * NS_PER_SECOND)
#define SAME_FAILURE_LOG_NS (600 * NS_PER_SECOND)
#define LEAST_RETRY_BYTES (32 << 10)

struct export_thread {
	const struct exporter_ops *ops;
	struct exporter *exporter;
	struct spool *spool;
	pthread_t thread;
	bool started;

	/* Only the thread uses these. */
	uint64_t newest_taken; /* an entry's number; 0 once a later one fails */
	unsigned int failures; /* attempts in a row that delivered nothing */
	bool stalled; /* a first try sent nothing, so new entries wait too */
	bool try_newest; /* since old entries may be refused for their age */
	uint64_t logged_ns;
	int logged_status;
	bool delivering; /* the last log line said so */

	pthread_mutex_t lock; /* guards all below */
	struct condition changed;
	bool has_work, has_untried, flushing, finished;
	uint64_t retry_ns; /* when our own back-off ends */
	uint64_t allowed_ns; /* when the server's Retry-After ends */
	uint64_t affordable_ns; /* until when upload-budget holds everything back */
	struct export_stats stats;
};

static bool is_active(const struct export_thread *self,
		      const struct config *config)
{
	return self->ops->is_local || self->ops->is_set(config);
}

struct export_thread *export_thread_new(struct exporter *exporter,
					struct spool *spool)
{
	struct export_thread *self = xcalloc(1, sizeof(*self));

	self->ops = exporter->ops;
	self->exporter = exporter;
	self->spool = spool;
	self->stats.destination = self->ops->name;
	self->has_work = true;
	pthread_mutex_init(&self->lock, NULL);
	return self;
}

/* Returns false when the thread should end. */
static bool await_turn(struct export_thread *self, enum spool_choice *choice)
{
	LOCKED(&self->lock);

	for (;;) {
		uint64_t due_ns = MAX(MAX(self->retry_ns, self->allowed_ns),
				      self->affordable_ns);
		uint64_t now_ns = clock_monotonic_ns();

		if (self->has_work && now_ns >= due_ns) {
			*choice = self->try_newest ? SPOOL_NEWEST_UNTRIED :
						     SPOOL_OLDEST;
			self->has_work = false;
			return true;
		}
		if (self->has_untried && !self->stalled &&
		    now_ns >= self->affordable_ns) {
			*choice = SPOOL_OLDEST_UNTRIED;
			self->has_untried = false;
			return true;
		}
		if (self->flushing) {
			self->finished = true;
			condition_broadcast(&self->changed);
			return false;
		}
		if (self->has_untried && !self->stalled)
			due_ns = self->affordable_ns;
		if (self->has_work)
			condition_wait_until(&self->changed, &self->lock,
					     due_ns);
		else
			condition_wait(&self->changed, &self->lock);
	}
}

/* The delay is random, from half the back-off up, so that a fleet spreads out. */
static uint64_t delay_ns(unsigned int doublings)
{
	uint64_t noise[] = { clock_monotonic_ns(), (uint64_t)getpid() };
	uint64_t half_ns =
		MIN(FIRST_BACKOFF_NS << MIN(doublings, MAX_DOUBLINGS),
		    LONGEST_BACKOFF_NS) /
		2;

	return half_ns + hash_bytes(noise, sizeof(noise), 0) % half_ns;
}

static void log_outcome(struct export_thread *self,
			const struct attempt *attempt, const struct error *err)
{
	const char *name = self->ops->name;
	uint64_t now_ns = clock_monotonic_ns();
	uint64_t quiet_ns = self->delivering ? NEW_FAILURE_LOG_NS :
					       SAME_FAILURE_LOG_NS;

	if (!err && attempt->progress && !self->delivering) {
		log_info("delivering", "destination", name);
		self->delivering = true;
	}
	if (err && (!self->logged_ns || now_ns >= self->logged_ns + quiet_ns ||
		    attempt->status != self->logged_status)) {
		log_warn("cannot deliver: will try again", "destination", name,
			 "error", err->message);
		self->logged_status = attempt->status;
		self->logged_ns = now_ns;
		self->delivering = false;
	}
}

/* A failure puts an entry behind the others, unless the server never saw it. */
static void record_outcome(struct export_thread *self,
			   const struct attempt *attempt, bool failed)
{
	LOCKED(&self->lock);
	struct spool_entry *entry = attempt->entry;
	bool no_progress = failed && !attempt->progress;
	/* A backlog that a working server refuses is gone through at once. */
	bool too_old = attempt->refused && self->newest_taken > entry->number;
	uint64_t now_ns = clock_monotonic_ns();

	self->has_work = self->has_untried = true;
	self->affordable_ns = now_ns + attempt->wait_ns;
	self->stats.thinned += attempt->thinned;
	/* A wait for the budget tells nothing about the server. */
	if (attempt->wait_ns && !attempt->pushes)
		return;
	self->stats.pushes += attempt->pushes;
	self->stats.failed_pushes += attempt->failed_pushes;
	self->stats.bytes += attempt->bytes;
	self->stats.restamped += attempt->restamped;
	if (attempt->progress)
		self->stats.last_success_seconds =
			clock_wall_ns() / NS_PER_SECOND;
	if (entry->number > self->newest_taken && (attempt->progress || failed))
		self->newest_taken = no_progress ? 0 : entry->number;
	if (!entry->retry.failures || !no_progress)
		self->stalled = no_progress && !too_old;
	self->try_newest = self->stalled && attempt->reached;
	entry->retry.refused = attempt->refused;
	entry->retry.newest = MAX(self->newest_taken, entry->number);
	if (attempt->reached)
		entry->retry.failures =
			no_progress ? entry->retry.failures + 1 : 1;
	if (!no_progress)
		self->failures = 0;
	self->retry_ns = failed ? now_ns + delay_ns(self->failures++) : 0;
	/* One throttled service must not put off all retries for ever. */
	if (no_progress || (failed && now_ns >= self->allowed_ns))
		self->allowed_ns =
			now_ns +
			NS_PER_SECOND * MIN(attempt->retry_after_seconds,
					    LONGEST_RETRY_AFTER_SECONDS);
}

/*
 * The first retry repeats its requests exactly, which lets a server spot one
 * that it has. Later ones shrink, in case the line or a limit needs that.
 */
static size_t request_limit(const struct export_thread *self,
			    const struct attempt *attempt)
{
	size_t limit = (size_t)attempt->config->max_push_size;
	unsigned int failures = MAX(self->stalled ? self->failures : 0,
				    attempt->entry->retry.failures);

	for (; failures > 1 && limit / 2 >= LEAST_RETRY_BYTES; failures--)
		limit /= 2;
	return limit;
}

static void send_one(struct export_thread *self, enum spool_choice choice)
{
	CLEANUP(config_put_at) struct config *config = config_current();
	AUTO_SPOOL_ENTRY struct spool_entry entry = { 0 };
	struct attempt attempt = { config, self->spool, &entry };
	struct error *err;

	if (!is_active(self, config) ||
	    !spool_next(self->spool, choice, self->newest_taken, &entry))
		return;
	attempt.newest_taken = self->newest_taken;
	attempt.max_bytes = request_limit(self, &attempt);
	err = self->ops->send(self->exporter, &attempt);
	log_outcome(self, &attempt, err);
	record_outcome(self, &attempt, err);
	spool_release(self->spool, &entry, !err && !attempt.wait_ns);
	error_free(err);
}

static void *run(void *context)
{
	struct export_thread *self = context;
	enum spool_choice choice;

	while (await_turn(self, &choice))
		send_one(self, choice);
	return NULL;
}

struct error *export_thread_start(struct export_thread *self)
{
	if (!self->started)
		TRY(thread_start(&self->thread, self->ops->name, run, self));
	self->started = true;
	return NULL;
}

void export_thread_put(struct export_thread *self, const struct buf *entry,
		       struct profile *source)
{
	CLEANUP(config_put_at) struct config *config = config_current();

	if (!is_active(self, config))
		return;
	spool_put(self->spool, entry, source,
		  self->ops->is_local ? 0 : config->spool_size);
	pthread_mutex_lock(&self->lock);
	self->has_work = self->has_untried = true;
	condition_broadcast(&self->changed);
	pthread_mutex_unlock(&self->lock);
}

void export_thread_wake(struct export_thread *self)
{
	LOCKED(&self->lock);

	self->has_work = true;
	self->retry_ns = self->allowed_ns = self->affordable_ns = 0;
	condition_broadcast(&self->changed);
}

void export_thread_stats(struct export_thread *self, struct export_stats *stats)
{
	pthread_mutex_lock(&self->lock);
	*stats = self->stats;
	pthread_mutex_unlock(&self->lock);
	spool_stats(self->spool, &stats->spool);
}

void export_thread_flush(struct export_thread *self)
{
	LOCKED(&self->lock);

	self->flushing = true;
	self->retry_ns = 0;
	condition_broadcast(&self->changed);
}

static bool await_finish(struct export_thread *self, uint64_t deadline_ns)
{
	LOCKED(&self->lock);

	while (!self->finished &&
	       condition_wait_until(&self->changed, &self->lock, deadline_ns))
		;
	return self->finished;
}

void export_thread_sync(struct export_thread *self, uint64_t deadline_ns)
{
	if (deadline_ns && self->started)
		await_finish(self, deadline_ns);
	spool_sync(self->spool);
}

bool export_thread_close(struct export_thread *self, uint64_t deadline_ns)
{
	const char *name = self->ops->name;
	bool idle = !self->started || await_finish(self, deadline_ns);
	struct spool_stats left;

	spool_sync(self->spool);
	spool_stats(self->spool, &left);
	if (left.unwritten_bytes)
		log_warn("undelivered profiles in memory are lost",
			 "destination", name, "bytes",
			 LOG_NUMBER((int64_t)left.unwritten_bytes));
	else if (left.profiles && self->started)
		log_info("profiles wait in the spool", "destination", name,
			 "profiles", LOG_NUMBER((int64_t)left.profiles));
	if (!idle)
		return false;
	if (self->started)
		pthread_join(self->thread, NULL);
	self->ops->close(self->exporter);
	spool_close(self->spool);
	free(self);
	return true;
}
