// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the deadlocks, and then each distinct stack under the threads that have it. */
#include "recorder/threads/dump_text.h"

#include <inttypes.h>

#include "util/clock.h"
#include "util/map.h"
#include "util/text.h"

static const char *label_of(const struct profile *profile,
			    const struct dump_thread *thread, const char *key)
{
	const struct profile_label *label =
		profile_find_label(profile, thread->sample, key);

	return profile_string(profile, label ? label->text : 0);
}

static void add_thread(struct buf *out, const struct profile *profile,
		       const struct dump_thread *thread)
{
	buf_printf(out, "thread %" PRIu32 " \"", thread->tid);
	text_add_printable(out, label_of(profile, thread, LABEL_COMM));
	buf_add_char(out, '"');
}

static void add_place(struct buf *out, const struct profile *profile,
		      uint32_t location)
{
	char text[PROFILE_UNNAMED_SIZE];

	text_add_printable(out, profile_unnamed(profile, location, text));
}

static void add_function(struct buf *out, const struct profile *profile,
			 uint32_t location)
{
	const char *name = dump_function_name(profile, location);

	if (name)
		text_add_printable(out, name);
	else
		add_place(out, profile, location);
}

static void add_wait(struct buf *out, const struct profile *profile,
		     const struct dump_thread *thread)
{
	buf_add_text(out, "waits");
	if (thread->caller) {
		buf_add_text(out, " in ");
		add_function(out, profile, thread->caller);
	}
	buf_printf(out, " for mutex %#" PRIx64 ", ", thread->mutex.address);
	if (thread->holder == thread) {
		buf_add_text(out, "which it holds itself");
	} else if (thread->holder) {
		buf_add_text(out, "held by ");
		add_thread(out, profile, thread->holder);
	} else if (thread->mutex.holder) {
		buf_printf(out, "held by a thread %" PRIu32 " %s",
			   thread->mutex.holder,
			   thread->mutex.is_shared ?
				   "that may be another process's" :
				   "that the process no longer has");
	} else {
		buf_add_text(out, "whose holder musl does not record");
	}
}

static void add_waiter(struct buf *out, const struct profile *profile,
		       const struct dump_thread *thread)
{
	buf_add_text(out, "  ");
	add_thread(out, profile, thread);
	buf_add_char(out, ' ');
	add_wait(out, profile, thread);
	buf_add_char(out, '\n');
}

static void add_process(struct buf *out, const struct profile *profile,
			const struct dump_thread *thread)
{
	buf_printf(out, "process %" PRIu32 " \"", thread->pid);
	text_add_printable(out, label_of(profile, thread, LABEL_PROCESS));
	buf_add_char(out, '"');
}

void thread_dump_write_deadlocks(const struct thread_dump *dump,
				 struct buf *out)
{
	vec_for_each(first, &dump->cycles) {
		const struct dump_thread *at = *first;

		buf_add_text(out, "Deadlock in ");
		add_process(out, dump->profile, at);
		buf_add_text(out, ", a cycle of mutexes:\n");
		do {
			add_waiter(out, dump->profile, at);
			at = at->holder;
		} while (at != *first);
		buf_add_char(out, '\n');
	}
}

void thread_dump_add_comments(struct thread_dump *dump)
{
	AUTO_BUF struct buf text = { 0 };

	thread_dump_write_deadlocks(dump, &text);
	for (const char *at = buf_text(&text); *at; at += strspn(at, "\n")) {
		size_t size = strcspn(at, "\n");

		vec_push(&dump->profile->comments,
			 profile_intern_bytes(dump->profile, at, size));
		at += size;
	}
}

static void add_source(struct buf *out, const struct profile *profile,
		       const struct profile_line *line)
{
	uint32_t file = profile->functions.items[line->function].file;

	buf_add_text(out, " at ");
	text_add_printable(out, profile_string(profile, file));
	buf_printf(out, ":%" PRIu32, line->line);
}

static void add_location(struct buf *out, const struct profile *profile,
			 uint32_t location)
{
	const struct profile_location *at = &profile->locations.items[location];
	uint32_t left = at->nr_lines;

	if (!dump_function_name(profile, location)) {
		buf_add_text(out, "    ");
		add_place(out, profile, location);
		buf_add_text(out, at->kind == FRAME_KERNEL ? " [k]\n" : "\n");
		return;
	}
	for_each_line(line, profile, at) {
		const struct profile_function *function =
			&profile->functions.items[line->function];

		buf_add_text(out, "    ");
		text_add_printable(out,
				   profile_string(profile, function->name));
		if (--left)
			buf_add_text(out, " [inlined]");
		if (at->kind == FRAME_KERNEL) {
			buf_add_text(out, " [k]");
		} else if (function->file && line->line) {
			add_source(out, profile, line);
		} else if (at->kind == FRAME_NATIVE && !left) {
			buf_add_text(out, " at ");
			add_place(out, profile, location);
		}
		buf_add_char(out, '\n');
	}
}

