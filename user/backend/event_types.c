// SPDX-License-Identifier: GPL-2.0-or-later
/* The events that can be sampled. */
#include "backend/event_types.h"

#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/file.h"

const struct ehprof_futex_call futex_calls[EHPROF_NR_ISAS] = {
	[EHPROF_ISA_X86_64] = { 202, 202, 0, 5, 4, 1, 10 },
	[EHPROF_ISA_X86_32] = { 240, 422, 0, 3, 1, 2, 6 },
	[EHPROF_ISA_ARM64] = { 98, 98, 8, 0, 1, 2, 3 },
	[EHPROF_ISA_ARM] = { 240, 422, 7, 0, 1, 2, 3 },
	[EHPROF_ISA_MIPS] = { 4238, 4422, 2, 4, 5, 6, 7 },
	[EHPROF_ISA_RISCV64] = { 98, 98, 17, 10, 11, 12, 13 },
};

static void count_samples(uint64_t count, uint64_t weight, uint64_t period,
			  int64_t *values)
{
	values[0] = (int64_t)count;
	values[1] = (int64_t)weight;
}

/* After a back-off, a sample of the clock stands for several periods. */
static void count_periods(uint64_t count, uint64_t weight, uint64_t period,
			  int64_t *values)
{
	count_samples(weight / period, weight, period, values);
}

#define TYPES(type, unit) \
	.sample_types = { { "samples", "count" }, { type, unit } }
#define COUNTER(type)                                  \
	TYPES(type, "count"), .values = count_samples, \
			      .needs = "CONFIG_PERF_EVENTS"
#define SCHEDULER_NEEDS \
	"CONFIG_TRACEPOINTS and, on MIPS or with one CPU, CONFIG_HIGH_RES_TIMERS"
#define PMU(type) COUNTER(type), .is_hardware = true

static const struct event_type polled_waits = { "off-cpu",
						EHPROF_EVENT_CPU_CLOCK,
						TYPES("off_cpu", "nanoseconds"),
						.values = count_samples,
						.polls = POLL_WAITS,
						.default_rate_hz = 199,
						.is_wait = true };

static const struct event_type events[] = {
	{ "cpu-clock", EHPROF_EVENT_CPU_CLOCK, TYPES("cpu", "nanoseconds"),
	  .values = count_periods, .weight_per_second = NS_PER_SECOND,
	  .pyroscope_name = "process_cpu", .needs = "CONFIG_PERF_EVENTS" },
	{ "wall", EHPROF_EVENT_CPU_CLOCK, TYPES("wall", "nanoseconds"),
	  .values = count_periods, .weight_per_second = NS_PER_SECOND,
	  .polls = POLL_ALL, .default_rate_hz = 199, .has_states = true },
	{ "off-cpu", EHPROF_EVENT_OFF_CPU, TYPES("off_cpu", "nanoseconds"),
	  .values = count_samples, .is_wait = true, .fallback = &polled_waits,
	  .has_totals = true, .needs = SCHEDULER_NEEDS },
	{ "mutex", EHPROF_EVENT_MUTEX,
	  .sample_types = { { "contentions", "count" },
			    { "delay", "nanoseconds" } },
	  .values = count_samples, .pyroscope_name = "mutex",
	  .has_count_period = true, .has_totals = true,
	  .needs = SCHEDULER_NEEDS },
	/* Its profiles get two more values, for what is in use. */
	{ "heap",
	  .sample_types = { { "alloc_objects", "count" },
			    { "alloc_space", "bytes" } },
	  .values = count_samples, .pyroscope_name = "memory",
	  .has_totals = true, .is_heap = true },
	{ "page-faults", EHPROF_EVENT_PAGE_FAULTS, COUNTER("page_faults") },
	{ "cycles", EHPROF_EVENT_CYCLES, PMU("cycles") },
	{ "instructions", EHPROF_EVENT_INSTRUCTIONS, PMU("instructions") },
	{ "cache-references", EHPROF_EVENT_CACHE_REFERENCES,
	  PMU("cache_references") },
	{ "cache-misses", EHPROF_EVENT_CACHE_MISSES, PMU("cache_misses") },
	{ "branches", EHPROF_EVENT_BRANCHES, PMU("branches") },
	{ "branch-misses", EHPROF_EVENT_BRANCH_MISSES, PMU("branch_misses") },
};

const struct event_type *event_type_default(void)
{
	return &events[0];
}

const struct event_type *event_type_wall(void)
{
	return &events[1];
}

const struct event_type *event_type_threads(void)
{
	static const struct event_type threads = {
		"threads", EHPROF_EVENT_CPU_CLOCK, TYPES("threads", "count"),
		.values = count_samples, .has_states = true
	};

	return &threads;
}

const struct event_type *event_type_at(size_t index)
{
	return index < ARRAY_SIZE(events) ? &events[index] : NULL;
}

struct error *event_type_find(const char *name, const struct event_type **out)
{
	AUTO_BUF struct buf names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (!strcasecmp(name, events[i].name)) {
			*out = &events[i];
			return NULL;
		}
		buf_printf(&names, "%s%s", i ? ", " : "", events[i].name);
	}
	return error_usage("unknown event '%s': use one of %s", name,
			   buf_text(&names));
}

const char *event_type_pyroscope_name(const char *type)
{
	if (!strcmp(type, "inuse_space"))
		type = "alloc_space";
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (!strcmp(type,
			    events[i].sample_types[EVENT_NR_VALUES - 1].type))
			return events[i].pyroscope_name ?: type;
	return type;
}

uint32_t event_type_max_rate_hz(const struct event_type *event)
{
	AUTO_BUF struct buf text = { 0 };
	unsigned long limit;

	if (!event->is_hardware)
		return UINT32_MAX;
	error_free(file_read("/proc/sys/kernel/perf_event_max_sample_rate", 64,
			     &text));
	limit = strtoul(buf_text(&text), NULL, 10);
	/* The limit is for each tick, and a counter's overflows come unevenly. */
	return limit ? (uint32_t)MAX(limit / 4, 1) : UINT32_MAX;
}
