// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * look CHECK [MS]: tries the requests of ehprof/threads.h. Prints the first wrong
 * answer and exits with 1.
 */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "capture.h"
#include "ehprof/regs.h"
#include "ehprof/threads.h"

#define TASK_INTERRUPTIBLE 1
#define RECENT_TIDS 12

static long long end_ms;
static volatile uint32_t newest_tid;

static int capture_of(enum ehprof_target target)
{
	struct ehprof_config config = usual_config();

	config.target = target;
	config.pid = 0;
	config.flags = EHPROF_CONFIG_DESCRIBE_TASKS;
	return configured(config);
}

static struct ehprof_thread_stack stack_of(int fd, pid_t tid, uint64_t address)
{
	struct ehprof_thread_stack stack = { .thread.sample.tid = tid,
					     .address = address };

	CHECK(!ioctl(fd, EHPROF_IOC_THREAD_STACK, &stack));
	return stack;
}

static pid_t start_sleeper(int fd)
{
	long long deadline = now_ms() + PATIENCE_MS;
	struct ehprof_thread thread;
	pid_t pid = fork();

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	do {
		CHECK(now_ms() < deadline && !usleep(1000));
		thread = stack_of(fd, pid, 0).thread;
	} while (thread.on_cpu || thread.state != TASK_INTERRUPTIBLE);
	return pid;
}

static void check_refusals(int fd)
{
	struct ehprof_thread thread = { .sample.tid = getpid() };

	REFUSED_WITH(ESRCH, EHPROF_IOC_THREAD, thread, sample.tid, 0);
	REFUSED_WITH(ESRCH, EHPROF_IOC_THREAD, thread, sample.tid, UINT32_MAX);
	REFUSED_WITH(EINVAL, EHPROF_IOC_THREAD, thread, reserved, 1);
	REFUSED_WITH(EINVAL, EHPROF_IOC_THREAD, thread, mappings_isa,
		     EHPROF_NR_ISAS);
}

static void check_answers(void)
{
	int fd = capture_of(EHPROF_TARGET_MACHINE);
	pid_t pid = start_sleeper(fd);
	struct ehprof_thread_stack stack = stack_of(fd, pid, 0);
	siginfo_t exited;

	check_refusals(fd);
	/* The child's stack is where ours is. */
	CHECK(!stack.thread.sample.stop_reason);
	CHECK(stack.start <= (uintptr_t)&fd && (uintptr_t)&fd < stack.end);
	CHECK(stack.thread.sample.parent_pid == (uint32_t)getpid());
	CHECK(stack.thread.nr_threads == 1 && stack.thread.sleeps);
	for (size_t i = stack.thread.sample.nr_kernel;
	     i < EHPROF_MAX_KERNEL_FRAMES; i++)
		CHECK(!stack.kernel[i]);
	for (int high = 0; high < 2; high++) {
		stack = stack_of(fd, pid, high ? UINT64_MAX : 1);
		CHECK(stack.thread.sample.stop_reason ==
		      EHPROF_STOP_UNREADABLE);
		CHECK(!stack.start && !stack.end);
	}

	stack = stack_of(fd, getpid(), 0);
	CHECK(stack.thread.on_cpu && !stack.thread.sample.nr_kernel);

	/* A zombie's kernel stack may have been freed. */
	CHECK(!kill(pid, SIGKILL));
	CHECK(!waitid(P_PID, pid, &exited, WEXITED | WNOWAIT));
	stack = stack_of(fd, pid, 0);
	CHECK(!stack.thread.sample.nr_kernel && !stack.end);
	CHECK(wait(NULL) == pid);
	REFUSED(ESRCH, ioctl(fd, EHPROF_IOC_THREAD_STACK, &stack));
}

/* Of any other thread, neither the registers nor the stack are given. */
static bool is_target(int fd, struct ehprof_targets targets, pid_t pid)
{
	struct ehprof_thread_stack stack;

	CHECK(!ioctl(fd, EHPROF_IOC_TARGETS, &targets));
	stack = stack_of(fd, pid, 0);
	CHECK(!stack.end == !stack.thread.is_target);
	return stack.thread.is_target;
}

static void check_targets(void)
{
	int fd = capture_of(EHPROF_TARGET_LIST);
	struct ehprof_targets none = { 0 }, list = none, full;
	pid_t pid = start_sleeper(fd);

	CHECK(!is_target(fd, none, pid));
	list.pids[0] = getpid();
	CHECK(!is_target(fd, list, pid));
	list.with_descendants = 1;
	CHECK(is_target(fd, list, pid));

	list = none;
	prctl(PR_GET_NAME, list.names[0]);
	CHECK(is_target(fd, list, pid));
	list.names[0][strlen(list.names[0]) - 1] = 0;
	CHECK(!is_target(fd, list, pid));

	/* No list and no name has an end here. */
	memset(&full, 0x7f, sizeof(full));
	CHECK(!is_target(fd, full, pid));
	full.pids[sizeof(full.pids) / sizeof(*full.pids) - 1] = pid;
	CHECK(is_target(fd, full, pid));
}

static void *live_briefly(void *unused)
{
	newest_tid = gettid();
	usleep(100);
	return NULL;
}

static void *come_and_go(void *unused)
{
	while (now_ms() < end_ms) {
		pthread_t thread;
		pid_t pid = fork();

		if (!pid) {
			execl("/proc/self/exe", "look", NULL);
			_exit(1);
		}
		CHECK(!pthread_create(&thread, NULL, live_briefly, NULL));
		pthread_join(thread, NULL);
		CHECK(waitpid(pid, NULL, 0) == pid);
	}
	return NULL;
}

/* Looks at tasks while they are born, exec, run and die. */
static void check_race(void)
{
	int fd = capture_of(EHPROF_TARGET_MACHINE);
	pthread_t threads[2];

	CHECK(!ioctl(fd, EHPROF_IOC_START, 0));
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_create(&threads[i], NULL, come_and_go, NULL));
	for (uint32_t turn = 0; now_ms() < end_ms; turn++) {
		struct ehprof_thread_stack stack = {
			.thread.sample.tid = newest_tid + turn % RECENT_TIDS -
					     RECENT_TIDS / 2,
			.thread.mappings_isa = turn % EHPROF_NR_ISAS,
		};

		CHECK(!ioctl(fd, EHPROF_IOC_THREAD_STACK, &stack) ||
		      errno == ESRCH);
		CHECK(stack.thread.sample.nr_kernel <=
		      EHPROF_MAX_KERNEL_FRAMES);
	}
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	stop_and_balance(fd);
}

int main(int argc, char **argv)
{
	const char *check = argc > 1 ? argv[1] : "";

	end_ms = now_ms() + (argc > 2 ? strtol(argv[2], NULL, 10) : 0);
	if (!strcmp(check, "answers"))
		check_answers();
	else if (!strcmp(check, "targets"))
		check_targets();
	else if (!strcmp(check, "race"))
		check_race();
	else
		return 2;
	return 0;
}
