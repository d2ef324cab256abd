// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * take_wait answers: checks what the request TAKE_WAIT gives and refuses.
 * take_wait race MS: opens, stops and closes captures that watch waits and crashes,
 * while tasks block, contend, exec and crash.
 */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "capture.h"
#include "ehprof/threads.h"

#define MS 1000000ULL

static long long end_ms;
static bool has_waits;
static int shared_fd;
static char *self;

static int open_capture(uint32_t event, uint32_t min_wait_us)
{
	struct ehprof_config config = usual_config();
	int fd = open_device();

	config.event = has_waits ? event : EHPROF_EVENT_CPU_CLOCK;
	config.target = EHPROF_TARGET_MACHINE;
	config.pid = 0;
	config.rate_hz = 100;
	config.flags = EHPROF_CONFIG_CRASHES | EHPROF_CONFIG_DESCRIBE_TASKS;
	config.min_wait_us = min_wait_us;
	/* The second is x86-64's. The others name registers that no CPU has. */
	memset(config.futex_calls, 0xff, sizeof(config.futex_calls));
	config.futex_calls[1] =
		(struct ehprof_futex_call){ 202, 202, 0, 5, 4, 1, 10 };
	CHECK(!ioctl(fd, EHPROF_IOC_CONFIGURE, &config));
	return fd;
}

static uint64_t take(int fd, pid_t tid, uint32_t flags)
{
	struct ehprof_wait wait = { (uint32_t)tid, flags, 1 };

	CHECK(!ioctl(fd, EHPROF_IOC_TAKE_WAIT, &wait));
	return wait.wait_ns;
}

static void await_sleep(int fd, pid_t tid)
{
	struct ehprof_thread thread = { .sample.tid = (uint32_t)tid };

	do {
		usleep(10000);
		CHECK(!ioctl(fd, EHPROF_IOC_THREAD, &thread));
	} while (thread.on_cpu || thread.state != 1);
}

static void check_answers(void)
{
	struct ehprof_wait wait = { (uint32_t)getpid() };
	int fd = open_capture(EHPROF_EVENT_CPU_CLOCK, 0), picky;
	pid_t sleeper;
	long long start_ms;
	uint64_t first, second;

	CHECK(!ioctl(fd, EHPROF_IOC_START, 0));
	REFUSED(EINVAL, ioctl(fd, EHPROF_IOC_TAKE_WAIT, &wait));
	close(fd);
	if (!has_waits)
		return;
	sleeper = fork();
	if (!sleeper)
		pause();
	fd = open_capture(EHPROF_EVENT_OFF_CPU, 0);
	picky = open_capture(EHPROF_EVENT_OFF_CPU, UINT32_MAX);
	REFUSED(EINVAL, ioctl(fd, EHPROF_IOC_TAKE_WAIT, &wait));
	await_sleep(fd, sleeper);
	start_ms = now_ms();
	CHECK(!ioctl(fd, EHPROF_IOC_START, 0));
	CHECK(!ioctl(picky, EHPROF_IOC_START, 0));
	wait.flags = 2;
	REFUSED(EINVAL, ioctl(fd, EHPROF_IOC_TAKE_WAIT, &wait));
	wait = (struct ehprof_wait){ UINT32_MAX };
	REFUSED(ESRCH, ioctl(fd, EHPROF_IOC_TAKE_WAIT, &wait));

	CHECK(!take(fd, sleeper, 0));
	CHECK(!take(fd, getpid(), EHPROF_WAIT_ADOPT) && !take(fd, getpid(), 0));
	for (int i = 0; i < 20; i++)
		CHECK(!take(fd, sleeper, EHPROF_WAIT_ADOPT));
	take(picky, sleeper, EHPROF_WAIT_ADOPT);
	usleep(100000);
	first = take(fd, sleeper, 0);
	usleep(50000);
	second = take(fd, sleeper, 0);
	CHECK(first >= 95 * MS && second >= 45 * MS);
	CHECK(first + second <= (uint64_t)(now_ms() - start_ms) * MS * 21 / 20);
	CHECK(!take(picky, sleeper, 0));
	stop_and_balance(fd);
	wait.tid = (uint32_t)sleeper;
	REFUSED(EINVAL, ioctl(fd, EHPROF_IOC_TAKE_WAIT, &wait));
	kill(sleeper, SIGKILL);
}

/* Each has a name of its own, or the limit on the rate would leave few. */
static void *crash_often(void *unused)
{
	for (unsigned int i = 0; now_ms() < end_ms; i++) {
		char name[16];
		pid_t child;
		int status;

		snprintf(name, sizeof(name), "crash%u", i);
		child = fork();
		if (!child)
			_exit(execl("/proc/self/exe", self, "crash", name,
				    NULL));
		for (uint32_t ask = 0; ask < 8; ask++)
			ioctl(shared_fd, EHPROF_IOC_TAKE_WAIT,
			      &(struct ehprof_wait){ (uint32_t)child,
						     ask & 1 });
		CHECK(waitpid(child, &status, 0) == child &&
		      WIFSIGNALED(status));
	}
	return unused;
}

static void *contend(void *unused)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	while (now_ms() < end_ms) {
		pthread_mutex_lock(&lock);
		usleep(1000);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static void check_race(void)
{
	pthread_t threads[5];

	shared_fd = open_capture(EHPROF_EVENT_OFF_CPU, 0);
	for (int i = 0; i < 5; i++)
		CHECK(!pthread_create(&threads[i], NULL,
				      i < 2 ? crash_often : contend, NULL));
	do {
		int fd = open_capture(EHPROF_EVENT_MUTEX, 0);

		CHECK(!ioctl(fd, EHPROF_IOC_START, 0));
		CHECK(!ioctl(shared_fd, EHPROF_IOC_START, 0));
		usleep(50000);
		CHECK(!ioctl(shared_fd, EHPROF_IOC_STOP, 0));
		/* The other threads may be inside a request as the capture goes. */
		CHECK(dup2(fd, shared_fd) == shared_fd && !close(fd));
		fd = open_capture(EHPROF_EVENT_OFF_CPU, 0);
		CHECK(dup2(fd, shared_fd) == shared_fd && !close(fd));
	} while (now_ms() < end_ms);
	close(shared_fd);
	for (int i = 0; i < 5; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	struct ehprof_info info;
	int fd;

	self = argv[0];
	if (!strcmp(argv[1], "crash")) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		pthread_setname_np(pthread_self(), argv[2]);
		abort();
	}
	fd = open_device();
	CHECK(!ioctl(fd, EHPROF_IOC_INFO, &info) && !close(fd));
	has_waits = info.features & EHPROF_FEATURE_OFF_CPU;
	end_ms = now_ms() + (argc > 2 ? strtol(argv[2], NULL, 10) : 0);
	if (argc > 2)
		check_race();
	else
		check_answers();
	return 0;
}
