/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Some samples of a profile as pprof, with only the entries that they use. */
#ifndef EHPROF_FORMATS_PPROF_PART_H
#define EHPROF_FORMATS_PPROF_PART_H

#include "profile/profile.h"
#include "util/buf.h"

struct pprof_part {
	const uint32_t *samples;
	size_t nr_samples;
	int64_t time_ns;
	uint32_t max_depth; /* a deeper stack loses its root end; 0 for any */
	const uint32_t *omitted; /* the keys of labels to leave out */
	size_t nr_omitted;
};

/* Numbers the entries of one table from 1, as they are first used. */
struct id_table {
	uint32_t *ids; /* by index */
	VEC(uint32_t) indices; /* by id, less one */
};

/* Room that all the parts of one profile share. All zero at first. */
struct pprof_ids {
	struct id_table locations, mappings, functions, strings;
	VEC(uint32_t) stack;
};

void pprof_ids_free(struct pprof_ids *ids);

/*
 * Appends to @out, uncompressed. Every location gets a function, as Pyroscope
 * leaves any other out of its graphs. It has no use for sample times.
 */
void pprof_write_part(const struct profile *profile,
		      const struct pprof_part *part, struct pprof_ids *ids,
		      struct buf *out);

#endif
