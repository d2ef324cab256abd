/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a profile as pprof. */
#ifndef EHPROF_FORMATS_PPROF_WRITE_H
#define EHPROF_FORMATS_PPROF_WRITE_H

#include "profile/profile.h"
#include "util/buf.h"
#include "util/error.h"

/* Both append to @out. The first compresses with gzip, as files are. */
struct error *pprof_write(const struct profile *profile, struct buf *out);
void pprof_write_plain(const struct profile *profile, struct buf *out);

#endif
