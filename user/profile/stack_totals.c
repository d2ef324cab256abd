// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums the samples that look the same, and sorts them. */
#include "profile/stack_totals.h"

/* While the frames may still move, a stack is known by where they start. */
struct builder {
	struct stack_totals *stacks;
	VEC(size_t) starts;
	struct map seen; /* from a hash to an index, plus one */
};

static void add_frames(struct stack_totals *stacks,
		       const struct profile *profile,
		       const struct profile_sample *sample)
{
	const uint32_t *locations = profile->frames.items + sample->first_frame;
	const struct frame_names *names = &stacks->names;
	uint32_t thread;

	if (frame_names_thread(names, profile, sample, &thread))
		vec_push(&stacks->frames, thread);
	if (!sample->nr_frames)
		vec_push(&stacks->frames, names->no_stack);
	for (uint32_t i = sample->nr_frames; i-- > 0;)
		for (uint32_t at = names->starts[locations[i]];
		     at < names->starts[locations[i] + 1]; at++)
			vec_push(&stacks->frames, names->frames.items[at]);
}

/* Compares with the frames that were added last. */
static bool same_stack(const struct map_slot *slot, const void *context)
{
	const struct builder *builder = context;
	const struct stack_totals *stacks = builder->stacks;
	const size_t *starts = builder->starts.items;
	size_t start = starts[stacks->list.count], other = slot->number - 1;
	size_t depth = stacks->frames.count - start;

	return stacks->list.items[other].depth == depth &&
	       !memcmp(stacks->frames.items + starts[other],
		       stacks->frames.items + start, depth * sizeof(uint32_t));
}

static struct stack *find_stack(struct builder *builder,
				const struct profile *profile, size_t sample)
{
	struct stack_totals *stacks = builder->stacks;
	size_t start = stacks->frames.count, depth;
	struct map_slot *slot;
	uint64_t hash;

	vec_push(&builder->starts, start);
	add_frames(stacks, profile, &profile->samples.items[sample]);
	depth = stacks->frames.count - start;
	hash = hash_bytes(stacks->frames.items + start,
			  depth * sizeof(uint32_t), 0);
	slot = map_find(&builder->seen, hash, same_stack, builder);
	if (slot) {
		builder->starts.count--;
		stacks->frames.count = start;
	} else {
		vec_push(&stacks->list, { .depth = (uint32_t)depth });
		slot = map_add(&builder->seen, hash);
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
	struct builder builder = { stacks };
	size_t kept = 0;

	memset(stacks, 0, sizeof(*stacks));
	frame_names_init(&stacks->names, profile);
	for (size_t i = 0; i < profile->samples.count; i++) {
		struct stack *stack = find_stack(&builder, profile, i);

		stack->value += profile_value(profile, i, view->value);
		stack->base += view_base(view, i);
	}
	for (size_t i = 0; i < builder.starts.count; i++) {
		struct stack stack = stacks->list.items[i];

		stack.frames = stacks->frames.items + builder.starts.items[i];
		if (stack.value || stack.base)
			stacks->list.items[kept++] = stack;
	}
	stacks->list.count = kept;
	vec_free(&builder.starts);
	map_free(&builder.seen);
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
