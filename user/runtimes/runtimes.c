// SPDX-License-Identifier: GPL-2.0-or-later
/* Knows which objects and processes have a runtime, and reads their names. */
#include "runtimes/runtimes.h"

#include "runtimes/procfs.h"
#include "runtimes/runtimes_internal.h"
#include "util/clock.h"
#include "util/thread.h"

/* A stalled file system can hold one, through a file or a mapping of it. */
#define MAX_WORKERS 4
#define STALLED_NS NS_PER_SECOND
#define REFRESH_GAP_NS (100 * NS_PER_MS)
/* How long after a sample its process's perf map is watched for new lines. */
#define WATCH_NS (2 * NS_PER_SECOND)

static const struct runtime_ops *const languages[] = { &python_runtime };

struct runtimes *runtimes_new(void)
{
	struct runtimes *all = xcalloc(1, sizeof(*all));

	pthread_mutex_init(&all->lock, NULL);
	condition_init(&all->work);
	condition_init(&all->done);
	return all;
}

static void process_free(struct runtime_process *subject)
{
	interp_frames_free(&subject->functions);
	jit_files_free(subject->jit);
	map_free(&subject->gap_checks.addresses);
	free(subject);
}

static void destroy(struct runtimes *all)
{
	map_for_each(slot, &all->objects)
		free(slot->pointer);
	map_for_each(slot, &all->subjects)
		process_free(slot->pointer);
	map_free(&all->objects);
	map_free(&all->subjects);
	vec_free(&all->queue);
	vec_free(&all->hints);
	pthread_cond_destroy(&all->work);
	pthread_cond_destroy(&all->done);
	pthread_mutex_destroy(&all->lock);
	free(all);
}

void runtimes_free(struct runtimes *all)
{
	uint64_t deadline_ns = clock_monotonic_ns() + STALLED_NS;
	bool stalled;

	if (!all)
		return;
	pthread_mutex_lock(&all->lock);
	all->closing = true;
	pthread_cond_broadcast(&all->work);
	while (all->nr_workers &&
	       condition_wait_until(&all->done, &all->lock, deadline_ns))
		;
	stalled = all->nr_workers;
	pthread_mutex_unlock(&all->lock);
	/* A worker that may never return keeps what it uses. */
	if (!stalled)
		destroy(all);
}

void runtimes_add_hint(struct runtimes *all, const char *hint)
{
	vec_for_each(known, &all->hints)
		if (*known == hint)
			return;
	if (hint)
		vec_push(&all->hints, hint);
}

/* Drops the lock while it reads. */
static void read_functions(struct runtimes *all,
			   struct runtime_process *subject)
{
	AUTO_FREE struct code_key *keys = subject->functions.wanted.items;
	size_t count = subject->functions.wanted.count;
	struct process_user user = subject->user;
	AUTO_CLOSE int memory = -1;
	AUTO_CLOSE int parent = -1;

	memset(&subject->functions.wanted, 0,
	       sizeof(subject->functions.wanted));
	for (size_t i = 0; i < count && !all->closing; i++) {
		const struct runtime_dso *object =
			map_get(&all->objects, keys[i].object);
		struct interp_code *code = NULL;

		if (object && object->interpreter.language) {
			struct interpreter interpreter = object->interpreter;

			pthread_mutex_unlock(&all->lock);
			if (memory < 0)
				memory = procfs_open_memory(&user);
			code = interp_frames_read_code(&interpreter, memory,
						       &keys[i]);
			/* A fork that has gone had its code from its parent. */
			if (!code && parent < 0)
				parent = procfs_open_other_memory(
					&user, subject->parent_pid);
			if (!code)
				code = interp_frames_read_code(
					&interpreter, parent, &keys[i]);
			pthread_mutex_lock(&all->lock);
		}
		interp_frames_put(&subject->functions, &keys[i], code);
	}
}

/* All processes share the same moments, so that the thread wakes less often. */
static uint64_t due_ns(const struct runtime_process *subject)
{
	if (subject->functions.wanted.count || !subject->refreshed_ns)
		return 0;
	return (subject->refreshed_ns / REFRESH_GAP_NS + 1) * REFRESH_GAP_NS;
}

/* Drops the lock while it reads. */
static void refresh(struct runtimes *all, struct runtime_process *subject)
{
	struct process_user user = subject->user;
	uint64_t now_ns = clock_monotonic_ns();
	bool is_final = subject->is_final;
	struct gap_checks checks;
	const char *hint;

	if (!subject->wants_refresh || due_ns(subject) > now_ns)
		return;
	subject->wants_refresh = subject->is_final = false;
	subject->refreshed_ns = now_ns;
	checks = subject->gap_checks;
	subject->gap_checks.addresses = (struct map){ 0 };
	pthread_mutex_unlock(&all->lock);
	hint = jit_files_refresh(subject->jit, &user, is_final);
	gap_checks_run(&checks, &user, jit_files_symbols(subject->jit),
		       is_final);
	pthread_mutex_lock(&all->lock);
	gap_checks_merge(&subject->gap_checks, &checks);
	runtimes_add_hint(all, hint);
	/* Samples arrive late, so the next ones have been taken by now. */
	if (jit_files_need_watching(subject->jit) &&
	    now_ns < subject->noticed_ns + WATCH_NS)
		subject->wants_refresh = true;
}

