// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks at every target thread in rounds, on a thread of its own. */
#include "recorder/threads/wall_clock.h"

#include "backend/thread_state.h"
#include "recorder/threads/thread_list.h"
#include "recorder/threads/thread_times.h"
#include "runtimes/procfs.h"
#include "util/clock.h"

/* A task can become a target with no new pid, and a container can fake the last one. */
#define RELIST_NS (250 * NS_PER_MS)
/* For the switch to this thread, before it could read the clock. */
#define SWITCH_NS 200000

struct wall_clock {
	struct interval_sampler sampler;
	struct interval *interval;
	pid_t pid;
	pthread_t thread;
	bool has_thread;
	/* Under the recorder's lock. */
	struct thread_times times;
	uint64_t sampled_ns; /* the recorder's, at the last round */
	bool closing;

	/* Guards the rest for a round, and is taken before all other locks. */
	pthread_mutex_t round_lock;
	thread_list threads;
	uint64_t listed_ns;
	uint32_t last_pid; /* that the kernel had given out by then */
	VEC(struct stack_request) requests;
	uint64_t helper_cpu_ns;
};

static struct wall_clock *self_of(struct interval_sampler *sampler)
{
	return container_of(sampler, struct wall_clock, sampler);
}

static void count(struct thread_times *times,
		  const struct ehprof_sample *sample)
{
	struct interval *interval =
		container_of(times, struct wall_clock, times)->interval;

	if (interval->opts.event->polls == POLL_ALL ||
	    (thread_state_is_waiting(sample_state(sample)) &&
	     sample->wait_ns >= interval->rec->opts.min_wait_ns))
		recorder_count(interval, sample);
}

static bool is_wanted(const struct wall_clock *self,
		      const struct ehprof_sample *sample)
{
	return !self->interval->opts.pid ||
	       sample->pid == (uint32_t)self->interval->opts.pid;
}

static void note_tick(struct interval_sampler *sampler,
		      const struct ehprof_sample *sample)
{
	if (is_wanted(self_of(sampler), sample))
		thread_times_note_tick(&self_of(sampler)->times, sample);
}

static void count_tick(struct interval_sampler *sampler,
		       const struct ehprof_sample *sample)
{
	if (is_wanted(self_of(sampler), sample))
		thread_times_count_tick(&self_of(sampler)->times, sample);
}

static void list_threads(struct wall_clock *self, uint64_t now_ns)
{
	uint32_t last_pid = procfs_last_pid();

	if (last_pid && last_pid == self->last_pid &&
	    now_ns - self->listed_ns < RELIST_NS)
		return;
	self->last_pid = last_pid;
	self->listed_ns = now_ns;
	thread_list_read(self->interval->rec->backend, self->pid,
			 &self->threads);
}

/* A thread whose stack is not read now keeps its time for a later round. */
static void read_stacks(struct wall_clock *self,
			const struct ehprof_sample *any)
{
	struct recorder *rec = self->interval->rec;
	struct stack_request *next = self->requests.items;
	size_t left = self->requests.count;
	LOCKED(&rec->lock);

	while (left && !self->closing &&
	       !thread_stacks_are_behind(&rec->stacks)) {
		size_t done;

		{
			UNLOCKED(&rec->lock);

			done = thread_stacks_read(&rec->stacks, any, next, left,
						  &self->helper_cpu_ns);
		}
		for (left -= done; done; done--)
			thread_times_adopt(&self->times, next++);
	}
}

static void look_at_process(struct wall_clock *self,
			    const struct thread_id *ids, size_t count)
{
	struct recorder *rec = self->interval->rec;
	struct ehprof_sample any = { .pid = 0 };

	self->requests.count = 0;
	for (; count; count--, ids++) {
		struct stack_request request;
		struct ehprof_thread thread;
		bool displaced;

		if (!thread_look(rec->backend, ids->tid, &thread) ||
		    thread.sample.pid != ids->pid)
			continue;
		displaced =
			thread_state_of(&thread) == THREAD_RUNNABLE &&
			thread.displaced_ns >= 0 &&
			self->times.round_ns + (uint64_t)thread.displaced_ns <
				clock_monotonic_ns() + SWITCH_NS;
		LOCKED(&rec->lock);

		if (thread_times_look(&self->times, &thread, displaced,
				      &request)) {
			vec_push(&self->requests, request);
			any = thread.sample;
		}
	}
	if (self->requests.count)
		read_stacks(self, &any);
}

