// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Decides when each DSO is read. Any user can mount a file system that never
 * answers, so a device or a user gets only a few threads, and nobody waits for ever.
 */
#include "recorder/dso_loader.h"

#include "recorder/name_expiry.h"
#include "util/clock.h"

#define MAX_PER_USER (WORK_POOL_MAX_THREADS / 2)
#define STOP_PATIENCE_NS (200 * NS_PER_MS)
#define FILE_IDLE_NS NS_PER_SECOND
#define UPLOAD_PAUSE_NS (100 * NS_PER_MS)
/* Names wait no longer for tables, as their process and its root may go. */
#define NAMES_DELAY_NS (250 * NS_PER_MS)
/* DWARF waits so long at most for the reader to be within its share of a CPU. */
#define DWARF_DELAY_NS (3 * NS_PER_SECOND)
#define READER_SHARE 6
#define HURRY_NS (100 * NS_PER_MS)
/* A job that gets this share of a CPU is slow, and not waiting for its file. */
#define WORKING_SHARE 16
/* How many times as long such a job is waited for. */
#define WORKING_PATIENCE 6

static struct job *job_of(const struct work *work)
{
	return container_of(work, struct job, work);
}

static struct dso *dso_of(const struct work *work)
{
	return job_of(work)->reader.dso;
}

static bool builds_tables(const struct work *work)
{
	return work == &dso_of(work)->jobs->tables.work;
}

/* Root has no limit. */
static bool share_a_user(const struct work *one, const struct work *other)
{
	return dso_of(one)->user.uid &&
	       dso_of(one)->user.uid == dso_of(other)->user.uid;
}

static bool is_stuck(const struct work *work, uint64_t now_ns);

/* Deriving rules takes most of the memory that a board has for the reader. */
static bool must_take_turns(const struct work *one, const struct work *other)
{
	return job_of(one)->reader.cache->limits->spares_memory &&
	       builds_tables(one) && builds_tables(other) &&
	       job_of(one)->asked_ns && !is_stuck(other, clock_monotonic_ns());
}

static bool has_room(const struct work_pool *pool, const struct work *work)
{
	unsigned int room = builds_tables(work) ? 2 : 1,
		     user_room = MAX_PER_USER;

	vec_for_each(other, &pool->running) {
		if (builds_tables(*other) == builds_tables(work) &&
		    dso_of(*other)->device == dso_of(work)->device && !--room)
			return false;
		if (share_a_user(*other, work) && !--user_room)
			return false;
		if (must_take_turns(work, *other))
			return false;
	}
	return true;
}

static bool is_awaited(const struct work *work)
{
	const struct dso_jobs *jobs = dso_of(work)->jobs;

	return builds_tables(work) && (jobs->wanted.count || jobs->is_loading);
}

/*
 * Each sample costs a stack copy until its tables are loaded, so those go first. A
 * capture's start is its most costly part, so DWARF comes after that.
 */
static uint64_t due_ns(const struct work *work)
{
	const struct dso_jobs *jobs = dso_of(work)->jobs;
	const struct dso_loader *loader =
		container_of(jobs->context, struct dso_loader, context);
	uint64_t asked_ns = job_of(work)->asked_ns, due = 2;

	if (builds_tables(work))
		return is_awaited(work) ? 0 : 1;
	if (jobs->names_can_wait && asked_ns > loader->hurried_until_ns)
		due = MIN(asked_ns + DWARF_DELAY_NS,
			  loader->started_ns +
				  READER_SHARE * loader->context.cpu_ns);
	vec_for_each(other, &loader->pool.running)
		if (is_awaited(*other))
			return MAX(due, asked_ns + NAMES_DELAY_NS);
	return due;
}

static void run(struct work_pool *pool, struct work *work)
{
	dso_jobs_run(job_of(work));
}

void dso_loader_init(struct dso_loader *loader, struct dso_cache *cache,
		     const struct recorder_options *opts,
		     struct runtimes *runtimes)
{
	static const struct work_pool_ops ops = {
		.thread_name = "ehprof-load",
		.max_threads = WORK_POOL_MAX_THREADS,
		.due_ns = due_ns,
		.has_room = has_room,
		.run = run,
	};

	loader->cache = cache;
	loader->started_ns = clock_monotonic_ns();
	loader->context = (struct job_context){ &loader->pool, opts, runtimes };
	work_pool_init(&loader->pool, &ops, cache->lock);
}

bool dso_loader_close(struct dso_loader *loader)
{
	if (!work_pool_close(&loader->pool, STOP_PATIENCE_NS))
		return false;
	map_for_each(slot, &loader->cache->by_id)
		dso_jobs_free(((struct dso *)slot->pointer)->jobs);
	return true;
}

/* Every job begins by reading the headers. */
void dso_loader_want_headers(struct dso_loader *loader, struct dso *dso)
{
	dso_jobs_ask(
		&dso_jobs_get(&loader->context, loader->cache, dso)->tables,
		loader->cache->now_ns);
}

void dso_loader_want_address(struct dso_loader *loader, struct dso *dso,
			     uint64_t frame)
{
	dso_loader_want_headers(loader, dso);
	vec_push(&dso->jobs->tables.offsets, EHPROF_FRAME_OFFSET(frame));
}

void dso_loader_want_table(struct dso_loader *loader, uint64_t frame,
			   uint64_t missed_ns)
{
	struct dso *dso = dso_cache_get(loader->cache, EHPROF_FRAME_ID(frame));
	struct cached_table *kept =
		dso_cache_find_table(dso, EHPROF_FRAME_OFFSET(frame));

	/* The pause is for a backend that has no room for the table. */
	if (dso->failed ||
	    (kept && missed_ns < kept->uploaded_ns + UPLOAD_PAUSE_NS))
		return;
	if (kept)
		kept->is_evicted = true;
	vec_push(&dso_jobs_get(&loader->context, loader->cache, dso)->wanted,
		 EHPROF_FRAME_OFFSET(frame));
	dso_loader_want_headers(loader, dso);
}

