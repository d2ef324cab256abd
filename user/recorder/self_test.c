// SPDX-License-Identifier: GPL-2.0-or-later
/* Each part gives a child some work, and judges its samples until it is sure. */
#include "recorder/self_test.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/known_stack.h"
#include "recorder/recorder.h"

#define RATE_HZ 499
#define POLL_US 50000
/* A failure turns stacks off, so it takes more evidence. */
#define SAMPLES_TO_PASS 20
#define SAMPLES_TO_FAIL 100
#define CUTS_TO_GIVE_UP 400
/* Not a time, since a slow CPU can spend many seconds on unwind rules. */
#define MAX_POLLS 200
/* systemd waits 90 for a service to start. */
#define HANG_SECONDS 80

/* A stack that is CUT for a true reason shows no fault, and proves nothing. */
enum verdict {
	UNCOUNTED,
	RIGHT,
	WRONG,
	CUT,
	NR_VERDICTS
};

struct judged_stack {
	const struct profile *profile;
	const struct profile_sample *sample;
	size_t nr_kernel;
	const char *
		marker; /* the outermost frame's name if it is no code, or "" */
};

static const char *frame_name(const struct judged_stack *stack, size_t index)
{
	const struct profile *profile = stack->profile;
	const struct profile_location *at =
		&profile->locations
			 .items[profile->frames.items[stack->sample->first_frame +
						      index]];
	uint32_t function =
		at->nr_lines ? profile->lines.items[at->first_line].function :
			       0;

	return profile_string(profile, profile->functions.items[function].name);
}

static bool stops_for(const struct judged_stack *stack,
		      enum ehprof_stop_reason reason)
{
	return strstr(stack->marker, stop_reason_describe(reason));
}

/* Such a stack tells that the machine is busy, and nothing of its kernel. */
static bool came_too_early(const struct judged_stack *stack)
{
	return stops_for(stack, EHPROF_STOP_NOT_LOADED) ||
	       stops_for(stack, EHPROF_STOP_LOCK_BUSY) ||
	       stops_for(stack, EHPROF_STOP_THREAD_RAN) ||
	       strstr(stack->marker, "[lost");
}

static enum verdict judge_callers(const struct judged_stack *stack)
{
	/* Wrong registers lead to other ends, such as an address that is no code. */
	static const enum ehprof_stop_reason true_reasons[] = {
		EHPROF_STOP_NO_INFO,	 EHPROF_STOP_NO_FILE,
		EHPROF_STOP_NO_REGISTER, EHPROF_STOP_DSO_LIMIT,
		EHPROF_STOP_BUDGET,	 EHPROF_STOP_COPY_SHORT,
	};

	if (known_stack_is_in(stack->profile, stack->sample))
		return RIGHT;
	for (size_t i = 0; i < ARRAY_SIZE(true_reasons); i++)
		if (stops_for(stack, true_reasons[i]))
			return CUT;
	return came_too_early(stack) ? UNCOUNTED : WRONG;
}

static enum verdict judge_in_user(const struct judged_stack *stack)
{
	return stack->nr_kernel ? UNCOUNTED : judge_callers(stack);
}

static enum verdict judge_in_overlay(const struct judged_stack *stack)
{
	return stops_for(stack, EHPROF_STOP_NO_FILE) ? WRONG :
						       judge_in_user(stack);
}

static enum verdict judge_in_kernel(const struct judged_stack *stack)
{
	return stack->nr_kernel ? judge_callers(stack) : UNCOUNTED;
}

/*
 * The code that enters and leaves the kernel has no read() above it. Where the kernel
 * cannot unwind its own memset(), few samples count, and this code's could outvote them.
 */
static bool is_entry_code(const char *name)
{
	static const char *const words[] = {
		"syscall", "system_call", "handle_sys", "vector_swi",
		"ret_",	   "el0_",	  "abt_usr",	"work_pending",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasestr(name, words[i]))
			return true;
	return false;
}

/* An unwinder that guesses finds the earlier madvise() still on the stack. */
static enum verdict judge_kernel_callers(const struct judged_stack *stack)
{
	bool reads = false, advises = false, is_other_work = false;

