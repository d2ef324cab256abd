// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Divides a thread's frames among its calls of the loop. With subinterpreters, it has
 * a list of frames in each, and these are merged in the order of the native stack.
 */
#include "runtimes/python/python.h"

#define MAX_NESTING 8
#define OWNED_BY_INTERPRETER 3

/* What is left of one list. Its calls, if it has any, lie just before its frames. */
struct frame_list {
	const struct interp_entry *call, *calls_end, *frame, *end;
};

static bool ends_call(unsigned int version, const struct interp_entry *entry)
{
	if (entry->key.kind == EHPROF_INTERP_STATE_KIND)
		return false;
	/* Up to 3.10 each frame has a call of the loop to itself. */
	if (version < PYTHON_VERSION(3, 11))
		return true;
	return entry->flags ==
	       (version == PYTHON_VERSION(3, 11) ? 1 : OWNED_BY_INTERPRETER);
}

/* The last frame of the list's next call. */
static const struct interp_entry *run_end(const struct frame_list *list)
{
	const struct interp_entry *frame = list->frame;

	while (!frame->ends_call && frame + 1 < list->end)
		frame++;
	return frame;
}

/* The low half of where that call is on the native stack. Before 3.10, always 0. */
static uint32_t place_of(const struct frame_list *list, unsigned int version)
{
	return (version >= PYTHON_VERSION(3, 13) ? run_end(list) : list->call)
		->position;
}

/* Returns their number, or 0 if there are too many. Those with no frames are left out. */
static size_t find_lists(const struct interp_stack *stack,
			 struct frame_list *lists)
{
	const struct interp_entry *at = stack->entries,
				  *end = at + stack->count;
	size_t count = 0;

	while (at < end) {
		struct frame_list list = { .call = at++ };

		while (at < end && at->key.kind == EHPROF_INTERP_STATE_KIND &&
		       !at->flags)
			at++;
		list.calls_end = list.frame = at;
		while (at < end && at->key.kind != EHPROF_INTERP_STATE_KIND)
			at++;
		list.end = at;
		if (list.frame == list.end)
			continue;
		if (count == MAX_NESTING)
			return 0;
		lists[count++] = list;
	}
	return count;
}

static bool merge_lists(struct interp_stack *stack)
{
	AUTO_FREE struct interp_entry *merged =
		xcalloc(stack->count, sizeof(*merged));
	unsigned int version = stack->interpreter->version;
	struct frame_list lists[MAX_NESTING];
	size_t nr_lists = find_lists(stack, lists), count = 0;

	/* With nothing to order them by, only the oldest is surely outermost. */
	if (!nr_lists || (nr_lists > 2 && version < PYTHON_VERSION(3, 10)))
		return false;
	for (;;) {
		struct frame_list *best = NULL;

		for (struct frame_list *list = lists; list < lists + nr_lists;
		     list++)
			if (list->frame < list->end &&
			    (!best || (int32_t)(place_of(list, version) -
						place_of(best, version)) < 0))
				best = list;
		if (!best)
			break;
		for (const struct interp_entry *last = run_end(best);
		     best->frame <= last;)
			merged[count++] = *best->frame++;
		best->call += best->call + 1 < best->calls_end;
	}
	memcpy(stack->entries, merged, count * sizeof(*merged));
	stack->count = count;
	return true;
}

bool python_arrange(struct interp_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++)
		stack->entries[i].ends_call = ends_call(
			stack->interpreter->version, &stack->entries[i]);
	if (!stack->count ||
	    stack->entries[0].key.kind != EHPROF_INTERP_STATE_KIND)
		return true;
	/* A list that was lost would misplace the others. */
	return stack->is_complete && merge_lists(stack);
}
