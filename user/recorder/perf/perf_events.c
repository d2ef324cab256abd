// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens perf events with all that this kernel offers and this user may have. */
#include "recorder/perf/perf_events.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/perf/old_kernels.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/free_memory.h"

#define KIB 1024U
#define MOST_RING_BYTES (16384 * KIB)
#define USUAL_LEAST_RING_BYTES (512 * KIB)
#define LEAST_RING_BYTES (64 * KIB)
#define LEAST_TASK_RING_BYTES (32 * KIB)
#define MOST_TASK_RING_BYTES (256 * KIB)
#define WAKE_BYTES (256 * KIB)
/* A ring is to hold this much of the largest samples, and at least so much of the first. */
#define WANTED_RING_MS 64
#define LEAST_RING_MS 25
#define SHARE_OF_FREE_MEMORY 16
/* A fork copies each event, so a large machine gets fewer sizes. */
#define FEW_CPUS 8

long perf_setting(const char *name, long otherwise)
{
	AUTO_FREE char *path =
		xasprintf("/proc/sys/kernel/perf_event_%s", name);
	AUTO_BUF struct buf text = { 0 };

	error_free(file_read(path, 64, &text));
	return text.size ? strtol(text.data, NULL, 10) : otherwise;
}

static int open_event(struct perf_attr attr, pid_t tid, int cpu)
{
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, 0UL);

	if (fd >= 0)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

/* An event that samples nothing. The dummy one came only with Linux 3.12. */
static struct perf_attr idle_attr(const struct perf_events *self, pid_t tid)
{
	return (struct perf_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_attr),
		.config = PERF_COUNT_SW_EMULATION_FAULTS,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID |
			       (self->counts_losses ? PERF_FORMAT_LOST : 0),
		.disabled = 1,
		.inherit = tid > 0,
		.inherit_thread = tid > 0 && self->only_threads &&
				  self->inherits_threads,
		.exclude_kernel = !self->samples_kernel,
		.exclude_hv = !self->samples_kernel,
		.use_clockid = self->has_monotonic_clock,
		.clockid = self->has_monotonic_clock ? CLOCK_MONOTONIC : 0,
	};
}

static struct perf_attr tasks_attr(const struct perf_events *self, pid_t tid)
{
	struct perf_attr attr = idle_attr(self, tid);

	attr.sample_type = PERF_SAMPLE_TIME;
	attr.sample_id_all = attr.mmap = attr.comm = attr.task = 1;
	attr.mmap2 = attr.comm_exec = self->marks_execs;
	return attr;
}

static struct perf_attr sampler_attr(const struct perf_events *self, pid_t tid,
				     uint32_t copy_bytes)
{
	struct perf_attr attr = idle_attr(self, tid);

	attr.config = self->period_ns ? PERF_COUNT_SW_CPU_CLOCK :
					PERF_COUNT_SW_PAGE_FAULTS;
	if (self->event->is_hardware) {
		attr.type = PERF_TYPE_HARDWARE;
		attr.config = self->event->id - EHPROF_EVENT_CYCLES;
	}
	attr.freq = !self->period_ns;
	attr.period_or_rate = self->period_ns ?: self->rate_hz;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
			   PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
			   PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.exclude_callchain_kernel = !self->samples_kernel;
	attr.exclude_callchain_user = 1;
	attr.exclude_idle = self->period_ns && tid == PERF_ALL_TASKS;
	attr.sample_regs_user = self->regs.mask;
	attr.sample_stack_user = copy_bytes;
	return attr;
}

static bool is_accepted(struct perf_attr attr)
{
	int fd = open_event(attr, 0, -1);

	return fd >= 0 && !close(fd);
}

static bool is_forbidden(int code)
{
	return code == EACCES || code == EPERM;
}

struct error *perf_events_refusal(const struct perf_events *self, pid_t pid)
{
	int code = errno;
	long level = perf_setting("paranoid", LONG_MAX);

