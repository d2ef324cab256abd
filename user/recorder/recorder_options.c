// SPDX-License-Identifier: GPL-2.0-or-later
/* Fills in a recorder's defaults, and opens the backend that it asks for. */
#include "recorder/recorder_options.h"

#include <unistd.h>

#include "recorder/heap/heap_backend.h"
#include "recorder/perf/perf_backend.h"
#include "util/free_memory.h"

struct error *recorder_options_set_backend(const struct assignment *to)
{
	static const char *const names[] = { [BACKEND_AUTO] = "auto",
					     [BACKEND_MODULE] = "module",
					     [BACKEND_PERF] = "perf" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcasecmp(to->value, names[i]) != 0)
			continue;
		if (i == BACKEND_PERF && !WITH_PERF)
			return error_not_built("the perf backend", "PERF");
		*(enum backend_choice *)to->field = (enum backend_choice)i;
		return NULL;
	}
	return error_usage("%s takes auto, module or perf, not '%s'", to->blame,
			   to->value);
}

const struct backend_ops *recorder_options_backend(enum backend_choice choice)
{
	struct error *absence = WITH_PERF && choice == BACKEND_AUTO ?
					module_backend_absence() :
					NULL;
	bool is_perf = absence || choice == BACKEND_PERF;

	error_free(absence);
	return WITH_PERF && is_perf ? &perf_backend : &module_backend;
}

void recorder_options_complete(struct recorder_options *opts,
			       struct recorder_limits *limits)
{
	long cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	uint32_t max_hz;

	opts->event = opts->event ?: event_type_default();
	if (opts->event->is_heap)
		opts->backend = &heap_backend;
	opts->backend = opts->backend ?: recorder_options_backend(opts->choice);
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

static struct error *open_with_targets(const struct recorder_options *opts,
				       const struct backend_options *wanted,
				       struct backend **out)
{
	struct error *err = NULL;

	TRY(opts->backend->open(wanted, out));
	if (opts->target == EHPROF_TARGET_LIST)
		err = targets_apply(opts->targets, *out);
	if (!err && opts->backend->attach)
		err = opts->backend->attach(*out);
	if (err)
		opts->backend->close(TAKE(*out));
	return err;
}

/* Either backend would do, so the user hears what each lacks. Takes @refusal. */
static struct error *add_module_absence(struct error *refusal)
{
	struct error *absence = module_backend_absence(), *both;

	if (!absence)
		return refusal;
	both = error_new("%s; and %s", refusal->message, absence->message);
	error_free(absence);
	error_free(refusal);
	return both;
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
		.caps_kernel_bytes = opts->kernel_memory,
		.command_pid = opts->command_pid,
		.only_dumps = opts->only_dumps,
		.may_narrow = opts->may_narrow,
		.heap_rate = (uint32_t)opts->heap_rate,
		.context = opts->backend_context,
	};
	struct error *err = open_with_targets(opts, &wanted, out);

	if (WITH_PERF && err && opts->backend == &perf_backend &&
	    opts->choice == BACKEND_AUTO)
		return add_module_absence(err);
	return err;
}
