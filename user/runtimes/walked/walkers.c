// SPDX-License-Identifier: GPL-2.0-or-later
/* Knows which processes have a walker, and runs their walks in batches. */
#include "runtimes/walked/walkers.h"

#include <sys/eventfd.h>

#include "runtimes/walked/walker_list.h"
#include "util/clock.h"

/* A stalled file system can hold a thread, through a mapping of one of its files. */
#define MAX_THREADS 4
#define STALLED_NS (2 * NS_PER_SECOND)
#define GROW_AFTER_NS (500 * NS_PER_MS)
/* A batch ends here, so that others get their turn and its state is charged. */
#define MAX_BATCH 256
#define ACTIVE_NS NS_PER_SECOND
#define IDLE_NS (20 * NS_PER_SECOND)

struct walkers {
	/* Guards all of this. It is taken after the runtimes' and before the budget's. */
	pthread_mutex_t lock;
	struct work_pool pool;
	int wake_fd;
	struct map dsos, processes;
	VEC(struct walked_process *) unstarted;
	uint64_t nr_batches;
	int drain_ms;
	uint64_t hurried_until_ns; /* @drain_ms holds until then */
	VEC(const char *) hints;
};

static uint64_t key_of(uint32_t pid, uint32_t exec_id)
{
	return (uint64_t)exec_id << 32 | pid;
}

static struct walked_process *process_of(const struct work *work)
{
	return container_of(work, struct walked_process, work);
}

static void add_hint(struct walkers *all, const char *hint)
{
	vec_for_each(known, &all->hints)
		if (*known == hint)
			return;
	if (hint)
		vec_push(&all->hints, hint);
}

static uint64_t due_ns(const struct work *work)
{
	const struct walked_process *process = process_of(work);

	return process->jobs.count || !process->put_off.count ?
		       0 :
		       process->put_off.items[0]->again_ns;
}

/* Returns how many jobs there are for a batch that begins at @now_ns. */
static size_t take_due_jobs(struct walked_process *process, uint64_t now_ns)
{
	size_t kept = 0;

	vec_for_each(job, &process->put_off) {
		if ((*job)->again_ns <= now_ns)
			vec_push(&process->jobs, *job);
		else
			process->put_off.items[kept++] = *job;
	}
	process->put_off.count = kept;
	return MIN(process->jobs.count, MAX_BATCH);
}

static void run(struct work_pool *pool, struct work *work)
{
	struct walkers *all = container_of(pool, struct walkers, pool);
	struct walked_process *process = process_of(work);
	uint64_t batch_ns = process->progress_ns = clock_monotonic_ns();
	size_t count = take_due_jobs(process, batch_ns);

	for (size_t i = 0; i < count; i++) {
		struct walk_job *job = process->jobs.items[i];

		if (!job->is_abandoned && !pool->closing) {
			UNLOCKED(&all->lock);

			walked_process_walk(process, job, batch_ns);
		}
		process->progress_ns = clock_monotonic_ns();
		job->is_done = !job->again_ns;
		if (job->is_abandoned)
			walk_job_free(job);
		else if (job->again_ns)
			vec_push(&process->put_off, job);
	}
	process->jobs.count -= count;
	memmove(process->jobs.items, process->jobs.items + count,
		process->jobs.count * vec_item_size(&process->jobs));
	walked_process_charge(process);
	process->is_plain = process->hint;
	add_hint(all, process->hint);
	all->nr_batches++;
	if (!pool->closing)
		eventfd_write(all->wake_fd, 1);
}

static void done(struct work_pool *pool, struct work *work)
{
	if (process_of(work)->jobs.count || process_of(work)->put_off.count)
		work_pool_queue(pool, work);
}

struct walkers *walkers_new(int wake_fd)
{
	static const struct work_pool_ops ops = {
		.thread_name = "ehprof-walk",
		.max_threads = MAX_THREADS,
		.grow_after_ns = GROW_AFTER_NS,
		.due_ns = due_ns,
		.run = run,
		.done = done,
	};
	struct walkers *all = xcalloc(1, sizeof(*all));

	pthread_mutex_init(&all->lock, NULL);
	work_pool_init(&all->pool, &ops, &all->lock);
	all->wake_fd = wake_fd;
	return all;
}

void walkers_free(struct walkers *all)
{
	if (!all)
		return;
	{
		LOCKED(&all->lock);

		/* A thread that may never return keeps what it uses. */
		if (!work_pool_close(&all->pool, STALLED_NS))
			return;
	}
	map_for_each(slot, &all->dsos)
		free(slot->pointer);
	map_for_each(slot, &all->processes)
		walked_process_free(slot->pointer);
	map_free(&all->dsos);
	map_free(&all->processes);
	vec_free(&all->unstarted);
	vec_free(&all->hints);
	free(all);
}

