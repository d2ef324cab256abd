// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Nothing stops the threads, so all that is read is checked afterwards. A thread's
 * registers and stack count only if it has not been on a CPU in the meantime. A
 * mapping counts only if the process had it both before and after the whole batch.
 */
#include "recorder/threads/stack_batch.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "backend/thread_state.h"
#include "recorder/threads/thread_list.h"
#include "runtimes/interp_reader.h"
#include "util/clock.h"

#define USUAL_COPY_BYTES (64U << 10)
#define MOST_COPY_BYTES (2U << 20)
#define RED_ZONE 128 /* the largest of any instruction set */
/* How far below an address that was missed the rest of its frame may lie. */
#define FRAME_SLACK 1024
#define TRIES 4

struct reader {
	struct stack_batch *batch;
	struct guarded_thread *guard;
	bool left_behind;
	/* These are of the program that the first thread to be read was in. */
	bool has_begun;
	uint32_t exec_id, isa;
	int memory_fd;
	mapping_list mappings;
	struct interp_reader interpreters;

	struct ehprof_thread_stack stack;
	struct buf segments;
};

static size_t read_memory(void *context, uint64_t address, void *out,
			  size_t size)
{
	struct reader *self = context;
	ssize_t got;

	if (self->left_behind || address >> 62)
		return 0;
	read_guard_enter(self->guard);
	got = pread(self->memory_fd, out, size, (off_t)address);
	self->left_behind = !read_guard_leave(self->guard);
	return (size_t)MAX(got, 0);
}

static bool list_mappings(struct reader *self, uint32_t tid, mapping_list *out)
{
	return self->batch->list_mappings(self->batch->context, tid, self->isa,
					  out);
}

/* A main thread that has exited has no memory, so this goes by the given one. */
static void begin(struct reader *self, const struct ehprof_sample *sample,
		  uint32_t isa)
{
	char path[32];

	self->has_begun = true;
	self->exec_id = sample->exec_id;
	self->isa = isa;
	list_mappings(self, sample->tid, &self->mappings);
	if (!self->mappings.count)
		return;
	interp_reader_init(&self->interpreters, self->batch->runtimes,
			   self->mappings.items, self->mappings.count);
	self->interpreters.read = read_memory;
	self->interpreters.context = self;
	snprintf(path, sizeof(path), "/proc/%u/mem", sample->tid);
	read_guard_enter(self->guard);
	self->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
	self->left_behind = !read_guard_leave(self->guard);
}

static bool ask_for_stack(struct reader *self, uint32_t tid, uint64_t address,
			  struct ehprof_thread_stack *out)
{
	struct backend *backend = self->batch->backend;

	*out = (struct ehprof_thread_stack){ .thread.sample.tid = tid,
					     .address = address };
	return !self->left_behind &&
	       !backend->ops->thread_stack(backend, out) &&
	       out->thread.is_target;
}

/* Copies from @low, and no more than @most, of the memory that @bounds has. */
static void add_segment(struct reader *self, struct ehprof_stack_copy *copy,
			const struct ehprof_thread_stack *bounds, uint64_t low,
			size_t most)
{
	uint64_t start = MAX(low & ~7ULL, bounds->start);
	size_t size = (size_t)MIN(bounds->end - start, most);
	struct ehprof_segment *segment =
		buf_reserve(&self->segments, sizeof(*segment) + size);

	segment->address = start;
	segment->size = read_memory(self, start, segment + 1, size) & ~7U;
	buf_commit(&self->segments, sizeof(*segment) + (size_t)segment->size);
	copy->last_stack = copy->nr_segments++;
	/* One word more tells the stack's own end from that of a short copy. */
	copy->copy_end = start + size + (start + size == bounds->end ? 8 : 0);
}