	/* A marker after the kernel's frames admits that some are missing. */
	if (!stack->nr_kernel ||
	    (stack->nr_kernel < stack->sample->nr_frames &&
	     strstr(frame_name(stack, stack->nr_kernel),
		    stop_reason_describe(EHPROF_STOP_POSSIBLE_GAP))))
		return UNCOUNTED;
	for (size_t i = 0; i < stack->nr_kernel; i++) {
		const char *name = frame_name(stack, i);

		/* As vfs_read(), ksys_read() and SyS_read() are named. */
		reads |= i && strcasestr(name, "s_read");
		advises |= i && strstr(name, "madvise");
		is_other_work |= strstr(name, "softirq") ||
				 (i && strstr(name, "fault")) ||
				 (!i && is_entry_code(name));
	}
	/* These never lead to read(), so they prove nothing. */
	if (!reads && (advises || is_other_work))
		return UNCOUNTED;
	return reads && !advises ? RIGHT : WRONG;
}

static enum verdict judge_whole(const struct judged_stack *stack)
{
	if (came_too_early(stack))
		return UNCOUNTED;
	return *stack->marker ? WRONG : RIGHT;
}

static const struct part {
	const char *name, *event;
	enum known_work work;
	enum verdict (*judge)(const struct judged_stack *stack);
	int min_percent;
	uint32_t needs; /* EHPROF_FEATURE_* */
	const char *claim;
} parts[SELF_TEST_NR_PARTS] = {
	[SELF_TEST_USER] = { .name = "self-test",
			     .work = KNOWN_WORK_SPIN,
			     .judge = judge_in_user,
			     .min_percent = 90,
			     .claim = "show the known stack" },
	[SELF_TEST_SYSCALL] = { .name = "system-calls",
				.work = KNOWN_WORK_READ,
				.judge = judge_in_kernel,
				.min_percent = 90,
				.claim = "in system calls show it" },
	/* The rest of the time goes to the entry code. */
	[SELF_TEST_KERNEL] = { .name = "kernel-callers",
			       .work = KNOWN_WORK_READ,
			       .judge = judge_kernel_callers,
			       .min_percent = 50,
			       .needs = EHPROF_FEATURE_KERNEL_STACKS |
					EHPROF_FEATURE_KERNEL_NAMES,
			       .claim = "in the kernel lead back to read()" },
	[SELF_TEST_OFF_CPU] = { .name = "off-cpu",
				.event = "off-cpu",
				.work = KNOWN_WORK_SLEEP,
				.judge = judge_callers,
				.min_percent = 90,
				.claim = "off the CPU show it" },
	[SELF_TEST_OVERLAY] = { .name = "overlay",
				.work = KNOWN_WORK_OVERLAY,
				.judge = judge_in_overlay,
				.min_percent = 90,
				.claim = "in an overlay show it" },
	[SELF_TEST_PROGRAMS] = { .name = "programs",
				 .work = KNOWN_WORK_SHELL,
				 .judge = judge_whole,
				 .min_percent = 90,
				 .claim = "of /bin/sh are whole" },
};

static void count_stacks(const struct part *part, const struct profile *profile,
			 int64_t counts[NR_VERDICTS])
{
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample =
			&profile->samples.items[i];
		const uint32_t *frames =
			profile->frames.items + sample->first_frame;
		struct judged_stack stack = { profile, sample };
		enum verdict verdict;

		for (size_t at = 0; at < sample->nr_frames; at++) {
			enum frame_kind kind =
				profile->locations.items[frames[at]].kind;

			stack.nr_kernel += kind == FRAME_KERNEL;
			stack.marker = kind == FRAME_MARKER ?
					       frame_name(&stack, at) :
					       "";
		}
		verdict = sample->nr_frames ? part->judge(&stack) : UNCOUNTED;
		counts[verdict] += profile_value(profile, i, 0);
	}
}

/* Ignores weights: after a CPU stalls, one sample would outvote all the others. */
static void count_once(uint64_t count, uint64_t weight, uint64_t period,
		       int64_t *values)
{
	values[0] = values[1] = (int64_t)count;
}

static void judge_samples(const struct part *part, struct recorder *rec,
			  struct event_type event,
			  struct self_test_result *result)
{
	const struct interval_options options = { .event = &event };
	int64_t counts[NR_VERDICTS] = { 0 }, judged = 0;
	struct interval *interval;
	int polls = 0;

