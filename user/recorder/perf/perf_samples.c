// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes the queue's entries in turn, and makes each sample a record with no user
 * frames and a stack copy. An entry waits a bounded time for its lookups, and all
 * later ones with it, so that every sample meets the mappings of its own time.
 */
#include "backend/thread_state.h"
#include "ehprof/unwind/isa.h"
#include "recorder/perf/perf_state.h"
#include "util/clock.h"
#include "util/text.h"

#define PATIENCE_NS (2 * NS_PER_SECOND)
/* How soon /proc is asked again after a failure, and about a file that has changed. */
#define RELIST_NS (250 * NS_PER_MS)
#define STALE_RELIST_NS (10 * NS_PER_SECOND)
/* Of more than this, a record has just those that its stack points into. */
#define FEW_MAPPINGS 256

void perf_pass_on(struct perf *self, record_fn *handle, void *context)
{
	struct ehprof_record *record = (void *)self->record.data;
	UNLOCKED(&self->lock);

	record->size = (uint32_t)self->record.size;
	handle(context, record);
}

static const uint8_t *stack_of(const struct perf_sample *sample)
{
	return (const uint8_t *)(sample->words + sample->nr_kernel);
}

/* A return address lies just past its call, which can end a mapping. */
static void pick(const address_space *code, uint64_t address, bool *picked)
{
	for (uint64_t back = 0; back <= 2; back += 2) {
		const struct code_range *range =
			address_space_find(code, address - back);

		if (range)
			picked[range - code->items] = true;
	}
}

static bool *pick_mappings(const address_space *code,
			   const struct perf_sample *sample)
{
	const struct ehprof_regs *regs = &sample->regs;
	unsigned int word = ehprof_isa_info(regs->isa)->word_size;
	bool *picked = xcalloc(code->count, sizeof(*picked));
	const uint8_t *stack = stack_of(sample);

	pick(code, regs->pc, picked);
	for (size_t i = 0; i < EHPROF_NR_REGS; i++)
		pick(code, regs->reg[i] & ~regs->pointer_mask, picked);
	for (size_t at = 0; at + word <= sample->stack_bytes; at += word)
		pick(code,
		     (word == 8 ? *(const uint64_t *)(stack + at) :
				  *(const uint32_t *)(stack + at)) &
			     ~regs->pointer_mask,
		     picked);
	return picked;
}

static size_t add_mappings(struct perf *self, const struct perf_entry *entry,
			   const struct followed_process *process)
{
	const address_space *code = &process->code;
	AUTO_FREE bool *picked = code->count > FEW_MAPPINGS ?
					 pick_mappings(code, entry->sample) :
					 NULL;
	size_t count = 0;

	for (size_t i = 0; i < code->count; i++) {
		if (picked && !picked[i])
			continue;
		code_range_add_mapping(&code->items[i], &process->user,
				       entry->tid, entry->sample->regs.isa,
				       self->queue.read_ns, &self->record);
		count++;
	}
	/* With none at all, the recorder would blame a busy lock. */
	if (!count)
		buf_add(&self->record, &(struct ehprof_mapping){ 0 },
			sizeof(struct ehprof_mapping));
	return MAX(count, 1);
}

/* A segment is aligned to 8 bytes. No rule reads the padding below the stack pointer. */
static void add_stack_copy(struct perf *self, const struct perf_entry *entry,
			   const struct followed_process *process,
			   uint32_t most_bytes)
{
	const struct perf_sample *sample = entry->sample;
	uint64_t sp = sample->regs.reg[ehprof_isa_info(sample->regs.isa)->sp];
	size_t padding = sp % 8, at = self->record.size;
	struct ehprof_segment segment = {
		sp - padding,
		(padding + MIN(sample->stack_bytes, most_bytes)) & ~7U
	};
	struct ehprof_stack_copy copy = {
		.nr_segments = 1,
		.copy_end = (sp + MIN(sample->asked_bytes, most_bytes)) & ~7ULL,
		.segment_bytes = (uint32_t)(sizeof(segment) + segment.size),
	};
	size_t count;

	memcpy(copy.regs, &sample->regs, sizeof(sample->regs));
	buf_add(&self->record, &copy, sizeof(copy));
	buf_add(&self->record, &segment, sizeof(segment));
	if (segment.size) {
		buf_add(&self->record, &(uint64_t){ 0 }, padding);
		buf_add(&self->record, stack_of(sample),
			(size_t)segment.size - padding);
	}
	count = add_mappings(self, entry, process);
	((struct ehprof_stack_copy *)(self->record.data + at))->nr_mappings =
		(uint16_t)count;
}

