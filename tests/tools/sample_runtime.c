// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * sample_runtime PID COUNT FILE: profiles a native process without the module.
 * It stops running threads by ptrace, COUNT times or until they are gone, gives
 * them to the module's own unwinders, and writes pprof to FILE. It
 * prints how many stacks are complete, and the hints.
 */
#include <dirent.h>
#include <elf.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/recorder_stats.h"
#include "ehprof/records.h"
#include "formats/format_writers.h"
#include "runtimes/procfs.h"
#include "runtimes/runtimes.h"
#include "support/stepper.h"
#include "symbols/symbolizer.h"
#include "ehprof/unwind/interp_walk.h"
#include "util/clock.h"
#include "util/file.h"

#define MAX_DSOS 256
#define PAGE_BYTES 4096
#define MAX_STACK_PAGES 256

struct sampler {
	struct ehprof_unwinder follower;
	pid_t pid;
	struct task *task;
	struct runtimes *runtimes;
	struct symbolizer *symbols[MAX_DSOS];
	struct ehprof_interp_layout layout;
	VEC(void *) pages;
	size_t nr_complete;
	VEC(struct runtime_stack) taken;
};

/* A window is a page, but the follower takes the stack's for the whole stack. */
static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *walk,
					   u64 address,
					   struct ehprof_memory_range *window)
{
	struct sampler *sampler = container_of(walk, struct sampler, follower);
	uint64_t start = address & ~(uint64_t)(PAGE_BYTES - 1), sp;
	size_t size = 0, most = PAGE_BYTES;
	char *copy;

	sp = walk->regs.reg[ehprof_isa_info(EHPROF_ISA_X86_64)->sp];
	if (sp - start < PAGE_BYTES)
		most = MIN(task_mapping_end(sampler->task, sp) - start,
			   (size_t)MAX_STACK_PAGES * PAGE_BYTES);
	copy = xmalloc(most);
	vec_push(&sampler->pages, copy);
	while (size < most &&
	       task_read(sampler->task, start + size, copy + size, PAGE_BYTES))
		size += PAGE_BYTES;
	*window = (struct ehprof_memory_range){ start, start + size,
						(uintptr_t)copy - start };
	return size ? EHPROF_STOP_NONE : EHPROF_STOP_UNREADABLE;
}

static void meet_dso(struct sampler *sampler, uint64_t frame)
{
	static const struct symbols_options options;
	struct unwind_tables *tables;
	struct elf_file *obj = task_dso(sampler->task, frame, &tables);
	uint32_t id = EHPROF_FRAME_ID(frame);

	if (!obj || sampler->symbols[id % MAX_DSOS])
		return;
	must(symbolizer_new(obj, NULL, &options,
			    &sampler->symbols[id % MAX_DSOS]));
	if (runtimes_add_dso(sampler->runtimes, id, obj, tables,
			     &sampler->layout) &&
	    !ehprof_interp_is_valid(&sampler->layout))
		must(error_new("the description is not valid"));
}

static uint64_t thread_pointer(pid_t tid)
{
#ifdef __x86_64__
	struct user_regs_struct regs = { 0 };

	ptrace(PTRACE_GETREGS, tid, NULL, &regs);
	return regs.fs_base;
#else
	return 0;
#endif
}

static unsigned int follow(struct sampler *sampler, pid_t tid, u64 *words)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/maps", sampler->pid);
	struct ehprof_unwinder *walk = task_unwind(sampler->task);
	AUTO_BUF struct buf maps = { 0 };
	struct ehprof_exec_mapping code;
	AUTO_FREE struct ehprof_scratch *scratch =
		xcalloc(1, ehprof_scratch_size());
	struct ehprof_interp_task task = {
		.stack_pointer =
			sampler->follower.regs.reg[ehprof_isa_x86_64.sp],
		.thread_pointer = thread_pointer(tid),
	};
	unsigned int count = 0;

	sampler->follower.scratch = scratch;
	must(file_read(path, 1 << 24, &maps));
	for (char *line = strtok(maps.data, "\n"); line && !count;
	     line = strtok(NULL, "\n")) {
		sampler->follower.budget = INT32_MAX;
		if (walk->ops->find_mapping(walk, strtoull(line, NULL, 16),
					    &code))
			continue;
		task.anchor = ehprof_interp_anchor(&sampler->layout, &code);
		if (task.anchor)
			count = ehprof_interp_follow(&sampler->follower,
						     &sampler->layout, &task,
						     words,
						     EHPROF_MAX_INTERP_WORDS);
	}
	vec_for_each(page, &sampler->pages)
		free(*page);
	sampler->pages.count = 0;
	return count;
}

static void take(struct sampler *sampler, pid_t tid)
{
	struct stepper stepper = { .pid = tid,
				   .isa = EHPROF_ISA_X86_64,
				   .remote = -1 };
	struct ehprof_unwinder *walk = task_unwind(sampler->task);
	struct runtime_stack stack = { .pid = sampler->pid,
				       .time_ns = clock_monotonic_ns(),
				       .same_until_ns = UINT64_MAX };
	u64 words[EHPROF_MAX_INTERP_WORDS];
	struct procfs_status status;

	if (!procfs_status(tid, &status))
		return;
	stack.uid = status.uids[ID_FILES];
	stack.gid = status.gids[ID_FILES];
	stepper_registers(&stepper, &walk->regs);
	sampler->follower.regs = walk->regs;
	stack.stop_reason = ehprof_unwind(walk);
	stack.nr_user = walk->nr_frames;
	stack.user = xmemdup(walk->frames, walk->nr_frames * sizeof(u64));
	for (size_t i = 0; i < stack.nr_user; i++)
		meet_dso(sampler, stack.user[i]);
	if (sampler->layout.id)
		stack.nr_interp = follow(sampler, tid, words);
	stack.interp = xmemdup(words, stack.nr_interp * sizeof(u64));
	runtimes_notice(sampler->runtimes, &stack);
	vec_push(&sampler->taken, stack);
}

