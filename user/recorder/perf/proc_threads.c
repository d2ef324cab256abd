// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Threads that are asleep, as /proc shows them. It stops none, and so gets only the
 * pc, the stack pointer and the arguments of the system call. A stack that needs
 * another register is cut there.
 */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/perf/perf_state.h"
#include "recorder/task_cgroups.h"
#include "util/clock.h"
#include "util/text.h"

#define READ_PATIENCE_NS (10 * NS_PER_SECOND)
#define RECHECK_NS (500 * NS_PER_MS)
/* The recorder gives up a little later. */
#define LISTING_PATIENCE_NS (1500 * NS_PER_MS)
#define SPANS_LIFETIME_NS (250 * NS_PER_MS)

static uint32_t number_after(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? (uint32_t)strtoul(at + strlen(key), NULL, 10) : 0;
}

/* The kernel's TASK_* bits for a letter of /proc. */
static uint32_t state_bits(char letter)
{
	static const char letters[] = "SDTtXZIP";
	static const uint32_t bits[] = { 0x1,  0x2,  0x4,   0x8,
					 0x10, 0x20, 0x402, 0x40 };
	const char *at = letter ? strchr(letters, letter) : NULL;

	return at ? bits[at - letters] : 0;
}

static void read_name(uint32_t tid, char name[16])
{
	AUTO_BUF struct buf text = { 0 };

	if (procfs_read((pid_t)tid, "comm", &text))
		text_copy(name, 16, text.data, text.size - 1);
}

/* /proc does not tell a thread that waits for a CPU from one that has it. */
static bool read_state(struct ehprof_thread *thread)
{
	AUTO_BUF struct buf text = { 0 };
	const char *state;

	if (!procfs_read((pid_t)thread->sample.tid, "status", &text))
		return false;
	state = strstr(text.data, "\nState:\t");
	if (!state)
		return false;
	state += strlen("\nState:\t");
	thread->state = state_bits(*state);
	thread->on_cpu = *state == 'R';
	thread->displaced_ns = -1;
	thread->sleeps = number_after(text.data, "\nvoluntary_ctxt_switches:");
	thread->switches =
		thread->sleeps +
		number_after(text.data, "\nnonvoluntary_ctxt_switches:");
	thread->nr_threads = number_after(text.data, "\nThreads:");
	if (!strstr(text.data, "\nVmSize:")) {
		thread->sample.stop_reason = EHPROF_STOP_NO_USER_STACK;
		if (procfs_lives_on((pid_t)thread->sample.tid))
			thread->sample.record.flags |=
				EHPROF_SAMPLE_KERNEL_THREAD;
	}
	return true;
}

static void ask_for_listing(struct perf *self, struct ehprof_thread *thread)
{
	const struct ehprof_sample *ids = &thread->sample;
	struct asked_listing asked = {
		.request_id = ++self->last_request_id ?: 1,
		.tid = ids->tid,
		.isa = thread->mappings_isa,
		.user = { (pid_t)ids->pid, ids->uid, ids->gid },
		.asked_ns = clock_monotonic_ns(),
	};

	maps_listing_start(&asked.listing, &self->lookups, ids->pid, ids->tid);
	vec_push(&self->asked, asked);
	thread->request_id = asked.request_id;
}

/* Only a list of mappings tells which program a process runs. */
static void describe_process(struct perf *self, struct ehprof_sample *ids)
{
	const struct followed_process *process =
		followed_process(&self->tasks, ids->pid);

	ids->exec_id = process->exec_id;
	if (self->describes && process->program)
		ids->executable = process->program->id;
}

