/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A regular expression that comes from a file, in the syntax of RE2, as pprof's
 * do. The C library has another syntax, and a few bytes can make it take any
 * amount of time and memory. Here a character costs at most a step for each state.
 */
#ifndef EHPROF_PROFILE_NAME_PATTERN_H
#define EHPROF_PROFILE_NAME_PATTERN_H

#include "util/memory.h"

#define NAME_PATTERN_MAX_BYTES 16384

struct name_pattern;

/* NULL if @text is malformed or too long, or has counts such as {2} or flags. */
struct name_pattern *name_pattern_new(const char *text);
void name_pattern_free(struct name_pattern *self);
DEFINE_CLEANUP(struct name_pattern *, name_pattern_free)

/* Whether it matches all of @name. Adds the work that this took to @steps. */
bool name_pattern_matches(struct name_pattern *self, const char *name,
			  size_t size, uint64_t *steps);

#endif