static void dequeue(struct runtimes *all, struct runtime_process *subject)
{
	vec_for_each(entry, &all->queue) {
		if (*entry != subject)
			continue;
		*entry = all->queue.items[--all->queue.count];
		break;
	}
	subject->queued = false;
}

static void enqueue(struct runtimes *all, struct runtime_process *subject)
{
	if (subject->queued || subject->busy ||
	    !(subject->wants_refresh || subject->functions.wanted.count))
		return;
	subject->queued = true;
	vec_push(&all->queue, subject);
}

static struct runtime_process *most_urgent(const struct runtimes *all)
{
	struct runtime_process *best = NULL;

	for (size_t i = 0; i < all->queue.count; i++)
		if (!best || due_ns(all->queue.items[i]) < due_ns(best))
			best = all->queue.items[i];
	return best;
}

static void serve(struct runtimes *all, struct runtime_process *subject)
{
	dequeue(all, subject);
	subject->busy = true;
	all->nr_busy++;
	all->started_ns = clock_monotonic_ns();
	read_functions(all, subject);
	refresh(all, subject);
	all->nr_busy--;
	subject->busy = false;
	if (subject->forgotten)
		process_free(subject);
	else
		enqueue(all, subject);
	pthread_cond_broadcast(&all->done);
}

static void *work(void *context)
{
	struct runtimes *all = context;
	LOCKED(&all->lock);

	while (!all->closing) {
		struct runtime_process *subject = most_urgent(all);

		if (!subject)
			pthread_cond_wait(&all->work, &all->lock);
		else if (due_ns(subject) > clock_monotonic_ns())
			condition_wait_until(&all->work, &all->lock,
					     due_ns(subject));
		else
			serve(all, subject);
	}
	all->nr_workers--;
	pthread_cond_broadcast(&all->done);
	return NULL;
}

/* One worker is enough until it stalls. */
static void wake_worker(struct runtimes *all)
{
	struct error *err;
	pthread_t thread;

	pthread_cond_signal(&all->work);
	if (all->nr_busy < all->nr_workers || all->nr_workers == MAX_WORKERS ||
	    (all->nr_workers &&
	     clock_monotonic_ns() - all->started_ns < STALLED_NS))
		return;
	err = thread_start(&thread, "runtimes", work, all);
	if (err) {
		error_free(err);
		return;
	}
	pthread_detach(thread);
	all->nr_workers++;
}

bool runtimes_add_dso(struct runtimes *all, uint32_t id, struct elf_file *obj,
		      struct unwind_tables *tables,
		      struct ehprof_interp_layout *script)
{
	struct runtime_dso object = { .engine = engine_find(obj) };
	struct interpreter *interpreter = &object.interpreter;
	bool switches_stacks = stack_switches_find(obj, &object.switches);

	for (size_t i = 0; i < ARRAY_SIZE(languages); i++) {
		if (!languages[i]->detect(obj, tables, interpreter,
					  &object.interp_hint))
			continue;
		interpreter->language = languages[i];
		interpreter->script.id = id;
		*script = interpreter->script;
		break;
	}
	if (!interpreter->loop.nr_parts)
		object.interp_hint =
			unsupported_interpreter_find(obj, &interpreter->loop);

	LOCKED(&all->lock);
	if (interpreter->loop.nr_parts || object.engine || switches_stacks) {
		free(map_get(&all->objects, id));
		map_put(&all->objects, id, xmemdup(&object, sizeof(object)));
	}
	return interpreter->language;
}

void runtimes_forget_dso(struct runtimes *all, uint32_t id)
{
	LOCKED(&all->lock);

	free(map_get(&all->objects, id));
	map_remove(&all->objects, id);
}

static uint64_t process_key(pid_t pid, uint32_t exec_id)
{
	return (uint64_t)exec_id << 32 | (uint32_t)pid;
}

struct runtime_process *runtimes_subject_of(struct runtimes *all,
					    const struct runtime_stack *stack)
{
	uint64_t key = process_key(stack->pid, stack->exec_id);
	struct runtime_process *subject = map_get(&all->subjects, key);

	if (subject)
		return subject;
	subject = xcalloc(1, sizeof(*subject));
	subject->user =
		(struct process_user){ stack->pid, stack->uid, stack->gid };
	subject->parent_pid = stack->parent_pid;
	map_put(&all->subjects, key, subject);
	return subject;
}