	errno = code;
	if (level == LONG_MAX && code == ENOSYS)
		return error_new(
			"this kernel has no perf events (CONFIG_PERF_EVENTS)");
	if (code == EMFILE)
		return error_new(
			"perf needs descriptors for each thread on each CPU: raise 'ulimit -Hn', or use sudo");
	if (code == ESRCH)
		return error_new("no process has the pid %d: see 'ps ax'",
				 (int)pid);
	if (!is_forbidden(code) && code != ENOSYS)
		return error_from_errno("perf cannot sample %s",
					self->event->name);
	if (pid == PERF_ALL_TASKS)
		return error_new(
			"kernel.perf_event_paranoid is %ld, and the whole machine needs 0 or CAP_PERFMON: use sudo, or %s",
			level,
			self->is_for_service ?
				"--backend perf for your own processes" :
				"name processes of your own");
	if (pid)
		return error_new(
			"process %d is another user's or privileged, so no kernel.perf_event_paranoid lets you profile it: use sudo",
			(int)pid);
	if (level > 2 && code == EACCES)
		return error_new(
			"kernel.perf_event_paranoid is %ld, which forbids perf events: use sudo, or run 'sudo sysctl kernel.perf_event_paranoid=2'",
			level);
	return error_new(
		"a seccomp filter or a security policy forbids perf_event_open, whatever kernel.perf_event_paranoid is: give a container CAP_PERFMON, as by '--cap-add PERFMON'");
}

/* The reader tries each option on itself. */
static struct error *probe(struct perf_events *self)
{
	bool *const options[] = { &self->samples_kernel, &self->marks_execs,
				  &self->has_monotonic_clock,
				  &self->counts_losses };
	struct perf_attr attr = idle_attr(self, 0);

	if (!is_accepted(attr))
		return perf_events_refusal(self, 0);
	attr.inherit = attr.inherit_thread = 1;
	self->inherits_threads = is_accepted(attr);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		*options[i] = true;
		*options[i] = is_accepted(tasks_attr(self, 0));
	}
	if (self->regs.mask && is_accepted(sampler_attr(self, 0, 8 * KIB)))
		return NULL;
	if (self->regs.mask && is_forbidden(errno))
		return perf_events_refusal(self, 0);
	if (self->event->is_hardware)
		return error_new(
			"this machine has no hardware counter (PMU) that samples %s, as is usual in a VM: use -e cpu-clock",
			self->event->name);
	return error_new(
		"this kernel's perf cannot copy user stacks (CONFIG_HAVE_PERF_USER_STACK_DUMP)");
}

