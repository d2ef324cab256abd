// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks for the heap library in running processes. */
#include "recorder/heap/heap_search.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "recorder/heap/heap_launch.h"
#include "recorder/task_cgroups.h"
#include "runtimes/procfs.h"
#include "util/file.h"
#include "util/text.h"

#define MAX_MAPS_BYTES (16 << 20)
#define MAX_DATA_BYTES (128 << 10)
#define MAX_ANCESTORS 64
/* The gap between two looks at one process doubles, up to this many turns. */
#define LONGEST_GAP_BITS 5
#define GAP_SHIFT 3

static bool read_maps(pid_t pid, struct buf *text)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/maps", pid);
	struct error *err = file_read(path, MAX_MAPS_BYTES, text);

	errno = err ? err->code : 0;
	error_free(err);
	return text->size;
}

/* Its words have 32 or 64 bits, and either way the pair has two small numbers. */
static bool is_privileged(pid_t pid)
{
	static const uint32_t narrow[] = { AT_SECURE, 1 };
	static const uint64_t wide[] = { AT_SECURE, 1 };
	AUTO_BUF struct buf words = { 0 };

	return procfs_read(pid, "auxv", &words) &&
	       (memmem(words.data, words.size, narrow, sizeof(narrow)) ||
		memmem(words.data, words.size, wide, sizeof(wide)));
}

static bool find_anchor(struct region_file *region, char *maps)
{
	struct maps_line line;

	while (maps_line_next(&maps, &line)) {
		size_t size =
			(size_t)MIN(line.end - line.start, MAX_DATA_BYTES);
		AUTO_FREE uint64_t *words = NULL;

		if (line.rights[1] != 'w' ||
		    !strstr(line.path, "/" HEAP_LIBRARY_NAME))
			continue;
		words = xmalloc(size);
		region->start = line.start;
		if (!region_read(region, 0, words, size))
			continue;
		for (size_t i = 0; i + 1 < size / sizeof(*words); i++) {
			region->start = words[i + 1];
			if (words[i] == HEAP_MAGIC)
				return true;
		}
	}
	return false;
}

enum library_state heap_search_open(pid_t pid, struct heap_process *process)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);
	AUTO_BUF struct buf maps = { 0 };
	struct region_file region = { 0 };
	struct procfs_status status;
	struct heap_header header;
	AUTO_CLOSE int fd = -1;

	if (!read_maps(pid, &maps))
		return errno == EACCES ? LIBRARY_NO_ACCESS : LIBRARY_NO_PROCESS;
	if (!strstr(maps.data, "/" HEAP_LIBRARY_NAME))
		return !strstr(maps.data, ".so") ? LIBRARY_STATIC_PROGRAM :
		       is_privileged(pid)	 ? LIBRARY_PRIVILEGED_PROGRAM :
						   LIBRARY_ABSENT;
	/* It reads nothing after an exec, so what follows is of this very program. */
	region.fd = fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return LIBRARY_NO_ACCESS;
	buf_truncate(&maps, 0);
	if (!read_maps(pid, &maps) || !procfs_status(pid, &status))
		return LIBRARY_NO_PROCESS;
	if (!find_anchor(&region, maps.data) ||
	    !region_read_header(&region, &header))
		return is_privileged(pid) ? LIBRARY_PRIVILEGED_PROGRAM :
					    LIBRARY_OTHER_VERSION;
	*process = (struct heap_process){
		.region = region,
		.user = { pid, status.uids[ID_FILES], status.gids[ID_FILES] },
		/* A child of vfork() shows its parent's region, with all of its past. */
		.skips_past = header.pid &&
			      header.pid != (uint32_t)status.inner_pid,
	};
	if (header.flags & HEAP_HANDED_OVER)
		return LIBRARY_HANDED_OVER;
	take_fd(&fd);
	return LIBRARY_READY;
}

struct error *heap_search_explain(enum library_state state, const char *subject)
{
	AUTO_FREE char *library = heap_library_find();

	switch (state) {
	case LIBRARY_STATIC_PROGRAM:
		return error_new(
			"%s is linked statically, and so cannot load " HEAP_LIBRARY_NAME
			": link it dynamically, or get a hint from -e page-faults",
			subject);
	case LIBRARY_PRIVILEGED_PROGRAM:
		return error_new(
			"%s is setuid or setgid or has file capabilities, and so ignores LD_PRELOAD: run a plain copy of it as the user that it needs",
			subject);
	case LIBRARY_NO_ACCESS:
		return error_new("cannot read the memory of %s: use sudo",
				 subject);
	case LIBRARY_OTHER_VERSION:
		return error_new("%s has another version of " HEAP_LIBRARY_NAME
				 ", or that could not start: restart it",
				 subject);
	case LIBRARY_HANDED_OVER:
		return error_new(
			"%s was started by 'ehprof record -e heap', and only that reads its heap: start it with LD_PRELOAD=%s instead",
			subject, library ?: HEAP_LIBRARY_NAME);
	default:
		return error_new(
			"%s was started without the heap library: restart it with LD_PRELOAD=%s in its environment, or under 'ehprof record -e heap -- COMMAND'",
			subject, library ?: HEAP_LIBRARY_NAME);
	}
}

