// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes samples from the module. Every request of a capture is made here. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "backend/backend.h"
#include "backend/ring_reader.h"

/* The device is the backend's @poll_fd. */
struct module {
	struct backend backend;
	const struct event_type *event;
	struct ring_reader rings;
};

static struct module *module_of(struct backend *backend)
{
	return container_of(backend, struct module, backend);
}

/* Fails unless the module speaks this reader's ABI. */
static struct error *open_device(int *fd, struct ehprof_info *info)
{
	int device = *fd = open(EHPROF_DEVICE_PATH, O_RDWR | O_CLOEXEC);

	if (device < 0 &&
	    (errno == ENOENT || errno == ENODEV || errno == ENXIO))
		return error_new(
			"the module is not loaded (no %s): run 'sudo modprobe ehprof', or 'ehprof check'",
			EHPROF_DEVICE_PATH);
	if (device < 0 && (errno == EACCES || errno == EPERM))
		return error_new("%s needs CAP_SYS_ADMIN: use sudo",
				 EHPROF_DEVICE_PATH);
	if (device < 0)
		return error_from_errno("cannot open %s", EHPROF_DEVICE_PATH);
	if (ioctl(device, EHPROF_IOC_INFO, info))
		return error_new(
			"%s is not the module's device: remove it and run 'modprobe ehprof'",
			EHPROF_DEVICE_PATH);
	info->version[sizeof(info->version) - 1] = '\0';
	if (info->abi_version != EHPROF_ABI_VERSION)
		return error_new(
			"the loaded module (%s) has ABI %u and this reader (%s) has ABI %u: install the same version of both, then run 'rmmod ehprof; modprobe ehprof'",
			info->version, info->abi_version, EHPROF_VERSION,
			EHPROF_ABI_VERSION);
	return NULL;
}

/* A module that is there but of no use, as one of another version, is to be mended. */
struct error *module_backend_absence(void)
{
	struct ehprof_info info;
	AUTO_CLOSE int device = -1;
	struct error *err = open_device(&device, &info);

	if (device < 0)
		return err;
	error_free(err);
	return NULL;
}

static struct error *too_little_memory(const struct backend_options *opts)
{
	return error_new(
		"the cap on kernel memory is too low: give --kernel-memory at least %" PRIu64
		"K",
		opts->least_kernel_bytes / 1024);
}

static struct error *explain_refusal(const struct backend_options *opts)
{
	switch (errno) {
	case ESRCH:
		return error_new("no process has the pid %d: see 'ps ax'",
				 (int)opts->pid);
	case EUSERS:
		return error_new(
			"%d captures are running, which is the limit: end one of them",
			EHPROF_MAX_CAPTURES);
	case EDQUOT:
		return error_new(
			"all captures together may sample at %d Hz: lower the rate, or end another capture",
			EHPROF_MAX_RATE_HZ);
	case ENOSPC:
		return too_little_memory(opts);
	case EOPNOTSUPP:
		return error_new(
			"this kernel cannot sample %s, which needs %s: use cpu-clock",
			opts->event->name, opts->event->needs);
	default:
		return error_from_errno("the module refused the capture");
	}
}

static struct error *configure(struct backend *backend,
			       const struct backend_options *opts)
{
	struct ehprof_config config = {
		.abi_version = EHPROF_ABI_VERSION,
		.event = opts->event->id,
		.rate_hz = opts->rate_hz,
		.target = opts->target,
		.pid = (uint32_t)opts->pid,
		.ring_bytes = opts->ring_bytes,
		.memory_bytes = opts->kernel_bytes,
		.max_overhead_percent = opts->max_overhead_percent,
		.flags = opts->describe_processes ?
				 EHPROF_CONFIG_DESCRIBE_TASKS :
				 0,
		.min_wait_us =
			(uint32_t)MIN(opts->min_wait_ns / 1000, UINT32_MAX),
	};

	memcpy(config.futex_calls, futex_calls, sizeof(futex_calls));
	if (opts->watches_crashes && backend->features & EHPROF_FEATURE_CRASHES)
		config.flags |= EHPROF_CONFIG_CRASHES;
	for (int cpu = 0; cpu < MIN(EHPROF_MAX_CPUS, CPU_SETSIZE); cpu++)
		if (!opts->cpus || CPU_ISSET(cpu, opts->cpus))
			config.cpus[cpu / 8] |= 1 << cpu % 8;
	if (config.memory_bytes < opts->least_kernel_bytes)
		return too_little_memory(opts);
	if (ioctl(backend->poll_fd, EHPROF_IOC_CONFIGURE, &config))
		return explain_refusal(opts);
	return NULL;
}

