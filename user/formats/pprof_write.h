/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a profile as pprof. */
#ifndef EHPROF_FORMATS_PPROF_WRITE_H
#define EHPROF_FORMATS_PPROF_WRITE_H

#include "profile/profile.h"
#include "util/buf.h"
#include "util/error.h"

struct pprof_options {
	bool uncompressed;
	/* Gives a location with no lines the function "file+0xoffset". */
	bool name_all;
};

/* Both append to @out. The first compresses with gzip, as files are. */
struct error *pprof_write(const struct profile *profile, struct buf *out);
struct error *pprof_write_with(const struct profile *profile,
			       const struct pprof_options *opts,
			       struct buf *out);

#endif
