// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Among thousands of runnable threads, one that wakes waits seconds for its turn
 * whatever its nice value, and the rings overflow. So the drain thread takes a low
 * real-time priority. Any user can make work for it, so it falls back to the usual
 * priority whenever it has used more than its share. Where that would give it less
 * than the share, and no turn in which to rise again, it sleeps instead.
 */
#include "recorder/drain_priority.h"

#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/memory.h"
#include "util/thread.h"

#define PRIORITY 2
#define LENT_PRIORITY 1
#define LOAN_NS (4 * NS_PER_MS)
#define BEST_NICE (-20)
/* It may run for a quarter of the time, and for this long in a row. */
#define SHARE_DIVISOR 4
#define BURST_NS ((int64_t)(10 * NS_PER_MS))
#define LEAST_CREDIT_NS ((int64_t)NS_PER_MS) /* after it has slept for some */

static __thread struct {
	bool started, unwanted, raised, real_time;
	int nice;
	uint64_t checked_ns, used_ns;
	int64_t credit_ns;
	/* When it last looked at the threads that it lends to, and their time. */
	uint64_t watched_ns, watched_used_ns;
} self;

static void raise_limit(int resource, rlim_t wanted)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) || limit.rlim_cur >= wanted)
		return;
	limit.rlim_cur = wanted;
	limit.rlim_max = MAX(limit.rlim_max, wanted);
	setrlimit(resource, &limit);
}

void drain_priority_allow(void)
{
	raise_limit(RLIMIT_RTPRIO, PRIORITY);
	raise_limit(RLIMIT_NICE, 20 - BEST_NICE);
}

void drain_priority_init_lock(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(lock, &attributes))
		pthread_mutex_init(lock, NULL);
	pthread_mutexattr_destroy(&attributes);
}

/* Threads that this one starts inherit nothing. musl has no such function. */
static bool set_policy(int policy, int priority)
{
	struct sched_param param = { .sched_priority = priority };

	return !syscall(SYS_sched_setscheduler, 0, policy | SCHED_RESET_ON_FORK,
			&param);
}

void drain_priority_raise(void)
{
	if (!self.started) {
		self.started = true;
		self.nice = getpriority(PRIO_PROCESS, 0);
		/* A priority that the reader was started with is kept. */
		self.unwanted = self.nice > 0 || syscall(SYS_sched_getscheduler,
							 0) != SCHED_OTHER;
	}
	if (self.raised || self.unwanted)
		return;
	self.raised = true;
	/* A control group may have no real-time share. */
	self.real_time = set_policy(SCHED_FIFO, PRIORITY);
	if (!self.real_time && set_policy(SCHED_OTHER, 0))
		setpriority(PRIO_PROCESS, 0, BEST_NICE);
}

static bool cpus_are_crowded(void)
{
	AUTO_CLOSE int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	char text[128] = "", *runnable;
	cpu_set_t cpus;

	/* "0.20 0.18 0.12 RUNNABLE/THREADS PID" */
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0 ||
	    sched_getaffinity(0, sizeof(cpus), &cpus))
		return false;
	*strchrnul(text, '/') = '\0';
	runnable = strrchr(text, ' ');
	return runnable && strtol(runnable, NULL, 10) >
				   (long)SHARE_DIVISOR * CPU_COUNT(&cpus);
}

void drain_priority_check(void)
{
	uint64_t now_ns, used_ns;

	if (!self.raised)
		return;
	now_ns = clock_monotonic_ns();
	used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	self.credit_ns +=
		(int64_t)((now_ns - self.checked_ns) / SHARE_DIVISOR) -
		(int64_t)(used_ns - self.used_ns);
	self.credit_ns = MAX(MIN(self.credit_ns, BURST_NS), -BURST_NS);
	self.checked_ns = now_ns;
	self.used_ns = used_ns;
	if (self.credit_ns >= 0)
		return;
	if (cpus_are_crowded()) {
		struct timespec rest = clock_timespec(
			(uint64_t)(LEAST_CREDIT_NS - self.credit_ns) *
			SHARE_DIVISOR);

		nanosleep(&rest, NULL);
		return;
	}
	self.raised = false;
	set_policy(SCHED_OTHER, 0);
	setpriority(PRIO_PROCESS, 0, self.nice);
}

/*
 * Holding @lock makes sure that none of @threads has inherited a priority. RHEL 7,
 * and Linux 3.15 to 4.5, miscount such a thread if its policy is changed, and then
 * warn at each switch and stop throttling real-time tasks on that CPU.
 */
static void set_policies(pthread_mutex_t *lock, const pthread_t *threads,
			 size_t count, int policy, int priority)
{
	struct sched_param param = { .sched_priority = priority };
	LOCKED(lock);

	for (size_t i = 0; i < count; i++)
		pthread_setschedparam(threads[i], policy | SCHED_RESET_ON_FORK,
				      &param);
}

static uint64_t time_used_ns(const pthread_t *threads, size_t count)
{
	uint64_t sum_ns = 0;
	clockid_t clock;

	for (size_t i = 0; i < count; i++)
		if (!pthread_getcpuclockid(threads[i], &clock))
			sum_ns += clock_read_ns(clock);
	return sum_ns;
}

/* This thread outranks them, so it is sure to wake in time and end the loan. */
void drain_priority_lend(pthread_mutex_t *lock, const pthread_t *threads,
			 size_t count)
{
	struct timespec loan = clock_timespec(LOAN_NS);
	uint64_t elapsed_ns = clock_monotonic_ns() - self.watched_ns;
	bool watching = elapsed_ns < 4 * DRAIN_PRIORITY_LOAN_GAP_MS * NS_PER_MS;

	if (!self.raised || !self.real_time ||
	    elapsed_ns < DRAIN_PRIORITY_LOAN_GAP_MS * NS_PER_MS)
		return;
	if (watching && time_used_ns(threads, count) - self.watched_used_ns <
				elapsed_ns / 8) {
		set_policies(lock, threads, count, SCHED_FIFO, LENT_PRIORITY);
		nanosleep(&loan, NULL);
		set_policies(lock, threads, count, SCHED_OTHER, 0);
	}
	self.watched_ns = clock_monotonic_ns();
	self.watched_used_ns = time_used_ns(threads, count);
}