/* Memory that was missed is higher in this stack, or in the one below a signal. */
static void copy_stacks(struct reader *self, const struct thread_read *read,
			uint64_t sp, struct ehprof_stack_copy *copy)
{
	uint64_t missing = read->missing_address;
	size_t most = missing ? MIN(MOST_COPY_BYTES, self->batch->most_bytes) :
				0;
	struct ehprof_thread_stack other;

	most = MAX(most, USUAL_COPY_BYTES) & ~7U;
	add_segment(self, copy, &self->stack, sp - MIN(sp, RED_ZONE), most);
	if (missing > FRAME_SLACK &&
	    (missing < sp || missing >= copy->copy_end) &&
	    ask_for_stack(self, read->tid, missing, &other) &&
	    !other.thread.sample.stop_reason)
		add_segment(self, copy, &other, missing - FRAME_SLACK, most);
	copy->segment_bytes = (uint32_t)self->segments.size;
}

static struct mutex_wait find_mutex(struct reader *self,
				    const struct ehprof_regs *regs)
{
	struct futex_wait wait;

	if (thread_state_of(&self->stack.thread) != THREAD_SLEEPING ||
	    !futex_wait_from_regs(regs, &wait))
		return (struct mutex_wait){ 0 };
	/* A mutex can be the first thing in its mapping. */
	if (!read_memory(self, wait.address - 4, wait.words,
			 sizeof(wait.words)))
		read_memory(self, wait.address, wait.words + 1,
			    sizeof(wait.words) - 4);
	return futex_wait_find_mutex(&wait);
}

/* Gives a sample that lacks only its mappings. */
static struct ehprof_sample *make_sample(struct reader *self,
					 struct thread_read *read)
{
	struct ehprof_sample head = self->stack.thread.sample;
	struct ehprof_stack_copy copy = { 0 };
	AUTO_BUF struct buf out = { 0 };
	struct ehprof_regs regs;

	memcpy(&regs, self->stack.regs, sizeof(regs));
	memcpy(copy.regs, &regs, sizeof(regs));
	buf_truncate(&self->segments, 0);
	if (!head.stop_reason && self->memory_fd < 0)
		head.stop_reason = self->guard && !self->mappings.count ?
					   EHPROF_STOP_LOCK_BUSY :
					   EHPROF_STOP_UNREADABLE;
	if (!head.stop_reason) {
		copy_stacks(self, read, regs.reg[ehprof_isa_info(regs.isa)->sp],
			    &copy);
		head.nr_interp = (uint16_t)interp_reader_follow(
			&self->interpreters, &regs, self->stack.thread_pointer,
			(const void *)self->segments.data);
		read->mutex = find_mutex(self, &regs);
		head.record.flags |= EHPROF_SAMPLE_STACK_COPY;
	}
	head.record.type = EHPROF_RECORD_SAMPLE;
	head.time_ns = clock_monotonic_ns();
	sample_set_state(&head, thread_state_of(&self->stack.thread));
	buf_add(&out, &head, sizeof(head));
	buf_add(&out, self->stack.kernel, head.nr_kernel * sizeof(uint64_t));
	if (head.nr_interp)
		buf_add(&out, self->interpreters.words,
			head.nr_interp * sizeof(uint64_t));
	if (!head.stop_reason) {
		buf_add(&out, &copy, sizeof(copy));
		buf_add(&out, self->segments.data, self->segments.size);
	}
	((struct ehprof_sample *)out.data)->record.size = (uint32_t)out.size;
	return (struct ehprof_sample *)buf_take(&out);
}

