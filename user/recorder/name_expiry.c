// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Forgets the names that a long-lived binary's samples no longer need. Rare code keeps
 * turning up for days, so with only a cap the service would grow for as long.
 */
#include "recorder/name_expiry.h"

#include "recorder/name_packing.h"
#include "util/clock.h"

#define UNUSED_NS (480 * NS_PER_SECOND)
#define PERIOD_NS (120 * NS_PER_SECOND)

static void mark(struct map *used, const char *text)
{
	if (text)
		map_put_number(used, (uintptr_t)text, 1);
}

/* Each map is made anew, which also gives back the room that it once needed. */
static void expire_addresses(struct dso_cache *cache, struct dso *dso,
			     uint64_t before_ns, struct map *used)
{
	AUTO_MAP struct map old = dso->addresses;

	dso->addresses = (struct map){ 0 };
	map_for_each(slot, &old) {
		struct symbolized_address *address = slot->pointer;

		if (address->used_ns < before_ns) {
			dso_free_address(dso, address);
			dso->nr_counted_addresses--;
			cache->nr_addresses--;
			continue;
		}
		map_add(&dso->addresses, slot->key)->pointer = address;
		for (uint32_t i = 0; i < address->nr_frames; i++) {
			mark(used, address->frames[i].name);
			mark(used, address->frames[i].system_name);
			mark(used, address->frames[i].file);
		}
	}
}

static void expire_spans(struct dso *dso, uint64_t before_ns, struct map *used)
{
	size_t kept = 0;

	vec_for_each(span, &dso->spans) {
		if (span->used_ns < before_ns)
			continue;
		mark(used, span->name);
		mark(used, span->system_name);
		dso->spans.items[kept++] = *span;
	}
	dso->spans.count = kept;
}

static void expire_strings(struct dso *dso, const struct map *used)
{
	AUTO_MAP struct map old = dso->strings;

	dso->strings = (struct map){ 0 };
	map_for_each(slot, &old) {
		if (map_get_number(used, (uintptr_t)slot->pointer))
			map_add(&dso->strings, slot->key)->pointer =
				slot->pointer;
		else
			dso_free_unless_packed(dso, slot->pointer);
	}
}

void name_expiry_run(struct dso_cache *cache, uint64_t horizon_ns)
{
	vec_for_each(each, &cache->registered) {
		AUTO_MAP struct map used = { 0 };
		struct dso *dso = *each;

		if (!dso->expiry_due_ns)
			dso->expiry_due_ns = cache->now_ns + UNUSED_NS;
		/* A job that has work adds to the strings without the lock. */
		if (horizon_ns < dso->expiry_due_ns || dso->released ||
		    dso->pending_ns != UINT64_MAX)
			continue;
		dso->expiry_due_ns = horizon_ns + PERIOD_NS;
		expire_addresses(cache, dso, horizon_ns - UNUSED_NS, &used);
		expire_spans(dso, horizon_ns - UNUSED_NS, &used);
		expire_strings(dso, &used);
		if (DSO_PACKS_NAMES)
			name_packing_run(dso);
	}
}
