// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows processes through fork, exec, mmap and changes of name. */
#include "recorder/perf/followed_tasks.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/task_cgroups.h"
#include "runtimes/procfs.h"
#include "util/clock.h"
#include "util/text.h"

/* No record tells of a new user or control group. */
#define IDENTITY_NS NS_PER_SECOND
#define GONE_GRACE_NS (500 * NS_PER_MS)
#define UNKNOWN_NAME "unknown"

/* Files are opened for a process with its user's rights, so root is never assumed. */
static void doubt_identity(struct followed_process *process)
{
	if (!process->user.uid)
		process->user = geteuid() ? (struct process_user){ 0, geteuid(),
								   getegid() } :
					    PROCESS_USER_ANYONE;
	process->user.pid = (pid_t)process->pid;
	process->identified_ns = 0;
}

static void forget_program(struct followed_tasks *self,
			   struct followed_process *process)
{
	address_space_free(&process->code);
	mapped_file_put(TAKE(process->program));
	process->is_listed = process->is_in_exec = false;
	process->listed_ns = 0;
	process->knows_cgroups = false;
	process->exec_id = ++self->last_exec_id;
	doubt_identity(process);
}

struct followed_process *followed_process(struct followed_tasks *self,
					  uint32_t pid)
{
	struct followed_process *process = map_get(&self->processes, pid);

	if (!process) {
		process = xcalloc(1, sizeof(*process));
		process->pid = pid;
		forget_program(self, process);
		map_put(&self->processes, pid, process);
	}
	return process;
}

struct followed_thread *followed_thread(struct followed_tasks *self,
					uint32_t pid, uint32_t tid)
{
	struct followed_thread *thread = map_get(&self->threads, tid);

	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		map_put(&self->threads, tid, thread);
	}
	if (thread->pid != pid)
		*thread = (struct followed_thread){ pid };
	return thread;
}

/* Whether @pid may be another program after @entry. */
static bool replaces(const struct perf_entry *entry, uint32_t pid)
{
	if (entry->kind == ENTRY_GAP_BEGINS || entry->kind == ENTRY_GAP_ENDS)
		return true;
	return entry->pid == pid &&
	       (entry->kind == ENTRY_EXEC || entry->kind == ENTRY_MAYBE_EXEC ||
		(entry->kind == ENTRY_FORK && entry->tid == pid));
}

/* With a @named_tid, a new name of that thread counts too. */
static bool changes_later(struct followed_tasks *self, uint32_t pid,
			  uint32_t named_tid)
{
	perf_queue_catch_up(self->queue);
	perf_queue_for_each(entry,
			    self->queue) if (replaces(*entry, pid) ||
					     ((*entry)->kind == ENTRY_RENAME &&
					      (*entry)->tid ==
						      named_tid)) return true;
	return false;
}

const char *followed_name(struct followed_tasks *self, uint32_t pid,
			  uint32_t tid)
{
	struct followed_thread *thread = followed_thread(self, pid, tid);
	AUTO_BUF struct buf text = { 0 };

	if (!*thread->name && procfs_read((pid_t)tid, "comm", &text) &&
	    !changes_later(self, pid, tid))
		text_copy(thread->name, sizeof(thread->name), text.data,
			  text.size - 1);
	return *thread->name ? thread->name : UNKNOWN_NAME;
}

static bool has_number(const uint32_t *list, size_t room, uint32_t number)
{
	for (size_t i = 0; i < room && list[i]; i++)
		if (list[i] == number)
			return true;
	return false;
}

static bool is_named(struct followed_tasks *self, uint32_t pid)
{
	const struct ehprof_targets *list = &self->targets.list;

	for (size_t i = 0; i < ARRAY_SIZE(list->names) && *list->names[i]; i++)
		if (!strcmp(list->names[i], followed_name(self, pid, pid)))
			return true;
	return has_number(list->pids, ARRAY_SIZE(list->pids), pid);
}

static bool is_target(struct followed_tasks *self,
		      const struct followed_process *process)
{
	const struct ehprof_targets *list = &self->targets.list;

	if (self->targets.kind == EHPROF_TARGET_PROCESS)
		return process->pid == (uint32_t)self->targets.pid;
	/* A command's events reach nothing but its descendants. */
	return self->targets.kind != EHPROF_TARGET_LIST ||
	       process->is_below_target || is_named(self, process->pid) ||
	       has_number(list->cgroups, ARRAY_SIZE(list->cgroups),
			  process->cgroup_set);
}

