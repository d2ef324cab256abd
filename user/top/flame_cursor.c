// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds boxes by bisecting the sorted stacks, and moves among them. */
#include "top/flame_cursor.h"

static const struct stack *stack_at(const struct flame_cursor *flame,
				    size_t index)
{
	return &flame->stacks.list.items[index];
}

int64_t flame_cursor_value(const struct flame_cursor *flame, struct box box)
{
	return flame->before[box.last] - flame->before[box.first];
}

static uint32_t frame_of(const struct flame_cursor *flame, struct box box)
{
	return stack_at(flame, box.first)->frames[box.depth - 1];
}

const struct name *flame_cursor_name(const struct flame_cursor *flame,
				     struct box box)
{
	static const struct name all = { "all", FRAME_MARKER, true };

	if (!box.depth)
		return &all;
	return &flame->stacks.names.list.items[FRAME_NAME(frame_of(flame, box))];
}

bool flame_cursor_is_inlined(const struct flame_cursor *flame, struct box box)
{
	return box.depth && FRAME_INLINED(frame_of(flame, box));
}

struct box flame_cursor_selected(const struct flame_cursor *flame)
{
	return flame->path.items[flame->path.count - 1];
}

/* The first stack in @box whose next frame is at least @frame. */
static size_t bisect(const struct flame_cursor *flame, struct box box,
		     uint32_t frame)
{
	while (box.first < box.last) {
		size_t middle = box.first + (box.last - box.first) / 2;
		const struct stack *stack = stack_at(flame, middle);

		if (stack->depth <= box.depth ||
		    stack->frames[box.depth] < frame)
			box.first = middle + 1;
		else
			box.last = middle;
	}
	return box.first;
}

size_t flame_cursor_first_deeper(const struct flame_cursor *flame,
				 struct box box)
{
	return bisect(flame, box, 0);
}

struct box flame_cursor_child(const struct flame_cursor *flame,
			      struct box parent, size_t stack)
{
	uint32_t frame = stack_at(flame, stack)->frames[parent.depth];

	return (struct box){ bisect(flame, parent, frame),
			     bisect(flame, parent, frame + 1),
			     parent.depth + 1 };
}

static void select_stack(struct flame_cursor *flame, size_t stack,
			 uint32_t depth)
{
	flame->path.count = flame->zoom + 1;
	while (flame->path.count <= depth)
		vec_push(&flame->path,
			 flame_cursor_child(flame, flame_cursor_selected(flame),
					    stack));
}

static bool follow(struct flame_cursor *flame, const struct flame_cursor *old,
		   struct box step)
{
	const struct name *wanted = flame_cursor_name(old, step);
	struct box parent = flame_cursor_selected(flame), child;

	for (size_t at = flame_cursor_first_deeper(flame, parent);
	     at < parent.last; at = child.last) {
		const struct name *name;

		child = flame_cursor_child(flame, parent, at);
		name = flame_cursor_name(flame, child);
		if (name->kind == wanted->kind &&
		    !strcmp(name->text, wanted->text) &&
		    flame_cursor_is_inlined(flame, child) ==
			    flame_cursor_is_inlined(old, step)) {
			vec_push(&flame->path, child);
			return true;
		}
	}
	return false;
}

void flame_cursor_init(struct flame_cursor *flame, const struct view *view,
		       const struct flame_cursor *old)
{
	size_t count;

	memset(flame, 0, sizeof(*flame));
	stack_totals_init(&flame->stacks, view);
	count = flame->stacks.list.count;
	flame->before = xcalloc(count + 1, sizeof(*flame->before));
	for (size_t i = 0; i < count; i++)
		flame->before[i + 1] =
			flame->before[i] + stack_at(flame, i)->value;
	vec_push(&flame->path, { 0, count, 0 });
	if (!old)
		return;
	for (size_t i = 1; i < old->path.count; i++)
		if (!follow(flame, old, old->path.items[i]))
			break;
	flame->zoom = MIN(old->zoom, flame_cursor_selected(flame).depth);
}

void flame_cursor_free(struct flame_cursor *flame)
{
	stack_totals_free(&flame->stacks);
	free(TAKE(flame->before));
	vec_free(&flame->path);
}

void flame_cursor_up(struct flame_cursor *flame)
{
	if (flame->path.count > 1)
		flame->path.count--;
	flame->zoom = MIN(flame->zoom, flame_cursor_selected(flame).depth);
}

void flame_cursor_down(struct flame_cursor *flame)
{
	struct box parent = flame_cursor_selected(flame), child, widest = { 0 };

	for (size_t at = flame_cursor_first_deeper(flame, parent);
	     at < parent.last; at = child.last) {
		child = flame_cursor_child(flame, parent, at);
		if (flame_cursor_value(flame, child) >
		    flame_cursor_value(flame, widest))
			widest = child;
	}
	if (widest.depth)
		vec_push(&flame->path, widest);
}

void flame_cursor_sideways(struct flame_cursor *flame, int step)
{
	struct box from = flame_cursor_selected(flame);
	struct box zoomed = flame->path.items[flame->zoom];
	size_t at = step > 0 ? from.last : from.first - 1;

	/* One step below 0 wraps, and so is out of the range too. */
	for (; at >= zoomed.first && at < zoomed.last; at += (size_t)step) {
		if (stack_at(flame, at)->depth >= from.depth) {
			select_stack(flame, at, from.depth);
			return;
		}
	}
}

/* The depth of the outermost frame of @name in @stack, or 0. */
static uint32_t depth_of(const struct stack *stack, size_t name)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		if (FRAME_NAME(stack->frames[i]) == name)
			return i + 1;
	return 0;
}

void flame_cursor_find(struct flame_cursor *flame, const struct name *name)
{
	size_t index = (size_t)(name - flame->stacks.names.list.items);
	size_t count = flame->stacks.list.count;
	struct box box, widest = { 0 };

	for (box.first = 0; box.first < count; box.first = box.last) {
		const struct stack *stack = stack_at(flame, box.first);

		box.depth = depth_of(stack, index);
		box.last = box.first + 1;
		if (!box.depth)
			continue;
		while (box.last < count &&
		       stack_shared(stack, stack_at(flame, box.last)) >=
			       box.depth)
			box.last++;
		if (flame_cursor_value(flame, box) >
		    flame_cursor_value(flame, widest))
			widest = box;
	}
	flame->zoom = 0;
	select_stack(flame, widest.first, widest.depth);
}
