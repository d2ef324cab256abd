// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads each thread once, and takes those that are on a CPU from the timer. */
#include "recorder/threads/thread_dump.h"

#include <errno.h>
#include <unistd.h>

#include "backend/thread_state.h"
#include "recorder/recorder_state.h"
#include "recorder/threads/thread_list.h"
#include "util/clock.h"

#define PAUSE_US 5000
/* For a thread that keeps running: a second, and a few periods of the timer. */
#define PATIENCE_NS NS_PER_SECOND
#define PATIENCE_PERIODS 3
#define MAX_REREADS 2
#define MAX_TICKS_PASSED 12
/* The backend forgets old binaries for new ones, so they are named in turns. */
#define DSOS_AT_ONCE 128

struct dumped {
	struct ehprof_thread thread; /* as it was last seen */
	struct held_stack *stack; /* or NULL */
	/* A stack from this time on is wanted, unless it is 0. */
	uint64_t wanted_ns;
	unsigned int rereads, ticks_passed;
};

/* The recorder's lock guards the threads, which the drain thread fills in too. */
struct dumper {
	struct interval_sampler sampler;
	struct recorder *rec;
	thread_list ids;
	struct dumped *threads; /* one for each of @ids */
	struct map by_tid;
	size_t nr_dsos_named;
};

static void set_stack(struct dumper *self, struct dumped *dumped,
		      struct held_stack *stack)
{
	thread_stacks_release(&self->rec->stacks, dumped->stack);
	dumped->stack = stack;
	dumped->wanted_ns = 0;
}

static void take_tick(struct interval_sampler *sampler,
		      const struct ehprof_sample *sample)
{
	struct dumper *self = container_of(sampler, struct dumper, sampler);
	struct dumped *dumped = map_get(&self->by_tid, sample->tid);
	struct held_stack *stack;

	if (!dumped || !dumped->wanted_ns ||
	    sample->time_ns < dumped->wanted_ns ||
	    self->rec->opts.event->weight_per_second != NS_PER_SECOND)
		return;
	/* Linux 3.10 hides the registers from a nested interrupt, but not from the next. */
	if (sample->stop_reason == EHPROF_STOP_NO_REGISTER &&
	    dumped->ticks_passed++ < MAX_TICKS_PASSED)
		return;
	stack = xcalloc(1, sizeof(*stack));
	stack->sample = xmemdup(sample, sample_bytes(sample));
	set_stack(self, dumped, stack);
}

static void wait_for_stacks(struct dumper *self, bool and_names)
{
	struct recorder *rec = self->rec;

	recorder_finish_copies(rec);
	if (!and_names)
		return;
	recorder_wait_for_names(rec);
	self->nr_dsos_named = rec->dsos.by_id.count;
}

static void read_stacks(struct dumper *self, struct stack_request *requests,
			size_t count)
{
	const struct dumped *first = requests->owner;
	struct recorder *rec = self->rec;
	uint64_t cpu_ns = 0;

	while (count) {
		size_t done = thread_stacks_read(&rec->stacks,
						 &first->thread.sample,
						 requests, count, &cpu_ns);
		bool has_many_dsos;
		LOCKED(&rec->lock);

		for (count -= done; done; done--, requests++)
			if (requests->stack)
				set_stack(self, requests->owner,
					  requests->stack);
		recorder_drain(rec);
		has_many_dsos = rec->dsos.by_id.count >
				self->nr_dsos_named + DSOS_AT_ONCE;
		if (has_many_dsos || thread_stacks_are_behind(&rec->stacks))
			wait_for_stacks(self, has_many_dsos);
	}
}