static bool is_listed(const struct ehprof_targets *list, pid_t pid)
{
	AUTO_BUF struct buf comm = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(list->pids) && list->pids[i]; i++)
		if (list->pids[i] == (uint32_t)pid)
			return true;
	if (!*list->names[0] || !procfs_read(pid, "comm", &comm))
		return false;
	buf_truncate(&comm, comm.size - 1);
	for (size_t i = 0; i < ARRAY_SIZE(list->names) && *list->names[i]; i++)
		if (!strcmp(list->names[i], comm.data))
			return true;
	return false;
}

static bool is_in_cgroup(const struct ehprof_targets *list, pid_t pid)
{
	uint32_t set = list->cgroups[0] ? task_cgroups_hash(pid) : 0;

	for (size_t i = 0; i < ARRAY_SIZE(list->cgroups) && set; i++)
		if (list->cgroups[i] == set)
			return true;
	return false;
}

bool heap_targets_have(const struct heap_targets *targets, pid_t pid)
{
	const struct ehprof_targets *list = &targets->list;
	bool by_list = targets->kind == EHPROF_TARGET_LIST;
	struct procfs_status status;

	if (targets->kind == EHPROF_TARGET_MACHINE)
		return true;
	if (targets->kind == EHPROF_TARGET_PROCESS)
		return pid == targets->pid;
	if (by_list && (is_listed(list, pid) || is_in_cgroup(list, pid)))
		return true;
	for (int i = 0;
	     i < MAX_ANCESTORS && (!by_list || list->with_descendants) &&
	     procfs_status(pid, &status) && status.parent;
	     i++) {
		pid = status.parent;
		if (by_list ? is_listed(list, pid) : pid == targets->pid)
			return true;
	}
	return false;
}

static void list_processes(const struct heap_targets *targets, id_list *pids)
{
	if (targets->kind == EHPROF_TARGET_PROCESS)
		vec_push(pids, (uint32_t)targets->pid);
	else
		procfs_list_processes(pids);
}

struct error *heap_targets_check(const struct heap_targets *targets)
{
	enum library_state best = LIBRARY_NO_PROCESS;
	AUTO_VEC id_list pids = { 0 };
	AUTO_FREE char *subject = NULL;

	if (targets->kind != EHPROF_TARGET_PROCESS &&
	    targets->kind != EHPROF_TARGET_LIST)
		return NULL;
	list_processes(targets, &pids);
	vec_for_each(pid, &pids) {
		struct heap_process process;
		enum library_state state =
			heap_targets_have(targets, (pid_t)*pid) ?
				heap_search_open((pid_t)*pid, &process) :
				LIBRARY_NO_PROCESS;

		if (state == LIBRARY_READY) {
			heap_process_free(&process);
			return NULL;
		}
		if (state <= best)
			continue;
		best = state;
		free(subject);
		subject = xasprintf("process %u", *pid);
	}
	return subject ? heap_search_explain(best, subject) : NULL;
}

void heap_search_run(struct heap_search *search,
		     const struct heap_targets *targets, bool at_once,
		     candidate_fn *each, void *context)
{
	AUTO_MAP struct map before = search->turns;
	AUTO_VEC id_list pids = { 0 };

	search->turns = (struct map){ 0 };
	search->turn++;
	list_processes(targets, &pids);
	/* An entry is the next turn, and below that the bits of the gap. */
	vec_for_each(pid, &pids) {
		uintptr_t entry = map_get_number(&before, *pid);
		uint32_t gap_bits = entry % (1 << GAP_SHIFT);

		if (at_once || !entry ||
		    (uint16_t)(entry >> GAP_SHIFT) == (uint16_t)search->turn) {
			if (heap_targets_have(targets, (pid_t)*pid))
				each(context, (pid_t)*pid);
			entry = (uintptr_t)(uint16_t)(search->turn +
						      (1U << gap_bits))
					<< GAP_SHIFT |
				MIN(gap_bits + 1, LONGEST_GAP_BITS);
		}
		map_put_number(&search->turns, *pid, entry);
	}
}
