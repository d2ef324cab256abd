/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where top gets its profile: from a file once, or from a capture every second.
 */
#ifndef EHPROF_TOP_TOP_INPUT_H
#define EHPROF_TOP_TOP_INPUT_H

#include "recorder/recorder.h"
#include "util/buf.h"

#define TOP_INPUT_MAX_SECONDS 600

struct top_input;

struct error *top_input_open_file(const char *path, struct top_input **out);
/* Its profile covers the last @seconds. @opts must outlive it. */
struct error *top_input_open_live(const struct recorder_options *opts,
				  uint32_t seconds, struct top_input **out);
void top_input_close(struct top_input *input);
DEFINE_CLEANUP(struct top_input *, top_input_close)

/* Time until top_input_update() has work to do, or -1 for never. */
int64_t top_input_wait_ns(const struct top_input *input);
/* Takes in new samples if it is time, and says whether it was. */
bool top_input_update(struct top_input *input);
/* The caller frees it. A file's can be taken only once. */
struct profile *top_input_take(struct top_input *input);
/* Such as "pid 42, last 10 s". */
void top_input_add_title(const struct top_input *input, struct buf *out);

#endif
