// SPDX-License-Identifier: GPL-2.0-or-later
/* What is known of each sampled process. Nothing read here takes its mmap lock. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/core.h"
#include "util/file.h"
#include "util/text.h"

#define MAX_PROC_FILE_BYTES 16384

struct kept_process {
	struct process process;
	uint64_t used_ns;
};

static char *read_proc(pid_t pid, const char *name)
{
	struct buf text = { 0 };
	struct error *err;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", (int)pid, name);
	err = file_read(path, MAX_PROC_FILE_BYTES, &text);
	if (err)
		buf_truncate(&text, 0);
	error_free(err);
	return buf_take(&text);
}

static char *read_executable(pid_t pid)
{
	static const char deleted[] = " (deleted)";
	char path[64], target[PATH_MAX];
	ssize_t length;

	snprintf(path, sizeof(path), "/proc/%d/exe", (int)pid);
	length = readlink(path, target, sizeof(target) - 1);
	target[MAX(length, 0)] = '\0';
	if (text_ends_with(target, deleted))
		target[strlen(target) - strlen(deleted)] = '\0';
	return xstrdup(target);
}

static void set_comm(struct process *process, const char *comm)
{
	snprintf(process->comm, sizeof(process->comm), "%.15s", comm);
}

static void describe(const struct recorder *rec, struct process *process,
		     const struct ehprof_sample *sample)
{
	process->pid = (pid_t)sample->pid;
	process->parent_pid = (pid_t)sample->parent_pid;
	process->image = sample->image;
	process->kernel_thread = sample->record.flags &
				 EHPROF_SAMPLE_KERNEL_THREAD;
	set_comm(process, sample->comm);
	if (sample->tid != sample->pid) {
		AUTO_FREE char *comm = read_proc(process->pid, "comm");

		if (*comm) {
			comm[strlen(comm) - 1] = '\0';
			set_comm(process, comm);
		}
	}
	if (!rec->opts.describe_processes || process->kernel_thread) {
		process->executable = xstrdup("");
		process->cgroups = xstrdup("");
		return;
	}
	/* In this order: a process with a program still had its cgroups. */
	process->cgroups = read_proc(process->pid, "cgroup");
	process->executable = read_executable(process->pid);
	if (!*process->executable) {
		free(process->cgroups);
		process->cgroups = read_proc(process->parent_pid, "cgroup");
	}
}

const struct process *processes_get(struct recorder *rec,
				    const struct ehprof_sample *sample)
{
	uint64_t key = (uint64_t)sample->pid << 32 | sample->image;
	struct kept_process *kept = map_get(&rec->processes, key);

	if (!kept) {
		kept = xcalloc(1, sizeof(*kept));
		describe(rec, &kept->process, sample);
		map_put(&rec->processes, key, kept);
	}
	kept->used_ns = rec->now_ns;
	return &kept->process;
}

void processes_sweep(struct recorder *rec, uint64_t horizon_ns)
{
	AUTO_VEC offsets_t gone = { 0 };

	map_for_each(slot, &rec->processes) {
		struct kept_process *kept = slot->pointer;

		if (kept->used_ns >= horizon_ns)
			continue;
		runtimes_forget_process(rec->runtimes, kept->process.pid,
					kept->process.image);
		free(kept->process.executable);
		free(kept->process.cgroups);
		free(kept);
		vec_push(&gone, slot->key);
	}
	vec_for_each(key, &gone)
		map_remove(&rec->processes, *key);
	if (!rec->processes.count)
		map_free(&rec->processes);
}
