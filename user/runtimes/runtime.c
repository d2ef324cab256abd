// SPDX-License-Identifier: GPL-2.0-or-later
/* Knows which objects and processes have a runtime, and reads their names. */
#include "runtimes/runtime.h"

#include <fcntl.h>
#include <stdio.h>

#include "ehprof/ring.h"
#include "runtimes/engines.h"
#include "runtimes/interpreter.h"
#include "runtimes/jit.h"
#include "symbols/demangle.h"
#include "util/clock.h"
#include "util/thread.h"

/* A stalled file system can hold one, through a file or a mapping of it. */
#define MAX_WORKERS 4
#define STALLED_NS NS_PER_SECOND
#define REFRESH_GAP_NS (250 * NS_PER_MS)

static const struct language *const languages[] = { &python_language };

struct runtime_object {
	struct interpreter interpreter; /* if it has a language */
	const char *engine_hint;
};

/* A process that runs an interpreter or generates code. */
struct subject {
	pid_t pid, parent_pid;
	struct functions functions;
	struct jit *jit;
	uint64_t refreshed_ns;
	bool wants_refresh, queued, busy, forgotten;

	/* Stacks with generated code, and those that a flag would mend. */
	size_t nr_generated, nr_unreadable;
	const char *engine_hint;
};

struct runtimes {
	/* Guards all of this, and is never held while a process is read. */
	pthread_mutex_t lock;
	pthread_cond_t work, done;
	struct map objects, subjects;
	VEC(struct subject *) queue;
	unsigned int nr_workers, nr_busy;
	uint64_t started_ns; /* when a worker last took a subject */
	bool closing;

	VEC(const char *) hints;
	size_t hints_given;
};

struct runtimes *runtimes_new(void)
{
	struct runtimes *all = xcalloc(1, sizeof(*all));

	pthread_mutex_init(&all->lock, NULL);
	condition_init(&all->work);
	condition_init(&all->done);
	return all;
}

static void subject_free(struct subject *subject)
{
	functions_free(&subject->functions);
	jit_free(subject->jit);
	free(subject);
}

