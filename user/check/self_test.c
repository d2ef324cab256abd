// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Profiles a child that spins under known callers. They are known by their
 * return addresses, since the reader may be stripped.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/recorder.h"
#include "check/host_checks.h"

#define RATE_HZ 199
#define ENOUGH_SAMPLES 10
#define MAX_SECONDS 10 /* for a machine so busy that one is not enough */
#define MIN_PERCENT 90
#define NR_CALLERS 3

#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noinline, noclone))
#endif

/* ARM's own tables hold only at calls, and strip takes .debug_frame away. */
#ifdef __arm__
__asm__(".cfi_sections .eh_frame");
#endif

struct counts {
	int64_t samples, matched;
};

static volatile uintptr_t returns[NR_CALLERS]; /* innermost first */
static volatile sig_atomic_t spinning;

static OWN_FRAME void known_inner(void)
{
	returns[0] = (uintptr_t)__builtin_return_address(0);
	while (spinning)
		;
}

static OWN_FRAME void known_middle(void)
{
	known_inner();
	returns[1] = (uintptr_t)__builtin_return_address(0);
}

static OWN_FRAME void known_outer(void)
{
	known_middle();
	returns[2] = (uintptr_t)__builtin_return_address(0);
}

/* With @spinning off, this returns and leaves @returns filled in. */
static OWN_FRAME void known_stack(void)
{
	known_outer();
	spinning = 0;
}

static pid_t start_child(void)
{
	pid_t child;

	known_stack();
	child = fork();
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(6 * MAX_SECONDS);
	spinning = 1;
	known_stack();
	_exit(1);
}

/* A profile may move addresses, but keeps their distances. */
static bool callers_start_at(const struct profile *profile,
			     const uint32_t *frames)
{
	const struct profile_location *locations = profile->locations.items;

	for (size_t i = 1; i < NR_CALLERS; i++)
		if ((uintptr_t)(locations[frames[i]].address -
				locations[frames[0]].address) !=
		    returns[i] - returns[0])
			return false;
	return true;
}

static void count_stacks(const struct profile *profile, struct counts *counts)
{
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample =
			&profile->samples.items[i];
		const uint32_t *frames =
			profile->frames.items + sample->first_frame;

		counts->samples += profile_value(profile, i, 0);
		for (size_t at = 1; at + NR_CALLERS <= sample->nr_frames;
		     at++) {
			if (callers_start_at(profile, frames + at)) {
				counts->matched += profile_value(profile, i, 0);
				break;
			}
		}
	}
}

static struct error *sample_interval(struct recorder *rec,
				     struct interval *interval,
				     struct counts *counts)
{
	TRY(recorder_start(rec));
	for (int i = 0; i < MAX_SECONDS && counts->samples < ENOUGH_SAMPLES;
	     i++) {
		AUTO_PROFILE struct profile *profile = NULL;

		sleep(1);
		profile = interval_take(interval);
		count_stacks(profile, counts);
	}
	recorder_stop(rec);
	return NULL;
}

static struct error *sample_child(pid_t child, struct counts *counts)
{
	const struct recorder_options opts = { .rate_hz = RATE_HZ,
					       .target = EHPROF_TARGET_PROCESS,
					       .pid = child,
					       .limits = &recorder_small_limits,
					       .no_symbols = true };
	const struct interval_options interval_opts = { 0 };
	struct recorder *rec;
	struct interval *interval;
	struct error *err;

	TRY(recorder_open(&opts, &rec));
	interval = interval_open(rec, &interval_opts);
	err = sample_interval(rec, interval, counts);
	interval_close(interval);
	recorder_close(rec);
	return err;
}

static struct error *run(struct counts *counts)
{
	pid_t child = start_child();
	struct error *err;

	if (child < 0)
		return error_from_errno("cannot start a process");
	err = sample_child(child, counts);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return err;
}

void check_self_test(struct findings *out)
{
	struct counts counts = { 0 };
	struct error *err = run(&counts);
	bool passed = counts.samples >= ENOUGH_SAMPLES &&
		      counts.matched * 100 >= counts.samples * MIN_PERCENT;

	if (err) {
		findings_add(out, SEVERITY_FAILED, "self-test", "%s",
			     err->message);
		error_free(err);
		return;
	}
	findings_add(out, passed ? SEVERITY_OK : SEVERITY_FAILED, "self-test",
		     "%" PRId64 " of %" PRId64 " samples show the known stack",
		     counts.matched, counts.samples);
	if (!passed)
		findings_fix(
			out,
			"read the end of 'dmesg', and report this output as a bug");
}
