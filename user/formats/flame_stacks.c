// SPDX-License-Identifier: GPL-2.0-or-later
/* Sorts a profile's samples by their stacks, and sums those that are equal. */
#include "formats/flame_stacks.h"

#include "formats/flame_numbers.h"

struct named_sample {
	union {
		const uint32_t *frames; /* root first */
		size_t start; /* until the frames can no longer move */
	};
	uint32_t depth, index;
};

struct builder {
	struct flame_stacks *stacks;
	const struct view *view;
	VEC(struct named_sample) samples;
	VEC(uint32_t) frames;
	struct map tasks; /* to an index, plus one */
};

static uint32_t label_text(const struct profile *profile,
			   const struct profile_sample *sample, const char *key)
{
	const struct profile_label *label =
		profile_find_label(profile, sample, key);

	return label ? label->text : 0;
}

static void add_task(struct builder *build, const struct profile_sample *sample,
		     uint32_t name, bool is_thread)
{
	const struct profile *profile = build->view->profile;
	const struct profile_label *label = profile_find_label(
		profile, sample, is_thread ? LABEL_TID : LABEL_PID);
	/* Two runs have different ids, so a comparison goes by names alone. */
	uint32_t id =
		label && !build->view->compared ? (uint32_t)label->number : 0;
	uint64_t key = ((uint64_t)name * 2 + is_thread) << 32 | id;
	size_t known = map_get_number(&build->tasks, key);
	struct flame_stacks *stacks = build->stacks;

	if (!known) {
		vec_push(&stacks->tasks,
			 { profile_string(profile, name), id, is_thread });
		known = stacks->tasks.count;
		map_put_number(&build->tasks, key, known);
	}
	vec_push(&build->frames,
		 (uint32_t)(stacks->names.list.count + known - 1) * 2);
}

static void add_tasks(struct builder *build,
		      const struct profile_sample *sample)
{
	static const char *const process_keys[] = { LABEL_PROCESS,
						    LABEL_EXECUTABLE,
						    LABEL_SERVICE };
	const struct profile *profile = build->view->profile;
	uint32_t process = 0, thread = label_text(profile, sample, LABEL_COMM);

	for (size_t i = 0; i < ARRAY_SIZE(process_keys) && !process; i++)
		process = label_text(profile, sample, process_keys[i]);
	if (process || thread)
		add_task(build, sample, process ? process : thread, false);
	if (process && thread)
		add_task(build, sample, thread, true);
}

static void add_sample(struct builder *build, uint32_t index)
{
	const struct profile *profile = build->view->profile;
	const struct profile_sample *sample = &profile->samples.items[index];
	const struct frame_names *names = &build->stacks->names;
	const uint32_t *locations = profile_frames(profile, sample);
	size_t start = build->frames.count;

	add_tasks(build, sample);
	if (!sample->nr_frames)
		vec_push(&build->frames, names->no_stack);
	for (uint32_t i = sample->nr_frames; i-- > 0;) {
		const uint32_t *range = names->starts + locations[i];

		vec_append(&build->frames, names->frames.items + range[0],
			   range[1] - range[0]);
	}
	vec_push(&build->samples,
		 { .start = start,
		   .depth = (uint32_t)(build->frames.count - start),
		   .index = index });
}

static uint32_t count_shared(const struct named_sample *a,
			     const struct named_sample *b)
{
	uint32_t shared = 0;

	while (shared < MIN(a->depth, b->depth) &&
	       a->frames[shared] == b->frames[shared])
		shared++;
	return shared;
}

/* The page joins a function's inlined calls with its others, so names go first. */
static int compare_samples(const void *one, const void *other)
{
	const struct named_sample *a = one, *b = other;
	uint32_t first = count_shared(a, b);

	for (uint32_t i = first; i < MIN(a->depth, b->depth); i++)
		if (FRAME_NAME(a->frames[i]) != FRAME_NAME(b->frames[i]))
			return COMPARE(a->frames[i], b->frames[i]);
	if (a->depth != b->depth || first == a->depth)
		return COMPARE(a->depth, b->depth);
	return COMPARE(a->frames[first], b->frames[first]);
}

/* Writes the samples from @first up to @end as one row, unless it has only zeros. */
static bool write_row(struct builder *build, const struct named_sample *first,
		      const struct named_sample *end,
		      const struct named_sample *previous, struct buf *out)
{
	const struct profile *profile = build->view->profile;
	struct flame_stacks *stacks = build->stacks;
	uint32_t shared = previous ? count_shared(previous, first) : 0;
	int64_t sums[PROFILE_MAX_VALUES] = { 0 };
	bool has_value = false;

	for (uint32_t i = 0; i < profile->nr_types; i++) {
		for (const struct named_sample *at = first; at < end; at++)
			sums[i] += profile_value(profile, at->index, i);
		stacks->is_negative[i] |= sums[i] < 0;
		has_value |= sums[i] > 0;
	}
	for (const struct named_sample *at = first; at < end; at++)
		stacks->rows[at->index] = has_value ? stacks->nr_rows :
						      FLAME_NO_ROW;
	if (!has_value)
		return false;
	flame_add_number(out, shared);
	flame_add_number(out, first->depth - shared);
	for (uint32_t i = shared; i < first->depth; i++)
		flame_add_number(out, first->frames[i]);
	for (uint32_t i = 0; i < profile->nr_types; i++)
		flame_add_number(out, (uint64_t)MAX(sums[i], 0));
	stacks->nr_rows++;
	stacks->nr_frames += first->depth;
	return true;
}

void flame_stacks_write(struct flame_stacks *stacks, const struct view *view,
			struct buf *out)
{
	size_t count = view->profile->samples.count;
	struct builder build = { stacks, view };
	const struct named_sample *list, *previous = NULL;

	*stacks = (struct flame_stacks){ .rows = xcalloc(count + 1,
							 sizeof(uint32_t)) };
	frame_names_init(&stacks->names, view->profile);
	for (uint32_t i = 0; i < count; i++)
		add_sample(&build, i);
	vec_for_each(sample, &build.samples)
		sample->frames = build.frames.items + sample->start;
	vec_sort(&build.samples, compare_samples);
	list = build.samples.items;
	for (size_t first = 0, end = 1; first < count; end++) {
		if (end < count && !compare_samples(&list[first], &list[end]))
			continue;
		if (write_row(&build, &list[first], list + end, previous, out))
			previous = &list[first];
		first = end;
	}
	vec_free(&build.samples);
	vec_free(&build.frames);
	map_free(&build.tasks);
}

void flame_stacks_free(struct flame_stacks *stacks)
{
	frame_names_free(&stacks->names);
	vec_free(&stacks->tasks);
	free(TAKE(stacks->rows));
}