	event.values = count_once;
	interval = interval_open(rec, &options);
	while (result->outcome == SELF_TEST_UNDECIDED &&
	       counts[CUT] < CUTS_TO_GIVE_UP && polls++ < MAX_POLLS) {
		AUTO_PROFILE struct profile *profile = NULL;

		usleep(POLL_US);
		profile = interval_take(interval);
		count_stacks(part, profile, counts);
		judged = counts[RIGHT] + counts[WRONG];
		if (counts[RIGHT] * 100 < judged * part->min_percent) {
			if (judged >= SAMPLES_TO_FAIL)
				result->outcome = SELF_TEST_FAILED;
		} else if (judged >= MAX(SAMPLES_TO_PASS, counts[CUT])) {
			result->outcome = SELF_TEST_PASSED;
		}
	}
	interval_close(interval);
	snprintf(result->detail, sizeof(result->detail),
		 "%" PRId64 " of %" PRId64 " samples %s%s", counts[RIGHT],
		 judged + counts[CUT], part->claim,
		 counts[CUT] > counts[WRONG] ? "; others are truncated" : "");
}

/* Parts of one event share its recorder, so that tables are loaded once. */
struct tester {
	struct known_stack child;
	struct recorder_options options;
	struct recorder *rec;
};

static struct error *use_event(struct tester *self, const char *name)
{
	const struct event_type *event = event_type_default();

	if (name)
		TRY(event_type_find(name, &event));
	if (self->rec && event == self->options.event)
		return NULL;
	recorder_close(TAKE(self->rec));
	self->options.event = event;
	TRY(recorder_open(&self->options, &self->rec));
	return recorder_start(self->rec);
}

static struct error *run_part(struct tester *self, const struct part *part,
			      struct self_test_result *result)
{
	TRY(use_event(self, part->event));
	if (part->needs & ~recorder_features(self->rec))
		return error_new("this kernel gives no callers, or no names");
	if (part->work == KNOWN_WORK_READ && recorder_uses_perf(self->rec) &&
	    !(recorder_features(self->rec) & EHPROF_FEATURE_KERNEL_STACKS))
		return error_new("the kernel may not be sampled");
	TRY(known_stack_order(&self->child, part->work));
	judge_samples(part, self->rec, *self->options.event, result);
	return NULL;
}

static void give_up(struct self_test_result *result, struct error *err)
{
	result->outcome = SELF_TEST_NOT_TRIED;
	snprintf(result->detail, sizeof(result->detail), "%s", err->message);
	error_free(err);
}

static void run_parts(unsigned int wanted, const struct recorder_options *like,
		      struct self_test_result *results)
{
	struct tester self = { .options = { .rate_hz = RATE_HZ,
					    .target = EHPROF_TARGET_PROCESS,
					    .limits = &recorder_small_limits,
					    .kernel_memory =
						    like->kernel_memory,
					    .choice = like->choice } };
	struct error *err = known_stack_start(&self.child);
	cpu_set_t cpus;

	if (err) {
		give_up(&results[SELF_TEST_USER], err);
		return;
	}
	/* On one CPU, the cost does not grow with the machine. */
	CPU_ZERO(&cpus);
	CPU_SET(MAX(sched_getcpu(), 0), &cpus);
	if (!sched_setaffinity(self.child.pid, sizeof(cpus), &cpus))
		self.options.cpus = &cpus;
	self.options.pid = self.child.pid;
	for (size_t i = 0; i < SELF_TEST_NR_PARTS; i++) {
		err = wanted >> i & 1 ?
			      run_part(&self, &parts[i], &results[i]) :
			      NULL;
		if (err)
			give_up(&results[i], err);
	}
	known_stack_stop(&self.child);
	recorder_close(self.rec);
}

/* Its own process leaves the caller no thread, and no memory in use. */
void self_test_run(unsigned int wanted, const struct recorder_options *like,
		   struct self_test_result results[SELF_TEST_NR_PARTS])
{
	size_t size = SELF_TEST_NR_PARTS * sizeof(*results);
	void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t tester;

	for (size_t i = 0; i < SELF_TEST_NR_PARTS; i++)
		results[i] = (struct self_test_result){
			.name = parts[i].name,
			.detail = "the self-test was cut short"
		};
	if (shared == MAP_FAILED)
		return;
	memcpy(shared, results, size);
	tester = fork();
	if (!tester) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		alarm(HANG_SECONDS);
		run_parts(wanted, like, shared);
		_exit(0);
	}
	if (tester > 0)
		waitpid(tester, NULL, 0);
	memcpy(results, shared, size);
	munmap(shared, size);
}