static void try_to_read(struct reader *self, struct thread_read *read)
{
	const struct ehprof_thread *before = &self->stack.thread;
	const struct ehprof_regs *regs = (const void *)self->stack.regs;
	struct ehprof_thread after;

	read->outcome = READ_GONE;
	read->mutex = (struct mutex_wait){ 0 };
	if (!ask_for_stack(self, read->tid, 0, &self->stack))
		return;
	read->outcome = READ_RAN;
	read->thread = *before;
	if (before->on_cpu)
		return;
	if (!before->sample.stop_reason && self->guard && !self->has_begun)
		begin(self, &before->sample, regs->isa);
	if (self->has_begun && before->sample.exec_id != self->exec_id)
		return;
	read->sample = make_sample(self, read);
	if (self->left_behind)
		return;
	if (thread_look(self->batch->backend, read->tid, &after) &&
	    !after.on_cpu && after.switches == before->switches &&
	    after.sample.exec_id == before->sample.exec_id)
		read->outcome = READ_DONE;
	else
		free(TAKE(read->sample));
}

static void read_thread(struct reader *self, struct thread_read *read)
{
	for (int tries = 1;; tries++) {
		bool is_busy;

		try_to_read(self, read);
		is_busy = read->outcome == READ_DONE &&
			  self->stack.thread.sample.stop_reason ==
				  EHPROF_STOP_LOCK_BUSY;
		if (tries == TRIES || self->left_behind ||
		    !(is_busy ||
		      (read->outcome == READ_RAN && !read->thread.on_cpu)))
			return;
		free(TAKE(read->sample));
	}
}

static void keep_lasting_mappings(struct reader *self)
{
	AUTO_VEC mapping_list later = { 0 };
	mapping_list kept = { 0 };
	size_t at = 0;

	/* Any thread will do, but the last to be read is likeliest to be there. */
	for (size_t i = self->batch->count; i--;)
		if (self->batch->reads[i].sample &&
		    list_mappings(self, self->batch->reads[i].tid, &later))
			break;
	/* JIT code's mappings split and merge all the time, so overlaps are kept. */
	vec_for_each(old, &self->mappings) {
		while (at < later.count && later.items[at].end <= old->start)
			at++;
		for (const struct ehprof_mapping *now = later.items + at;
		     now < later.items + later.count && now->start < old->end;
		     now++)
			if (now->bias == old->bias &&
			    (!now->bias || now->instance == old->instance))
				vec_push(&kept, { MAX(now->start, old->start),
						  MIN(now->end, old->end),
						  now->bias });
	}
	vec_free(&self->mappings);
	self->mappings = kept;
}

static void add_mappings(const mapping_list *mappings,
			 struct ehprof_sample **sample)
{
	size_t old_size = (*sample)->record.size;
	size_t added = mappings->count * sizeof(*mappings->items);
	char *bytes = xreallocarray(*sample, 1, old_size + added);
	struct ehprof_stack_copy *copy;

	*sample = (void *)bytes;
	copy = (void *)(bytes + sample_bytes(*sample));
	copy->nr_mappings = (uint16_t)mappings->count;
	if (added)
		memcpy(bytes + old_size, mappings->items, added);
	(*sample)->record.size += (uint32_t)added;
}

void stack_batch_read(struct guarded_thread *thread, void *job)
{
	struct stack_batch *batch = job;
	struct reader self = { batch, thread, .memory_fd = -1 };
	size_t bytes = 0;

	for (size_t i = 0; i < batch->count && bytes < batch->most_bytes; i++) {
		struct thread_read *read = &batch->reads[i];

		read_thread(&self, read);
		if (read->sample)
			bytes += read->sample->record.size +
				 self.mappings.count *
					 sizeof(struct ehprof_mapping);
	}
	if (self.memory_fd >= 0 && !self.left_behind)
		keep_lasting_mappings(&self);
	for (size_t i = 0; i < batch->count; i++)
		if (batch->reads[i].sample &&
		    !batch->reads[i].sample->stop_reason)
			add_mappings(&self.mappings, &batch->reads[i].sample);
	close_at(&self.memory_fd);
	interp_reader_free(&self.interpreters);
	vec_free(&self.mappings);
	buf_free(&self.segments);
}

void stack_batch_free(void *job)
{
	struct stack_batch *batch = job;

	for (size_t i = 0; i < batch->count; i++)
		free(batch->reads[i].sample);
	free(batch);
}
