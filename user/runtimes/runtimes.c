// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the names of interpreted functions and JIT code, on threads of its own. */
#include "runtimes/runtimes.h"

#include "runtimes/runtime_table.h"
#include "runtimes/procfs.h"
#include "util/clock.h"

/* A stalled file system can hold a thread, through a file or a mapping of it. */
#define MAX_THREADS 4
#define STALLED_NS NS_PER_SECOND
#define REFRESH_GAP_NS (100 * NS_PER_MS)
/* How long after a sample its process's perf map is watched for new lines. */
#define WATCH_NS (2 * NS_PER_SECOND)

struct runtimes {
	/*
	 * Guards all of this, and is never held while a process is read. It is
	 * taken before the name budget's.
	 */
	pthread_mutex_t lock;
	struct work_pool pool;
	struct runtime_table table;
	size_t hints_given;
};

static struct runtime_process *process_of(const struct work *work)
{
	return container_of(work, struct runtime_process, work);
}

static void process_free(struct runtime_process *process)
{
	interp_frames_free(&process->frames);
	jit_files_free(process->jit);
	map_free(&process->gap_checks.addresses);
	free(process);
}

/* Lets go of the lock while it reads. */
static void read_functions(struct runtimes *all,
			   struct runtime_process *process)
{
	AUTO_FREE struct code_key *keys = process->frames.wanted.items;
	size_t count = process->frames.wanted.count;
	struct remote_memory own = { -1 }, parent = { -1 };
	struct process_user user = process->user;

	memset(&process->frames.wanted, 0, sizeof(process->frames.wanted));
	for (size_t i = 0; i < count && !all->pool.closing; i++) {
		const struct runtime_dso *dso =
			map_get(&all->table.dsos, keys[i].dso);
		struct interp_code *code = NULL;

		if (dso && dso->interpreter.runtime) {
			struct interpreter interpreter = dso->interpreter;
			UNLOCKED(&all->lock);

			if (own.fd < 0)
				own.fd = procfs_open_memory(&user);
			code = interp_frames_read_code(&interpreter, &own,
						       &keys[i]);
			/* A fork that has gone had its code from its parent. */
			if (!code && parent.fd < 0)
				parent.fd = procfs_open_other_memory(
					&user, process->parent_pid);
			if (!code)
				code = interp_frames_read_code(
					&interpreter, &parent, &keys[i]);
		}
		interp_frames_put(&process->frames, &keys[i], code);
	}
	close_at(&own.fd);
	close_at(&parent.fd);
}

/* All processes fall due at the same times, so that the thread wakes less often. */
static uint64_t due_ns(const struct work *work)
{
	const struct runtime_process *process = process_of(work);

	if (process->frames.wanted.count || !process->refreshed_ns)
		return 0;
	return (process->refreshed_ns / REFRESH_GAP_NS + 1) * REFRESH_GAP_NS;
}

/* Lets go of the lock while it reads. */
static void refresh(struct runtimes *all, struct runtime_process *process)
{
	struct process_user user = process->user;
	uint64_t now_ns = clock_monotonic_ns();
	bool is_final = process->is_final;
	struct gap_checks checks;
	const char *hint;

	if (!process->wants_refresh || due_ns(&process->work) > now_ns)
		return;
	process->wants_refresh = process->is_final = false;
	process->refreshed_ns = now_ns;
	checks = process->gap_checks;
	process->gap_checks.addresses = (struct map){ 0 };
	pthread_mutex_unlock(&all->lock);
	hint = jit_files_refresh(process->jit, &user, is_final);
	gap_checks_run(&checks, &user, jit_files_symbols(process->jit),
		       is_final);
	pthread_mutex_lock(&all->lock);
	gap_checks_merge(&process->gap_checks, &checks);
	runtime_table_add_hint(&all->table, hint);
	/* Samples arrive late, so the next ones have been taken by now. */
	if (jit_files_need_watching(process->jit) &&
	    now_ns < process->noticed_ns + WATCH_NS)
		process->wants_refresh = true;
}

static void enqueue(struct work_pool *pool, struct runtime_process *process)
{
	if (!process->work.queued && !process->work.running &&
	    (process->wants_refresh || process->frames.wanted.count))
		work_pool_queue(pool, &process->work);
}

static void run(struct work_pool *pool, struct work *work)
{
	struct runtimes *all = container_of(pool, struct runtimes, pool);

	read_functions(all, process_of(work));
	refresh(all, process_of(work));
}