void walkers_add_dso(struct walkers *all, uint32_t id, struct elf_file *elf,
		     struct code_ranges *code)
{
	struct walker_dso dso;
	const char *hint = NULL;
	bool is_found = walker_list_detect(id, elf, &dso, &hint);
	LOCKED(&all->lock);

	add_hint(all, hint);
	if (!is_found)
		return;
	*code = dso.code;
	free(map_get(&all->dsos, id));
	map_put(&all->dsos, id, xmemdup(&dso, sizeof(dso)));
}

void walkers_forget_dso(struct walkers *all, uint32_t id)
{
	LOCKED(&all->lock);

	free(map_get(&all->dsos, id));
	map_remove(&all->dsos, id);
}

static struct walked_process *get_process(struct walkers *all,
					  const struct ehprof_sample *sample)
{
	uint64_t key = key_of(sample->pid, sample->exec_id);
	struct walked_process *process = map_get(&all->processes, key);

	if (!process) {
		process = walked_process_new(&(struct process_user){
			(pid_t)sample->pid, sample->uid, sample->gid });
		map_put(&all->processes, key, process);
	}
	process->used_ns = clock_monotonic_ns();
	return process;
}

/* A file that has been released and met again has a new id. */
static void find_walker(struct walkers *all, struct walked_process *process,
			const struct ehprof_mapping *mappings, size_t count)
{
	for (; all->dsos.count && count; count--, mappings++) {
		uint64_t first = mappings->start + mappings->bias, anchor;
		const struct walker_dso *dso =
			first & EHPROF_FRAME_IN_DSO ?
				map_get(&all->dsos, EHPROF_FRAME_ID(first)) :
				NULL;

		if (!dso)
			continue;
		anchor = EHPROF_FRAME(dso->id, dso->anchor) - mappings->bias;
		if (anchor < mappings->start || anchor >= mappings->end)
			continue;
		if (!process->dso)
			walked_process_attach(process, dso, anchor);
		else if (anchor == process->anchor_address &&
			 dso->id != process->dso->id && !process->work.running)
			process->dso->id = dso->id;
		return;
	}
}

/* A backend gives another id to a file's code that is mapped a second time. */
static uint32_t find_twin(const struct walkers *all,
			  const struct walker_dso *dso,
			  const struct ehprof_mapping *mappings, size_t count)
{
	for (; dso->code.nr_parts && count; count--, mappings++) {
		uint64_t first = mappings->start + mappings->bias;
		const struct walker_dso *other =
			first & EHPROF_FRAME_IN_DSO ?
				map_get(&all->dsos, EHPROF_FRAME_ID(first)) :
				NULL;

		if (other && other->id != dso->id && other->ops == dso->ops &&
		    other->anchor == dso->anchor &&
		    code_ranges_holds(
			    &dso->code,
			    EHPROF_FRAME_OFFSET(first) +
				    (mappings->end - mappings->start) / 2))
			return other->id;
	}
	return dso->id;
}

static bool is_stalled(const struct walked_process *process, uint64_t now_ns)
{
	return process->work.running &&
	       now_ns > process->progress_ns + STALLED_NS;
}

enum walk_choice walkers_choose(struct walkers *all,
				const struct ehprof_sample *sample,
				const struct ehprof_mapping *mappings,
				size_t count)
{
	struct walked_process *process;
	LOCKED(&all->lock);

	process = get_process(all, sample);
	find_walker(all, process, mappings, count);
	if (process->is_plain)
		return WALK_NO;
	if (!process->dso)
		return WALK_UNKNOWN;
	process->twin_id = find_twin(all, process->dso, mappings, count);
	return is_stalled(process, process->used_ns) ? WALK_STALLED : WALK_YES;
}

void walkers_set_plain(struct walkers *all, const struct ehprof_sample *sample)
{
	LOCKED(&all->lock);

	get_process(all, sample)->is_plain = true;
}

void walkers_add_job(struct walkers *all, struct walk_job *job)
{
	struct walked_process *process;
	LOCKED(&all->lock);

	process = get_process(all, job->sample);
	if (!process->jobs.count)
		vec_push(&all->unstarted, process);
	job->twin_id = process->twin_id;
	vec_push(&process->jobs, job);
	if (process->used_ns > all->hurried_until_ns ||
	    process->dso->ops->drain_ms <= all->drain_ms) {
		all->drain_ms = process->dso->ops->drain_ms;
		all->hurried_until_ns = process->used_ns + ACTIVE_NS;
	}
}