/*
 * Until an exec returns, the registers are the old program's, and may well point into
 * the new one. The recorder sees that from the kernel's frames, if they have names.
 */
static enum ehprof_stop_reason why_no_stack(const struct perf *self,
					    const struct perf_sample *sample,
					    struct followed_process *process)
{
	if (!sample->has_user_side)
		return EHPROF_STOP_NO_USER_STACK;
	if (!sample->regs.isa)
		return EHPROF_STOP_NO_REGISTER;
	process->is_in_exec &= !sample->in_user;
	if (!process->is_in_exec)
		return EHPROF_STOP_NONE;
	if (!address_space_find(&process->code, sample->regs.pc))
		return EHPROF_STOP_NO_USER_STACK;
	return self->backend.features & EHPROF_FEATURE_KERNEL_NAMES ?
		       EHPROF_STOP_NONE :
		       EHPROF_STOP_NO_REGISTER;
}

static struct ehprof_sample describe(struct perf *self,
				     const struct perf_entry *entry,
				     struct followed_process *process)
{
	struct ehprof_sample head = {
		.record.type = EHPROF_RECORD_SAMPLE,
		.weight = self->events.period_ns ?: entry->sample->weight,
		.time_ns = entry->time + (uint64_t)self->queue.offset_ns,
		.uid = process->user.uid,
		.gid = process->user.gid,
		.parent_pid = process->parent_pid,
		.exec_id = process->exec_id,
		.pid = entry->pid,
		.tid = entry->tid,
		.nr_kernel = (uint16_t)entry->sample->nr_kernel,
		.stop_reason = why_no_stack(self, entry->sample, process),
	};

	text_copy(head.comm, sizeof(head.comm),
		  followed_name(&self->tasks, entry->pid, entry->tid),
		  SIZE_MAX);
	text_copy(head.process_comm, sizeof(head.process_comm),
		  followed_name(&self->tasks, entry->pid, entry->pid),
		  SIZE_MAX);
	if (self->describes && process->knows_cgroups)
		head.cgroup_set = process->cgroup_set;
	if (self->describes && process->program) {
		head.executable = process->program->id;
		process->program->user = process->user;
		process->program->isa = entry->sample->regs.isa ?:
						process->program->isa;
	}
	if (!entry->sample->has_user_side && !process->code.count)
		head.record.flags |= EHPROF_SAMPLE_KERNEL_THREAD;
	if (!head.stop_reason)
		head.record.flags |= EHPROF_SAMPLE_STACK_COPY;
	return head;
}

static void build(struct perf *self, const struct ehprof_sample *head,
		  const struct followed_process *process, uint32_t most_bytes)
{
	buf_truncate(&self->record, 0);
	buf_add(&self->record, head, sizeof(*head));
	buf_add(&self->record, self->current->sample->words,
		head->nr_kernel * sizeof(uint64_t));
	if (!head->stop_reason)
		add_stack_copy(self, self->current, process, most_bytes);
}

static void deliver(struct perf *self, struct followed_process *process,
		    record_fn *handle, void *context)
{
	struct ehprof_sample head = describe(self, self->current, process);
	uint32_t probe_bytes;

	build(self, &head, process, UINT32_MAX);
	perf_pass_on(self, handle, context);
	self->nr_written++;
	if (head.stop_reason)
		return;
	self->nr_copies++;
	probe_bytes = copy_size_count(&self->events.copy,
				      self->current->sample->stack_bytes);
	if (!probe_bytes)
		return;
	head.record.flags |= SAMPLE_PROBE;
	build(self, &head, process, probe_bytes);
	perf_pass_on(self, handle, context);
}

/* The process that the sample in hand is to be counted for, or NULL. */
static struct followed_process *sampled_process(struct perf *self)
{
	const struct perf_entry *entry = self->current;
	struct followed_process *process;
	struct followed_thread *thread;