int proc_threads_look(struct backend *backend, struct ehprof_thread *thread)
{
	struct ehprof_sample *ids = &thread->sample;
	struct perf *self = perf_of(backend);
	struct procfs_status status;

	if (!procfs_status((pid_t)ids->tid, &status) || !read_state(thread)) {
		errno = ESRCH;
		return -1;
	}
	ids->pid = (uint32_t)status.process;
	ids->parent_pid = (uint32_t)status.parent;
	ids->uid = status.uids[ID_FILES];
	ids->gid = status.gids[ID_FILES];
	thread->inner_tid = (uint32_t)status.inner_pid;
	read_name(ids->tid, ids->comm);
	read_name(ids->pid, ids->process_comm);
	if (self->describes)
		ids->cgroup_set = task_cgroups_hash((pid_t)ids->tid);
	LOCKED(&self->lock);

	thread->is_target =
		heap_targets_have(&self->tasks.targets, status.process) &&
		(!self->is_narrowed || ids->uid == geteuid());
	if (!thread->is_target)
		return 0;
	describe_process(self, ids);
	if (thread->mappings_isa)
		ask_for_listing(self, thread);
	return 0;
}

/* The text is empty if the read failed or hangs. It lets go of the lock meanwhile. */
static int read_text(struct perf *self, const struct ehprof_sample *ids,
		     const char *name, struct buf *out)
{
	struct text_lookup *text =
		lookups_start_text(&self->lookups, ids->pid, ids->tid, name);
	const struct work *work = &text->lookup.work;
	uint64_t deadline_ns = clock_monotonic_ns() + READ_PATIENCE_NS, now_ns;
	int code = ETIMEDOUT;

	while (!text->lookup.is_done &&
	       (now_ns = clock_monotonic_ns()) < deadline_ns &&
	       lookups_must_await(&self->lookups, &text->lookup) &&
	       !(work->running && now_ns > work->changed_ns + 2 * RECHECK_NS)) {
		text->lookup.is_awaited = false;
		condition_wait_until(&self->lookups.pool.has_progress,
				     &self->lock, now_ns + RECHECK_NS);
	}
	if (text->lookup.is_done) {
		code = text->code;
		*out = text->text;
		text->text = (struct buf){ 0 };
	}
	lookups_drop(&self->lookups, &text->lookup);
	return code;
}

static const struct memory_span *find_span(const struct stack_spans *known,
					   uint64_t address)
{
	size_t at = vec_count_while(each, &known->spans, each->end <= address);

	return at < known->spans.count &&
			       known->spans.items[at].start <= address ?
		       &known->spans.items[at] :
		       NULL;
}

/* A device's memory is left out, since reading it can have effects. */
static bool read_spans(struct perf *self, const struct ehprof_sample *ids)
{
	struct stack_spans *known = &self->stacks;
	AUTO_BUF struct buf text = { 0 };
	struct maps_line line;

	read_text(self, ids, "maps", &text);
	known->pid = ids->pid;
	known->read_ns = clock_monotonic_ns();
	known->is_32_bit = true;
	known->spans.count = 0;
	for (char *at = text.data; at && maps_line_next(&at, &line);) {
		known->is_32_bit &= !(line.start >> 32);
		if (line.rights[0] == 'r' && line.rights[1] == 'w' &&
		    line.rights[3] == 'p' &&
		    !text_starts_with(line.path, "/dev/"))
			vec_push(&known->spans, { line.start, line.end });
	}
	return text.size;
}

/*
 * glibc registers a list that lies at a fixed place in each thread's descriptor. An
 * interpreter's threads are compared with the result, so a wrong one finds none.
 */
static uint64_t thread_pointer_of(uint32_t tid, uint32_t isa)
{
	const uint64_t list_in_descriptor = 0x2e0;
	size_t size;
	void *list;

	if (isa != EHPROF_ISA_X86_64 ||
	    syscall(SYS_get_robust_list, tid, &list, &size) || !list)
		return 0;
	return (uintptr_t)list - list_in_descriptor;
}

/* The file has "NUMBER ARGUMENTS SP PC", "-1 SP PC" or "running". */
static enum ehprof_stop_reason read_wait(struct perf *self,
					 struct ehprof_thread_stack *stack)
{
	const struct ehprof_sample *ids = &stack->thread.sample;
	uint64_t words[SYSTEM_CALL_WORDS + 2], address;
	struct stack_spans *known = &self->stacks;
	const struct memory_span *span;
	AUTO_BUF struct buf text = { 0 };
	int code = read_text(self, ids, "syscall", &text);
	struct ehprof_regs regs;
	size_t count = 0;

