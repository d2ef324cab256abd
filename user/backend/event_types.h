/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events that can be sampled, and the profile that each gives. */
#ifndef EHPROF_BACKEND_EVENT_TYPES_H
#define EHPROF_BACKEND_EVENT_TYPES_H

#include <stdbool.h>
#include <stdint.h>

#include "ehprof/ioctl.h"
#include "ehprof/regs.h"
#include "util/error.h"

#define EVENT_NR_VALUES 2

/*
 * To add an event: give it an EHPROF_EVENT_* id, have a backend sample it, add a
 * line to the list in event_types.c, and name it in the help for -e. No other
 * file of the reader may test an event's id.
 */
struct event_type {
	const char *name; /* as -e takes it */
	uint32_t id;
	/* The first counts samples. The last is also the type of the period. */
	struct {
		const char *type, *unit;
	} sample_types[EVENT_NR_VALUES];
	/* Fills in a value for each sample type, for @count samples of @weight. */
	void (*values)(uint64_t count, uint64_t weight, uint64_t period,
		       int64_t *values);
	/* The period is this divided by the rate, or 1 if this is 0. */
	uint64_t weight_per_second;
	const char *pyroscope_name; /* NULL for that of the last sample type */
	const char *needs; /* of the kernel */
	/* What stands in for it where the scheduler reports no waits. */
	const struct event_type *fallback;
	/* Which threads that are not running the reader adds to the CPU clock. */
	enum {
		POLL_NONE,
		POLL_ALL,
		POLL_WAITS
	} polls;
	uint32_t default_rate_hz; /* 0 for the recorder's own */
	bool has_count_period; /* the period has the first type, as in Go */
	bool has_totals; /* the service's listener gives its sum since the start */
	bool has_states; /* its samples are labelled with their thread's state */
	bool is_wait; /* its samples are labelled with what they waited for */
	bool is_heap; /* the preloaded library samples it, and not the module */
	bool is_hardware; /* it is counted by the PMU */
};

extern const struct ehprof_futex_call futex_calls[EHPROF_NR_ISAS];

/* cpu-clock. */
const struct event_type *event_type_default(void);
const struct event_type *event_type_wall(void);
/* That of a thread dump, which cannot be recorded. */
const struct event_type *event_type_threads(void);
/* NULL past the last. */
const struct event_type *event_type_at(size_t index);
struct error *event_type_find(const char *name, const struct event_type **out);
/* The name in Pyroscope of a profile whose last sample type is @type. */
const char *event_type_pyroscope_name(const char *type);
/* Above this rate perf would stop the counter at times, and miss events. */
uint32_t event_type_max_rate_hz(const struct event_type *event);

#endif