/* Those that are offline count too, as a task may get to run there. */
static void list_cpus(struct perf_events *self, const cpu_set_t *wanted)
{
	AUTO_BUF struct buf text = { 0 };
	char *at;

	error_free(file_read("/sys/devices/system/cpu/present", 4096, &text));
	if (!text.size)
		buf_printf(&text, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	at = text.data;
	do {
		long cpu = strtol(at, &at, 10);
		long last = *at == '-' ? strtol(at + 1, &at, 10) : cpu;

		for (; cpu <= last; cpu++)
			vec_push(&self->cpus,
				 { (int)cpu, !wanted || CPU_ISSET(cpu, wanted),
				   .samples.fd = -1, .tasks.fd = -1 });
	} while (*at++ == ',');
}

/* An idle event of the reader's owns it, so that it outlasts targets and CPUs. */
static bool open_ring(struct perf_events *self, struct perf_ring *ring, int cpu,
		      uint32_t size, uint32_t wake_bytes)
{
	struct perf_attr attr = idle_attr(self, 0);

	size = MAX(size, (uint32_t)getpagesize());
	attr.watermark = 1;
	attr.wakeup_watermark = wake_bytes;
	self->memory_bytes += size + (uint32_t)getpagesize();
	return perf_ring_map(ring, open_event(attr, 0, cpu), size);
}

static void close_rings(struct perf_events *self)
{
	vec_for_each(cpu, &self->cpus) {
		perf_ring_close(&cpu->samples);
		perf_ring_close(&cpu->tasks);
	}
	self->memory_bytes = 0;
}

/* Each task record wakes the reader, which has to look while the process lives. */
static bool open_rings(struct perf_events *self, uint32_t size, uint64_t limit)
{
	uint32_t task_size =
		MAX(MIN(size / 4, MOST_TASK_RING_BYTES), LEAST_TASK_RING_BYTES);

	close_rings(self);
	vec_for_each(cpu, &self->cpus) {
		if (!open_ring(self, &cpu->tasks, cpu->number, task_size, 1) ||
		    (cpu->is_sampled &&
		     !open_ring(self, &cpu->samples, cpu->number, size,
				MIN(size / 4, WAKE_BYTES))))
			return false;
		errno = ENOSPC;
		if (self->memory_bytes > limit)
			return false;
	}
	return true;
}

/* What an ordinary user may lock depends on the user's other captures too. */
static struct error *fit_rings(struct perf_events *self, uint64_t given_limit,
			       uint32_t *size)
{
	uint64_t limit = free_memory_bytes() / SHARE_OF_FREE_MEMORY;

	*size = USUAL_LEAST_RING_BYTES;
	while (*size < MOST_RING_BYTES && *size < self->rate_hz *
							  PERF_MAX_STACK_BYTES /
							  1000 * WANTED_RING_MS)
		*size *= 2;
	for (; *size > LEAST_RING_BYTES; *size /= 2)
		if (open_rings(self, *size, given_limit ?: limit))
			return NULL;
	if (open_rings(self, *size, given_limit ?: UINT64_MAX))
		return NULL;
	if (errno == ENOSPC)
		return error_new(
			"the cap on kernel memory is too low: raise --kernel-memory");
	if (errno == EPERM)
		return error_new(
			"perf's rings need more locked memory: raise kernel.perf_event_mlock_kb or 'ulimit -l', or end another capture");
	return error_from_errno("cannot map perf's rings");
}

/* Above the kernel's limit, an event would be stopped for part of each tick. */
static void choose_rate(struct perf_events *self, uint32_t wanted_hz)
{
	uint32_t most_hz =
		(uint32_t)MAX(perf_setting("max_sample_rate", INT_MAX) / 2, 1);
	uint32_t divisor = (wanted_hz + most_hz - 1) / most_hz;

	self->rate_hz = MAX(wanted_hz / divisor, 1);
	self->period_ns = self->event->weight_per_second / wanted_hz * divisor;
}

struct error *perf_events_open(struct perf_events *self,
			       const struct backend_options *opts, int epoll_fd)
{
	struct epoll_event wanted = { EPOLLIN | EPOLLET };
	const struct utsname kernel = kernel_uname();
	uint32_t ring_bytes;

	self->event = opts->event;
	self->regs = perf_regs_format();
	self->only_threads = opts->target == EHPROF_TARGET_PROCESS;
	self->is_for_service = opts->describe_processes;
	self->enabled = -1;
	choose_rate(self, opts->rate_hz);
	TRY(probe(self));
	list_cpus(self, opts->cpus);
	if (kernel_may_hang_in_perf(&kernel, self->cpus.count))
		return error_new(
			"perf can hang an ARM kernel before 4.9 that is built for SMP and has one CPU: load the module");
	TRY(fit_rings(self, opts->caps_kernel_bytes ? opts->kernel_bytes : 0,
		      &ring_bytes));
	copy_size_init(&self->copy,
		       opts->only_dumps		   ? 1 :
		       self->cpus.count > FEW_CPUS ? 2 :
						     MAX_COPY_SIZES,
		       MIN(PERF_MAX_STACK_BYTES, ring_bytes / 4),
		       (uint32_t)(1000ULL * ring_bytes / self->rate_hz /
				  LEAST_RING_MS));
	vec_for_each(cpu, &self->cpus)
		if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, cpu->tasks.fd,
			      &wanted) ||
		    (cpu->is_sampled && epoll_ctl(epoll_fd, EPOLL_CTL_ADD,
						  cpu->samples.fd, &wanted)))
			return error_from_errno("cannot poll perf's rings");
	return NULL;
}

static struct perf_reading read_event(int fd)
{
	struct perf_reading reading = { 0 };

	if (fd < 0 || read(fd, &reading, sizeof(reading)) < 0)
		return (struct perf_reading){ 0 };
	return reading;
}

static void add_totals(struct perf_totals *sum, const struct event_set *set)
{
	for (size_t i = 0; i < MAX_COPY_SIZES; i++) {
		struct perf_reading reading = read_event(set->sampler_fds[i]);

		sum->count += reading.count;
		sum->lost += reading.lost;
	}
}

/* Keeps errno. */
static void close_set(struct perf_events *self, struct event_set *set)
{
	int code = errno;

	add_totals(&self->closed, set);
	close_at(&set->tasks_fd);
	for (size_t i = 0; i < MAX_COPY_SIZES; i++) {
		close_at(&set->sampler_fds[i]);
		map_remove(&self->attaches, set->ids[i]);
	}
	errno = code;
}