static void done(struct work_pool *pool, struct work *work)
{
	if (process_of(work)->forgotten)
		process_free(process_of(work));
	else
		enqueue(pool, process_of(work));
}

struct runtimes *runtimes_new(void)
{
	/* One thread is enough until it stalls. */
	static const struct work_pool_ops ops = {
		.thread_name = "runtimes",
		.max_threads = MAX_THREADS,
		.grow_after_ns = STALLED_NS,
		.due_ns = due_ns,
		.run = run,
		.done = done,
	};
	struct runtimes *all = xcalloc(1, sizeof(*all));

	pthread_mutex_init(&all->lock, NULL);
	work_pool_init(&all->pool, &ops, &all->lock);
	return all;
}

struct walkers *runtimes_start_walkers(struct runtimes *all, int wake_fd)
{
	return all->table.walkers = walkers_new(wake_fd);
}

struct walkers *runtimes_walkers(const struct runtimes *all)
{
	return all->table.walkers;
}

void runtimes_free(struct runtimes *all)
{
	if (!all)
		return;
	if (WITH_WALKERS)
		walkers_free(all->table.walkers);
	{
		LOCKED(&all->lock);

		/* A thread that may never return keeps what it uses. */
		if (!work_pool_close(&all->pool, STALLED_NS))
			return;
	}
	map_for_each(slot, &all->table.dsos)
		free(slot->pointer);
	map_for_each(slot, &all->table.processes)
		process_free(slot->pointer);
	map_free(&all->table.dsos);
	map_free(&all->table.processes);
	vec_free(&all->table.hints);
	free(all);
}

bool runtimes_add_dso(struct runtimes *all, uint32_t id, struct elf_file *elf,
		      struct unwind_tables *tables,
		      struct ehprof_interp_layout *layout)
{
	struct runtime_dso dso = { 0 };

	if (!runtime_list_detect(elf, tables, &dso))
		return false;
	dso.interpreter.layout.id = id;
	if (dso.interpreter.runtime)
		*layout = dso.interpreter.layout;
	LOCKED(&all->lock);

	free(map_get(&all->table.dsos, id));
	map_put(&all->table.dsos, id, xmemdup(&dso, sizeof(dso)));
	return dso.interpreter.runtime;
}

bool runtimes_find_layout(struct runtimes *all, uint64_t frame,
			  struct ehprof_interp_layout *layout)
{
	const struct runtime_dso *dso;
	LOCKED(&all->lock);

	dso = runtime_table_dso(&all->table, frame);
	if (!dso || !dso->interpreter.runtime)
		return false;
	*layout = dso->interpreter.layout;
	return true;
}

void runtimes_forget_dso(struct runtimes *all, uint32_t id)
{
	LOCKED(&all->lock);

	free(map_get(&all->table.dsos, id));
	map_remove(&all->table.dsos, id);
	if (WITH_WALKERS && all->table.walkers)
		walkers_forget_dso(all->table.walkers, id);
}

static bool has_lost_names(struct runtime_process *process)
{
	LOCKED(&name_budget_lock);

	return process->frames.holder.lost_names ||
	       (process->jit &&
		jit_symbols_holder(jit_files_symbols(process->jit))->lost_names);
}

static void add_hints_of(struct runtimes *all, struct runtime_process *process)
{
	if (process->jit_runtime &&
	    2 * process->nr_unreadable > process->nr_jit_stacks)
		runtime_table_add_hint(&all->table,
				       process->jit_runtime->flag_hint);
	if (has_lost_names(process))
		runtime_table_add_hint(&all->table, NAME_BUDGET_HINT);
}

void runtimes_forget_process(struct runtimes *all, pid_t pid, uint32_t exec_id)
{
	struct runtime_process *process;
	LOCKED(&all->lock);

	process =
		map_get(&all->table.processes, runtime_table_key(pid, exec_id));
	if (!process)
		return;
	add_hints_of(all, process);
	map_remove(&all->table.processes, runtime_table_key(pid, exec_id));
	work_pool_cancel(&all->pool, &process->work);
	if (process->work.running)
		process->forgotten = true;
	else
		process_free(process);
}

bool runtimes_has_jit_code(const struct runtime_stack *stack)
{
	for (size_t i = 0; i < stack->nr_user; i++)
		if (!(stack->user[i] & EHPROF_FRAME_IN_DSO) &&
		    !frame_is_walked(stack->user[i]))
			return true;
	return false;
}

