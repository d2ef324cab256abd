/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a profile as a flame graph in one self-contained page. */
#ifndef EHPROF_FORMATS_FLAME_GRAPH_H
#define EHPROF_FORMATS_FLAME_GRAPH_H

#include "profile/units.h"
#include "util/error.h"

/* Appends to @out. */
struct error *flame_graph_write(const struct view *view, struct buf *out);

#endif