uint64_t walkers_start(struct walkers *all)
{
	LOCKED(&all->lock);

	vec_for_each(process, &all->unstarted)
		work_pool_queue(&all->pool, &(*process)->work);
	/* Work may have been queued for later, or a thread may have stalled meanwhile. */
	if (all->pool.queue.count &&
	    (all->unstarted.count || all->pool.running.count))
		work_pool_wake(&all->pool);
	all->unstarted.count = 0;
	return all->nr_batches;
}

bool walkers_job_is_done(struct walkers *all, const struct walk_job *job)
{
	LOCKED(&all->lock);

	return job->is_done;
}

bool walkers_abandon_job(struct walkers *all, struct walk_job *job)
{
	LOCKED(&all->lock);

	job->is_abandoned = !job->is_done;
	return job->is_abandoned;
}

bool walkers_are_busy(struct walkers *all)
{
	uint64_t now_ns = clock_monotonic_ns();
	LOCKED(&all->lock);

	vec_for_each(work, &all->pool.running)
		if (!is_stalled(process_of(*work), now_ns))
			return true;
	return all->pool.queue.count && all->pool.running.count < MAX_THREADS &&
	       all->pool.nr_threads;
}

int walkers_drain_ms(struct walkers *all, int usual_ms)
{
	LOCKED(&all->lock);

	return all->drain_ms && clock_monotonic_ns() < all->hurried_until_ns ?
		       MIN(all->drain_ms, usual_ms) :
		       usual_ms;
}

static struct walked_process *owner_of(const struct walkers *all,
				       const struct runtime_stack *stack)
{
	struct walked_process *process = map_get(
		&all->processes, key_of((uint32_t)stack->pid, stack->exec_id));

	return process && process->dso ? process : NULL;
}

void walkers_use_names(struct walkers *all, const struct runtime_stack *stack)
{
	struct walked_process *process;
	LOCKED(&all->lock);

	process = owner_of(all, stack);
	if (!process)
		return;
	process->used_ns = clock_monotonic_ns();
	walked_names_use(&process->names, stack->user, stack->nr_user,
			 process->used_ns);
}

bool walkers_serve(struct walkers *all, const struct runtime_stack *stack)
{
	const struct walked_process *process;
	LOCKED(&all->lock);

	process = owner_of(all, stack);
	return process && !process->is_plain;
}

uint32_t walkers_location(struct walkers *all,
			  const struct runtime_stack *stack, uint64_t frame,
			  struct profile *profile)
{
	struct profile_mapping mapping = { .has_functions = true,
					   .has_files = true,
					   .has_lines = true,
					   .has_inlines = true };
	struct source_frame unknown = { "[unknown function]" };
	struct walked_process *process;
	uint32_t index = 0, location = 0;
	LOCKED(&all->lock);

	process = owner_of(all, stack);
	if (process) {
		mapping.file =
			profile_intern(profile, process->dso->ops->mapping);
		index = profile_add_mapping(profile, &mapping);
		location = walked_names_location(&process->names, frame,
						 profile, index);
		unknown.name = process->dso->ops->unknown_function;
	}
	if (location)
		return location;
	add_hint(all, NAME_BUDGET_HINT);
	return profile_add_location(profile, FRAME_SCRIPT, index, 0, &unknown,
				    1);
}

void walkers_sweep(struct walkers *all, uint64_t horizon_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	AUTO_VEC VEC(uint64_t) gone = { 0 };
	LOCKED(&all->lock);

	horizon_ns -= MIN(horizon_ns, IDLE_NS);
	map_for_each(slot, &all->processes) {
		struct walked_process *process = slot->pointer;

		walked_names_sweep(&process->names, horizon_ns);
		if (process->jobs.count || process->work.running ||
		    process->work.queued)
			continue;
		if (process->used_ns < horizon_ns)
			vec_push(&gone, slot->key);
		else if (now_ns > process->progress_ns + IDLE_NS ||
			 walked_process_is_evicted(process))
			walked_process_close(process);
	}
	vec_for_each(key, &gone) {
		walked_process_free(map_get(&all->processes, *key));
		map_remove(&all->processes, *key);
	}
}

const char *walkers_hint(struct walkers *all, size_t index)
{
	LOCKED(&all->lock);

	return index < all->hints.count ? all->hints.items[index] : NULL;
}
