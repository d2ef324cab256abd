// SPDX-License-Identifier: GPL-2.0-or-later
/* Wires the parts of the perf backend together. */
#include "recorder/perf/perf_backend.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "backend/thread_state.h"
#include "recorder/drain_priority.h"
#include "recorder/perf/perf_state.h"
#include "recorder/task_cgroups.h"
#include "util/clock.h"
#include "util/free_memory.h"
#include "util/privileges.h"

#define SWEEP_NS NS_PER_SECOND
#define SCAN_NS (250 * NS_PER_MS)
#define FLUSH_PATIENCE_NS (5 * NS_PER_SECOND)
#define FLUSH_RECHECK_NS NS_PER_MS
#define MOST_QUEUED_BYTES (64U << 20)
#define SHARE_OF_FREE_MEMORY 16
/* Less time without a sample than both of these is not worth a word. */
#define NOTABLE_PERCENT 5
#define NOTABLE_PERIODS 10

/* Stops all that touches the kernel or a process. Returns false if a thread is stuck. */
static bool shut_down(struct perf *self)
{
	LOCKED(&self->lock);

	perf_events_close(&self->events);
	perf_queue_free_entry(&self->queue, TAKE(self->current));
	perf_queue_free(&self->queue);
	maps_listing_free(&self->listing, &self->lookups);
	vec_for_each(asked, &self->asked)
		maps_listing_free(&asked->listing, &self->lookups);
	vec_free(&self->asked);
	return lookups_close(&self->lookups);
}

static void close_perf(struct backend *backend)
{
	struct perf *self = perf_of(backend);

	/* A thread that is stuck may wake at any time, so it keeps all memory. */
	if (!shut_down(self))
		return;
	followed_tasks_free(&self->tasks);
	mapped_files_free(&self->files);
	kallsyms_free(&self->kallsyms);
	error_free(self->no_sampler);
	vec_free(&self->stacks.spans);
	buf_free(&self->record);
	buf_free(&self->hint);
	close_at(&self->wake_fd);
	close_at(&backend->poll_fd);
	free(self);
}

static void abandon(struct backend *backend, int idle_fd)
{
	struct perf *self = perf_of(backend);
	LOCKED(&self->lock);

	perf_events_close(&self->events);
}

static struct perf *perf_new(const struct backend_options *opts)
{
	struct perf *self = xcalloc(1, sizeof(*self));

	self->backend.ops = &perf_backend;
	self->backend.features = BACKEND_FEATURE_PERF;
	self->backend.poll_fd = epoll_create1(EPOLL_CLOEXEC);
	self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	self->command_pid = opts->command_pid;
	self->only_dumps = opts->only_dumps;
	self->may_narrow = opts->may_narrow;
	self->describes = opts->describe_processes;
	self->most_queued_bytes = (size_t)MIN(
		free_memory_bytes() / SHARE_OF_FREE_MEMORY, MOST_QUEUED_BYTES);
	pthread_mutex_init(&self->kallsyms.lock, NULL);
	drain_priority_init_lock(&self->lock);
	lookups_init(&self->lookups, &self->lock, self->wake_fd);
	self->files.lookups = self->queue.lookups = &self->lookups;
	self->queue.events = &self->events;
	self->tasks = (struct followed_tasks){ &self->queue,
					       &self->files,
					       { opts->target, opts->pid },
					       self->describes };
	return self;
}

/* A dump needs events only for the threads that are running. */
static struct error *do_without_sampler(struct perf *self, struct error *err)
{
	if (!err || !self->only_dumps)
		return err;
	self->no_sampler = err;
	self->scans = self->is_narrowed = false;
	perf_events_close(&self->events);
	return NULL;
}