/* Whether it is named, or below one that is, going by its parents at present. */
static bool has_target_above(const struct followed_tasks *self, pid_t parent)
{
	struct heap_targets named;

	if (!self->targets.list.with_descendants || !parent)
		return false;
	named = self->targets;
	named.list.cgroups[0] = 0;
	return heap_targets_have(&named, parent);
}

void followed_tasks_identify(struct followed_tasks *self,
			     struct followed_process *process, uint32_t tid)
{
	uint64_t now_ns = self->queue->read_ns;
	struct procfs_status status;
	uint32_t cgroup_set;

	if (process->identified_ns &&
	    now_ns < process->identified_ns + IDENTITY_NS)
		return;
	process->identified_ns = now_ns;
	cgroup_set = self->reads_cgroups && procfs_lives_on((pid_t)tid) ?
			     task_cgroups_hash((pid_t)tid) :
			     0;
	if (procfs_status((pid_t)tid, &status) &&
	    status.process == (pid_t)process->pid &&
	    !changes_later(self, process->pid, 0)) {
		process->user.uid = status.uids[ID_FILES];
		process->user.gid = status.gids[ID_FILES];
		process->parent_pid = (uint32_t)status.parent;
		process->cgroup_set = cgroup_set ?: process->cgroup_set;
		process->knows_cgroups |= cgroup_set != 0;
		process->is_below_target |=
			has_target_above(self, status.parent);
	}
	process->is_target = is_target(self, process);
}

void followed_tasks_set_targets(struct followed_tasks *self,
				const struct ehprof_targets *list)
{
	if (!memcmp(&self->targets.list, list, sizeof(*list)))
		return;
	self->targets.list = *list;
	self->reads_cgroups |= list->cgroups[0] != 0;
	map_for_each(slot, &self->processes)
		((struct followed_process *)slot->pointer)->identified_ns = 0;
}

static void apply_fork(struct followed_tasks *self,
		       const struct perf_entry *entry)
{
	struct followed_thread born = { entry->pid };
	struct followed_process *parent, *child;

	text_copy(born.name, sizeof(born.name),
		  followed_name(self, entry->parent.pid, entry->parent.tid),
		  SIZE_MAX);
	if (!strcmp(born.name, UNKNOWN_NAME))
		*born.name = '\0';
	*followed_thread(self, entry->pid, entry->tid) = born;
	if (entry->pid == entry->parent.pid)
		return;
	parent = followed_process(self, entry->parent.pid);
	child = followed_process(self, entry->pid);
	followed_tasks_identify(self, parent, entry->parent.tid);
	forget_program(self, child);
	*child = (struct followed_process){
		.pid = entry->pid,
		.parent_pid = parent->pid,
		.exec_id = child->exec_id,
		.user = parent->user,
		.cgroup_set = parent->cgroup_set,
		.knows_cgroups = parent->knows_cgroups,
		.is_below_target = self->targets.list.with_descendants &&
				   (parent->is_below_target ||
				    is_named(self, parent->pid)),
		.is_attached = parent->is_attached,
		.program = mapped_file_get(parent->program),
		.is_listed = parent->is_listed,
	};
	address_space_copy(&child->code, &parent->code);
	doubt_identity(child);
}

static void apply_name(struct followed_tasks *self,
		       const struct perf_entry *entry)
{
	struct followed_process *process = followed_process(self, entry->pid);

	memcpy(followed_thread(self, entry->pid, entry->tid)->name, entry->name,
	       sizeof(entry->name));
	if (entry->kind == ENTRY_RENAME) {
		process->is_target = is_target(self, process);
		return;
	}
	forget_program(self, process);
	process->is_listed = process->is_in_exec = entry->kind == ENTRY_EXEC;
}

/* An exec maps the program first, and has given the task its new user by then. */
static void apply_mmap(struct followed_tasks *self,
		       const struct perf_entry *entry)
{
	struct followed_process *process = followed_process(self, entry->pid);
	struct code_range range =
		pending_range_resolve(&entry->range, self->files);

	if (process->is_in_exec && !process->program && range.file) {
		process->program = mapped_file_get(range.file);
		followed_tasks_identify(self, process, entry->tid);
	}
	address_space_map(&process->code, range);
}