static void read_process(struct dumper *self, size_t first, size_t count)
{
	AUTO_VEC VEC(struct stack_request) requests = { 0 };

	for (size_t i = first; i < first + count; i++) {
		const struct thread_id *id = &self->ids.items[i];
		struct dumped *dumped = &self->threads[i];
		struct ehprof_thread now;
		LOCKED(&self->rec->lock);

		if (!dumped->wanted_ns)
			continue;
		if (!thread_look(self->rec->backend, id->tid, &now) ||
		    now.sample.pid != id->pid) {
			dumped->wanted_ns = 0;
			dumped->thread.sample.tid = 0;
			continue;
		}
		dumped->thread = now;
		vec_push(&requests,
			 { id->tid,
			   dumped->stack ? dumped->stack->missing_address : 0,
			   dumped });
	}
	if (requests.count)
		read_stacks(self, requests.items, requests.count);
}

static bool is_any_unread(struct dumper *self)
{
	LOCKED(&self->rec->lock);

	for (size_t i = 0; i < self->ids.count; i++)
		if (self->threads[i].wanted_ns)
			return true;
	return false;
}

/* Waits until all is unwound, and asks again for what can be bettered. */
static void review_stacks(struct dumper *self)
{
	struct recorder *rec = self->rec;
	LOCKED(&rec->lock);

	wait_for_stacks(self, false);
	for (size_t i = 0; i < self->ids.count; i++) {
		struct dumped *dumped = &self->threads[i];

		if (dumped->wanted_ns || !dumped->stack ||
		    dumped->rereads == MAX_REREADS ||
		    (dumped->stack->sample &&
		     !thread_stacks_could_improve(&rec->stacks,
						  dumped->stack->sample)))
			continue;
		dumped->rereads++;
		dumped->wanted_ns = clock_monotonic_ns();
	}
}

static struct error *read_all(struct dumper *self, bool starts_timer)
{
	uint64_t left_ns = PATIENCE_NS + PATIENCE_PERIODS * NS_PER_SECOND /
						 self->rec->opts.rate_hz;

	for (;; left_ns -= PAUSE_US * 1000) {
		for (size_t at = 0, count; at < self->ids.count; at += count) {
			count = thread_list_run(&self->ids, at);
			read_process(self, at, count);
		}
		if (starts_timer && is_any_unread(self))
			TRY(recorder_start(self->rec));
		review_stacks(self);
		if (left_ns < PAUSE_US * 1000 || !is_any_unread(self))
			return NULL;
		usleep(PAUSE_US);
	}
}

static void count_threads(struct dumper *self, struct interval *interval)
{
	LOCKED(&self->rec->lock);

	for (size_t i = 0; i < self->ids.count; i++) {
		struct dumped *dumped = &self->threads[i];
		struct ehprof_sample bare = dumped->thread.sample;
		struct ehprof_sample *sample =
			dumped->stack ? dumped->stack->sample : NULL;

		dumped->wanted_ns = 0;
		if (!sample && !bare.tid)
			continue;
		if (!sample) {
			sample = &bare;
			bare.time_ns = self->rec->now_ns;
			bare.stop_reason = EHPROF_STOP_THREAD_RAN;
			sample_set_state(&bare,
					 thread_state_of(&dumped->thread));
		}
		sample->weight = 1;
		recorder_count(interval, sample);
	}
}

/* Reads the thread anew. Returns whether it has been in that very wait all along. */
static bool still_waits(struct dumper *self, const struct dumped *dumped)
{
	struct stack_request request = { dumped->stack->sample->tid };
	const struct held_stack *before = dumped->stack, *now;
	uint64_t cpu_ns = 0;
	bool is_same;

	thread_stacks_read(&self->rec->stacks, before->sample, &request, 1,
			   &cpu_ns);
	LOCKED(&self->rec->lock);

	now = request.stack;
	is_same = now && now->switches == before->switches &&
		  now->mutex.address == before->mutex.address &&
		  now->mutex.holder == before->mutex.holder;
	thread_stacks_release(&self->rec->stacks, request.stack);
	return is_same;
}

static bool still_sleeps(struct dumper *self, const struct dumped *dumped)
{
	struct ehprof_thread now;

	return thread_look(self->rec->backend, dumped->stack->sample->tid,
			   &now) &&
	       held_stack_is_current(dumped->stack, &now) &&
	       thread_state_of(&now) == THREAD_SLEEPING;
}

