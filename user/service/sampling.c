// SPDX-License-Identifier: GPL-2.0-or-later
/* The service's recorders, which run while anybody needs them. */
#include "service/sampling.h"

#include "profile/crash.h"
#include "recorder/self_test.h"
#include "service/config/config.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/thread.h"

/* The parts of the self-test whose failure means wrong frames, and which. */
static const char *const spoiled_by[SELF_TEST_NR_PARTS] = {
	[SELF_TEST_USER] = "user stacks",
	[SELF_TEST_SYSCALL] = "user stacks under the kernel",
	[SELF_TEST_KERNEL] = "callers in the kernel",
	[SELF_TEST_OFF_CPU] = "user stacks off the CPU",
};

/* Returns a bit for each part that failed. */
static unsigned int run_self_test(const struct config *config)
{
	struct self_test_result results[SELF_TEST_NR_PARTS];
	unsigned int parts = 1 << SELF_TEST_USER | 1 << SELF_TEST_SYSCALL |
			     1 << SELF_TEST_KERNEL;
	unsigned int failed = 0;

	vec_for_each(event, &config->events)
		parts |= (*event)->is_wait << SELF_TEST_OFF_CPU;
	/* The heap needs no module. */
	if (config->events.count == 1 && config->events.items[0]->is_heap)
		return 0;
	self_test_run(parts, &config->capture, results);
	for (int i = 0; i < SELF_TEST_NR_PARTS; i++) {
		if (results[i].outcome == SELF_TEST_FAILED) {
			log_error("self-test failed", "check", results[i].name,
				  "detail", results[i].detail, "turned_off",
				  spoiled_by[i]);
			failed |= 1 << i;
		} else if (results[i].outcome == SELF_TEST_UNDECIDED &&
			   parts >> i & 1) {
			log_warn("self-test undecided", "check",
				 results[i].name, "detail", results[i].detail);
		}
	}
	return failed;
}

struct error *sampling_open(struct sampling *sampling,
			    const struct config *config)
{
	unsigned int failed = run_self_test(config);

	pthread_mutex_init(&sampling->lock, NULL);
	vec_for_each(event, &config->events) {
		struct recorder_options options = config->capture;

		options.event = *event;
		/* Nobody is to take a part of the machine for all of it unawares. */
		options.may_narrow = options.choice == BACKEND_PERF;
		options.min_wait_ns = (*event)->is_wait ? options.min_wait_ns :
							  0;
		if (sampling->crashes && !sampling->crash_recorder &&
		    !(*event)->is_heap) {
			options.on_crash = crash_dir_add;
			options.crash_context = sampling->crashes;
		}
		options.no_user_frames =
			(failed & 1 << SELF_TEST_USER && !(*event)->is_heap) ||
			((*event)->is_wait && failed & 1 << SELF_TEST_OFF_CPU);
		options.no_user_frames_in_kernel = failed &
						   1 << SELF_TEST_SYSCALL;
		options.no_kernel_callers = failed & 1 << SELF_TEST_KERNEL;
		TRY(recorder_open(&options,
				  &sampling->recorders[sampling->count]));
		if (options.on_crash)
			sampling->crash_recorder =
				sampling->recorders[sampling->count];
		sampling->events[sampling->count++] = *event;
	}
	for (size_t i = 0; i < sampling->count; i++)
		sampling->uses_perf |=
			recorder_uses_perf(sampling->recorders[i]);
	if (sampling->uses_perf)
		log_info(
			"sampling without the module", "backend", "perf",
			"module_adds",
			"waits, crashes, script frames and stacks over 64 KiB, at less cost");
	if (!config->crash_dir || !sampling->crashes)
		return NULL;
	if (!sampling->crash_recorder)
		log_warn("no crash reports", "needs",
			 "an event other than heap");
	else if (!(recorder_features(sampling->crash_recorder) &
		   EHPROF_FEATURE_CRASHES))
		log_warn("no crash reports", "needs",
			 sampling->uses_perf ? "the module" : CRASHES_NEED);
	return NULL;
}

void sampling_close(struct sampling *sampling)
{
	if (sampling->crash_recorder)
		recorder_wait_for_crashes(sampling->crash_recorder);
	for (size_t i = 0; i < sampling->count; i++)
		recorder_close(sampling->recorders[i]);
	crash_dir_flush(sampling->crashes);
}

struct error *sampling_find(const struct sampling *sampling, const char *name,
			    size_t *index)
{
	const struct event_type *event;

	TRY(event_type_find(name, &event));
	for (*index = 0; *index < sampling->count; ++*index)
		if (sampling->events[*index] == event)
			return NULL;
	return error_new("the service does not sample %s: start it with -e %s",
			 event->name, event->name);
}

bool sampling_find_clock(const struct sampling *sampling, size_t *index)
{
	for (*index = 0; *index < sampling->count; ++*index)
		if (sampling->events[*index]->weight_per_second ==
		    NS_PER_SECOND)
			return true;
	*index = 0;
	return false;
}

static void stop_recorders(struct sampling *sampling, size_t count)
{
	while (count--)
		recorder_stop(sampling->recorders[count]);
}

struct error *sampling_get(struct sampling *sampling)
{
	LOCKED(&sampling->lock);

	for (size_t i = 0; !sampling->users && i < sampling->count; i++) {
		struct error *err = recorder_start(sampling->recorders[i]);

		if (err) {
			stop_recorders(sampling, i);
			return err;
		}
	}
	sampling->users++;
	return NULL;
}

void sampling_put(struct sampling *sampling)
{
	LOCKED(&sampling->lock);

	if (!--sampling->users)
		stop_recorders(sampling, sampling->count);
}

struct error *sampling_dump(struct sampling *sampling, pid_t pid,
			    const char *comm, struct thread_dump **out)
{
	CLEANUP(config_put_at) struct config *config = config_current();
	AUTO_FREE struct labeller *labeller = xcalloc(1, sizeof(*labeller));
	const struct dump_options options = {
		.pid = pid,
		.labels = { .label = process_labels_get, .context = labeller },
	};
	struct error *err;
	size_t index;

	labeller->comm = comm;
	process_labels_prepare(labeller, &config->labels);
	sampling_find_clock(sampling, &index);
	/* A thread that is on a CPU gets its stack from the timer. */
	TRY(sampling_get(sampling));
	err = recorder_dump(sampling->recorders[index], &options, out);
	sampling_put(sampling);
	return err;
}
