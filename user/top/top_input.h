/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where top gets its profile: from a file once, or from a capture every second.
 */
#ifndef EHPROF_TOP_TOP_INPUT_H
#define EHPROF_TOP_TOP_INPUT_H

#include "recorder/recorder.h"
#include "util/buf.h"

#define SOURCE_MAX_SECONDS 600

struct source;

struct error *source_open_file(const char *path, struct source **out);
/* Its profile covers the last @seconds. @opts must outlive it. */
struct error *source_open_live(const struct recorder_options *opts,
			       uint32_t seconds, struct source **out);
void source_close(struct source *source);
DEFINE_CLEANUP(struct source *, source_close)

/* Time until source_update() has work to do, or -1 for never. */
int64_t source_wait_ns(const struct source *source);
/* Takes in new samples if it is time, and says whether it was. */
bool source_update(struct source *source);
/* The caller frees it. A file's can be taken only once. */
struct profile *source_take(struct source *source);
/* Such as "pid 42, last 10 s". */
const char *source_title(const struct source *source);

#endif
