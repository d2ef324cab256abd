// SPDX-License-Identifier: GPL-2.0-or-later
/* A thread waits for one mutex, which has one holder, so each walk is a plain path. */
#include "recorder/threads/deadlocks.h"

#include "util/map.h"

/* How many frames of the C library can lie below its function that locks. */
#define LOCK_DEPTH 6

const char *dump_function_name(const struct profile *profile, uint32_t location)
{
	const struct profile_location *at = &profile->locations.items[location];
	const struct profile_line *line;
	const char *name;

	if (!at->nr_lines)
		return NULL;
	line = &profile->lines.items[at->first_line + at->nr_lines - 1];
	name = profile_string(profile,
			      profile->functions.items[line->function].name);
	return at->kind == FRAME_NATIVE && strstr(name, "+0x") ? NULL : name;
}

static bool locks_mutex(const char *name)
{
	return name && (strstr(name, "pthread_mutex_") ||
			strstr(name, "pthread_cond_"));
}

static bool is_system_code(const struct profile *profile, uint32_t location)
{
	const struct profile_location *at = &profile->locations.items[location];
	uint32_t file = profile->mappings.items[at->mapping].file;

	return at->kind != FRAME_NATIVE ||
	       !strcmp(profile_string(profile, file), "[vdso]");
}

/*
 * Memory can look like a mutex by chance. Where the code that waits has a name, it
 * has to be under one of the functions that lock a mutex.
 */
static bool stack_agrees(const struct profile *profile,
			 struct dump_thread *thread)
{
	const uint32_t *leaf = profile_frames(profile, thread->sample);
	const uint32_t *end = leaf + thread->sample->nr_frames, *lock = NULL,
		       *at;

	while (leaf < end && is_system_code(profile, *leaf))
		leaf++;
	for (at = leaf; at < end && at < leaf + LOCK_DEPTH; at++)
		if (locks_mutex(dump_function_name(profile, *at)))
			lock = at;
	/* The count of a read lock that one thread holds looks like the tid 1. */
	if (!lock && (leaf == end || dump_function_name(profile, *leaf) ||
		      thread->mutex.holder == 1))
		return false;
	at = lock ? lock + 1 : leaf;
	while (!lock && at < end &&
	       profile->locations.items[*at].mapping ==
		       profile->locations.items[*leaf].mapping)
		at++;
	if (at < end && profile->locations.items[*at].kind != FRAME_MARKER)
		thread->caller = *at;
	return true;
}

static uint64_t key_of(uint32_t pid, uint32_t inner_tid)
{
	return (uint64_t)pid << 32 | inner_tid;
}

/* Processes of two pid namespaces can share a mutex, and have the same tids. */
static void find_holders(struct thread_dump *dump)
{
	AUTO_MAP struct map threads = { 0 };

	vec_for_each(thread, &dump->threads) {
		map_put(&threads, key_of(thread->pid, thread->inner_tid),
			thread);
		if (thread->tid == thread->inner_tid)
			map_put(&threads, key_of(0, thread->tid), thread);
	}
	vec_for_each(thread, &dump->threads) {
		struct mutex_wait *mutex = &thread->mutex;

		if (mutex->address && !stack_agrees(dump->profile, thread))
			*mutex = (struct mutex_wait){ 0 };
		if (mutex->holder &&
		    (!mutex->is_shared || thread->tid == thread->inner_tid))
			thread->holder = map_get(
				&threads,
				key_of(mutex->is_shared ? 0 : thread->pid,
				       mutex->holder));
	}
}

void deadlocks_find(struct thread_dump *dump, confirm_cycle_fn *confirm,
		    void *context)
{
	AUTO_VEC VEC(uint32_t) tids = { 0 };

	find_holders(dump);
	for (size_t walk = 1; walk <= dump->threads.count; walk++) {
		struct dump_thread *first = &dump->threads.items[walk - 1], *at;

		for (; first && !first->walk; first = first->holder)
			first->walk = walk;
		if (!first || first->walk != walk)
			continue;
		tids.count = 0;
		at = first;
		do {
			vec_push(&tids, at->tid);
			at = at->holder;
		} while (at != first);
		if (confirm(context, tids.items, tids.count))
			vec_push(&dump->cycles, first);
	}
}
