/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts behind profile_write.h. Each appends to @out. */
#ifndef EHPROF_FORMATS_FORMAT_WRITERS_H
#define EHPROF_FORMATS_FORMAT_WRITERS_H

#include "profile/totals.h"
#include "util/error.h"

/* Compressed with gzip, as files are. */
struct error *pprof_write(const struct profile *profile, struct buf *out);

/* A flame graph in one self-contained page. */
struct error *flame_graph_write(const struct view *view, struct buf *out);

/* A timeline by thread, for the Firefox Profiler. Fails if there are no times. */
struct error *firefox_write(const struct view *view, struct buf *out);

/*
 * Lines of "comm;root;...;leaf COUNT", sorted. A comparison has two counts a
 * line, the base's first.
 */
struct error *folded_write(const struct view *view, struct buf *out);
/* What COUNT is: samples for a CPU profile, else the default value. */
uint32_t folded_value(const struct profile *profile);

/*
 * Self and total amounts by function, or a table of waits: at most @limit rows, or
 * all if it is 0.
 */
void text_report_write(const struct view *whole, enum totals_order order,
		       size_t limit, struct buf *out);
/* Likewise by "process", "thread", "binary" or the key of a label. */
struct error *group_report_write(const struct view *view, const char *key,
				 enum totals_order order, size_t limit,
				 struct buf *out);
/* The callers and callees of the function that @name is, or is a part of. */
struct error *call_report_write(const struct view *view, const char *name,
				size_t limit, struct buf *out);
/* Adds a name as tables show it: harmless, and with "[k]" if the kernel's. */
void text_report_add_name(struct buf *out, const struct name *name);

#endif