struct wanted_stack {
	const struct profile *profile;
	const struct profile_sample *sample;
};

static bool has_same_stack(const struct map_slot *slot, const void *context)
{
	const struct dump_thread *thread = slot->pointer;
	const struct wanted_stack *wanted = context;

	return thread->sample->nr_frames == wanted->sample->nr_frames &&
	       !memcmp(profile_frames(wanted->profile, thread->sample),
		       profile_frames(wanted->profile, wanted->sample),
		       wanted->sample->nr_frames * sizeof(uint32_t));
}

/* A thread, and the first one that has its stack. */
struct member {
	const struct dump_thread *thread, *first;
};

static int by_group(const void *a, const void *b)
{
	const struct member *one = a, *other = b;

	return COMPARE(one->first, other->first) ?:
		       COMPARE(one->thread, other->thread);
}

static void add_group(struct buf *out, const struct profile *profile,
		      const struct member *members, size_t count)
{
	const struct profile_sample *sample = members->first->sample;

	buf_printf(out, "%zu thread%s:\n", count, count == 1 ? "" : "s");
	for (; count; count--, members++) {
		buf_add_text(out, "  ");
		add_thread(out, profile, members->thread);
		buf_add_text(out, " of ");
		add_process(out, profile, members->thread);
		buf_printf(out, ": %s",
			   label_of(profile, members->thread, LABEL_STATE));
		if (members->thread->mutex.address) {
			buf_add_text(out, ", ");
			add_wait(out, profile, members->thread);
		}
		buf_add_char(out, '\n');
	}
	for (uint32_t i = 0; i < sample->nr_frames; i++)
		add_location(out, profile, profile_frames(profile, sample)[i]);
}

static void add_groups(struct buf *out, const struct thread_dump *dump)
{
	AUTO_VEC VEC(struct member) members = { 0 };
	AUTO_MAP struct map firsts = { 0 };

	vec_for_each(thread, &dump->threads) {
		const struct wanted_stack wanted = { dump->profile,
						     thread->sample };
		struct map_slot *slot = map_slot_for(
			&firsts,
			hash_bytes(profile_frames(dump->profile, wanted.sample),
				   wanted.sample->nr_frames * sizeof(uint32_t),
				   0),
			has_same_stack, &wanted);

		slot->pointer = slot->pointer ?: thread;
		vec_push(&members, { thread, slot->pointer });
	}
	vec_sort(&members, by_group);
	for (size_t at = 0, end = 0; at < members.count; at = end) {
		while (end < members.count &&
		       members.items[end].first == members.items[at].first)
			end++;
		buf_add_text(out, at ? "\n" : "");
		add_group(out, dump->profile, members.items + at, end - at);
	}
}

static void add_heading(struct buf *out, const struct thread_dump *dump)
{
	time_t seconds =
		(time_t)((uint64_t)dump->profile->time_ns / NS_PER_SECOND);
	size_t nr_processes = 0;
	char when[40] = "";
	struct tm parts;

	vec_for_each(thread, &dump->threads)
		nr_processes += thread == dump->threads.items ||
				thread[-1].pid != thread->pid;
	if (localtime_r(&seconds, &parts))
		strftime(when, sizeof(when), "%Y-%m-%d %H:%M:%S %z", &parts);
	buf_printf(out, "%zu thread%s of %zu process%s at %s\n\n",
		   dump->threads.count, dump->threads.count == 1 ? "" : "s",
		   nr_processes, nr_processes == 1 ? "" : "es", when);
}

/* With no holders there is no cycle to show, but these are where to look for one. */
static void add_unknown_holders(struct buf *out, const struct thread_dump *dump)
{
	size_t start = out->size;

	vec_for_each(thread, &dump->threads) {
		if (!thread->mutex.address || thread->mutex.holder)
			continue;
		if (out->size == start)
			buf_add_text(
				out,
				"Threads that wait for mutexes, perhaps for each other's:\n");
		add_waiter(out, dump->profile, thread);
	}
	buf_add_text(out, out->size == start ? "" : "\n");
}

void thread_dump_write_text(const struct thread_dump *dump, struct buf *out)
{
	add_heading(out, dump);
	thread_dump_write_deadlocks(dump, out);
	add_unknown_holders(out, dump);
	add_groups(out, dump);
}