static struct error *prepare(struct perf *self,
			     const struct backend_options *opts)
{
	struct epoll_event wanted = { EPOLLIN | EPOLLET };

	if (epoll_ctl(self->backend.poll_fd, EPOLL_CTL_ADD, self->wake_fd,
		      &wanted))
		return error_from_errno("cannot make an event descriptor");
	TRY(do_without_sampler(self, perf_events_open(&self->events, opts,
						      self->backend.poll_fd)));
	if (self->events.samples_kernel)
		self->backend.features |= EHPROF_FEATURE_KERNEL_STACKS;
	if (self->events.samples_kernel && kallsyms_are_shown())
		self->backend.features |= EHPROF_FEATURE_KERNEL_NAMES;
	privileges_need(PRIVILEGES_FOR_PERF);
	return NULL;
}

static struct error *open_perf(const struct backend_options *opts,
			       struct backend **out)
{
	const struct event_type *event = opts->event;
	struct error *err;
	struct perf *self;

	if (event->polls || event->id == EHPROF_EVENT_OFF_CPU ||
	    event->id == EHPROF_EVENT_MUTEX)
		return error_new(
			"-e %s needs the module, as perf does not see threads that wait",
			event->name);
	self = perf_new(opts);
	err = prepare(self, opts);
	if (err)
		close_perf(&self->backend);
	else
		*out = &self->backend;
	return err;
}

/* Process 1 stands for those of other users. */
static struct error *check_dump_rights(const struct perf *self)
{
	const struct heap_targets *targets = &self->tasks.targets;
	pid_t pid = targets->kind == EHPROF_TARGET_PROCESS ? targets->pid : 1;
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", (int)pid);
	AUTO_CLOSE int fd = -1;

	if (targets->kind == EHPROF_TARGET_LIST || !geteuid())
		return NULL;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0 || (errno != EACCES && errno != EPERM))
		return NULL;
	if (targets->kind == EHPROF_TARGET_MACHINE)
		return error_new(
			"a dump of the whole machine needs root: use sudo");
	return error_new(
		"process %d is another user's, or kernel.yama.ptrace_scope hides it: use sudo",
		(int)pid);
}

static struct error *attach(struct backend *backend)
{
	struct perf *self = perf_of(backend);
	LOCKED(&self->lock);

	if (self->only_dumps)
		TRY(check_dump_rights(self));
	return self->no_sampler ? NULL :
				  do_without_sampler(self, perf_attach(self));
}

static struct error *start(struct backend *backend)
{
	struct perf *self = perf_of(backend);
	LOCKED(&self->lock);

	self->is_sampling = self->has_started = true;
	self->files.takes_handles = true;
	perf_events_run(&self->events, true);
	return NULL;
}

static uint64_t oldest_ns(const struct perf *self)
{
	return self->current ? self->current->read_ns :
			       perf_queue_oldest_ns(&self->queue);
}

/* The time of a task that is followed is counted even where it is not sampled. */
static void take_totals(struct perf *self)
{
	struct perf_totals totals = perf_events_totals(&self->events);
	uint64_t period_ns = self->events.period_ns, accounted_ns;

	self->nr_lost = MAX(self->nr_lost, totals.lost);
	if (!period_ns || self->events.has_all_tasks)
		return;
	accounted_ns = period_ns * (self->queue.nr_samples +
				    MAX(self->nr_lost, self->queue.nr_lost));
	self->counted_ns = totals.count;
	self->unsampled_ns = totals.count - MIN(totals.count, accounted_ns);
}

/* The drain thread empties the queue meanwhile, so that the last profile has it all. */
static void stop(struct backend *backend)
{
	struct perf *self = perf_of(backend);
	uint64_t stopped_ns;
	LOCKED(&self->lock);

	if (!self->is_sampling)
		return;
	self->is_sampling = false;
	perf_events_run(&self->events, false);
	stopped_ns = clock_monotonic_ns();
	while (oldest_ns(self) <= stopped_ns &&
	       clock_monotonic_ns() < stopped_ns + FLUSH_PATIENCE_NS) {
		eventfd_write(self->wake_fd, 1);
		condition_wait_until(&self->lookups.pool.has_progress,
				     &self->lock,
				     clock_monotonic_ns() + FLUSH_RECHECK_NS);
	}
	self->files.takes_handles = false;
	take_totals(self);
}

