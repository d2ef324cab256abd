/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile's samples as a timeline: by thread, then by time. */
#ifndef EHPROF_FORMATS_FIREFOX_TRACKS_H
#define EHPROF_FORMATS_FIREFOX_TRACKS_H

#include "profile/units.h"
#include "util/error.h"

struct track_entry {
	int64_t offset_ns; /* from the profile's start; for a wait, of its start */
	int64_t length_ns; /* of a wait that has a time to itself, else 0 */
	int64_t count,
		value; /* the first of the profile's values, and the view's */
	uint32_t track, sample;
};

/* A thread; or a process, if the profile does not tell its threads apart. */
struct track {
	const char *name, *process;
	int64_t pid, tid; /* made up where the profile has none */
	struct {
		struct track_entry *items;
		size_t count;
	} entries; /* a part of all tracks' */
};

struct tracks {
	VEC(struct track) list;
	VEC(struct track_entry) entries;
};

/* Borrows the profile's strings. Free @tracks after an error too. */
struct error *tracks_init(struct tracks *tracks, const struct view *view);
void tracks_free(struct tracks *tracks);

#endif
