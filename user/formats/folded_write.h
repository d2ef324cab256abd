/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a profile as folded text: "comm;root;...;leaf COUNT", sorted. */
#ifndef EHPROF_FORMATS_FOLDED_WRITE_H
#define EHPROF_FORMATS_FOLDED_WRITE_H

#include "profile/units.h"
#include "util/error.h"

/* Appends to @out. A comparison has two counts a line, the base's first. */
struct error *folded_write(const struct view *view, struct buf *out);

/* What COUNT is: samples for a CPU profile, else the default value. */
uint32_t folded_value(const struct profile *profile);

#endif
