// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The threads that read objects. Any user can mount a file system that never
 * answers, so a device or a user gets only a few, and nobody waits for ever.
 */
#include "recorder/recorder_internal.h"

#define STOP_PATIENCE_NS (200 * NS_PER_MS)
#define MAX_PER_USER (MAX_LOADERS / 2)

/* Root has no limit. */
static bool share_a_user(const struct job *one, const struct job *other)
{
	return one->known->user.uid &&
	       one->known->user.uid == other->known->user.uid;
}

static bool has_room(const struct recorder *rec, const struct job *job)
{
	unsigned int room = job->kind == JOB_TABLES ? 2 : 1;
	unsigned int user_room = MAX_PER_USER;

	vec_for_each(other, &rec->running) {
		if ((*other)->kind == job->kind &&
		    (*other)->known->device == job->known->device && !--room)
			return false;
		if (share_a_user(*other, job) && !--user_room)
			return false;
	}
	return true;
}

/* The first job that can start, with those that spills wait for in front. */
static struct job **next_job(const struct recorder *rec)
{
	struct job **first = NULL;

	vec_for_each(each, &rec->queue) {
		struct job *job = *each;
		bool urgent = job->kind == JOB_TABLES &&
			      job->known->wanted.count;

		if (job->running || (first && !urgent) || !has_room(rec, job))
			continue;
		if (urgent)
			return each;
		first = each;
	}
	return first;
}

static void call_loader(struct recorder *rec);

static void run(struct recorder *rec, struct job **place)
{
	struct job *job = *place;

	rec->queue.count--;
	memmove(place, place + 1,
		(size_t)(rec->queue.items + rec->queue.count - place) *
			vec_item_size(&rec->queue));
	job->queued = false;
	job->running = true;
	job->changed_ns = clock_monotonic_ns();
	vec_push(&rec->running, job);
	if (next_job(rec))
		call_loader(rec);

	job_run(rec, job);

	vec_for_each(each, &rec->running)
		if (*each == job)
			*each = rec->running.items[--rec->running.count];
	job->running = false;
	job->changed_ns = clock_monotonic_ns();
	pthread_cond_broadcast(&rec->has_progress);
}

static void *load(void *context)
{
	struct recorder *rec = context;
	LOCKED(&rec->lock);

	while (!rec->closing) {
		struct job **place = next_job(rec);

		if (!place) {
			pthread_cond_wait(&rec->has_work, &rec->lock);
			continue;
		}
		rec->idle_loaders--;
		run(rec, place);
		rec->idle_loaders++;
	}
	rec->idle_loaders--;
	pthread_cond_broadcast(&rec->has_progress);
	return NULL;
}

static void call_loader(struct recorder *rec)
{
	struct error *err;

	if (rec->idle_loaders) {
		pthread_cond_signal(&rec->has_work);
	} else if (rec->nr_loaders < MAX_LOADERS && !rec->closing) {
		/* Without it, the work waits for the next try. */
		err = thread_start(&rec->loaders[rec->nr_loaders],
				   "ehprof-load", load, rec);
		rec->nr_loaders += !err;
		rec->idle_loaders += !err;
		error_free(err);
	}
}

void loaders_queue(struct recorder *rec, struct job *job)
{
	if (job->queued)
		return;
	job->queued = true;
	vec_push(&rec->queue, job);
	if (!job->running && has_room(rec, job))
		call_loader(rec);
}

static bool is_stuck(const struct recorder *rec, const struct job *job,
		     uint64_t now_ns)
{
	uint64_t to_open = rec->limits.open_seconds;
	uint64_t to_read = rec->limits.read_seconds;

	return now_ns > job->changed_ns + (job->opening ? to_open : to_read) *
						  NS_PER_SECOND;
}

static bool is_behind_stuck(const struct recorder *rec, const struct job *job,
			    uint64_t now_ns)
{
	unsigned int user_room = MAX_PER_USER;

	vec_for_each(other, &rec->running)
		if (is_stuck(rec, *other, now_ns) &&
		    ((*other)->known->device == job->known->device ||
		     (share_a_user(*other, job) && !--user_room)))
			return true;
	return false;
}

bool loaders_are_behind(const struct recorder *rec, uint64_t since_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	size_t stuck = 0;

	vec_for_each(job, &rec->running) {
		if (is_stuck(rec, *job, now_ns))
			stuck++;
		else if ((*job)->working_ns && (*job)->working_ns <= since_ns)
			return true;
	}
	if (stuck == rec->nr_loaders)
		return false;
	vec_for_each(job, &rec->queue)
		if ((*job)->asked_ns && (*job)->asked_ns <= since_ns &&
		    !is_behind_stuck(rec, *job, now_ns))
			return true;
	return false;
}

bool loaders_stop(struct recorder *rec)
{
	uint64_t deadline_ns = clock_monotonic_ns() + STOP_PATIENCE_NS;

	pthread_cond_broadcast(&rec->has_work);
	while (rec->running.count || rec->idle_loaders)
		if (!condition_wait_until(&rec->has_progress, &rec->lock,
					  deadline_ns) &&
		    rec->running.count)
			return false;
	for (unsigned int i = 0; i < rec->nr_loaders; i++)
		pthread_join(rec->loaders[i], NULL);
	return true;
}
