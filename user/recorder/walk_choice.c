// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A runtime calls its generated code, so a stack that has such code also points into
 * the runtime's DSO. The choice for a process is made once all those have been read.
 */
#include "recorder/walk_choice.h"

#include "backend/thread_state.h"

#if WITH_WALKERS

static void tell(struct backend *backend, const struct ehprof_sample *sample,
		 bool wants_copy)
{
	if (backend->ops->choose_jit)
		backend->ops->choose_jit(backend, sample, wants_copy);
}

void walk_choice_begin(struct backend *backend)
{
	tell(backend, NULL, false);
}

bool walk_choice_knows(const struct dso *dso)
{
	return dso->knows_walker || dso->failed;
}

/* Of a stack that is longer than its copy, the rest may point anywhere. */
static bool may_point_into(const struct ehprof_stack_copy *copy,
			   const struct ehprof_mapping *mapping)
{
	const struct ehprof_regs *regs = (const void *)copy->regs;
	const struct ehprof_segment *segment = stack_copy_segments(copy);
	uint64_t end = 0;

	for (unsigned int i = 0; i < copy->nr_segments; i++) {
		const uint64_t *words = (const void *)(segment + 1);

		for (size_t at = 0; at < segment->size / sizeof(*words); at++)
			if ((words[at] & ~regs->pointer_mask) - mapping->start <
			    mapping->end - mapping->start)
				return true;
		end = segment->address + segment->size;
		segment = segment_next(segment);
	}
	return end >= copy->copy_end;
}

/* Has them all read, and returns one, or NULL if there is none. */
static struct dso *find_unread(struct dso_loader *loader,
			       const struct ehprof_stack_copy *copy,
			       const struct ehprof_mapping *mappings,
			       size_t count)
{
	struct dso *unread = NULL;

	for (; count; count--, mappings++) {
		uint64_t frame = mappings->start + mappings->bias;
		struct dso *dso;

		if (!(frame & EHPROF_FRAME_IN_DSO) ||
		    !may_point_into(copy, mappings))
			continue;
		dso = dso_cache_get(loader->cache, EHPROF_FRAME_ID(frame));
		if (walk_choice_knows(dso))
			continue;
		if (!dso_loader_is_pending(dso))
			dso_loader_want_headers(loader, dso);
		unread = dso;
	}
	return unread;
}

static bool can_have_walker(const struct ehprof_stack_copy *copy)
{
	const struct ehprof_regs *regs = (const void *)copy->regs;

	return regs->isa == EHPROF_ISA_X86_64 || regs->isa == EHPROF_ISA_ARM64;
}

enum ehprof_stop_reason
walk_choice_make(struct dso_loader *loader,
		 const struct deferred_map_lists *deferred,
		 const struct ehprof_sample *sample, struct dso **unread)
{
	struct walkers *walkers = runtimes_walkers(loader->context.runtimes);
	const struct ehprof_stack_copy *copy = sample_stack_copy(sample);
	const struct ehprof_mapping *mappings = stack_copy_mappings(copy);
	AUTO_FREE struct ehprof_mapping *late = NULL;
	size_t count = copy->nr_mappings;
	enum walk_choice choice = WALK_NO;

	*unread = NULL;
	if (copy->request_id) {
		if (!deferred_map_lists_have(deferred, copy->request_id))
			return EHPROF_STOP_LOCK_BUSY;
		late = deferred_map_lists_copy(deferred, copy->request_id,
					       &count);
		mappings = late;
	}
	if (can_have_walker(copy))
		choice = walkers_choose(walkers, sample, mappings, count);
	if (choice == WALK_UNKNOWN) {
		*unread = find_unread(loader, copy, mappings, count);
		if (*unread)
			return EHPROF_STOP_NOT_LOADED;
		/* A copy for which there was hardly any room proves nothing. */
		if (!count || !copy->nr_segments)
			return EHPROF_STOP_NONE;
		walkers_set_plain(walkers, sample);
	}
	tell(loader->cache->backend, sample,
	     choice == WALK_YES || choice == WALK_STALLED);
	return choice == WALK_YES ? EHPROF_STOP_NOT_LOADED : EHPROF_STOP_NONE;
}

struct walk_job *walk_choice_ask(struct walkers *walkers,
				 const struct deferred_map_lists *deferred,
				 struct ehprof_sample *sample)
{
	uint32_t request_id = sample_stack_copy(sample)->request_id;
	struct walk_job *job = xcalloc(1, sizeof(*job));

	job->sample = sample;
	/* The frames of a thread at rest stay, and a dump is waited for. */
	job->may_be_put_off = !(sample->record.flags & SAMPLE_HELD);
	if (request_id)
		job->late_mappings = deferred_map_lists_copy(
			deferred, request_id, &job->nr_late_mappings);
	if (!job->nr_late_mappings)
		free(TAKE(job->late_mappings));
	walkers_add_job(walkers, job);
	return job;
}

#endif