	self->was_denied_threads |= code == EACCES || code == EPERM;
	if (!text.size)
		return code == ETIMEDOUT ? EHPROF_STOP_LOCK_BUSY :
		       code == ENOENT	 ? EHPROF_STOP_NO_REGISTER :
					   EHPROF_STOP_UNREADABLE;
	for (char *at = text.data, *end; count < ARRAY_SIZE(words); at = end) {
		words[count] = strtoull(at, &end, 0);
		if (end == at)
			break;
		count++;
	}
	stack->thread.on_cpu = !count;
	if (count < 3 || !words[count - 1])
		return EHPROF_STOP_NO_USER_STACK;
	address = stack->address ?: words[count - 2];
	if ((known->pid != ids->pid || !find_span(known, address) ||
	     clock_monotonic_ns() > known->read_ns + SPANS_LIFETIME_NS) &&
	    !read_spans(self, ids))
		return EHPROF_STOP_LOCK_BUSY;
	span = find_span(known, address);
	if (!span)
		return EHPROF_STOP_UNREADABLE;
	if (!perf_regs_from_wait(&self->events.regs,
				 count == ARRAY_SIZE(words) ? words : NULL,
				 words[count - 2], words[count - 1],
				 known->is_32_bit, &regs))
		return EHPROF_STOP_NO_REGISTER;
	memcpy(stack->regs, &regs, sizeof(regs));
	stack->start = span->start;
	stack->end = span->end;
	stack->thread_pointer = thread_pointer_of(ids->tid, regs.isa);
	return EHPROF_STOP_NONE;
}

int proc_threads_stack(struct backend *backend,
		       struct ehprof_thread_stack *stack)
{
	struct ehprof_thread *thread = &stack->thread;
	struct perf *self = perf_of(backend);

	if (proc_threads_look(backend, thread))
		return -1;
	LOCKED(&self->lock);

	if (thread->is_target && !thread->on_cpu && !thread->sample.stop_reason)
		thread->sample.stop_reason = read_wait(self, stack);
	return 0;
}

static void build_list(struct perf *self, const struct asked_listing *asked)
{
	struct followed_process *process =
		followed_process(&self->tasks, (uint32_t)asked->user.pid);
	CLEANUP(address_space_free) address_space code = { 0 };
	struct ehprof_mappings head = {
		.record.type = EHPROF_RECORD_MAPPINGS,
		.request_id = asked->request_id,
		.time_ns = asked->asked_ns,
		.pid = process->pid,
	};

	vec_for_each(each, &asked->listing.ranges) {
		struct code_range range =
			pending_range_resolve(each, &self->files);

		if (!process->program && !process->is_listed &&
		    maps_listing_is_program(&asked->listing, each))
			process->program = mapped_file_get(range.file);
		address_space_map(&code, range);
	}
	head.nr_mappings = (uint32_t)code.count;
	buf_truncate(&self->record, 0);
	buf_add(&self->record, &head, sizeof(head));
	vec_for_each(range, &code)
		code_range_add_mapping(range, &asked->user, asked->tid,
				       asked->isa, clock_monotonic_ns(),
				       &self->record);
}

void proc_threads_drain(struct perf *self, record_fn *handle, void *context)
{
	for (size_t i = 0; i < self->asked.count;) {
		struct asked_listing *asked = &self->asked.items[i];

		if (maps_listing_must_await(&asked->listing, &self->lookups) &&
		    clock_monotonic_ns() <
			    asked->asked_ns + LISTING_PATIENCE_NS) {
			i++;
			continue;
		}
		build_list(self, asked);
		maps_listing_free(&asked->listing, &self->lookups);
		*asked = self->asked.items[--self->asked.count];
		perf_pass_on(self, handle, context);
	}
}
