// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens and configures /dev/ehprof. */
#include "capture/device.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define KIB 1024ULL
#define MIB (1024 * KIB)

/* What the module needs beside rings and unwind data, rounded up. */
#define CAPTURE_BYTES (640 * KIB)
#define CPU_BYTES (144 * KIB)
#define DEFAULT_MEMORY (8 * MIB)
#define DEFAULT_TABLE_BYTES (5 * MIB)
#define LEAST_TABLE_BYTES (256 * KIB)

struct error *device_open(int *fd, struct ehprof_info *info)
{
	AUTO_CLOSE int device = open(EHPROF_DEVICE_PATH, O_RDWR | O_CLOEXEC);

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
	*fd = take_fd(&device);
	return NULL;
}

static uint64_t count_cpus(const struct recorder_options *opts)
{
	long online = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);

	return (uint64_t)(opts->cpus ? MIN(CPU_COUNT(opts->cpus), online) :
				       online);
}

/* Under a cap, the rings shrink until a third of it is left for unwind data. */
static void plan_memory(const struct recorder_options *opts,
			struct ehprof_config *config)
{
	uint64_t cpus = count_cpus(opts), memory = opts->kernel_memory;
	uint64_t ring = opts->frugal ? 256 * KIB : cpus > 8 ? 512 * KIB : MIB;

	if (!memory)
		memory = MAX(DEFAULT_MEMORY, CAPTURE_BYTES +
						     DEFAULT_TABLE_BYTES +
						     cpus * (CPU_BYTES + ring));
	while (opts->kernel_memory && ring > EHPROF_MIN_RING_BYTES &&
	       CAPTURE_BYTES + cpus * (CPU_BYTES + ring) > memory / 3 * 2)
		ring /= 2;
	config->ring_bytes = (uint32_t)ring;
	config->memory_bytes = (uint32_t)MIN(memory, EHPROF_MAX_MEMORY);
}

static uint64_t least_memory(const struct recorder_options *opts)
{
	return CAPTURE_BYTES + LEAST_TABLE_BYTES +
	       count_cpus(opts) * (CPU_BYTES + EHPROF_MIN_RING_BYTES);
}

static struct error *too_little_memory(const struct recorder_options *opts)
{
	return error_new(
		"the cap on kernel memory is too low: give --kernel-memory at least %lluK",
		least_memory(opts) / KIB);
}

static struct error *explain_refusal(const struct recorder_options *opts)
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
			opts->event->name,
			opts->event->id == EHPROF_EVENT_OFF_CPU ?
				"CONFIG_TRACEPOINTS and, on ARM, Linux 3.18 and more than one CPU" :
				"CONFIG_PERF_EVENTS");
	default:
		return error_from_errno("the module refused the capture");
	}
}

struct error *device_configure(int fd, const struct recorder_options *opts,
			       uint32_t *ring_bytes)
{
	static const uint32_t targets[] = {
		[TARGET_MACHINE] = EHPROF_TARGET_MACHINE,
		[TARGET_PROCESS] = EHPROF_TARGET_PROCESS,
		[TARGET_DESCENDANTS] = EHPROF_TARGET_DESCENDANTS,
	};
	struct ehprof_config config = {
		.abi_version = EHPROF_ABI_VERSION,
		.event = opts->event->id,
		.rate_hz = opts->rate_hz,
		.target = targets[opts->target],
		.pid = opts->target == TARGET_MACHINE ? 0 : (uint32_t)opts->pid,
		.max_overhead_percent = opts->max_overhead_percent,
	};

	for (int cpu = 0; cpu < MIN(EHPROF_MAX_CPUS, CPU_SETSIZE); cpu++)
		if (!opts->cpus || CPU_ISSET(cpu, opts->cpus))
			config.cpus[cpu / 8] |= 1 << cpu % 8;
	plan_memory(opts, &config);
	if (config.memory_bytes < least_memory(opts))
		return too_little_memory(opts);
	if (ioctl(fd, EHPROF_IOC_CONFIGURE, &config))
		return explain_refusal(opts);
	*ring_bytes = config.ring_bytes;
	return NULL;
}

struct error *device_start(int fd, const struct event *event)
{
	if (!ioctl(fd, EHPROF_IOC_START, 0))
		return NULL;
	if (event->id >= EHPROF_EVENT_CYCLES &&
	    (errno == ENOENT || errno == EOPNOTSUPP || errno == ENODEV ||
	     errno == EINVAL))
		return error_new(
			"this machine has no hardware counter (PMU) that samples %s, as is usual in a VM: use -e cpu-clock",
			event->name);
	return error_from_errno("cannot start sampling %s", event->name);
}
