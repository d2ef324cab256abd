// SPDX-License-Identifier: GPL-2.0-or-later
/* The DSOs and processes that have a runtime. */
#include "runtimes/runtime_table.h"

struct runtime_process *runtime_table_process(struct runtime_table *table,
					      const struct runtime_stack *stack)
{
	uint64_t key = runtime_table_key(stack->pid, stack->exec_id);
	struct runtime_process *process = map_get(&table->processes, key);

	if (process)
		return process;
	process = xcalloc(1, sizeof(*process));
	process->user =
		(struct process_user){ stack->pid, stack->uid, stack->gid };
	process->parent_pid = stack->parent_pid;
	map_put(&table->processes, key, process);
	return process;
}

const struct runtime_ops *
runtime_table_jit_runtime(const struct runtime_table *table,
			  const struct runtime_process *process,
			  const struct runtime_stack *stack, size_t index)
{
	for (; index < stack->nr_user; index++) {
		const struct runtime_dso *dso;

		if (!(stack->user[index] & EHPROF_FRAME_IN_DSO))
			continue;
		dso = runtime_table_dso(table, stack->user[index]);
		return dso ? dso->jit_runtime : NULL;
	}
	return process->jit_runtime;
}

void runtime_table_add_hint(struct runtime_table *table, const char *hint)
{
	vec_for_each(known, &table->hints)
		if (*known == hint)
			return;
	if (hint)
		vec_push(&table->hints, hint);
}
