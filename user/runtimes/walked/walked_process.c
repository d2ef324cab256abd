// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs a process's walker, and keeps its state within the name budget. */
#include "runtimes/walked/walked_process.h"

#include "runtimes/procfs.h"
#include "util/clock.h"

#define RETRY_NS (20 * NS_PER_MS)
/* A state stands for a descriptor too, so the budget bounds their number. */
#define LEAST_STATE_BYTES (32u << 10)

void walk_job_free(struct walk_job *job)
{
	if (job->is_abandoned)
		free(job->sample);
	free(job->late_mappings);
	vec_free(&job->frames);
	free(job);
}

struct walked_process *walked_process_new(const struct process_user *user)
{
	struct walked_process *process = xcalloc(1, sizeof(*process));

	process->user = *user;
	process->memory.fd = -1;
	return process;
}

/* Another thread may be using the state, so the next sweep or batch closes it. */
static void evict(struct name_holder *holder, size_t bytes)
{
	name_budget_give(holder, holder->bytes);
}

void walked_process_attach(struct walked_process *process,
			   const struct walker_dso *dso,
			   uint64_t anchor_address)
{
	process->dso = xmemdup(dso, sizeof(*dso));
	process->anchor_address = anchor_address;
	process->is_plain = false;
	walked_names_init(&process->names, process->user.uid);
	LOCKED(&name_budget_lock);

	process->state_holder.evict = evict;
	name_budget_join(&process->state_holder, process->user.uid);
}

void walked_process_close(struct walked_process *process)
{
	close_at(&process->memory.fd);
	if (!process->state)
		return;
	process->dso->ops->close(TAKE(process->state));
	LOCKED(&name_budget_lock);

	evict(&process->state_holder, 0);
}

void walked_process_free(struct walked_process *process)
{
	walked_process_close(process);
	vec_for_each(job, &process->jobs)
		walk_job_free(*job);
	vec_for_each(job, &process->put_off)
		walk_job_free(*job);
	vec_free(&process->jobs);
	vec_free(&process->put_off);
	walked_names_free(&process->names);
	pthread_mutex_lock(&name_budget_lock);
	name_budget_leave(&process->state_holder);
	pthread_mutex_unlock(&name_budget_lock);
	free(process->dso);
	free(process);
}

bool walked_process_is_evicted(struct walked_process *process)
{
	LOCKED(&name_budget_lock);

	return process->state && !process->state_holder.bytes;
}

/* A state can be read again and a name cannot, so a state takes no name's room. */
static bool has_room_for(struct name_holder *holder, size_t bytes)
{
	LOCKED(&name_budget_lock);

	name_budget_give(holder, holder->bytes);
	return bytes <= name_budget_free_bytes() / 2 &&
	       name_budget_take(holder, bytes, false);
}

void walked_process_charge(struct walked_process *process)
{
	if (!process->state ||
	    !has_room_for(&process->state_holder,
			  process->dso->ops->state_bytes(process->state) +
				  LEAST_STATE_BYTES))
		walked_process_close(process);
}

/* The descriptor stays with the address space, whatever becomes of the pid. */
static bool open_state(struct walked_process *process, uint64_t now_ns)
{
	if (process->state || process->hint || now_ns < process->retry_ns)
		return process->state;
	if (process->memory.fd < 0)
		process->memory.fd = procfs_open_memory(&process->user);
	if (process->memory.fd >= 0)
		process->state = process->dso->ops->open(
			process->dso, process->anchor_address, &process->memory,
			&process->hint);
	if (!process->state)
		process->retry_ns = now_ns + RETRY_NS;
	return process->state;
}

void walked_process_walk(struct walked_process *process, struct walk_job *job,
			 uint64_t batch_ns)
{
	const struct ehprof_sample *sample = job->sample;
	const uint64_t *user =
		(const uint64_t *)(sample + 1) + sample->nr_kernel;
	const struct ehprof_stack_copy *copy =
		(const void *)(user + sample->nr_user + sample->nr_interp);
	uint64_t frames[EHPROF_MAX_USER_FRAMES];
	struct walk walk = {
		.dso = process->dso,
		.memory = &process->memory,
		.time_ns = sample->time_ns,
		.batch_ns = batch_ns,
		.tid = (pid_t)sample->tid,
		.frames = memcpy(frames, user, sample->nr_user * sizeof(*user)),
		.nr_frames = sample->nr_user,
		.copy = copy,
		.mappings = (const void *)((const uint8_t *)(copy + 1) +
					   copy->segment_bytes),
		.nr_mappings = copy->nr_mappings,
		.twin_id = job->twin_id,
		.names = &process->names,
	};

	if (job->again_ns) {
		job->again_ns = job->may_be_put_off = 0;
		if (!remote_memory_read(&process->memory,
					process->anchor_address, &(char){ 0 },
					1))
			return;
		job->frames.count = job->reason = 0;
	}
	if (job->late_mappings) {
		walk.mappings = job->late_mappings;
		walk.nr_mappings = job->nr_late_mappings;
	}
	memcpy(&job->regs, copy->regs, sizeof(job->regs));
	walk.regs = job->regs;
	if (walk.regs.isa == process->dso->isa && open_state(process, batch_ns))
		job->reason = process->dso->ops->walk(process->state, &walk);
	vec_append(&job->frames, frames + sample->nr_user,
		   walk.nr_frames - sample->nr_user);
	job->is_declined = !job->reason && !job->frames.count &&
			   walk.regs.pc == job->regs.pc;
	job->regs = walk.regs;
	job->again_ns = job->may_be_put_off ? walk.again_ns : 0;
	job->missing_address = walk.missing_address;
}
