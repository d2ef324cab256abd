// SPDX-License-Identifier: GPL-2.0-or-later
/* Fills in a recorder's defaults, and opens the backend that it asks for. */
#include "recorder/recorder_options.h"

#include <unistd.h>

#include "recorder/heap/heap_backend.h"
#include "util/free_memory.h"

/* The first is used unless the options name another. */
static const struct backend_ops *const backends[] = { &module_backend };

void recorder_options_complete(struct recorder_options *opts,
			       struct recorder_limits *limits)
{
	long cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	uint32_t max_hz;

	opts->event = opts->event ?: event_type_default();
	if (opts->event->is_heap)
		opts->backend = &heap_backend;
	opts->backend = opts->backend ?: backends[0];
	if (opts->event->fallback && opts->backend->has_waits &&
	    !opts->backend->has_waits())
		opts->event = opts->event->fallback;
	max_hz = event_type_max_rate_hz(opts->event);
	opts->rate_hz = opts->rate_hz ?: opts->event->default_rate_hz;
	opts->rate_hz = MIN(opts->rate_hz ?: RECORDER_DEFAULT_RATE_HZ, max_hz);
	if (!opts->max_overhead_percent)
		opts->max_overhead_percent = RECORDER_DEFAULT_OVERHEAD_PERCENT;
	/* A crash can come on any CPU, so each needs a ring. */
	if (opts->cpus && !opts->on_crash)
		cpus = MIN(CPU_COUNT(opts->cpus), cpus);
	*limits = recorder_limits_fit(opts->limits ?: &recorder_default_limits,
				      opts->rate_hz, opts->kernel_memory,
				      (uint64_t)cpus, free_memory_bytes());
}

struct error *
recorder_options_open_backend(const struct recorder_options *opts,
			      const struct recorder_limits *limits,
			      struct backend **out)
{
	const struct backend_options wanted = {
		.event = opts->event,
		.rate_hz = opts->rate_hz,
		.max_overhead_percent = opts->max_overhead_percent,
		.target = opts->target,
		.pid = opts->pid,
		.cpus = opts->cpus,
		.ring_bytes = limits->ring_bytes,
		.kernel_bytes = limits->kernel_bytes,
		.least_kernel_bytes = limits->least_kernel_bytes,
		.describe_processes = opts->describe_processes,
		.min_wait_ns = opts->min_wait_ns,
		.watches_crashes = opts->on_crash,
		.heap_rate = (uint32_t)opts->heap_rate,
		.context = opts->backend_context,
	};
	struct error *err;

	TRY(opts->backend->open(&wanted, out));
	if (opts->target != EHPROF_TARGET_LIST)
		return NULL;
	err = targets_apply(opts->targets, *out);
	if (err)
		opts->backend->close(TAKE(*out));
	return err;
}
