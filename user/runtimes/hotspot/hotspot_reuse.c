// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Between a sample and the reading of its frames, the JVM can free a method or its code
 * and put another in the same place. A class that is loaded again under another name
 * then passes every check of shape. So a name needs one of these:
 *
 * - The same thing was at that address both before and after the sample. Code has an id
 *   that is never used again. A method has none, and a class that is loaded once more
 *   can come back to its old place. So it must have been there after many unloadings.
 * - Nothing of its kind can have been freed since the sample. Methods go when a class
 *   is unloaded. From JDK 20, code goes in a full or a concurrent collection.
 * - The code was compiled long before the sample, as its id shows.
 *
 * Before JDK 20 a sweeper frees code, and has no counter. It takes several passes over
 * each piece, which come quickly only while classes are unloaded or the cache is short
 * of room. The latter shows in code that is gone within a second of a sample.
 *
 * The first samples are older than any reading of the counters. Those wait until the
 * JVM has been watched for a while, and are judged by that time.
 */
#include "runtimes/hotspot/hotspot_reuse.h"

#include "util/clock.h"

#define MAX_COUNTERS 2048
#define LEAST_SURVIVALS 12
#define WATCH_NS (500 * NS_PER_MS)
#define SWEEPER_CALM_NS (10 * NS_PER_SECOND)
/* An id is given out when a method is queued, which can be long before it has code. */
#define QUEUE_NS (10 * NS_PER_SECOND)

/* These are the counters that jstat shows. Each is a 64-bit number. */
static void find_counters(struct hotspot_reuse *self,
			  const struct hotspot_tables *tables,
			  const struct remote_memory *memory)
{
	uint64_t start = hotspot_load(tables, memory, 0, VM_PERF_PROLOGUE);
	uint64_t left = hotspot_load(tables, memory, start, VM_PERF_NR_ENTRIES);
	uint64_t at = hotspot_load(tables, memory, start, VM_PERF_FIRST_ENTRY);
	struct hotspot_object entry;
	char name[40];

	for (left = start ? MIN(left, MAX_COUNTERS) : 0; left; left--) {
		uint64_t data;

		if (!hotspot_object_read(&entry, memory, start + at, 32) ||
		    !hotspot_read_text(memory,
				       entry.address +
					       hotspot_get(tables, &entry,
							   VM_PERF_ENTRY_NAME),
				       name, sizeof(name)))
			return;
		data = entry.address +
		       hotspot_get(tables, &entry, VM_PERF_ENTRY_DATA);
		if (!strcmp(name, "java.cls.unloadedClasses"))
			self->unloads.addresses[0] = data;
		else if (!strcmp(name, "sun.gc.collector.1.invocations"))
			self->collections.addresses[0] = data;
		else if (!strcmp(name, "sun.gc.collector.2.invocations"))
			self->collections.addresses[1] = data;
		at += hotspot_get(tables, &entry, VM_PERF_ENTRY_SIZE);
	}
}

/* A process that has gone changes nothing. */
static void refresh(struct hotspot_counter *counter,
		    const struct remote_memory *memory)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(counter->addresses); i++) {
		uint64_t value = 0;

		if (counter->addresses[i] &&
		    !remote_memory_number(memory, counter->addresses[i],
					  sizeof(sum), &value))
			return;
		sum += (uint32_t)value;
	}
	if (sum != counter->value)
		counter->changed_ns = clock_monotonic_ns();
	counter->value = sum;
}

void hotspot_reuse_refresh(struct hotspot_reuse *self,
			   const struct remote_memory *memory)
{
	refresh(&self->unloads, memory);
	if (!self->has_sweeper)
		refresh(&self->collections, memory);
}

void hotspot_reuse_init(struct hotspot_reuse *self,
			const struct hotspot_tables *tables,
			const struct remote_memory *memory)
{
	uint64_t all = hotspot_load(tables, memory, 0, VM_JAVA_HEAP) +
		       hotspot_offset(tables, VM_NR_COLLECTIONS);

	find_counters(self, tables, memory);
	/* With -XX:-UsePerfData, any collection may have been of the kind. */
	if (!self->unloads.addresses[0])
		self->unloads.addresses[0] = all;
	if (!self->collections.addresses[0] && !self->collections.addresses[1])
		self->collections.addresses[0] = all;
	self->has_sweeper = tables->version < 20;
	hotspot_reuse_refresh(self, memory);
	self->unloads.changed_ns = self->collections.changed_ns = 0;
	self->opened_ns = clock_monotonic_ns();
}

void hotspot_reuse_note_id(struct hotspot_reuse *self, uint32_t compile_id,
			   uint64_t now_ns)
{
	self->ids[2] = MAX(self->ids[2], compile_id);
	if (self->id_ns[1] && now_ns - self->id_ns[1] < 2 * QUEUE_NS)
		return;
	self->ids[0] = self->ids[1];
	self->id_ns[0] = self->id_ns[1];
	self->ids[1] = self->ids[2];
	self->id_ns[1] = now_ns;
}

static bool is_old(const struct hotspot_reuse *self, const struct walk *walk,
		   uint32_t compile_id)
{
	for (size_t i = 0; i < ARRAY_SIZE(self->id_ns); i++)
		if (compile_id <= self->ids[i] &&
		    self->id_ns[i] + QUEUE_NS <= walk->time_ns)
			return true;
	return false;
}

static void wait_for_watch(const struct hotspot_reuse *self, struct walk *walk)
{
	if (walk->batch_ns < self->opened_ns + WATCH_NS)
		walk->again_ns = self->opened_ns + WATCH_NS;
}

static bool is_unchanged(const struct hotspot_reuse *self,
			 const struct hotspot_counter *counter,
			 struct walk *walk)
{
	if (counter->changed_ns > walk->time_ns)
		return false;
	if (counter->value && walk->time_ns < self->opened_ns)
		wait_for_watch(self, walk);
	return true;
}

bool hotspot_reuse_trusts_method(const struct hotspot_reuse *self,
				 struct walk *walk, uint64_t seen_ns,
				 uint32_t nr_survivals)
{
	return (seen_ns <= walk->time_ns && nr_survivals >= LEAST_SURVIVALS) ||
	       is_unchanged(self, &self->unloads, walk);
}

bool hotspot_reuse_trusts_code(const struct hotspot_reuse *self,
			       struct walk *walk, uint64_t seen_ns,
			       uint32_t compile_id)
{
	if (seen_ns <= walk->time_ns || is_old(self, walk, compile_id))
		return true;
	if (!self->has_sweeper)
		return is_unchanged(self, &self->collections, walk);
	if (!is_unchanged(self, &self->unloads, walk) ||
	    (self->died_ns && self->died_ns + SWEEPER_CALM_NS > walk->time_ns))
		return false;
	wait_for_watch(self, walk);
	return true;
}