static void destroy(struct runtimes *all)
{
	map_for_each(slot, &all->objects)
		free(slot->pointer);
	map_for_each(slot, &all->subjects)
		subject_free(slot->pointer);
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

static void add_hint(struct runtimes *all, const char *hint)
{
	vec_for_each(known, &all->hints)
		if (*known == hint)
			return;
	if (hint)
		vec_push(&all->hints, hint);
}

static int open_memory(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Drops the lock while it reads. */
static void read_functions(struct runtimes *all, struct subject *subject)
{
	AUTO_FREE struct code_key *keys = subject->functions.wanted.items;
	size_t count = subject->functions.wanted.count;
	AUTO_CLOSE int memory = -1;
	AUTO_CLOSE int parent = -1;

	memset(&subject->functions.wanted, 0,
	       sizeof(subject->functions.wanted));
	for (size_t i = 0; i < count && !all->closing; i++) {
		const struct runtime_object *object =
			map_get(&all->objects, keys[i].object);
		struct script_code *code = NULL;

		if (object && object->interpreter.language) {
			struct interpreter interpreter = object->interpreter;

			pthread_mutex_unlock(&all->lock);
			if (memory < 0)
				memory = open_memory(subject->pid);
			code = interpreter_read(&interpreter, memory, &keys[i]);
			/* A fork that has gone had its code from its parent. */
			if (!code && parent < 0)
				parent = open_memory(subject->parent_pid);
			if (!code)
				code = interpreter_read(&interpreter, parent,
							&keys[i]);
			pthread_mutex_lock(&all->lock);
		}
		functions_put(&subject->functions, &keys[i], code);
	}
}

static uint64_t due_ns(const struct subject *subject)
{
	return subject->functions.wanted.count || !subject->refreshed_ns ?
		       0 :
		       subject->refreshed_ns + REFRESH_GAP_NS;
}

/* Drops the lock while it reads. */
static void refresh(struct runtimes *all, struct subject *subject)
{
	const char *hint;

	if (!subject->wants_refresh || due_ns(subject) > clock_monotonic_ns())
		return;
	subject->wants_refresh = false;
	subject->refreshed_ns = clock_monotonic_ns();
	pthread_mutex_unlock(&all->lock);
	hint = jit_refresh(subject->jit);
	pthread_mutex_lock(&all->lock);
	add_hint(all, hint);
}

static void dequeue(struct runtimes *all, struct subject *subject)
{
	vec_for_each(entry, &all->queue) {
		if (*entry != subject)
			continue;
		*entry = all->queue.items[--all->queue.count];
		break;
	}
	subject->queued = false;
}

static void enqueue(struct runtimes *all, struct subject *subject)
{
	if (subject->queued || subject->busy ||
	    !(subject->wants_refresh || subject->functions.wanted.count))
		return;
	subject->queued = true;
	vec_push(&all->queue, subject);
}

static struct subject *most_urgent(const struct runtimes *all)
{
	struct subject *best = NULL;

	for (size_t i = 0; i < all->queue.count; i++)
		if (!best || due_ns(all->queue.items[i]) < due_ns(best))
			best = all->queue.items[i];
	return best;
}

static void serve(struct runtimes *all, struct subject *subject)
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
		subject_free(subject);
	else
		enqueue(all, subject);
	pthread_cond_broadcast(&all->done);
}

static void *work(void *context)
{
	struct runtimes *all = context;
	LOCKED(&all->lock);

	while (!all->closing) {
		struct subject *subject = most_urgent(all);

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

bool runtimes_add_object(struct runtimes *all, uint32_t id, struct object *obj,
			 struct tables *tables, struct ehprof_script *script)
{
	struct runtime_object object = { .engine_hint = engine_hint(obj) };
	struct interpreter *interpreter = &object.interpreter;
	const char *hint = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(languages); i++) {
		if (!languages[i]->detect(obj, tables, interpreter, &hint))
			continue;
		interpreter->language = languages[i];
		interpreter->script.id = id;
		*script = interpreter->script;
		break;
	}

	LOCKED(&all->lock);
	add_hint(all, hint);
	if (interpreter->language || object.engine_hint) {
		free(map_get(&all->objects, id));
		map_put(&all->objects, id, xmemdup(&object, sizeof(object)));
	}
	return interpreter->language;
}

void runtimes_forget_object(struct runtimes *all, uint32_t id)
{
	LOCKED(&all->lock);

	free(map_get(&all->objects, id));
	map_remove(&all->objects, id);
}

static uint64_t subject_key(pid_t pid, uint32_t image)
{
	return (uint64_t)image << 32 | (uint32_t)pid;
}

static struct subject *subject_of(struct runtimes *all,
				  const struct runtime_stack *stack)
{
	uint64_t key = subject_key(stack->pid, stack->image);
	struct subject *subject = map_get(&all->subjects, key);

	if (subject)
		return subject;
	subject = xcalloc(1, sizeof(*subject));
	subject->pid = stack->pid;
	subject->parent_pid = stack->parent_pid;
	map_put(&all->subjects, key, subject);
	return subject;
}

static void judge_flags(struct runtimes *all, const struct subject *subject)
{
	if (2 * subject->nr_unreadable > subject->nr_generated)
		add_hint(all, subject->engine_hint);
}

void runtimes_forget_process(struct runtimes *all, pid_t pid, uint32_t image)
{
	struct subject *subject;
	LOCKED(&all->lock);

	subject = map_get(&all->subjects, subject_key(pid, image));
	if (!subject)
		return;
	judge_flags(all, subject);
	map_remove(&all->subjects, subject_key(pid, image));
	dequeue(all, subject);
	if (subject->busy)
		subject->forgotten = true;
	else
		subject_free(subject);
}

static bool has_generated_code(const struct runtime_stack *stack)
{
	for (size_t i = 0; i < stack->nr_user; i++)
		if (!(stack->user[i] & EHPROF_FRAME_IN_OBJECT))
			return true;
	return false;
}

void runtimes_notice(struct runtimes *all, const struct runtime_stack *stack)
{
	bool generated = has_generated_code(stack), was_queued;
	struct subject *subject;

	if (!generated && !stack->nr_script)
		return;

	LOCKED(&all->lock);
	subject = subject_of(all, stack);
	was_queued = subject->queued;
	if (stack->nr_script)
		functions_want(&subject->functions, stack);
	if (generated && !subject->jit)
		subject->jit = jit_new(stack->pid);
	subject->wants_refresh |= generated;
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
		struct subject *subject = slot->pointer;

		subject->wants_refresh = subject->jit;
		subject->refreshed_ns = 0;
		enqueue(all, subject);
	}
	for (;;) {
		const struct subject *next = most_urgent(all);
		bool waiting = next && due_ns(next) <= asked_ns;

		if (waiting)
			wake_worker(all);
		if ((!waiting && !all->nr_busy) ||
		    !condition_wait_until(&all->done, &all->lock, deadline_ns))
			return;
	}
}

/* Returns whether the code has a name. */
static bool locate_generated(struct jit *jit, uint64_t address,
			     struct profile *profile, uint32_t *location)
{
	const struct profile_mapping mapping = {
		.limit = EHPROF_FRAME_IN_OBJECT,
		.file = profile_intern(profile, MAPPING_JIT),
		.has_functions = true,
	};
	AUTO_BUF struct buf name = { 0 };
	AUTO_BUF struct buf readable = { 0 };
	bool named = jit && jit_names_find(jit_names(jit), address, &name);
	struct source_frame frame = { .system_name = buf_text(&name) };

	demangle_add(&readable, frame.system_name);
	frame.name = buf_text(&readable);
	*location = profile_add_location(profile, FRAME_JIT,
					 profile_add_mapping(profile, &mapping),
					 address, &frame, named);
	return named;
}

static void expand_generated(struct subject *subject,
			     const struct runtime_stack *stack,
			     struct profile *profile, uint32_t *locations)
{
	bool named = false, cut_at_once = false, first = true;

	for (size_t i = 0; i < stack->nr_user; i++) {
		if (stack->user[i] & EHPROF_FRAME_IN_OBJECT)
			continue;
		named |= locate_generated(subject->jit, stack->user[i], profile,
					  &locations[i]);
		/* As happens to code that keeps no frame pointer. */
		cut_at_once = first && i + 1 == stack->nr_user;
		first = false;
	}
	subject->nr_generated++;
	subject->nr_unreadable += !named || cut_at_once;
}

static const char *find_engine(const struct runtimes *all,
			       const struct runtime_stack *stack)
{
	uint32_t previous = 0;

	for (size_t i = 0; all->objects.count && i < stack->nr_user; i++) {
		uint32_t id = EHPROF_FRAME_ID(stack->user[i]);
		const struct runtime_object *object;

		if (!(stack->user[i] & EHPROF_FRAME_IN_OBJECT) ||
		    id == previous)
			continue;
		previous = id;
		object = map_get(&all->objects, id);
		if (object && object->engine_hint)
			return object->engine_hint;
	}
	return NULL;
}

size_t runtimes_expand(struct runtimes *all, struct runtime_stack *stack,
		       struct profile *profile, uint32_t *locations)
{
	const struct runtime_object *object = NULL;
	const char *hint;
	LOCKED(&all->lock);

	hint = find_engine(all, stack);
	if (hint)
		subject_of(all, stack)->engine_hint = hint;
	if (has_generated_code(stack))
		expand_generated(subject_of(all, stack), stack, profile,
				 locations);
	if (stack->nr_script)
		object = map_get(&all->objects,
				 EHPROF_SCRIPT_ID(stack->script[0]));
	if (!object || !object->interpreter.language)
		return stack->nr_user;
	return interpreter_expand(&object->interpreter,
				  &subject_of(all, stack)->functions, stack,
				  profile, locations);
}

const char *runtimes_next_hint(struct runtimes *all)
{
	LOCKED(&all->lock);

	map_for_each(slot, &all->subjects)
		judge_flags(all, slot->pointer);
	return all->hints_given < all->hints.count ?
		       all->hints.items[all->hints_given++] :
		       NULL;
}
