// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The timer's samples give the time that a thread runs. Rounds cannot: the reader
 * takes a CPU for each, and tends to get one just when a thread has let go of it.
 *
 * The rest of a thread's time is unassigned until a round finds the thread off its
 * CPU, and then goes to that stack. So a thread's total is the time that has passed,
 * however few the rounds are.
 */
#include "recorder/threads/thread_times.h"

#include "backend/thread_state.h"
#include "profile/sample_times.h"
#include "util/clock.h"

/* A long sleep is counted in parts, so that it is in each range of time. */
#define PART_NS PROFILE_WAIT_PART_NS
/* Up to so many periods may just be the timer's own unevenness. */
#define NOISE_PERIODS 2
/* Up to so many go to a thread's last stack, if there will be no next one. */
#define LEFTOVER_PERIODS 8

/* The time for which a thread has had one stack. */
struct stretch {
	struct held_stack *stack;
	enum thread_state state;
	uint64_t since_ns, until_ns;
	uint64_t uncounted_ns;
	uint64_t reread_ns; /* when the stack was last read again, or 0 */
};

struct timed_thread {
	struct ehprof_sample ids;
	uint64_t round; /* the last that saw it, or 0 */
	uint32_t sleeps;
	bool was_waiting;
	/* Each since time was last assigned: whether it slept, and the time awake. */
	bool has_slept;
	int64_t unassigned_ns, awake_ns;
	uint64_t ticked_ns; /* the timer's weight since the last round */
	struct stretch last; /* its stack is NULL if there is none */
	uint64_t missing_address;
};

static struct timed_thread *get_thread(struct thread_times *self, uint32_t tid)
{
	struct timed_thread *thread = map_get(&self->threads, tid);

	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		map_put(&self->threads, tid, thread);
	}
	return thread;
}

/* Takes the whole periods that are nearest to @ns from the unassigned time. */
static uint64_t take_time(const struct thread_times *self,
			  struct timed_thread *thread, int64_t ns)
{
	uint64_t period = self->period_ns;
	uint64_t taken =
		ns > 0 ? ((uint64_t)ns + period / 2) / period * period : 0;

	thread->unassigned_ns -= (int64_t)taken;
	return taken;
}

static uint64_t take_all_time(const struct thread_times *self,
			      struct timed_thread *thread)
{
	thread->awake_ns = 0;
	thread->has_slept = false;
	return take_time(self, thread, thread->unassigned_ns);
}

/* Returns false if the stack is not unwound yet. */
static bool count_stretch(struct thread_times *self, struct stretch *stretch)
{
	struct ehprof_sample *sample;

	if (!stretch->uncounted_ns)
		return true;
	sample = stretch->stack->sample;
	if (!sample)
		return false;
	sample->weight = stretch->uncounted_ns;
	sample->time_ns = stretch->until_ns;
	sample->wait_ns = thread_state_is_waiting(stretch->state) ?
				  MAX(stretch->until_ns - stretch->since_ns,
				      sample->weight) :
				  0;
	sample_set_state(sample, stretch->state);
	stretch->uncounted_ns = 0;
	self->count(self, sample);
	return true;
}

static void end_stretch(struct thread_times *self, struct stretch *stretch)
{
	if (count_stretch(self, stretch))
		thread_stacks_release(self->stacks, stretch->stack);
	else
		vec_push(&self->ended, xmemdup(stretch, sizeof(*stretch)));
	*stretch = (struct stretch){ NULL };
}

static void extend_stretch(struct thread_times *self,
			   struct timed_thread *thread)
{
	thread->last.uncounted_ns += take_all_time(self, thread);
	thread->last.until_ns = self->round_ns;
}

void thread_times_note_tick(struct thread_times *self,
			    const struct ehprof_sample *sample)
{
	if (sample->tid)
		get_thread(self, sample->tid)->ticked_ns += sample->weight;
}

/* A thread that never leaves its CPU can still lose time, as to a hypervisor. */
void thread_times_count_tick(struct thread_times *self,
			     const struct ehprof_sample *sample)
{
	struct timed_thread *thread = map_get(&self->threads, sample->tid);
	AUTO_FREE struct ehprof_sample *copy = NULL;
	int64_t lost_ns;

	self->count(self, sample);
	if (!thread)
		return;
	lost_ns = MIN(thread->awake_ns, thread->unassigned_ns) -
		  (int64_t)thread->ticked_ns;
	if (lost_ns < NOISE_PERIODS * (int64_t)self->period_ns)
		return;
	copy = xmemdup(sample, sample_bytes(sample));
	copy->weight = take_time(self, thread, lost_ns);
	thread->awake_ns -= (int64_t)copy->weight;
	sample_set_state(copy, THREAD_RUNNABLE);
	self->count(self, copy);
}

void thread_times_begin_round(struct thread_times *self, uint64_t now_ns,
			      uint64_t gap_ns)
{
	self->round++;
	self->round_ns = now_ns;
	self->gap_ns = gap_ns;
}

static void add_gap(struct thread_times *self, struct timed_thread *thread,
		    bool has_slept)
{
	int64_t ns = (int64_t)(self->gap_ns - thread->ticked_ns);

	thread->ticked_ns = 0;
	thread->unassigned_ns += ns;
	thread->has_slept |= has_slept;
	if (!has_slept)
		thread->awake_ns += ns;
}

/* A first stack can lack an interpreter's frames, or be too deep for its copy. */
static bool should_reread(struct thread_times *self,
			  struct timed_thread *thread)
{
	const struct held_stack *stack = thread->last.stack;
	bool was_busy;

