/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a history holds, for the files that fill it and that read it. */
#ifndef EHPROF_SERVICE_HISTORY_HISTORY_STATE_H
#define EHPROF_SERVICE_HISTORY_HISTORY_STATE_H

#include "service/history/chunk.h"

/* All but the first three are zero at first. The owner does any locking. */
struct history {
	const struct event_type *event;
	uint64_t span_ns;
	size_t limit; /* in bytes */

	int64_t period;
	struct record_table table;
	struct chunk *first, *last;
	size_t chunk_bytes;
	size_t swept_bytes; /* of the table, after its last sweep */
	size_t last_growth; /* by the latest profile */
};

#endif
