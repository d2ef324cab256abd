// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Between a sample and the listing of its mappings, a process can unload one
 * library and load another in its place. So a listed mapping stands for the
 * sample's only if one of these holds:
 *
 * - It cannot be unloaded: it is the program, the vDSO, or a library that the
 *   loader mapped for the program.
 * - A list from before the sample had the very same mapping. The kernel can give a
 *   new mapping an old one's structures, so in a process that is known to unload
 *   code, every list of the second before the sample must have had it.
 */
#include "capture/deferred_maps.h"

#define UNLOADER_HOLD_NS NS_PER_SECOND
#define HISTORY_NS (60 * NS_PER_SECOND)
#define MAX_HISTORIES 1024

struct listed_mapping {
	struct ehprof_mapping mapping;
	uint64_t since_ns; /* every list from then on has had it */
};

struct mapping_list {
	uint64_t arrived_ns;
	bool unloads; /* the process has been seen to unmap a binary */
	size_t count;
	struct listed_mapping mappings[];
};

static uint32_t object_id(const struct ehprof_mapping *mapping)
{
	uint64_t frame = mapping->start + mapping->bias;

	return frame & EHPROF_FRAME_IN_OBJECT ? EHPROF_FRAME_ID(frame) : 0;
}

static const struct listed_mapping *search(const struct mapping_list *list,
					   uint64_t address)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct listed_mapping *listed = &list->mappings[middle];

		if (address < listed->mapping.start)
			high = middle;
		else if (address >= listed->mapping.end)
			low = middle + 1;
		else
			return listed;
	}
	return NULL;
}

/* The entry of @list that has the same code where @mapping starts, or NULL. */
static const struct listed_mapping *
same_code_in(const struct mapping_list *list,
	     const struct ehprof_mapping *mapping)
{
	const struct listed_mapping *listed = search(list, mapping->start);

	return listed && listed->mapping.bias == mapping->bias ? listed : NULL;
}

static void inherit(struct mapping_list *list, const struct mapping_list *last)
{
	list->unloads = last->unloads;
	for (size_t i = 0; i < last->count; i++) {
		const struct ehprof_mapping *old = &last->mappings[i].mapping;

		list->unloads |= object_id(old) && !same_code_in(list, old);
	}
	for (size_t i = 0; i < list->count; i++) {
		const struct ehprof_mapping *mapping =
			&list->mappings[i].mapping;
		const struct listed_mapping *old = same_code_in(last, mapping);

		/* Generated code's mappings split and merge all the time. */
		if (old && (object_id(mapping) ?
				    old->mapping.instance == mapping->instance :
				    old->mapping.end >= mapping->end))
			list->mappings[i].since_ns = old->since_ns;
	}
}

void deferred_maps_add(struct deferred_maps *all,
		       const struct ehprof_mappings *record, uint64_t now_ns)
{
	const struct ehprof_mapping *mappings = (const void *)(record + 1);
	struct mapping_list *last = map_get(&all->by_pid, record->pid), *list;
	size_t size =
		sizeof(*list) + record->nr_mappings * sizeof(*list->mappings);

	list = xcalloc(1, size);
	list->arrived_ns = now_ns;
	list->count = record->nr_mappings;
	for (size_t i = 0; i < list->count; i++)
		list->mappings[i] =
			(struct listed_mapping){ mappings[i], record->time_ns };
	if (list->count) {
		if (last)
			inherit(list, last);
		free(last);
		map_put(&all->by_pid, record->pid, xmemdup(list, size));
	}
	free(map_get(&all->by_ticket, record->ticket));
	map_put(&all->by_ticket, record->ticket, list);
}

bool deferred_maps_have(const struct deferred_maps *all, uint32_t ticket)
{
	return map_get(&all->by_ticket, ticket);
}

static struct known_object *program_of(struct recorder *rec,
				       const struct mapping_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct ehprof_mapping *mapping =
			&list->mappings[i].mapping;

		if (mapping->flags & EHPROF_MAPPING_PROGRAM &&
		    object_id(mapping))
			return objects_get(rec, object_id(mapping));
	}
	return NULL;
}

/* Follows the needs of those binaries whose headers have been read. */
static bool is_needed(const struct recorder *rec,
		      const struct mapping_list *list,
		      const struct known_object *program,
		      const struct known_object *library)
{
	AUTO_VEC VEC(const struct known_object *) loaded = { 0 };
	AUTO_FREE bool *taken = xcalloc(list->count, sizeof(*taken));

	vec_push(&loaded, program);
	for (size_t next = 0; next < loaded.count; next++) {
		const struct needed *needs = &loaded.items[next]->needed;

		if (needed_has(needs, &library->needed))
			return true;
		for (size_t i = 0; i < list->count; i++) {
			const struct known_object *other =
				map_get(&rec->objects,
					object_id(&list->mappings[i].mapping));

			if (taken[i] || !other || !other->has_headers ||
			    !needed_has(needs, &other->needed))
				continue;
			taken[i] = true;
			vec_push(&loaded, other);
		}
	}
	return false;
}

static bool is_permanent(struct recorder *rec, const struct mapping_list *list,
			 struct known_object *known,
			 struct known_object **unread)
{
	struct known_object *program = program_of(rec, list);

	if (known == program || known->kind == EHPROF_OBJECT_IMAGE)
		return true;
	if (!program || program->failed || known->failed)
		return false;
	if (program->has_headers && known->has_headers)
		return is_needed(rec, list, program, known);
	*unread = program->has_headers ? known : program;
	return false;
}

enum ehprof_end deferred_maps_find(struct recorder *rec,
				   const struct deferred_maps *all,
				   uint32_t ticket, uint64_t address,
				   uint64_t time_ns,
				   const struct ehprof_mapping **mapping,
				   struct known_object **unread)
{
	const struct mapping_list *list = map_get(&all->by_ticket, ticket);
	const struct listed_mapping *listed;
	uint32_t id;

	if (!list || !list->count)
		return EHPROF_END_LOCK_BUSY;
	listed = search(list, address);
	if (!listed)
		return EHPROF_END_NO_MAPPING;
	*mapping = &listed->mapping;
	if (listed->since_ns + (list->unloads ? UNLOADER_HOLD_NS : 0) <=
	    time_ns)
		return EHPROF_END_NONE;
	id = object_id(*mapping);
	/* Generated code can only have taken the place of a binary that went. */
	if (id ? is_permanent(rec, list, objects_get(rec, id), unread) :
		 !list->unloads)
		return EHPROF_END_NONE;
	return EHPROF_END_LOCK_BUSY;
}

static void expire(struct map *lists, uint64_t life_ns, uint64_t oldest_ns)
{
	AUTO_VEC offsets_t gone = { 0 };

	map_for_each(slot, lists) {
		struct mapping_list *list = slot->pointer;

		if (list->arrived_ns + life_ns < oldest_ns) {
			vec_push(&gone, slot->key);
			free(list);
		}
	}
	vec_for_each(key, &gone)
		map_remove(lists, *key);
	if (!lists->count)
		map_free(lists);
}

void deferred_maps_expire(struct deferred_maps *all, uint64_t oldest_ns)
{
	expire(&all->by_ticket, DEFERRED_MAPS_PATIENCE_NS, oldest_ns);
	expire(&all->by_pid,
	       all->by_pid.count > MAX_HISTORIES ? DEFERRED_MAPS_PATIENCE_NS :
						   HISTORY_NS,
	       oldest_ns);
}
