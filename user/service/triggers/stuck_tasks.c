// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads each thread's "status". Its "stat" would wait for one that hangs in exec. */
#include "service/triggers/stuck_tasks.h"

#include <dirent.h>
#include <stdio.h>

#include "service/triggers/machine_load.h"
#include "util/file.h"

/* One that is stuck is enough for a snapshot. */
#define MAX_TASKS 256
#define PATH_BYTES 64

static bool is_in_state_d(pid_t pid, pid_t tid, uint64_t *switches)
{
	AUTO_BUF struct buf status = { 0 };
	char path[PATH_BYTES];
	const char *text;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/status", pid, tid);
	error_free(file_read(path, 1 << 20, &status));
	text = buf_text(&status);
	if (!strstr(text, "\nState:\tD"))
		return false;
	*switches = machine_load_number(text, "\nvoluntary_ctxt_switches:") +
		    machine_load_number(text, "\nnonvoluntary_ctxt_switches:");
	return true;
}

/* The next entry that is a number, or 0 at the end. */
static pid_t next_id(DIR *folder)
{
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			return id;
	}
	return 0;
}

static void consider(struct stuck_tasks *self, pid_t pid, pid_t tid)
{
	uint64_t switches;

	vec_for_each(task, &self->list)
		if (task->tid == tid)
			return;
	if (self->list.count < MAX_TASKS && is_in_state_d(pid, tid, &switches))
		vec_push(&self->list, { pid, tid, switches, self->scanned_ns });
}

static void scan(struct stuck_tasks *self)
{
	DIR *processes = opendir("/proc");

	for (pid_t pid; (pid = next_id(processes));) {
		char path[PATH_BYTES];
		DIR *threads;

		snprintf(path, sizeof(path), "/proc/%d/task", pid);
		threads = opendir(path);
		for (pid_t tid; (tid = next_id(threads));)
			consider(self, pid, tid);
		if (threads)
			closedir(threads);
	}
	if (processes)
		closedir(processes);
}

void stuck_tasks_update(struct stuck_tasks *self, uint64_t now_ns,
			uint64_t scan_ns)
{
	size_t kept = 0;

	vec_for_each(task, &self->list) {
		uint64_t switches;

		if (is_in_state_d(task->pid, task->tid, &switches) &&
		    switches == task->switches)
			self->list.items[kept++] = *task;
	}
	self->list.count = kept;
	if (self->scanned_ns && now_ns - self->scanned_ns < scan_ns)
		return;
	self->scanned_ns = now_ns;
	scan(self);
}