static void tidy(struct perf *self)
{
	uint64_t now_ns = self->queue.read_ns;
	bool has_failed;

	/* A process whose fork is still queued would get a second set of events. */
	if (self->scans && self->is_sampling && !self->current &&
	    now_ns > self->scanned_ns + SCAN_NS) {
		self->scanned_ns = now_ns;
		perf_attach_new_targets(self);
	}
	if (now_ns < self->swept_ns + SWEEP_NS)
		return;
	self->swept_ns = now_ns;
	followed_tasks_sweep(&self->tasks, oldest_ns(self));
	mapped_files_sweep(&self->files, now_ns);
	if (self->no_sampler)
		return;
	if (perf_events_revive(&self->events, &has_failed))
		perf_queue_add_gap(&self->queue);
	self->has_failed_cpu |= has_failed;
}

static void drain(struct backend *backend, record_fn *handle, void *context)
{
	struct perf *self = perf_of(backend);
	struct epoll_event ready[64];
	eventfd_t count;
	LOCKED(&self->lock);

	epoll_wait(backend->poll_fd, ready, ARRAY_SIZE(ready), 0);
	eventfd_read(self->wake_fd, &count);
	perf_samples_drain(self, handle, context);
	proc_threads_drain(self, handle, context);
	perf_events_run(&self->events, self->is_sampling);
	tidy(self);
}

static void unwound(struct backend *backend, const struct ehprof_sample *sample)
{
	struct perf *self = perf_of(backend);

	if (sample->stop_reason != EHPROF_STOP_COPY_SHORT ||
	    sample->record.flags & SAMPLE_HELD)
		return;
	LOCKED(&self->lock);

	copy_size_fell_short(&self->events.copy,
			     sample->record.flags & SAMPLE_PROBE);
}

static int stats(struct backend *backend, struct ehprof_stats *out)
{
	struct perf *self = perf_of(backend);
	LOCKED(&self->lock);
	const struct perf_queue *queue = &self->queue;
	uint64_t dropped =
		MAX(self->nr_lost, queue->nr_lost) + self->nr_in_gaps;
	/* perf does not say what a lost sample of a counter weighed. */
	uint64_t weight =
		self->events.period_ns ?:
			queue->sampled_weight / MAX(queue->nr_samples, 1);

	self->dropped_weight += (dropped - self->nr_weighed) * weight;
	self->nr_weighed = dropped;
	*out = (struct ehprof_stats){
		.taken = self->nr_written + dropped,
		.written = self->nr_written,
		.drops[EHPROF_DROP_RING_FULL] = dropped,
		.dropped_weight[EHPROF_DROP_RING_FULL] = self->dropped_weight,
		.stack_copies = self->nr_copies,
		.ring_bytes = queue->ring_bytes,
		.memory_bytes = self->events.memory_bytes,
		.peak_memory_bytes = self->events.memory_bytes,
		.dsos = self->files.by_id.count,
		.cpus_failed = self->has_failed_cpu,
	};
	return 0;
}

static bool is_new_hint(struct perf *self, unsigned int number, bool applies)
{
	if (!applies || self->hinted >> number & 1)
		return false;
	self->hinted |= 1U << number;
	return true;
}

static void add_unsampled_hint(struct perf *self)
{
	buf_printf(
		&self->hint,
		"%d%% of the CPU time has no sample: perf misses %sthreads that run for less than 1/HZ",
		(int)(self->unsampled_ns * 100 / self->counted_ns),
		self->events.samples_kernel ? "" : "the kernel's share, and ");
}

