/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a profile as folded text: "comm;root;...;leaf COUNT", sorted. */
#ifndef EHPROF_EXPORT_FOLDED_H
#define EHPROF_EXPORT_FOLDED_H

#include "profile/profile.h"
#include "util/buf.h"
#include "util/error.h"

/* Appends to @out. */
struct error *folded_write(const struct profile *profile, struct buf *out);

#endif
