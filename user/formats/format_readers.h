/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The parts behind profile_read.h. A reader fills a new profile, which is of no use
 * after an error.
 */
#ifndef EHPROF_FORMATS_FORMAT_READERS_H
#define EHPROF_FORMATS_FORMAT_READERS_H

#include "profile/profile.h"
#include "util/buf.h"
#include "util/error.h"

struct error *pprof_read(const uint8_t *data, size_t size,
			 struct profile *profile);
struct error *folded_read(const char *text, size_t size,
			  struct profile *profile);
/* Whether the first line that is not blank ends in a count. */
bool folded_detect(const char *text, size_t size);

#endif
