// SPDX-License-Identifier: GPL-2.0-or-later
/* A thread for reads that may never return, and the list of those that have not. */
#include "recorder/threads/read_guard.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "runtimes/procfs.h"
#include "util/clock.h"

#define PATIENCE_NS (500 * NS_PER_MS)
/* Any user can make a read hang, and must not use up the threads of the others. */
#define MAX_STUCK 16
#define MAX_STUCK_PER_USER 2

struct guarded_thread {
	pthread_t id;
	/* Guards the rest. The thread holds it, but for its calls that may block. */
	pthread_mutex_t lock;
	struct condition changed;
	pid_t tid;
	guarded_fn *run;
	void (*discard)(void *job);
	void *job; /* NULL once it is done */
	pid_t pid;
	uid_t uid;
	uint64_t nr_calls, cpu_ns;
	bool left_behind, ending;
};

static void *serve(void *context)
{
	struct guarded_thread *self = context;
	LOCKED(&self->lock);

	self->tid = (pid_t)syscall(SYS_gettid);
	while (!self->ending && !self->left_behind) {
		uint64_t before_ns;

		if (!self->job) {
			condition_wait(&self->changed, &self->lock);
			continue;
		}
		before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		self->run(self, self->job);
		if (self->left_behind)
			self->discard(self->job);
		self->job = NULL;
		self->cpu_ns =
			clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
		condition_broadcast(&self->changed);
	}
	return NULL;
}

void read_guard_enter(struct guarded_thread *thread)
{
	thread->nr_calls++;
	pthread_mutex_unlock(&thread->lock);
}

bool read_guard_leave(struct guarded_thread *thread)
{
	pthread_mutex_lock(&thread->lock);
	return !thread->left_behind;
}

static struct guarded_thread *start(void)
{
	AUTO_FREE struct guarded_thread *thread = xcalloc(1, sizeof(*thread));
	struct error *err;

	pthread_mutex_init(&thread->lock, NULL);
	err = thread_start(&thread->id, "ehprof-stacks", serve, thread);
	error_free(err);
	return err ? NULL : TAKE(thread);
}

/* Frees @thread, unless it is still in its job. */
static bool end(struct guarded_thread *thread)
{
	{
		LOCKED(&thread->lock);

		if (thread->job)
			return false;
		thread->ending = true;
		condition_broadcast(&thread->changed);
	}
	pthread_join(thread->id, NULL);
	free(thread);
	return true;
}

static bool may_read(struct read_guard *guard, pid_t pid, uid_t uid)
{
	size_t kept = 0, of_user = 0;
	bool is_stuck = false;

	vec_for_each(each, &guard->stuck) {
		if (end(*each))
			continue;
		is_stuck |= (*each)->pid == pid;
		of_user += uid && (*each)->uid == uid;
		guard->stuck.items[kept++] = *each;
	}
	guard->stuck.count = kept;
	return !is_stuck && kept < MAX_STUCK && of_user < MAX_STUCK_PER_USER;
}

/* A thread that only lacks a CPU is waited for, however busy the machine is. */
static bool wait_for_job(struct guarded_thread *thread)
{
	while (thread->job) {
		uint64_t nr_calls = thread->nr_calls;
		uint64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;

		while (thread->job &&
		       condition_wait_until(&thread->changed, &thread->lock,
					    deadline_ns))
			;
		if (thread->job && thread->tid &&
		    thread->nr_calls == nr_calls && nr_calls &&
		    !procfs_is_runnable(thread->tid))
			return false;
	}
	return true;
}

bool read_guard_run(struct read_guard *guard, pid_t pid, uid_t uid,
		    guarded_fn *run, void (*discard)(void *job), void *job)
{
	struct guarded_thread *thread = NULL;

	if (may_read(guard, pid, uid))
		thread = guard->ready = guard->ready ?: start();
	if (!thread) {
		discard(job);
		return false;
	}
	LOCKED(&thread->lock);

	thread->run = run;
	thread->discard = discard;
	thread->job = job;
	thread->pid = pid;
	thread->uid = uid;
	thread->nr_calls = 0;
	condition_broadcast(&thread->changed);
	if (wait_for_job(thread)) {
		guard->cpu_ns += thread->cpu_ns;
		return true;
	}
	thread->left_behind = true;
	vec_push(&guard->stuck, TAKE(guard->ready));
	return false;
}

/* A thread that is still stuck keeps its memory. */
void read_guard_free(struct read_guard *guard)
{
	if (guard->ready)
		end(guard->ready);
	vec_for_each(thread, &guard->stuck)
		end(*thread);
	vec_free(&guard->stuck);
}