void dso_loader_wait(struct dso_loader *loader, uint64_t most_ns)
{
	uint64_t now_ns = clock_monotonic_ns();

	loader->hurried_until_ns = now_ns + HURRY_NS;
	if (work_pool_next_due_ns(&loader->pool) <= now_ns)
		work_pool_wake(&loader->pool);
	condition_wait_until(&loader->pool.has_progress, loader->cache->lock,
			     now_ns + most_ns);
}

bool dso_loader_is_pending(const struct dso *dso)
{
	return !dso->failed && dso->jobs &&
	       (dso->jobs->tables.asked_ns || dso->jobs->tables.working_ns);
}

static bool is_working(const struct work *work, uint64_t now_ns)
{
	const struct job *job = job_of(work);

	return job->working_ns &&
	       (clock_read_ns(job->clock) - job->clock_at_start_ns) *
			       WORKING_SHARE >
		       now_ns - work->changed_ns;
}

static bool is_stuck(const struct work *work, uint64_t now_ns)
{
	const struct dso_reader *reader = &job_of(work)->reader;
	const struct recorder_limits *limits = reader->cache->limits;
	uint64_t patience_ns =
		NS_PER_SECOND *
		(reader->opening ? limits->open_seconds : limits->read_seconds);

	return now_ns > work->changed_ns + patience_ns &&
	       (now_ns > work->changed_ns + WORKING_PATIENCE * patience_ns ||
		!is_working(work, now_ns));
}

bool dso_loader_is_working(const struct dso_loader *loader)
{
	uint64_t now_ns = clock_monotonic_ns();

	vec_for_each(work, &loader->pool.running)
		if (is_awaited(*work) && is_working(*work, now_ns))
			return true;
	return false;
}

static bool is_behind_stuck(const struct work_pool *pool,
			    const struct work *work, uint64_t now_ns)
{
	unsigned int user_room = MAX_PER_USER;

	vec_for_each(other, &pool->running)
		if (is_stuck(*other, now_ns) &&
		    (dso_of(*other)->device == dso_of(work)->device ||
		     (share_a_user(*other, work) && !--user_room)))
			return true;
	return false;
}

bool dso_loader_is_behind(const struct dso_loader *loader, uint64_t since_ns)
{
	const struct work_pool *pool = &loader->pool;
	uint64_t now_ns = clock_monotonic_ns();
	size_t stuck = 0;

	vec_for_each(work, &pool->running) {
		uint64_t working_ns = job_of(*work)->working_ns;

		if (is_stuck(*work, now_ns))
			stuck++;
		else if (working_ns && working_ns <= since_ns)
			return true;
	}
	if (stuck == pool->nr_threads)
		return false;
	vec_for_each(work, &pool->queue)
		if (job_of(*work)->asked_ns &&
		    job_of(*work)->asked_ns <= since_ns &&
		    !is_behind_stuck(pool, *work, now_ns))
			return true;
	return false;
}

/* Returns true if neither job has anything left to do or to free. */
static bool tidy_jobs(struct dso_loader *loader, struct dso *dso,
		      uint64_t copies_ns)
{
	/* A waiting stack copy may have frames here, and the file may be deleted. */
	bool needed = !dso->released && dso->used_ns >= copies_ns, done = true;

	dso->pending_ns = UINT64_MAX;
	for (int i = 0; dso->jobs && i < 2; i++) {
		struct job *job = i ? &dso->jobs->names : &dso->jobs->tables;

		/* A job that is run with no work closes its file. */
		if (!job->work.running && !needed &&
		    (job->reader.has_file ||
		     (job->has_state && dso->released)) &&
		    loader->cache->now_ns > job->work.changed_ns + FILE_IDLE_NS)
			work_pool_queue(&loader->pool, &job->work);
		done &= !job->work.queued && !job->work.running &&
			!job->has_state;
		dso->pending_ns =
			MIN(dso->pending_ns, job->asked_ns ?: UINT64_MAX);
		dso->pending_ns =
			MIN(dso->pending_ns, job->working_ns ?: UINT64_MAX);
	}
	return done;
}

bool dso_loader_sweep(struct dso_loader *loader, uint64_t horizon_ns,
		      uint64_t copies_ns)
{
	struct dso_cache *cache = loader->cache;
	size_t budget =
		cache->limits->table_bytes * (copies_ns == UINT64_MAX ? 1 : 4);
	AUTO_VEC VEC(struct dso *) gone = { 0 };

	/* Nothing else tells a job that the one whose turn it was has got stuck. */
	if (cache->limits->spares_memory &&
	    work_pool_next_due_ns(&loader->pool) <= cache->now_ns)
		work_pool_wake(&loader->pool);
	dso_cache_release_unused(cache, horizon_ns);
	map_for_each(slot, &cache->by_id) {
		struct dso *dso = slot->pointer;
		bool finished = tidy_jobs(loader, dso, copies_ns) &&
				dso->released;

		if (finished || cache->table_bytes > budget)
			dso_cache_drop_tables(cache, dso);
		if (finished && dso->used_ns < horizon_ns)
			vec_push(&gone, dso);
	}
	name_expiry_run(cache, horizon_ns);
	dso_cache_prune_addresses(cache, horizon_ns);
	vec_for_each(dso, &gone) {
		runtimes_forget_dso(loader->context.runtimes, (*dso)->id);
		dso_jobs_free((*dso)->jobs);
		dso_cache_remove(cache, *dso);
	}
	return gone.count;
}