/* Such as 'R' for running, or 0 if it is gone. */
static char thread_state(pid_t tid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/stat", tid);
	AUTO_BUF struct buf text = { 0 };
	const char *name_end;

	error_free(file_read(path, 4096, &text));
	name_end = strrchr(buf_text(&text), ')');
	return (char)(name_end ? name_end[2] : 0);
}

static void sample_thread(struct sampler *sampler, pid_t tid)
{
	int status;

	if (thread_state(tid) != 'R' || ptrace(PTRACE_SEIZE, tid, NULL, NULL))
		return;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	if (waitpid(tid, &status, __WALL) != tid || !WIFSTOPPED(status))
		return;
	take(sampler, tid);
	ptrace(PTRACE_DETACH, tid, NULL, status >> 16 ? 0 : WSTOPSIG(status));
}

static bool sample_threads(struct sampler *sampler)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", sampler->pid);
	DIR *threads = thread_state(sampler->pid) == 'Z' ? NULL : opendir(path);
	const struct dirent *entry;

	if (!threads)
		return false;
	while ((entry = readdir(threads)))
		sample_thread(sampler, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(threads);
	return true;
}

static uint32_t locate(struct sampler *sampler, struct profile *profile,
		       uint64_t frame)
{
	struct source_frame unnamed = { task_name(sampler->task, frame) };
	const struct source_frame *frames;
	size_t count;

	if (!(frame & EHPROF_FRAME_IN_DSO))
		return 0;
	count = symbolizer_find(
		sampler->symbols[EHPROF_FRAME_ID(frame) % MAX_DSOS],
		EHPROF_FRAME_OFFSET(frame), &frames);
	return profile_add_location(profile, FRAME_NATIVE, 0, frame,
				    count ? frames : &unnamed, MAX(count, 1));
}

static void add_sample(struct sampler *sampler, struct profile *profile,
		       const struct runtime_stack *taken)
{
	struct runtime_stack copy = *taken, *stack = &copy;
	AUTO_FREE uint32_t *locations =
		xcalloc(RUNTIME_MAX_LOCATIONS(stack) + 1, sizeof(*locations));
	char reason[64];
	const struct source_frame marker = { reason };
	const struct profile_label comm = { profile_intern(profile, LABEL_COMM),
					    profile_intern(profile, "thread") };
	const int64_t one = 1;
	size_t count;

	for (size_t i = 0; i < stack->nr_user; i++)
		locations[i] = locate(sampler, profile, stack->user[i]);
	count = runtimes_expand(sampler->runtimes, stack, profile, locations);
	snprintf(reason, sizeof(reason), "[truncated: %s]",
		 stop_reason_describe(stack->stop_reason));
	sampler->nr_complete += stack->stop_reason == EHPROF_STOP_OUTERMOST;
	if (stop_reason_is_truncated(stack->stop_reason))
		locations[count++] = profile_add_location(profile, FRAME_MARKER,
							  0, 0, &marker, 1);
	profile_add_sample(profile, locations, count, &comm, 1, &one);
}

static void write_profile(struct sampler *sampler, const char *path)
{
	AUTO_PROFILE struct profile *profile = profile_new();
	AUTO_BUF struct buf bytes = { 0 };
	FILE *file = fopen(path, "we");
	const char *hint;

	profile_add_type(profile, "samples", "count");
	runtimes_catch_up(sampler->runtimes,
			  clock_monotonic_ns() + 60 * NS_PER_SECOND);
	vec_for_each(taken, &sampler->taken)
		add_sample(sampler, profile, taken);
	must(pprof_write(profile, &bytes));
	if (!file || fwrite(bytes.data, bytes.size, 1, file) != 1 ||
	    fclose(file))
		must(error_from_errno("cannot write %s", path));
	printf("%zu complete\n", sampler->nr_complete);
	while ((hint = runtimes_next_hint(sampler->runtimes)))
		puts(hint);
}

int main(int argc, char **argv)
{
	static const struct ehprof_unwinder_ops ops = { .find_memory =
								find_memory };
	static struct sampler sampler = { .follower = { .ops = &ops } };

	if (argc != 4)
		must(error_usage("usage: sample_runtime PID COUNT FILE"));
	sampler.pid = (pid_t)strtol(argv[1], NULL, 10);
	sampler.task = task_open(sampler.pid, EHPROF_ISA_X86_64, 0);
	sampler.runtimes = runtimes_new();
	while (sampler.taken.count < strtoul(argv[2], NULL, 10) &&
	       sample_threads(&sampler))
		usleep(2000);
	write_profile(&sampler, argv[3]);
	runtimes_free(sampler.runtimes);
	return 0;
}
