// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A binary's data follows its code, so a lock belongs to the nearest code below it, if
 * to any. The loader then finds out from the file whether its data reaches that far.
 */
#include "recorder/lock_places.h"

#include "util/clock.h"

#define MAX_DISTANCE (1ULL << 32)
/* Libraries come and go. */
#define STALE_NS (10 * NS_PER_SECOND)

struct code_map {
	uint32_t exec_id, request_id;
	uint64_t used_ns, listed_ns;
	mapping_list mappings;
};

static struct code_map *map_of(struct recorder *rec,
			       const struct ehprof_sample *sample)
{
	struct code_map *map = map_get(&rec->locks.by_pid, sample->pid);

	if (!map) {
		map = xcalloc(1, sizeof(*map));
		map_put(&rec->locks.by_pid, sample->pid, map);
	}
	if (map->exec_id != sample->exec_id) {
		vec_free(&map->mappings);
		*map = (struct code_map){ sample->exec_id };
	}
	map->used_ns = rec->now_ns;
	return map;
}

static void ask_for_mappings(struct recorder *rec, struct code_map *map,
			     const struct ehprof_sample *sample)
{
	struct ehprof_thread thread = { .sample.tid = sample->tid };
	uint64_t leaf = sample->nr_user ? sample_user(sample)[0] : 0;

	if (!(leaf & EHPROF_FRAME_IN_DSO) || !rec->backend->ops->thread)
		return;
	thread.mappings_isa =
		dso_cache_get(&rec->dsos, EHPROF_FRAME_ID(leaf))->isa;
	if (rec->backend->ops->thread(rec->backend, &thread) ||
	    !thread.request_id || thread.sample.exec_id != sample->exec_id)
		return;
	map->request_id = thread.request_id;
	map->listed_ns = rec->now_ns;
}

void lock_places_note(struct recorder *rec, const struct ehprof_sample *sample)
{
	const struct ehprof_stack_copy *copy =
		sample->record.flags & EHPROF_SAMPLE_STACK_COPY ?
			sample_stack_copy(sample) :
			NULL;
	struct code_map *map = map_of(rec, sample);

	if (map->listed_ns && rec->now_ns - map->listed_ns < STALE_NS)
		return;
	if (!copy) {
		ask_for_mappings(rec, map, sample);
	} else if (copy->request_id) {
		map->request_id = copy->request_id;
	} else {
		map->listed_ns = rec->now_ns;
		map->mappings.count = 0;
		vec_append(&map->mappings, stack_copy_mappings(copy),
			   copy->nr_mappings);
	}
}

static void place(struct recorder *rec, const struct code_map *map,
		  struct counted_stack *stack)
{
	uint64_t address = sample_kernel(&stack->sample)[0], frame;
	const struct ehprof_mapping *below = NULL;
	struct dso *dso;

	vec_for_each(each, &map->mappings)
		if (each->bias && each->end <= address &&
		    (!below || each->end > below->end))
			below = each;
	if (!below || address - below->start >= MAX_DISTANCE)
		return;
	frame = address + below->bias;
	if (!(frame & EHPROF_FRAME_IN_DSO) ||
	    EHPROF_FRAME_OFFSET(frame) >= DSO_DATA_OFFSET ||
	    dso_cache_get(&rec->dsos, EHPROF_FRAME_ID(frame))->kind !=
		    EHPROF_DSO_FILE)
		return;
	stack->lock = frame + DSO_DATA_OFFSET;
	dso = dso_cache_use_address(&rec->dsos, stack->lock);
	if (dso)
		dso_loader_want_address(&rec->loader, dso, stack->lock);
}

void lock_places_find(struct recorder *rec, struct counted_stack *stack)
{
	const struct code_map *map =
		map_get(&rec->locks.by_pid, stack->sample.pid);

	if (map && map->exec_id == stack->sample.exec_id && !stack->lock &&
	    sample_is_unlock(&stack->sample))
		place(rec, map, stack);
}

void lock_places_add_mappings(struct recorder *rec,
			      const struct ehprof_mappings *list)
{
	struct code_map *map = map_get(&rec->locks.by_pid, list->pid);

	/* A stack copy's list can come before the copy, which is in another ring. */
	if (!map || !list->nr_mappings ||
	    (map->request_id != list->request_id && map->mappings.count))
		return;
	map->listed_ns = rec->now_ns;
	map->mappings.count = 0;
	vec_append(&map->mappings, list + 1, list->nr_mappings);
	vec_for_each(interval, &rec->intervals)
		vec_for_each(stack, &(*interval)->counts.stacks)
			if ((*stack)->sample.pid == list->pid)
				lock_places_find(rec, *stack);
}

void lock_places_sweep(struct lock_places *places, uint64_t horizon_ns)
{
	AUTO_VEC VEC(uint32_t) unused = { 0 };

	map_for_each(slot, &places->by_pid) {
		struct code_map *map = slot->pointer;

		if (map->used_ns >= horizon_ns)
			continue;
		vec_push(&unused, (uint32_t)slot->key);
		vec_free(&map->mappings);
		free(map);
	}
	vec_for_each(pid, &unused)
		map_remove(&places->by_pid, *pid);
	if (!places->by_pid.count)
		map_free(&places->by_pid);
}