/* Returns false if no time has been sampled since the last round. */
static bool begin_round(struct wall_clock *self, bool *has_stopped)
{
	struct recorder *rec = self->interval->rec;
	uint64_t sampled_ns;
	LOCKED(&rec->lock);

	recorder_drain(rec);
	sampled_ns = recorder_sampled_ns(rec);
	*has_stopped = !rec->sampling;
	if (sampled_ns <= self->sampled_ns)
		return false;
	thread_times_begin_round(&self->times, rec->now_ns,
				 sampled_ns - self->sampled_ns);
	self->sampled_ns = sampled_ns;
	return true;
}

static void end_round(struct wall_clock *self, bool has_stopped)
{
	LOCKED(&self->interval->rec->lock);

	thread_times_end_round(&self->times, has_stopped);
}

/* Returns the CPU time that it took. */
static uint64_t run_round(struct wall_clock *self)
{
	uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	bool has_stopped;
	LOCKED(&self->round_lock);

	if (!begin_round(self, &has_stopped))
		return 0;
	self->helper_cpu_ns = 0;
	list_threads(self, self->times.round_ns);
	for (size_t at = 0, count; at < self->threads.count; at += count) {
		count = thread_list_run(&self->threads, at);
		look_at_process(self, self->threads.items + at, count);
	}
	end_round(self, has_stopped);
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns +
	       self->helper_cpu_ns;
}

/* The gaps vary, or rounds could fall in step with a program or with the timer. */
static void *run_rounds(void *context)
{
	struct wall_clock *self = context;
	struct recorder *rec = self->interval->rec;
	uint64_t due_ns = 0;
	LOCKED(&rec->lock);

	while (!self->closing) {
		uint64_t start_ns = clock_monotonic_ns(), gap_ns;

		if (!rec->sampling && self->sampled_ns >= rec->sampled_ns) {
			condition_wait(&rec->changed, &rec->lock);
		} else if (rec->sampling && start_ns < due_ns) {
			condition_wait_until(&rec->changed, &rec->lock, due_ns);
		} else {
			UNLOCKED(&rec->lock);

			gap_ns = run_round(self) * 100 /
				 rec->opts.max_overhead_percent;
			gap_ns = MAX(gap_ns, self->times.period_ns);
			due_ns = start_ns + gap_ns / 2 +
				 hash_mix(start_ns, 0) % gap_ns;
		}
	}
	return NULL;
}

static void catch_up(struct interval_sampler *sampler)
{
	run_round(self_of(sampler));
}

static void flush(struct interval_sampler *sampler)
{
	thread_times_flush(&self_of(sampler)->times);
}

static void close_sampler(struct interval_sampler *sampler)
{
	struct wall_clock *self = self_of(sampler);
	struct recorder *rec = self->interval->rec;

	self->closing = true;
	condition_broadcast(&rec->changed);
	if (self->has_thread) {
		UNLOCKED(&rec->lock);

		pthread_join(self->thread, NULL);
	}
	thread_times_free(&self->times);
	vec_free(&self->threads);
	vec_free(&self->requests);
	free(self);
}

struct interval_sampler *wall_clock_new(struct interval *interval)
{
	struct wall_clock *self = xcalloc(1, sizeof(*self));
	struct recorder *rec = interval->rec;
	struct error *err;

	self->sampler = (struct interval_sampler){ count_tick, note_tick,
						   catch_up, flush,
						   close_sampler };
	self->interval = interval;
	self->pid = interval->opts.pid ?: recorder_only_pid(rec);
	self->times = (struct thread_times){
		&rec->stacks, NS_PER_SECOND / rec->opts.rate_hz, count,
		interval->opts.event->polls == POLL_WAITS
	};
	self->sampled_ns = recorder_sampled_ns(rec);
	pthread_mutex_init(&self->round_lock, NULL);
	/* Without the thread, each profile still ends with a round. */
	err = thread_start(&self->thread, "ehprof-wall", run_rounds, self);
	self->has_thread = !err;
	error_free(err);
	return &self->sampler;
}
