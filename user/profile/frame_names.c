// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives every location its frames, and every distinct name one number. */
#include "profile/frame_names.h"

#include "util/text.h"

/* The first of these that a sample has is the root of its stack. */
static const char *const root_keys[] = { LABEL_COMM, LABEL_PROCESS,
					 LABEL_EXECUTABLE, LABEL_SERVICE };

const struct profile_label *
frame_names_root_label(const struct profile *profile,
		       const struct profile_sample *sample)
{
	for (size_t i = 0; i < ARRAY_SIZE(root_keys); i++) {
		const struct profile_label *label =
			profile_find_label(profile, sample, root_keys[i]);

		if (label && label->text)
			return label;
	}
	return NULL;
}

static uint64_t key_of(uint32_t string, enum frame_kind kind, bool thread)
{
	return (uint64_t)string << 8 | kind << 1 | thread;
}

static uint32_t add_name(struct frame_names *names, const char *text,
			 enum frame_kind kind, bool thread)
{
	vec_push(&names->list, { text, kind, thread, names->list.count });
	return (uint32_t)(names->list.count - 1) * 2;
}

static uint32_t add_string(struct frame_names *names,
			   const struct profile *profile, uint32_t string,
			   enum frame_kind kind, bool thread)
{
	uint64_t key = key_of(string, kind, thread);
	uint32_t known = (uint32_t)map_get_number(&names->known, key);

	if (!known) {
		known = 1 + add_name(names, profile_string(profile, string),
				     kind, thread);
		map_put_number(&names->known, key, known);
	}
	return known - 1;
}

static uint32_t add_unnamed(struct frame_names *names,
			    const struct profile *profile, uint32_t location)
{
	char text[PROFILE_UNNAMED_SIZE];
	char *copy = xstrdup(profile_unnamed(profile, location, text));

	vec_push(&names->owned, copy);
	return add_name(names, copy, profile->locations.items[location].kind,
			false);
}

static void add_location(struct frame_names *names,
			 const struct profile *profile, uint32_t index)
{
	const struct profile_location *location =
		&profile->locations.items[index];
	const struct profile_line *lines =
		profile->lines.items + location->first_line;
	size_t first = names->frames.count;

	for (uint32_t i = location->nr_lines; i-- > 0;) {
		const struct profile_function *function =
			&profile->functions.items[lines[i].function];
		uint32_t string = function->name ? function->name :
						   function->system_name;
		bool inlined = i + 1 < location->nr_lines;

		if (!string && inlined)
			continue;
		vec_push(&names->frames,
			 string ? add_string(names, profile, string,
					     location->kind, false) +
					  inlined :
				  add_unnamed(names, profile, index));
	}
	if (names->frames.count == first)
		vec_push(&names->frames, add_unnamed(names, profile, index));
}

static int compare_names(const void *one, const void *other)
{
	const struct name *a = one, *b = other;
	int order = strcmp(a->text, b->text);

	if (order)
		return order;
	return COMPARE(key_of(0, a->kind, a->thread),
		       key_of(0, b->kind, b->thread));
}

/* Sorts the list and joins equal names, so that frames compare as names do. */
static void sort_names(struct frame_names *names)
{
	AUTO_FREE uint32_t *moved = xcalloc(names->list.count, sizeof(*moved));
	struct name *list = names->list.items;
	size_t kept = 0;

	vec_sort(&names->list, compare_names);
	vec_for_each(name, &names->list) {
		if (!kept || compare_names(&list[kept - 1], name))
			list[kept++] = *name;
		moved[name->added] = (uint32_t)(kept - 1) * 2;
	}
	names->list.count = kept;
	vec_for_each(frame, &names->frames)
		*frame = moved[FRAME_NAME(*frame)] + FRAME_INLINED(*frame);
	map_for_each(slot, &names->known)
		slot->number = moved[FRAME_NAME(slot->number - 1)] + 1;
	names->no_stack = moved[FRAME_NAME(names->no_stack)];
}

void frame_names_init(struct frame_names *names, const struct profile *profile)
{
	memset(names, 0, sizeof(*names));
	names->no_stack = add_name(names, "[no stack]", FRAME_MARKER, false);
	names->starts = xcalloc(profile->locations.count + 1, sizeof(uint32_t));
	for (uint32_t i = 0; i < profile->locations.count; i++) {
		add_location(names, profile, i);
		names->starts[i + 1] = (uint32_t)names->frames.count;
	}
	vec_for_each(sample, &profile->samples) {
		const struct profile_label *root =
			frame_names_root_label(profile, sample);

		if (root)
			add_string(names, profile, root->text, FRAME_MARKER,
				   true);
	}
	sort_names(names);
}

void frame_names_free(struct frame_names *names)
{
	vec_for_each(text, &names->owned)
		free(*text);
	vec_free(&names->owned);
	vec_free(&names->list);
	vec_free(&names->frames);
	map_free(&names->known);
	free(TAKE(names->starts));
}

uint32_t frame_names_thread(const struct frame_names *names,
			    const struct profile_label *root)
{
	uint64_t key = key_of(root->text, FRAME_MARKER, true);

	return (uint32_t)map_get_number(&names->known, key) - 1;
}

uint32_t frame_names_leaf(const struct frame_names *names,
			  const struct profile *profile,
			  const struct profile_sample *sample)
{
	if (!sample->nr_frames)
		return names->no_stack;
	return names->frames
		.items[names->starts[*profile_frames(profile, sample) + 1] - 1];
}

uint32_t location_function_name(const struct profile *profile,
				uint32_t location)
{
	const struct profile_location *at = &profile->locations.items[location];
	const struct profile_line *lines =
		profile->lines.items + at->first_line;

	if (!at->nr_lines)
		return 0;
	return profile->functions.items[lines[at->nr_lines - 1].function].name;
}

bool name_is_truncation(const struct name *name)
{
	return name->kind == FRAME_MARKER && !name->thread &&
	       text_starts_with(name->text, "[truncated");
}
