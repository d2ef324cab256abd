/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A profile as people see it: by function name, whatever the address or line.
 */
#ifndef EHPROF_PROFILE_FRAME_NAMES_H
#define EHPROF_PROFILE_FRAME_NAMES_H

#include "profile/profile.h"
#include "util/map.h"

struct name {
	const char *text;
	enum frame_kind kind;
	bool thread; /* a thread's name, at the root of its stacks */
	size_t added; /* its index before the list was sorted */
};

/* A frame is twice the index of its name, plus one if it was inlined. */
#define FRAME_NAME(frame) ((frame) >> 1)
#define FRAME_INLINED(frame) ((frame) % 2)

struct frame_names {
	VEC(struct name) list; /* sorted */
	/* Location L has frames[starts[L]] up to starts[L + 1], outermost first. */
	uint32_t *starts;
	VEC(uint32_t) frames;
	uint32_t no_stack; /* the frame of a sample that has none */

	struct map known; /* from a string and a kind to a frame, plus one */
	VEC(char *) owned;
};

/* Borrows the strings of @profile. */
void frame_names_init(struct frame_names *names, const struct profile *profile);
void frame_names_free(struct frame_names *names);
#define AUTO_FRAME_NAMES CLEANUP(frame_names_free)

/* The label that names the thread of @sample, or else its process, or NULL. */
const struct profile_label *
frame_names_root_label(const struct profile *profile,
		       const struct profile_sample *sample);
/* The frame for that label. */
uint32_t frame_names_thread(const struct frame_names *names,
			    const struct profile_label *root);
/* The innermost frame of @sample. */
uint32_t frame_names_leaf(const struct frame_names *names,
			  const struct profile *profile,
			  const struct profile_sample *sample);
/* The name of the outermost function at @location, as a string, or 0. */
uint32_t location_function_name(const struct profile *profile,
				uint32_t location);
bool name_is_truncation(const struct name *name);

#endif