	if (!stack || !stack->sample)
		return false;
	thread->missing_address = stack->missing_address ?:
					  thread->missing_address;
	was_busy = stack->sample->stop_reason == EHPROF_STOP_LOCK_BUSY ||
		   (stack->sample->stop_reason == EHPROF_STOP_UNREADABLE &&
		    !stack->sample->nr_user);
	if (was_busy)
		return self->round_ns - thread->last.reread_ns >= PART_NS;
	return !thread->last.reread_ns &&
	       thread_stacks_could_improve(self->stacks, stack->sample);
}

bool thread_times_look(struct thread_times *self,
		       const struct ehprof_thread *now, bool displaced,
		       struct stack_request *request)
{
	enum thread_state state = thread_state_of(now);
	bool is_waiting = thread_state_is_waiting(state), is_current, rereads;
	struct timed_thread *thread;

	if (state == THREAD_ZOMBIE)
		return false;
	thread = get_thread(self, now->sample.tid);
	add_gap(self, thread,
		is_waiting || thread->was_waiting ||
			(thread->round && thread->sleeps != now->sleeps));
	thread->ids = now->sample;
	thread->round = self->round;
	thread->sleeps = now->sleeps;
	thread->was_waiting = is_waiting;

	is_current = held_stack_is_current(thread->last.stack, now);
	rereads = should_reread(self, thread);
	if (is_current && state != thread->last.state &&
	    count_stretch(self, &thread->last))
		thread->last.state = state;
	if (is_current)
		extend_stretch(self, thread);
	if (is_current ? !rereads : state == THREAD_RUNNING || displaced)
		return false;
	/* A thread that was only passed over for a moment has nothing to assign. */
	if (!is_current && !is_waiting &&
	    2 * thread->unassigned_ns < (int64_t)self->period_ns)
		return false;
	if (rereads && is_current)
		thread->last.reread_ns = self->round_ns;
	*request = (struct stack_request){ now->sample.tid,
					   thread->missing_address, thread };
	return true;
}

void thread_times_adopt(struct thread_times *self,
			const struct stack_request *request)
{
	struct timed_thread *thread = request->owner;
	struct held_stack *stack = request->stack, *old = thread->last.stack;

	if (!stack)
		return;
	if (old && old->switches == stack->switches &&
	    old->exec_id == stack->exec_id) {
		thread_stacks_release(self->stacks, old);
		thread->last.stack = stack;
		return;
	}
	end_stretch(self, &thread->last);
	thread->last = (struct stretch){ stack, stack->state,
					 self->round_ns - self->gap_ns };
	extend_stretch(self, thread);
}

/* Assigns the time of a thread that no round has caught off its CPU since. */
static void settle(struct thread_times *self, struct timed_thread *thread)
{
	int64_t period = (int64_t)self->period_ns;
	struct ehprof_sample bare = thread->ids;

	if (thread->unassigned_ns <= LEFTOVER_PERIODS * period &&
	    thread->last.stack &&
	    thread->has_slept == thread_state_is_waiting(thread->last.state)) {
		thread->last.uncounted_ns += take_all_time(self, thread);
		return;
	}
	if (thread->unassigned_ns <= NOISE_PERIODS * period)
		return;
	sample_set_state(&bare,
			 thread->has_slept ? THREAD_SLEEPING : THREAD_RUNNABLE);
	bare.weight = take_all_time(self, thread);
	bare.time_ns = self->round_ns;
	bare.stop_reason = EHPROF_STOP_THREAD_RAN;
	self->count(self, &bare);
}

static void count_ended(struct thread_times *self)
{
	size_t kept = 0;

	vec_for_each(each, &self->ended) {
		if (!count_stretch(self, *each)) {
			self->ended.items[kept++] = *each;
			continue;
		}
		thread_stacks_release(self->stacks, (*each)->stack);
		free(*each);
	}
	self->ended.count = kept;
}

void thread_times_end_round(struct thread_times *self, bool just_went)
{
	AUTO_VEC VEC(uint32_t) gone = { 0 };

	map_for_each(slot, &self->threads) {
		struct timed_thread *thread = slot->pointer;

		if (thread->round == self->round) {
			if (thread->last.uncounted_ns >= PART_NS &&
			    !self->keeps_waits_whole)
				count_stretch(self, &thread->last);
			if (thread->unassigned_ns > 2 * (int64_t)PART_NS)
				settle(self, thread);
			continue;
		}
		if (just_went && thread->was_waiting && thread->last.stack) {
			add_gap(self, thread, true);
			extend_stretch(self, thread);
		}
		settle(self, thread);
		end_stretch(self, &thread->last);
		vec_push(&gone, (uint32_t)slot->key);
		free(thread);
	}
	vec_for_each(tid, &gone)
		map_remove(&self->threads, *tid);
	count_ended(self);
}

void thread_times_flush(struct thread_times *self)
{
	map_for_each(slot, &self->threads) {
		struct timed_thread *thread = slot->pointer;

		settle(self, thread);
		count_stretch(self, &thread->last);
	}
	count_ended(self);
}

void thread_times_free(struct thread_times *self)
{
	map_for_each(slot, &self->threads) {
		struct timed_thread *thread = slot->pointer;

		thread_stacks_release(self->stacks, thread->last.stack);
		free(thread);
	}
	vec_for_each(each, &self->ended) {
		thread_stacks_release(self->stacks, (*each)->stack);
		free(*each);
	}
	map_free(&self->threads);
	vec_free(&self->ended);
}
