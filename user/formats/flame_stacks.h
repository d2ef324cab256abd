/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stacks in a flame graph's page. A row is a distinct stack with all of its
 * values. It starts with its process and its thread, as far as they are known.
 */
#ifndef EHPROF_FORMATS_FLAME_STACKS_H
#define EHPROF_FORMATS_FLAME_STACKS_H

#include "profile/frame_names.h"
#include "profile/units.h"

#define FLAME_NO_ROW UINT32_MAX

/* A process or a thread. As names, these are numbered after the functions. */
struct flame_task {
	const char *name;
	uint32_t id; /* 0 if it is not known */
	bool is_thread;
};

struct flame_stacks {
	struct frame_names names;
	VEC(struct flame_task) tasks;
	uint32_t *rows; /* by sample; FLAME_NO_ROW if the row has only zeros */
	uint32_t nr_rows;
	size_t nr_frames; /* in all rows */
	bool is_negative[PROFILE_MAX_VALUES]; /* in some row, which then has 0 */
};

/*
 * Appends for each row: how many frames it shares with the one before, how many
 * follow, those frames, and its values. @stacks borrows the profile's strings.
 */
void flame_stacks_write(struct flame_stacks *stacks, const struct view *view,
			struct buf *out);
void flame_stacks_free(struct flame_stacks *stacks);

#endif