/*
 * The threads were read one after another, so their waits need not have been at one
 * time. Here all mutexes are read again, while all of the threads stay asleep.
 */
static bool confirm_cycle(void *context, const uint32_t *tids, size_t count)
{
	struct dumper *self = context;

	for (size_t i = 0; i < count; i++)
		if (!still_waits(self, map_get(&self->by_tid, tids[i])))
			return false;
	for (size_t i = 0; i < count; i++)
		if (!still_sleeps(self, map_get(&self->by_tid, tids[i])))
			return false;
	return true;
}

static void find_deadlocks(struct dumper *self, struct thread_dump *dump)
{
	vec_for_each(sample, &dump->profile->samples) {
		const struct profile_label *tid =
			profile_find_label(dump->profile, sample, LABEL_TID);
		const struct dumped *dumped =
			tid ? map_get(&self->by_tid, (uint64_t)tid->number) :
			      NULL;
		struct dump_thread thread = { .sample = sample };

		if (!dumped)
			continue;
		thread.pid = self->ids.items[dumped - self->threads].pid;
		thread.tid = (uint32_t)tid->number;
		thread.inner_tid = dumped->thread.inner_tid;
		if (dumped->stack && dumped->stack->sample)
			thread.mutex = dumped->stack->mutex;
		vec_push(&dump->threads, thread);
	}
	deadlocks_find(dump, confirm_cycle, self);
	thread_dump_add_comments(dump);
}

static struct error *dump_threads(struct dumper *self,
				  const struct dump_options *opts,
				  struct thread_dump *dump)
{
	struct interval_options labels = {
		.thread_labels = true,
		.label = opts->labels.label,
		.context = opts->labels.context,
		.event = event_type_threads(),
		.sampler = &self->sampler,
	};
	struct interval *interval = interval_open(self->rec, &labels);
	struct error *err = read_all(self, opts->starts_timer);

	if (!err) {
		count_threads(self, interval);
		dump->profile = interval_take(interval);
		find_deadlocks(self, dump);
	}
	interval_close(interval);
	return err;
}

static void dumper_free(struct dumper *self)
{
	LOCKED(&self->rec->lock);

	for (size_t i = 0; i < self->ids.count; i++)
		set_stack(self, &self->threads[i], NULL);
	free(self->threads);
	vec_free(&self->ids);
	map_free(&self->by_tid);
}

static struct error *no_threads(pid_t pid)
{
	struct error *err =
		pid ? error_new("no process has the pid %d: see 'ps ax'",
				(int)pid) :
		      error_new("the processes to dump have all gone");

	err->code = ESRCH;
	return err;
}

struct error *recorder_dump(struct recorder *rec,
			    const struct dump_options *opts,
			    struct thread_dump **out)
{
	CLEANUP(dumper_free)
	struct dumper self = { { .count = take_tick }, rec };
	CLEANUP(thread_dump_free_at)
	struct thread_dump *dump = xcalloc(1, sizeof(*dump));
	pid_t pid = opts->pid ?: recorder_only_pid(rec);
	uint64_t start_ns = clock_monotonic_ns();

	if (!rec->backend->ops->thread)
		return error_new("thread dumps need the module");
	TRY(recorder_start_draining(rec));
	thread_list_read(rec->backend, pid, &self.ids);
	self.threads = xcalloc(self.ids.count + 1, sizeof(*self.threads));
	for (size_t i = 0; i < self.ids.count; i++) {
		self.threads[i].wanted_ns = start_ns;
		map_put(&self.by_tid, self.ids.items[i].tid, &self.threads[i]);
	}
	TRY(dump_threads(&self, opts, dump));
	if (!dump->threads.count)
		return no_threads(pid);
	*out = TAKE(dump);
	return NULL;
}

void thread_dump_free(struct thread_dump *dump)
{
	if (!dump)
		return;
	profile_free(dump->profile);
	vec_free(&dump->threads);
	vec_free(&dump->cycles);
	free(dump);
}