	/* These are idle CPUs, tasks outside the pid namespace, and reaped ones. */
	if ((pid_t)entry->pid <= 0 || (pid_t)entry->tid <= 0)
		return NULL;
	/* A thread that began during an attach has inherited events besides its own. */
	thread = followed_thread(&self->tasks, entry->pid, entry->tid);
	if (entry->sample->attach && entry->sample->attach < thread->attach)
		return NULL;
	thread->attach = MAX(thread->attach, entry->sample->attach);
	process = followed_process(&self->tasks, entry->pid);
	followed_tasks_identify(&self->tasks, process, entry->tid);
	return process->is_target ? process : NULL;
}

static bool needs_listing(const struct perf *self,
			  const struct followed_process *process)
{
	uint64_t age_ns = self->queue.read_ns - process->listed_ns;

	if (!process->is_listed)
		return !process->listed_ns || age_ns > RELIST_NS;
	if (age_ns > STALE_RELIST_NS && process->code.count <= FEW_MAPPINGS)
		vec_for_each(range, &process->code)
			if (range->file && range->file->is_stale)
				return true;
	return false;
}

static bool may_wait(const struct perf *self)
{
	return self->queue.read_ns < self->current->read_ns + PATIENCE_NS &&
	       self->queue.bytes < self->most_queued_bytes;
}

/* Returns false while the entry in hand has to wait for the process's mappings. */
static bool know_code(struct perf *self, uint32_t pid, uint32_t tid)
{
	struct followed_process *process = followed_process(&self->tasks, pid);

	if (!self->listing.maps) {
		if (self->nr_gaps > 0 || !needs_listing(self, process) ||
		    !may_wait(self))
			return true;
		maps_listing_start(&self->listing, &self->lookups, pid, tid);
	}
	if (maps_listing_must_await(&self->listing, &self->lookups) &&
	    may_wait(self))
		return false;
	followed_tasks_add_listing(&self->tasks, process, &self->listing);
	return true;
}

/* In a gap, not even the name of a sample's program is certain. */
static bool take_sample(struct perf *self, record_fn *handle, void *context)
{
	const struct perf_entry *entry = self->current;
	struct followed_process *process = sampled_process(self);

	if (!process)
		return true;
	if (self->nr_gaps > 0) {
		self->nr_in_gaps++;
		return true;
	}
	if (entry->sample->regs.isa && !know_code(self, entry->pid, entry->tid))
		return false;
	deliver(self, process, handle, context);
	return true;
}

/* Returns false if the entry in hand has to wait. */
static bool take_entry(struct perf *self, record_fn *handle, void *context)
{
	const struct perf_entry *entry = self->current;

	switch (entry->kind) {
	case ENTRY_SAMPLE:
		return take_sample(self, handle, context);
	case ENTRY_GAP_BEGINS:
		self->nr_gaps++;
		return true;
	case ENTRY_GAP_ENDS:
		self->nr_gaps = MAX(self->nr_gaps - 1, 0);
		followed_tasks_forget_all(&self->tasks);
		return true;
	case ENTRY_FORK:
		/* A child may be gone before it could be asked itself. */
		if (entry->pid != entry->parent.pid && entry->parent.pid &&
		    !know_code(self, entry->parent.pid, entry->parent.tid))
			return false;
		break;
	case ENTRY_ATTACHED:
		if (!know_code(self, entry->pid, entry->tid))
			return false;
		break;
	case ENTRY_MMAP:
		if (entry->range.file && may_wait(self) &&
		    lookups_must_await(&self->lookups,
				       &entry->range.file->lookup))
			return false;
		break;
	default:
		break;
	}
	if (entry->pid)
		followed_tasks_apply(&self->tasks, entry);
	return true;
}

void perf_samples_drain(struct perf *self, record_fn *handle, void *context)
{
	perf_queue_fill(&self->queue);
	while ((self->current = self->current ?:
						perf_queue_take(&self->queue))) {
		if (!take_entry(self, handle, context))
			break;
		maps_listing_free(&self->listing, &self->lookups);
		perf_queue_free_entry(&self->queue, TAKE(self->current));
	}
	if (self->queue.was_crowded)
		copy_size_ring_was_crowded(&self->events.copy);
}