static bool has_lost_names(struct runtime_process *subject)
{
	LOCKED(&name_budget_lock);

	return subject->functions.holder.lost_names ||
	       (subject->jit &&
		jit_symbols_holder(jit_files_symbols(subject->jit))->lost_names);
}

static void add_hints_of(struct runtimes *all, struct runtime_process *subject)
{
	if (subject->engine &&
	    2 * subject->nr_unreadable > subject->nr_jit_stacks)
		runtimes_add_hint(all, subject->engine->hint);
	if (has_lost_names(subject))
		runtimes_add_hint(
			all,
			"some generated code or script functions have no name because all names together outgrew their share of memory");
}

void runtimes_forget_process(struct runtimes *all, pid_t pid, uint32_t exec_id)
{
	struct runtime_process *subject;
	LOCKED(&all->lock);

	subject = map_get(&all->subjects, process_key(pid, exec_id));
	if (!subject)
		return;
	add_hints_of(all, subject);
	map_remove(&all->subjects, process_key(pid, exec_id));
	dequeue(all, subject);
	if (subject->busy)
		subject->forgotten = true;
	else
		process_free(subject);
}

bool runtimes_has_jit_code(const struct runtime_stack *stack)
{
	for (size_t i = 0; i < stack->nr_user; i++)
		if (!(stack->user[i] & EHPROF_FRAME_IN_DSO))
			return true;
	return false;
}

const struct runtime_ops *
runtimes_engine_of(const struct runtimes *all,
		   const struct runtime_process *subject,
		   const struct runtime_stack *stack, size_t index)
{
	for (; index < stack->nr_user; index++) {
		const struct runtime_dso *object;

		if (!(stack->user[index] & EHPROF_FRAME_IN_DSO))
			continue;
		object = runtimes_dso_of(all, stack->user[index]);
		return object ? object->engine : NULL;
	}
	return subject->engine;
}

static void notice_jit_code(const struct runtimes *all,
			    struct runtime_process *subject,
			    const struct runtime_stack *stack)
{
	const struct runtime_ops *engine = NULL;
	bool knows_runtime = false;

	if (!subject->jit)
		subject->jit = jit_files_new(&subject->user, stack->time_ns);
	subject->wants_refresh = true;
	subject->noticed_ns = clock_monotonic_ns();
	for (size_t i = 0; i < stack->nr_user; i++) {
		if (stack->user[i] & EHPROF_FRAME_IN_DSO) {
			knows_runtime = false;
		} else if (stack->user[i] & EHPROF_FRAME_MAY_SKIP) {
			if (!knows_runtime)
				engine = runtimes_engine_of(all, subject, stack,
							    i);
			knows_runtime = true;
			gap_checks_want(&subject->gap_checks, engine,
					jit_files_symbols(subject->jit),
					EHPROF_FRAME_ADDRESS(stack->user[i]));
		}
	}
}

void runtimes_notice(struct runtimes *all, const struct runtime_stack *stack)
{
	bool has_jit_code = runtimes_has_jit_code(stack), was_queued;
	struct runtime_process *subject;

	if (!has_jit_code && !stack->nr_interp)
		return;

	LOCKED(&all->lock);
	subject = runtimes_subject_of(all, stack);
	subject->user.uid = stack->uid;
	subject->user.gid = stack->gid;
	was_queued = subject->queued;
	if (stack->nr_interp)
		interp_frames_want(&subject->functions, stack);
	if (has_jit_code)
		notice_jit_code(all, subject, stack);
	enqueue(all, subject);
	if (subject->queued &&
	    (!was_queued || all->nr_busy || !due_ns(subject)))
		wake_worker(all);
}

void runtimes_catch_up(struct runtimes *all, uint64_t deadline_ns)
{
	uint64_t asked_ns = clock_monotonic_ns();
	LOCKED(&all->lock);

	map_for_each(slot, &all->subjects) {
		struct runtime_process *subject = slot->pointer;

		subject->wants_refresh = subject->is_final = subject->jit;
		subject->refreshed_ns = 0;
		enqueue(all, subject);
	}
	for (;;) {
		const struct runtime_process *next = most_urgent(all);
		bool waiting = next && due_ns(next) <= asked_ns;

		if (waiting)
			wake_worker(all);
		if ((!waiting && !all->nr_busy) ||
		    !condition_wait_until(&all->done, &all->lock, deadline_ns))
			return;
	}
}

const char *runtimes_next_hint(struct runtimes *all)
{
	LOCKED(&all->lock);

	map_for_each(slot, &all->subjects)
		add_hints_of(all, slot->pointer);
	return all->hints_given < all->hints.count ?
		       all->hints.items[all->hints_given++] :
		       NULL;
}