/* Names are read at once, since a thread may exit soon after its first sample. */
static void apply_attach(struct followed_tasks *self,
			 const struct perf_entry *entry)
{
	AUTO_VEC id_list tids = { 0 };

	procfs_list_threads((pid_t)entry->pid, &tids);
	vec_for_each(tid, &tids)
		followed_name(self, entry->pid, *tid);
	followed_tasks_identify(self, followed_process(self, entry->pid),
				entry->tid);
}

void followed_tasks_apply(struct followed_tasks *self,
			  const struct perf_entry *entry)
{
	if (entry->kind == ENTRY_FORK)
		apply_fork(self, entry);
	else if (entry->kind == ENTRY_MMAP)
		apply_mmap(self, entry);
	else if (entry->kind == ENTRY_ATTACHED)
		apply_attach(self, entry);
	else
		apply_name(self, entry);
}

static bool overlaps(const address_space *space,
		     const struct pending_range *range)
{
	size_t at = vec_count_while(each, space, each->end <= range->start);

	return at < space->count && space->items[at].start < range->end;
}

void followed_tasks_add_listing(struct followed_tasks *self,
				struct followed_process *process,
				const struct maps_listing *listing)
{
	CLEANUP(address_space_free) address_space later = { 0 };

	process->listed_ns = self->queue->read_ns;
	if (!listing->ranges.count || changes_later(self, process->pid, 0))
		return;
	perf_queue_for_each(entry,
			    self->queue) if ((*entry)->kind == ENTRY_MMAP &&
					     (*entry)->pid == process->pid)
		address_space_map(&later,
				  (struct code_range){ (*entry)->range.start,
						       (*entry)->range.end });
	/* What a later record maps is added when that record's turn comes. */
	vec_for_each(each, &listing->ranges) {
		struct code_range range;

		if (overlaps(&later, each))
			continue;
		range = pending_range_resolve(each, self->files);
		if (!process->program && maps_listing_is_program(listing, each))
			process->program = mapped_file_get(range.file);
		address_space_map(&process->code, range);
	}
	process->is_listed = true;
}

void followed_tasks_forget_all(struct followed_tasks *self)
{
	map_for_each(slot, &self->processes)
		forget_program(self, slot->pointer);
	map_for_each(slot, &self->threads)
		*((struct followed_thread *)slot->pointer)->name = '\0';
}

/* A task's exit record would not do: it has samples after that, and may be lost. */
static bool is_long_gone(uint32_t pid, uint32_t tid, uint64_t *gone_ns,
			 uint64_t oldest_ns)
{
	if (!syscall(SYS_tgkill, pid, tid, 0) || errno == EPERM)
		*gone_ns = 0;
	else if (!*gone_ns)
		*gone_ns = clock_monotonic_ns();
	return *gone_ns && oldest_ns > *gone_ns + GONE_GRACE_NS;
}

static void free_process(struct followed_tasks *self,
			 struct followed_process *process)
{
	forget_program(self, process);
	free(process);
}

void followed_tasks_sweep(struct followed_tasks *self, uint64_t oldest_ns)
{
	AUTO_VEC id_list gone = { 0 };

	map_for_each(slot, &self->threads) {
		struct followed_thread *thread = slot->pointer;

		if (is_long_gone(thread->pid, (uint32_t)slot->key,
				 &thread->gone_ns, oldest_ns))
			vec_push(&gone, (uint32_t)slot->key);
	}
	vec_for_each(tid, &gone) {
		free(map_get(&self->threads, *tid));
		map_remove(&self->threads, *tid);
	}
	gone.count = 0;
	map_for_each(slot, &self->processes) {
		struct followed_process *process = slot->pointer;

		if (is_long_gone(process->pid, process->pid, &process->gone_ns,
				 oldest_ns))
			vec_push(&gone, process->pid);
	}
	vec_for_each(pid, &gone) {
		free_process(self, map_get(&self->processes, *pid));
		map_remove(&self->processes, *pid);
	}
}

void followed_tasks_free(struct followed_tasks *self)
{
	map_for_each(slot, &self->processes)
		free_process(self, slot->pointer);
	map_for_each(slot, &self->threads)
		free(slot->pointer);
	map_free(&self->processes);
	map_free(&self->threads);
}
