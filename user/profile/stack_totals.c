// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums the samples that look the same, and sorts them. */
#include "profile/stack_totals.h"

static void add_frames(struct stack_totals *stacks,
		       const struct profile *profile,
		       const struct profile_sample *sample)
{
	const uint32_t *locations = profile_frames(profile, sample);
	const struct frame_names *names = &stacks->names;
	const struct profile_label *root =
		frame_names_root_label(profile, sample);

	if (root)
		vec_push(&stacks->frames, frame_names_thread(names, root));
	if (!sample->nr_frames)
		vec_push(&stacks->frames, names->no_stack);
	for (uint32_t i = sample->nr_frames; i-- > 0;)
		for (uint32_t at = names->starts[locations[i]];
		     at < names->starts[locations[i] + 1]; at++)
			vec_push(&stacks->frames, names->frames.items[at]);
}

/* Compares with the stack that was added last. */
static bool same_stack(const struct map_slot *slot, const void *context)
{
	const struct stack_totals *stacks = context;
	const struct stack *a = &stacks->list.items[slot->number - 1];
	const struct stack *b = &stacks->list.items[stacks->list.count - 1];

	return a->depth == b->depth && !memcmp(stacks->frames.items + a->start,
					       stacks->frames.items + b->start,
					       a->depth * sizeof(uint32_t));
}

/* @seen leads from a hash to an index, plus one. */
static struct stack *find_stack(struct stack_totals *stacks, struct map *seen,
				const struct profile *profile, size_t sample)
{
	size_t start = stacks->frames.count, depth;
	struct map_slot *slot;
	uint64_t hash;

	add_frames(stacks, profile, &profile->samples.items[sample]);
	depth = stacks->frames.count - start;
	vec_push(&stacks->list, { .start = start, .depth = (uint32_t)depth });
	hash = hash_bytes(stacks->frames.items + start,
			  depth * sizeof(uint32_t), 0);
	slot = map_find(seen, hash, same_stack, stacks);
	if (slot) {
		stacks->list.count--;
		stacks->frames.count = start;
	} else {
		slot = map_add(seen, hash);
		slot->number = stacks->list.count;
	}
	return &stacks->list.items[slot->number - 1];
}

uint32_t stack_shared(const struct stack *a, const struct stack *b)
{
	uint32_t shared = 0, most = MIN(a->depth, b->depth);

	while (shared < most && a->frames[shared] == b->frames[shared])
		shared++;
	return shared;
}

static int compare_stacks(const void *one, const void *other)
{
	const struct stack *a = one, *b = other;
	uint32_t at = stack_shared(a, b);

	if (at == a->depth || at == b->depth)
		return COMPARE(a->depth, b->depth);
	return COMPARE(a->frames[at], b->frames[at]);
}

void stack_totals_init(struct stack_totals *stacks, const struct view *view)
{
	const struct profile *profile = view->profile;
	AUTO_MAP struct map seen = { 0 };
	size_t kept = 0;

	memset(stacks, 0, sizeof(*stacks));
	frame_names_init(&stacks->names, profile);
	for (size_t i = 0; i < profile->samples.count; i++) {
		struct stack *stack = find_stack(stacks, &seen, profile, i);

		stack->value += profile_value(profile, i, view->value);
		stack->base += view_base(view, i);
	}
	vec_for_each(stack, &stacks->list) {
		stack->frames = stacks->frames.items + stack->start;
		if (stack->value || stack->base)
			stacks->list.items[kept++] = *stack;
	}
	stacks->list.count = kept;
	vec_sort(&stacks->list, compare_stacks);
}

void stack_totals_free(struct stack_totals *stacks)
{
	frame_names_free(&stacks->names);
	vec_free(&stacks->list);
	vec_free(&stacks->frames);
}

struct error *stack_totals_check_drawable(const struct stack_totals *stacks)
{
	vec_for_each(stack, &stacks->list)
		if (stack->value < 0 || stack->base < 0)
			return error_new(
				"a flame graph cannot show negative values: use 'ehprof report --format text', or give the two profiles with --diff");
	return NULL;
}
