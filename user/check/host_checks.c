// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the kernel, the caller's privilege and a loaded module. */
#include "check/host_checks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define RELOAD \
	"install the same version of both, stop every reader, and run 'sudo rmmod ehprof; sudo modprobe ehprof'"

struct kernel_option {
	const char *name;
	enum severity without;
	const char *effect;
};

static const struct kernel_option kernel_options[] = {
	{ "MODULES", SEVERITY_FAILED, "the kernel loads no modules" },
	{ "PERF_EVENTS", SEVERITY_WARNING, "only cpu-clock can be sampled" },
	{ "HIGH_RES_TIMERS", SEVERITY_WARNING,
	  "samples come no faster than the kernel's tick" },
	{ "KALLSYMS", SEVERITY_WARNING, "kernel frames have no names" },
};

static void check_release(const struct host *sys, struct findings *out)
{
	char *dot;
	unsigned long major = strtoul(sys->release, &dot, 10);
	unsigned long minor = *dot == '.' ? strtoul(dot + 1, NULL, 10) : 0;
	bool too_old = major < 3 || (major == 3 && minor < 10);

	findings_add(out, too_old ? SEVERITY_FAILED : SEVERITY_OK, "kernel",
		     "Linux %s", sys->release);
	if (too_old)
		findings_fix(out, "use Linux 3.10 or later");
}

static void check_options(const struct host *sys, struct findings *out)
{
	size_t before = out->list.count;
	AUTO_BUF struct buf config = { 0 };

	if (!host_files_read(sys, &config, "/proc/config.gz") &&
	    !host_files_read(sys, &config, "/boot/config-%s", sys->release) &&
	    !host_files_read(sys, &config, "/lib/modules/%s/build/.config",
			     sys->release))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(kernel_options); i++) {
		const struct kernel_option *option = &kernel_options[i];
		AUTO_FREE char *line = xasprintf("CONFIG_%s=y", option->name);

		if (strstr(buf_text(&config), line))
			continue;
		findings_add(out, option->without, "kernel-options",
			     "CONFIG_%s is off, so %s", option->name,
			     option->effect);
		findings_fix(out, "build the kernel with %s", line);
	}
	if (out->list.count == before)
		findings_add(out, SEVERITY_OK, "kernel-options", "all are set");
}

static void check_privilege(const struct host *sys, struct findings *out)
{
	findings_add(out, sys->privileged ? SEVERITY_OK : SEVERITY_FAILED,
		     "privilege", "%sCAP_SYS_ADMIN",
		     sys->privileged ? "" : "sampling needs ");
	if (!sys->privileged)
		findings_fix(out, "use sudo, or give a container SYS_ADMIN");
}

/* Hidden addresses do no harm: the module names frames, and gives an anchor. */
static void check_kallsyms(const struct host *sys, struct findings *out)
{
	AUTO_FREE char *path = xasprintf("%s/proc/kallsyms", sys->root);

	if (!access(path, F_OK))
		findings_add(out, SEVERITY_OK, "kallsyms", "present");
}

void check_module_info(const struct ehprof_info *info, struct findings *out)
{
	AUTO_FREE char *version =
		xstrndup(info->version, sizeof(info->version));

	if (info->abi_version != EHPROF_ABI_VERSION) {
		findings_add(
			out, SEVERITY_FAILED, "version",
			"the module is %s with ABI %u, but this reader is %s with ABI %d",
			version, info->abi_version, EHPROF_VERSION,
			EHPROF_ABI_VERSION);
		findings_fix(out, RELOAD);
		return;
	}
	if (strcmp(version, EHPROF_VERSION) != 0) {
		findings_add(
			out, SEVERITY_WARNING, "version",
			"the module is %s and this reader %s, which work together",
			version, EHPROF_VERSION);
		findings_fix(out, RELOAD);
	} else {
		findings_add(out, SEVERITY_OK, "version", "%s", version);
	}
	if (!(info->features & EHPROF_FEATURE_KERNEL_STACKS)) {
		findings_add(
			out, SEVERITY_WARNING, "kernel-stacks",
			"this kernel exports no unwinder, so its stacks have one frame");
		findings_fix(
			out,
			"build the kernel with CONFIG_STACKTRACE=y, and on x86 or RISC-V with CONFIG_FRAME_POINTER=y");
	}
	if (!(info->features & EHPROF_FEATURE_KERNEL_UNWIND))
		findings_add(
			out, SEVERITY_WARNING, "user-stacks",
			"on this kernel the reader unwinds every stack, which costs more");
}

static void explain_no_device(const struct host *sys, struct findings *out)
{
	AUTO_BUF struct buf number = { 0 };

	findings_add(out, SEVERITY_FAILED, "device",
		     "there is no " EHPROF_DEVICE_PATH);
	if (host_files_read(sys, &number, "/sys/class/misc/ehprof/dev") &&
	    strchr(buf_text(&number), ':'))
		*strchr(number.data, ':') = ' ';
	findings_fix(
		out,
		"sudo mknod -m 600 " EHPROF_DEVICE_PATH
		" c %s, or start a container with --device " EHPROF_DEVICE_PATH,
		number.size ? number.data : "MAJOR MINOR");
}

static void check_device(const struct host *sys, struct findings *out)
{
	AUTO_FREE char *path = xasprintf("%s" EHPROF_DEVICE_PATH, sys->root);
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
	struct ehprof_info info = { 0 };
	int code;

	if (fd >= 0 && !ioctl(fd, EHPROF_IOC_INFO, &info)) {
		check_module_info(&info, out);
		return;
	}
	code = errno;
	if (code == ENOENT) {
		explain_no_device(sys, out);
	} else if (code == EBUSY) {
		findings_add(out, SEVERITY_FAILED, "device",
			     "%d captures are running, which is the limit",
			     EHPROF_MAX_CAPTURES);
		findings_fix(out, "end one of them");
	} else if (sys->privileged) {
		findings_add(out, SEVERITY_FAILED, "device",
			     "cannot use " EHPROF_DEVICE_PATH ": %s",
			     strerror(code));
		findings_fix(
			out,
			"run outside any user namespace, and allow the device in the cgroup and in SELinux or AppArmor");
	}
}

void check_machine(const struct host *sys, struct findings *out)
{
	check_release(sys, out);
	check_options(sys, out);
	check_privilege(sys, out);
	if (sys->privileged)
		check_kallsyms(sys, out);
	/* A small image may have no /sys. */
	if (host_files_has(sys, "/sys/module/ehprof") ||
	    host_files_says(sys, "/proc/misc", " ehprof")) {
		findings_add(out, SEVERITY_OK, "module", "loaded");
		check_device(sys, out);
	} else {
		check_absent_module(sys, out);
	}
}