static void close_module(struct backend *backend)
{
	if (!backend)
		return;
	ring_reader_unmap(&module_of(backend)->rings);
	close_at(&backend->poll_fd);
	free(module_of(backend));
}

DEFINE_CLEANUP(struct backend *, close_module)

static struct error *open_module(const struct backend_options *opts,
				 struct backend **out)
{
	struct module *module = xcalloc(1, sizeof(*module));
	CLEANUP(close_module_at) struct backend *backend = &module->backend;
	struct ehprof_kernel_anchor anchor = { 0 };
	struct ehprof_info info;

	TRY(open_device(&backend->poll_fd, &info));
	ioctl(backend->poll_fd, EHPROF_IOC_KERNEL_ANCHOR, &anchor);
	backend->ops = &module_backend;
	backend->features = info.features;
	backend->kernel_anchor = anchor;
	module->event = opts->event;
	TRY(configure(backend, opts));
	TRY(ring_reader_map(&module->rings, backend->poll_fd,
			    opts->ring_bytes));
	*out = TAKE(backend);
	return NULL;
}

/* The descriptor's number stays taken, so a thread that wakes finds no other file. */
static void abandon(struct backend *backend, int idle_fd)
{
	ring_reader_unmap(&module_of(backend)->rings);
	dup3(idle_fd, backend->poll_fd, O_CLOEXEC);
}

static struct error *start(struct backend *backend)
{
	const struct event_type *event = module_of(backend)->event;

	if (!ioctl(backend->poll_fd, EHPROF_IOC_START, 0))
		return NULL;
	if (event->is_hardware && (errno == ENOENT || errno == EOPNOTSUPP ||
				   errno == ENODEV || errno == EINVAL))
		return error_new(
			"this machine has no hardware counter (PMU) that samples %s, as is usual in a VM: use -e cpu-clock",
			event->name);
	return error_from_errno("cannot start sampling %s", event->name);
}

static void stop(struct backend *backend)
{
	ioctl(backend->poll_fd, EHPROF_IOC_STOP, 0);
}

static void drain(struct backend *backend, record_fn *handle, void *context)
{
	ring_reader_drain(&module_of(backend)->rings, handle, context);
}

static int stats(struct backend *backend, struct ehprof_stats *out)
{
	return ioctl(backend->poll_fd, EHPROF_IOC_STATS, out);
}

static int describe_dso(struct backend *backend, struct ehprof_dso_info *info)
{
	return ioctl(backend->poll_fd, EHPROF_IOC_DESCRIBE, info);
}

static int open_dso(struct backend *backend, uint32_t id)
{
	return ioctl(backend->poll_fd, EHPROF_IOC_OPEN, (unsigned long)id);
}

static int verify_dso(struct backend *backend, uint32_t id, int fd)
{
	struct ehprof_dso_fd request = { id, (uint32_t)fd };

	return ioctl(backend->poll_fd, EHPROF_IOC_VERIFY, &request);
}

static void release_dso(struct backend *backend, uint32_t id)
{
	ioctl(backend->poll_fd, EHPROF_IOC_RELEASE, (unsigned long)id);
}

