/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a profile, in whichever format it is, gzipped or not. */
#ifndef EHPROF_FORMATS_PROFILE_READ_H
#define EHPROF_FORMATS_PROFILE_READ_H

#include "formats/read_options.h"
#include "profile/profile.h"
#include "util/error.h"

/* The most that is read, before and after it is expanded. */
#define PROFILE_READ_MAX_BYTES ((size_t)(sizeof(size_t) > 4 ? 1024 : 128) << 20)

/* @source is a path, "-" for standard input, or an HTTP URL. */
struct error *profile_read_with(const char *source,
				const struct read_options *opts,
				struct profile **out);
struct error *profile_read(const char *source, struct profile **out);
/* Merges no samples, so each keeps the index that it was stored with. */
struct error *profile_read_bytes(const void *data, size_t size,
				 struct profile **out);
/* What to call @source in a message or title: a URL loses its secrets. */
char *profile_read_name(const char *source);

#endif