static const char *next_hint(struct backend *backend)
{
	struct perf *self = perf_of(backend);
	const struct perf_events *events = &self->events;
	LOCKED(&self->lock);

	buf_truncate(&self->hint, 0);
	if (is_new_hint(self, 0, self->was_denied_threads))
		return "some threads are another user's, or kernel.yama.ptrace_scope hides them: use sudo";
	if (is_new_hint(self, 1, self->only_dumps))
		return "without the module, a dump has no kernel frames, and cuts a stack that needs a register which /proc does not give";
	if (is_new_hint(self, 2, self->no_sampler && self->has_started))
		buf_printf(&self->hint, "running threads have no stack, as %s",
			   self->no_sampler->message);
	else if (self->only_dumps)
		return NULL;
	else if (is_new_hint(self, 3, self->is_narrowed))
		buf_printf(
			&self->hint,
			"only your own processes are sampled: the others need root, or kernel.perf_event_paranoid at 0 (it is %ld)",
			perf_setting("paranoid", 2));
	else if (is_new_hint(self, 4, !events->samples_kernel))
		buf_printf(
			&self->hint,
			"only user code is sampled: the kernel's needs root, or kernel.perf_event_paranoid at 1 (it is %ld)",
			perf_setting("paranoid", 2));
	else if (is_new_hint(self, 5,
			     events->samples_kernel &&
				     !(backend->features &
				       EHPROF_FEATURE_KERNEL_NAMES)))
		return "kernel frames have no names, as kernel.kptr_restrict hides them or there is no /proc/kallsyms";
	else if (is_new_hint(self, 6, self->queue.nr_throttles))
		return "the kernel held perf to kernel.perf_event_max_sample_rate, so totals are low: lower -F";
	else if (is_new_hint(
			 self, 7,
			 self->unsampled_ns * 100 >
					 self->counted_ns * NOTABLE_PERCENT &&
				 self->unsampled_ns >
					 events->period_ns * NOTABLE_PERIODS))
		add_unsampled_hint(self);
	return self->hint.size ? self->hint.data : NULL;
}

static int describe_dso(struct backend *backend, struct ehprof_dso_info *info)
{
	LOCKED(&perf_of(backend)->lock);

	return mapped_files_describe(&perf_of(backend)->files, info);
}

static int open_dso(struct backend *backend, uint32_t id)
{
	LOCKED(&perf_of(backend)->lock);

	return mapped_files_open(&perf_of(backend)->files, id);
}

static int verify_dso(struct backend *backend, uint32_t id, int fd)
{
	LOCKED(&perf_of(backend)->lock);

	return mapped_files_verify(&perf_of(backend)->files, id, fd);
}

static void release_dso(struct backend *backend, uint32_t id)
{
	LOCKED(&perf_of(backend)->lock);

	mapped_files_release(&perf_of(backend)->files, id);
}

static int read_vdso(struct backend *backend, uint32_t id, void *out,
		     uint32_t room)
{
	LOCKED(&perf_of(backend)->lock);

	return mapped_files_read_vdso(&perf_of(backend)->files, id, out, room);
}

static int kernel_symbol(struct backend *backend,
			 struct ehprof_kernel_name *name)
{
	if (!(backend->features & EHPROF_FEATURE_KERNEL_NAMES))
		return -1;
	kallsyms_find(&perf_of(backend)->kallsyms, name);
	return 0;
}

static int set_targets(struct backend *backend,
		       const struct ehprof_targets *targets)
{
	struct followed_tasks *tasks = &perf_of(backend)->tasks;
	LOCKED(&perf_of(backend)->lock);

	followed_tasks_set_targets(tasks, targets);
	return 0;
}

const struct backend_ops perf_backend = {
	.open = open_perf,
	.attach = attach,
	.close = close_perf,
	.abandon = abandon,
	.start = start,
	.stop = stop,
	.drain = drain,
	.unwound = unwound,
	.stats = stats,
	.next_hint = next_hint,
	.describe_dso = describe_dso,
	.open_dso = open_dso,
	.verify_dso = verify_dso,
	.release_dso = release_dso,
	.read_vdso = read_vdso,
	.kernel_symbol = kernel_symbol,
	.task_cgroups = task_cgroups_from_proc,
	.thread = proc_threads_look,
	.thread_stack = proc_threads_stack,
	.set_targets = set_targets,
};
