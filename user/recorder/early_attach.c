// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A sample has script frames only once its interpreter has been read, which on a slow
 * CPU is much of a short recording. So binaries that are named like one are read first.
 */
#include "recorder/early_attach.h"

#include <string.h>

#include "recorder/recorder_state.h"
#include "recorder/threads/thread_list.h"
#include "util/clock.h"
#include "util/text.h"

#define PATIENCE_NS (2 * NS_PER_SECOND)
#define RECHECK_NS (20 * NS_PER_MS)

/* A list of mappings needs one, though it matters only to the vDSO's entry. */
#if defined(__x86_64__)
#define OWN_ISA EHPROF_ISA_X86_64
#elif defined(__i386__)
#define OWN_ISA EHPROF_ISA_X86_32
#elif defined(__aarch64__)
#define OWN_ISA EHPROF_ISA_ARM64
#elif defined(__arm__)
#define OWN_ISA EHPROF_ISA_ARM
#elif defined(__mips__)
#define OWN_ISA EHPROF_ISA_MIPS
#else
#define OWN_ISA EHPROF_ISA_RISCV64
#endif

static bool is_named_like_an_interpreter(const char *path)
{
	static const char names[][7] = { "lua", "python", "ruby", "php",
					 "perl" };
	const char *file = text_basename(path);

	if (text_starts_with(file, "lib"))
		file += strlen("lib");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_starts_with(file, names[i]))
			return true;
	return false;
}

static void start_reading(struct recorder *rec, uint32_t tid)
{
	AUTO_VEC mapping_list mappings = { 0 };

	thread_stacks_list_mappings(&rec->stacks, tid, OWN_ISA, &mappings);
	LOCKED(&rec->lock);

	vec_for_each(mapping, &mappings) {
		uint64_t frame = mapping->start + mapping->bias;
		struct dso *dso;

		if (!(frame & EHPROF_FRAME_IN_DSO))
			continue;
		dso = dso_cache_get(&rec->dsos, EHPROF_FRAME_ID(frame));
		if (!dso->failed && is_named_like_an_interpreter(dso->path))
			dso_loader_want_headers(&rec->loader, dso);
	}
}

void early_attach_interpreters(struct recorder *rec)
{
	uint64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
	AUTO_VEC thread_list threads = { 0 };

	/* A command has yet to start, and all processes are too many. */
	if (rec->opts.command_pid ||
	    rec->opts.target == EHPROF_TARGET_MACHINE ||
	    !rec->backend->ops->attach_interp)
		return;
	thread_list_read(rec->backend, recorder_only_pid(rec), &threads);
	for (size_t i = 0;
	     i < threads.count && clock_monotonic_ns() < deadline_ns;
	     i += thread_list_run(&threads, i))
		start_reading(rec, threads.items[i].tid);
	LOCKED(&rec->lock);

	while (dso_loader_is_behind(&rec->loader, UINT64_MAX) &&
	       clock_monotonic_ns() < deadline_ns)
		dso_loader_wait(&rec->loader, RECHECK_NS);
}