static bool open_into(int *fd, struct perf_attr attr, pid_t tid,
		      const struct perf_cpu *cpu, const struct perf_ring *ring,
		      bool enabled)
{
	*fd = open_event(attr, tid, cpu->number);
	return *fd >= 0 && !ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) &&
	       (!enabled || !ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0));
}

static bool open_set(struct perf_events *self, struct event_set *set)
{
	const struct perf_cpu *cpu = &self->cpus.items[set->cpu];
	bool is_open;

	for (size_t i = 0; i < MAX_COPY_SIZES; i++)
		set->sampler_fds[i] = -1;
	is_open = open_into(&set->tasks_fd, tasks_attr(self, set->tid),
			    set->tid, cpu, &cpu->tasks, true);
	for (int i = 0; is_open && cpu->is_sampled && i < (int)self->copy.count;
	     i++) {
		is_open = open_into(
			&set->sampler_fds[i],
			sampler_attr(self, set->tid, self->copy.sizes[i]),
			set->tid, cpu, &cpu->samples, i == self->enabled);
		if (!is_open)
			break;
		set->ids[i] = read_event(set->sampler_fds[i]).id;
		map_put_number(&self->attaches, set->ids[i], self->nr_attaches);
	}
	if (!is_open)
		close_set(self, set);
	return is_open;
}

bool perf_events_attach(struct perf_events *self, pid_t tid)
{
	size_t before = self->sets.count;

	self->nr_attaches++;
	for (size_t cpu = 0; cpu < self->cpus.count; cpu++) {
		struct event_set set = { tid, cpu };

		/* A CPU that is offline gets its events when it returns. */
		if (!open_set(self, &set) && errno != ENODEV) {
			while (self->sets.count > before)
				close_set(
					self,
					&self->sets.items[--self->sets.count]);
			return false;
		}
		vec_push(&self->sets, set);
	}
	self->has_all_tasks |= tid == PERF_ALL_TASKS;
	return true;
}

/* A task that forks during a switch can pass the old state on, so each is repeated. */
void perf_events_run(struct perf_events *self, bool is_sampling)
{
	int wanted = is_sampling ? (int)self->copy.chosen : -1;

	if (wanted == self->enabled && !self->repeats_switch)
		return;
	self->repeats_switch = wanted != self->enabled;
	self->enabled = wanted;
	vec_for_each(set, &self->sets) {
		for (int i = 0; i < (int)self->copy.count; i++)
			if (i != wanted)
				ioctl(set->sampler_fds[i],
				      PERF_EVENT_IOC_DISABLE, 0);
		if (is_sampling)
			ioctl(set->sampler_fds[wanted], PERF_EVENT_IOC_ENABLE,
			      0);
	}
}

struct perf_totals perf_events_totals(const struct perf_events *self)
{
	struct perf_totals sum = self->closed;

	vec_for_each(set, &self->sets)
		add_totals(&sum, set);
	return sum;
}

void perf_events_prune(struct perf_events *self)
{
	size_t kept = 0;

	vec_for_each(set, &self->sets) {
		struct pollfd state = { set->tasks_fd };

		if (poll(&state, 1, 0) > 0 && state.revents & POLLHUP)
			close_set(self, set);
		else
			self->sets.items[kept++] = *set;
	}
	self->sets.count = kept;
}

/* The time for which an event has been enabled stands still once it is dead. */
bool perf_events_revive(struct perf_events *self, bool *failed)
{
	bool had_gap = false;

	*failed = sysconf(_SC_NPROCESSORS_ONLN) > (long)self->cpus.count;
	if (!self->has_all_tasks)
		return false;
	vec_for_each(set, &self->sets) {
		struct perf_cpu *cpu = &self->cpus.items[set->cpu];
		uint64_t before_ns = cpu->enabled_ns;

		cpu->enabled_ns = read_event(set->tasks_fd).enabled_ns;
		if (cpu->enabled_ns > before_ns)
			continue;
		cpu->enabled_ns = 0;
		close_set(self, set);
		if (open_set(self, set))
			had_gap = true;
		else if (errno != ENODEV)
			*failed = true;
	}
	return had_gap;
}

void perf_events_close(struct perf_events *self)
{
	vec_for_each(set, &self->sets)
		close_set(self, set);
	close_rings(self);
	vec_free(&self->sets);
	vec_free(&self->cpus);
	map_free(&self->attaches);
}
