/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The formats that need nothing but a profile, by name. */
#ifndef EHPROF_FORMATS_PROFILE_WRITE_H
#define EHPROF_FORMATS_PROFILE_WRITE_H

#include "profile/profile.h"
#include "util/buf.h"
#include "util/error.h"

enum format {
	FORMAT_PPROF,
	FORMAT_FOLDED,
	FORMAT_HTML,
	FORMAT_TEXT,
	FORMAT_FIREFOX,
};

struct error *profile_format_parse(const char *name, enum format *format);
/* Goes by the extension. @path may be NULL. */
enum format profile_format_from_path(const char *path, enum format fallback);
/* Appends to @out. */
struct error *profile_write(enum format format, const struct profile *profile,
			    struct buf *out);

#endif