static int read_vdso(struct backend *backend, uint32_t id, void *out,
		     uint32_t room)
{
	struct ehprof_vdso_part part = { id };

	while (part.offset + sizeof(part.bytes) <= room &&
	       !ioctl(backend->poll_fd, EHPROF_IOC_READ_VDSO, &part)) {
		memcpy((char *)out + part.offset, part.bytes,
		       sizeof(part.bytes));
		part.offset += sizeof(part.bytes);
	}
	return (int)part.offset;
}

static int kernel_symbol(struct backend *backend,
			 struct ehprof_kernel_name *name)
{
	return ioctl(backend->poll_fd, EHPROF_IOC_KERNEL_NAME, name);
}

static int task_cgroups(struct backend *backend,
			struct ehprof_task_cgroups *task)
{
	struct ehprof_thread now = { .sample.tid = task->tid };
	int result = ioctl(backend->poll_fd, EHPROF_IOC_THREAD, &now);

	task->cgroup_set = now.sample.cgroup_set;
	task->cgroup_id = now.sample.cgroup_id;
	return result;
}

static int thread(struct backend *backend, struct ehprof_thread *out)
{
	return ioctl(backend->poll_fd, EHPROF_IOC_THREAD, out);
}

static int thread_stack(struct backend *backend,
			struct ehprof_thread_stack *stack)
{
	return ioctl(backend->poll_fd, EHPROF_IOC_THREAD_STACK, stack);
}

/* If the device cannot be opened, open_module() will say why. */
static bool has_waits(void)
{
	struct ehprof_info info = { .features = EHPROF_FEATURE_OFF_CPU };
	AUTO_CLOSE int device = -1;

	error_free(open_device(&device, &info));
	return info.features & EHPROF_FEATURE_OFF_CPU;
}

static int take_wait(struct backend *backend, struct ehprof_wait *wait)
{
	return ioctl(backend->poll_fd, EHPROF_IOC_TAKE_WAIT, wait);
}

static int set_targets(struct backend *backend,
		       const struct ehprof_targets *targets)
{
	return ioctl(backend->poll_fd, EHPROF_IOC_TARGETS, targets);
}

/* If the module has no room for a table, its samples come with a stack copy. */
static void upload_table(struct backend *backend,
			 const struct ehprof_upload *table)
{
	ioctl(backend->poll_fd, EHPROF_IOC_UPLOAD, table);
}

static void attach_interp(struct backend *backend,
			  const struct ehprof_interp_layout *layout)
{
	ioctl(backend->poll_fd, EHPROF_IOC_ATTACH_INTERP, layout);
}

#if WITH_WALKERS
static void choose_jit(struct backend *backend,
		       const struct ehprof_sample *sample, bool wants_copy)
{
	const struct ring_reader *rings = &module_of(backend)->rings;
	struct ehprof_ring_header *header;

	if (!rings->mapped.count)
		return;
	header = rings->mapped.items[0].header;
	__atomic_store_n(&header->chooses_jit, 1, __ATOMIC_RELAXED);
	if (sample)
		__atomic_store_n(
			&header->jit_choices[sample->pid % EHPROF_JIT_CHOICES],
			EHPROF_JIT_CHOICE(sample) | wants_copy,
			__ATOMIC_RELAXED);
}
#endif

const struct backend_ops module_backend = {
	.open = open_module,
	.close = close_module,
	.abandon = abandon,
	.start = start,
	.stop = stop,
	.drain = drain,
	.stats = stats,
	.describe_dso = describe_dso,
	.open_dso = open_dso,
	.verify_dso = verify_dso,
	.release_dso = release_dso,
	.read_vdso = read_vdso,
	.kernel_symbol = kernel_symbol,
	.task_cgroups = task_cgroups,
	.thread = thread,
	.thread_stack = thread_stack,
	.has_waits = has_waits,
	.take_wait = take_wait,
	.set_targets = set_targets,
	.upload_table = upload_table,
	.attach_interp = attach_interp,
#if WITH_WALKERS
	.choose_jit = choose_jit,
#endif
};
