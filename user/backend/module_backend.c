// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens and configures /dev/ehprof. */
#include "backend/module_backend.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/file.h"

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

static struct error *too_little_memory(const struct recorder_limits *limits)
{
	return error_new(
		"the cap on kernel memory is too low: give --kernel-memory at least %" PRIu64
		"K",
		limits->least_kernel_bytes / 1024);
}

static struct error *explain_refusal(const struct recorder_options *opts,
				     const struct recorder_limits *limits)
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
		return too_little_memory(limits);
	case EOPNOTSUPP:
		return error_new(
			"this kernel cannot sample %s, which needs %s: use cpu-clock",
			opts->event->name, opts->event->needs);
	default:
		return error_from_errno("the module refused the capture");
	}
}

struct error *device_configure(int fd, const struct recorder_options *opts,
			       const struct recorder_limits *limits)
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
		.ring_bytes = limits->ring_bytes,
		.memory_bytes = limits->kernel_bytes,
		.max_overhead_percent = opts->max_overhead_percent,
		.flags = opts->describe_processes ?
				 EHPROF_CONFIG_DESCRIBE_TASKS :
				 0,
	};

	for (int cpu = 0; cpu < MIN(EHPROF_MAX_CPUS, CPU_SETSIZE); cpu++)
		if (!opts->cpus || CPU_ISSET(cpu, opts->cpus))
			config.cpus[cpu / 8] |= 1 << cpu % 8;
	if (config.memory_bytes < limits->least_kernel_bytes)
		return too_little_memory(limits);
	if (ioctl(fd, EHPROF_IOC_CONFIGURE, &config))
		return explain_refusal(opts, limits);
	return NULL;
}

struct error *device_start(int fd, const struct event_type *event)
{
	if (!ioctl(fd, EHPROF_IOC_START, 0))
		return NULL;
	if (event->is_hardware && (errno == ENOENT || errno == EOPNOTSUPP ||
				   errno == ENODEV || errno == EINVAL))
		return error_new(
			"this machine has no hardware counter (PMU) that samples %s, as is usual in a VM: use -e cpu-clock",
			event->name);
	return error_from_errno("cannot start sampling %s", event->name);
}
