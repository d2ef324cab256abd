/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DSOs and processes that have a runtime. Its owner locks it. */
#ifndef EHPROF_RUNTIMES_RUNTIME_TABLE_H
#define EHPROF_RUNTIMES_RUNTIME_TABLE_H

#include "ehprof/records.h"
#include "profile/profile.h"
#include "runtimes/gap_checks.h"
#include "runtimes/interp_frames.h"
#include "runtimes/jit/jit_files.h"
#include "runtimes/runtime_list.h"
#include "runtimes/walked/walkers.h"
#include "util/work_pool.h"

/* A process that runs an interpreter or has JIT code. */
struct runtime_process {
	struct process_user user; /* as of its latest sample */
	pid_t parent_pid;
	struct interp_frames frames;
	struct jit_files *jit;
	struct gap_checks gap_checks;
	struct work work;
	uint64_t noticed_ns, refreshed_ns;
	bool wants_refresh, is_final, forgotten;

	/* Stacks with JIT code, and those that a flag would make readable. */
	size_t nr_jit_stacks, nr_unreadable;
	const struct runtime_ops *jit_runtime;
};

struct runtime_table {
	struct map dsos, processes;
	VEC(const char *) hints;
	struct walkers *walkers; /* or NULL */
};

/* NULL for JIT code, and for a DSO that holds no runtime. */
static inline const struct runtime_dso *
runtime_table_dso(const struct runtime_table *table, uint64_t frame)
{
	return frame & EHPROF_FRAME_IN_DSO ?
		       map_get(&table->dsos, EHPROF_FRAME_ID(frame)) :
		       NULL;
}

static inline uint64_t runtime_table_key(pid_t pid, uint32_t exec_id)
{
	return (uint64_t)exec_id << 32 | (uint32_t)pid;
}

/* Adds the process of @stack if it is new. */
struct runtime_process *
runtime_table_process(struct runtime_table *table,
		      const struct runtime_stack *stack);
/* The runtime that made the JIT frame at @index: its nearest native caller's. */
const struct runtime_ops *
runtime_table_jit_runtime(const struct runtime_table *table,
			  const struct runtime_process *process,
			  const struct runtime_stack *stack, size_t index);
/* @hint is static text, or NULL. */
void runtime_table_add_hint(struct runtime_table *table, const char *hint);

/* As runtimes_expand(). */
size_t frame_merger_run(struct runtime_table *table,
			struct runtime_stack *stack, bool has_jit_code,
			struct profile *profile, uint32_t *locations);

#endif