static bool has_walked_frames(const struct runtime_stack *stack)
{
	for (size_t i = 0; WITH_WALKERS && i < stack->nr_user; i++)
		if (frame_is_walked(stack->user[i]))
			return true;
	return false;
}

static void notice_jit_code(const struct runtimes *all,
			    struct runtime_process *process,
			    const struct runtime_stack *stack)
{
	const struct runtime_ops *jit_runtime = NULL;
	bool knows_runtime = false;

	if (!process->jit)
		process->jit = jit_files_new(&process->user, stack->time_ns);
	process->wants_refresh = true;
	process->noticed_ns = clock_monotonic_ns();
	for (size_t i = 0; i < stack->nr_user; i++) {
		if (stack->user[i] & EHPROF_FRAME_IN_DSO) {
			knows_runtime = false;
		} else if (stack->user[i] & EHPROF_FRAME_MAY_SKIP &&
			   !frame_is_walked(stack->user[i])) {
			if (!knows_runtime)
				jit_runtime = runtime_table_jit_runtime(
					&all->table, process, stack, i);
			knows_runtime = true;
			gap_checks_want(&process->gap_checks, jit_runtime,
					jit_files_symbols(process->jit),
					EHPROF_FRAME_ADDRESS(stack->user[i]));
		}
	}
}

void runtimes_notice(struct runtimes *all, const struct runtime_stack *stack)
{
	bool has_jit_code = runtimes_has_jit_code(stack), was_queued;
	struct runtime_process *process;

	if (has_walked_frames(stack) && all->table.walkers)
		walkers_use_names(all->table.walkers, stack);
	if (!has_jit_code && !stack->nr_interp)
		return;

	LOCKED(&all->lock);
	process = runtime_table_process(&all->table, stack);
	process->user.uid = stack->uid;
	process->user.gid = stack->gid;
	was_queued = process->work.queued;
	if (stack->nr_interp)
		interp_frames_want(&process->frames, stack);
	if (has_jit_code)
		notice_jit_code(all, process, stack);
	enqueue(&all->pool, process);
	/* Its turn may have come sooner, or the thread may have stalled meanwhile. */
	if (was_queued && (all->pool.running.count || !due_ns(&process->work)))
		work_pool_wake(&all->pool);
}

void runtimes_catch_up(struct runtimes *all, uint64_t deadline_ns)
{
	uint64_t asked_ns = clock_monotonic_ns();
	LOCKED(&all->lock);

	map_for_each(slot, &all->table.processes) {
		struct runtime_process *process = slot->pointer;

		process->wants_refresh = process->is_final = process->jit;
		process->refreshed_ns = 0;
		interp_frames_want_again(&process->frames);
		enqueue(&all->pool, process);
	}
	do {
		if (work_pool_next_due_ns(&all->pool) <= asked_ns)
			work_pool_wake(&all->pool);
		else if (!all->pool.running.count)
			return;
	} while (condition_wait_until(&all->pool.has_progress, &all->lock,
				      deadline_ns));
}

/* All of @stack's frames are in DSOs. */
static bool has_runtime_code(const struct runtimes *all,
			     const struct runtime_stack *stack)
{
	for (size_t i = 0; all->table.dsos.count && i < stack->nr_user; i++)
		if ((!i || EHPROF_FRAME_ID(stack->user[i]) !=
				   EHPROF_FRAME_ID(stack->user[i - 1])) &&
		    runtime_table_dso(&all->table, stack->user[i]))
			return true;
	return false;
}

size_t runtimes_expand(struct runtimes *all, struct runtime_stack *stack,
		       struct profile *profile, uint32_t *locations)
{
	bool has_jit_code = runtimes_has_jit_code(stack) ||
			    has_walked_frames(stack);
	LOCKED(&all->lock);

	if (!has_jit_code && !stack->nr_interp && !has_runtime_code(all, stack))
		return stack->nr_user;
	return frame_merger_run(&all->table, stack, has_jit_code, profile,
				locations);
}

const char *runtimes_next_hint(struct runtimes *all)
{
	LOCKED(&all->lock);

	map_for_each(slot, &all->table.processes)
		add_hints_of(all, slot->pointer);
	for (size_t i = 0; WITH_WALKERS && all->table.walkers &&
			   walkers_hint(all->table.walkers, i);
	     i++)
		runtime_table_add_hint(&all->table,
				       walkers_hint(all->table.walkers, i));
	return all->hints_given < all->table.hints.count ?
		       all->table.hints.items[all->hints_given++] :
		       NULL;
}
