// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * hangs KIND [NUMBER]: gets its threads stuck in one known way, and then prints its
 * pid. Each thread has the name of the function that it is in. NUMBER adds threads
 * that sleep. With $STACK, a thread's stack is the first half of a mapping of that file.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* What follows a call keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
#define FUNCTION __attribute__((noinline, noclone, used)) static
#define BEGIN() prctl(PR_SET_NAME, __func__)
/* musl's compiler has no kernel headers. */
#define FUTEX_WAIT_PRIVATE 128
#define FILE_STACK_BYTES (256 << 10)

static struct shared {
	pthread_mutex_t locks[2];
	pthread_barrier_t all_hold;
} * shared;
static long number;

static void *stack_in_file(const char *path)
{
	void *stack = mmap(NULL, 2 * FILE_STACK_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE, open(path, O_RDONLY), 0);

	madvise(stack, 2 * FILE_STACK_BYTES, MADV_RANDOM);
	return stack;
}

static void start(void *(*run)(void *), void *context)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, number > 100 ? 65536 : 1 << 20);
	if (getenv("STACK"))
		pthread_attr_setstack(&attributes,
				      stack_in_file(getenv("STACK")),
				      FILE_STACK_BYTES);
	if (pthread_create(&thread, &attributes, run, context))
		exit(1);
}

static inline __attribute__((always_inline)) void take_both(int first)
{
	pthread_mutex_lock(&shared->locks[first]);
	pthread_barrier_wait(&shared->all_hold);
	pthread_mutex_lock(&shared->locks[!first]);
	abort();
}

FUNCTION void *forwards(void *unused)
{
	BEGIN();
	take_both(0);
	return NULL;
}

FUNCTION void *backwards(void *unused)
{
	BEGIN();
	take_both(1);
	return NULL;
}

/* It waits for a member of the cycle, and is none itself. */
FUNCTION void *bystander(void *unused)
{
	BEGIN();
	pthread_barrier_wait(&shared->all_hold);
	pthread_mutex_lock(&shared->locks[0]);
	abort();
}

FUNCTION void *hoarder(void *unused)
{
	BEGIN();
	pthread_mutex_lock(&shared->locks[0]);
	pthread_barrier_wait(&shared->all_hold);
	for (;;)
		pause();
}

/* Its wait will end, so it is no deadlock. */
FUNCTION void *patient(void *unused)
{
	struct timespec later = { time(NULL) + 3600 };

	BEGIN();
	pthread_mutex_lock(&shared->locks[1]);
	pthread_barrier_wait(&shared->all_hold);
	pthread_mutex_timedlock(&shared->locks[0], &later);
	abort();
}

FUNCTION void *twice(void *unused)
{
	BEGIN();
	pthread_mutex_lock(&shared->locks[0]);
	pthread_mutex_lock(&shared->locks[0]);
	abort();
}

/* Its futex has the very bytes of a glibc mutex that it holds itself. */
FUNCTION void *mimic(void *unused)
{
	int words[6] = { 2, 0, (int)syscall(SYS_gettid), sizeof(long) == 8,
			 sizeof(long) == 4 };

	BEGIN();
	for (;;)
		syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 2, NULL, NULL, 0);
}

/* They take both locks in one order, so the waits change but never form a cycle. */
FUNCTION void *churn(void *first)
{
	BEGIN();
	for (;;) {
		pthread_mutex_lock(&shared->locks[!first]);
		usleep(50);
		pthread_mutex_unlock(&shared->locks[!first]);
		first = first ? NULL : shared;
	}
}

FUNCTION void *spinner(void *unused)
{
	BEGIN();
	for (;;)
		KEEP_FRAME();
}

FUNCTION void *sleeper(void *unused)
{
	BEGIN();
	for (;;)
		pause();
}

/* The parent of a vfork is in state D until its child exits. */
FUNCTION void *vforker(void *unused)
{
	BEGIN();
	if (!vfork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	abort();
}

FUNCTION void descend(int depth)
{
	volatile char room[1000];

	room[0] = 0;
	if (depth)
		descend(depth - 1);
	else
		pause();
	room[1] = room[0];
}

FUNCTION void *deep(void *unused)
{
	BEGIN();
	descend(200);
	abort();
}

FUNCTION void handler(int signal)
{
	pause();
	KEEP_FRAME();
}

FUNCTION void *signalled(void *unused)
{
	struct sigaction action = { .sa_handler = handler,
				    .sa_flags = SA_ONSTACK };
	stack_t stack = { .ss_sp = malloc(65536), .ss_size = 65536 };

	BEGIN();
	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	abort();
}

FUNCTION void short_nap(void)
{
	usleep(30000);
	KEEP_FRAME();
}

FUNCTION void long_nap(void)
{
	usleep(90000);
	KEEP_FRAME();
}

FUNCTION void *napper(void *unused)
{
	BEGIN();
	for (;;) {
		short_nap();
		long_nap();
	}
}

FUNCTION void work(void)
{
	struct timespec begun, now;

	clock_gettime(CLOCK_MONOTONIC, &begun);
	do {
		for (int i = 0; i < 20000; i++)
			KEEP_FRAME();
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - begun.tv_sec) * 1000 +
			 (now.tv_nsec - begun.tv_nsec) / 1000000 <
		 10);
}

/* A quarter of its time is work. */
FUNCTION void *mixed(void *unused)
{
	BEGIN();
	for (;;) {
		work();
		short_nap();
	}
}

FUNCTION void *brief(void *unused)
{
	pthread_detach(pthread_self());
	usleep(200);
	return NULL;
}

/* Threads and mappings come and go. */
FUNCTION void *restless(void *unused)
{
	BEGIN();
	for (;; usleep(500)) {
		start(brief, NULL);
		munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       4096);
	}
}

static void make_locks(const char *kind, unsigned int nr_threads)
{
	int is_shared = !strcmp(kind, "shared");
	pthread_barrierattr_t barrier;
	pthread_mutexattr_t mutex;

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_init(&mutex);
	pthread_mutexattr_setpshared(&mutex, is_shared);
	if (!strcmp(kind, "recursive"))
		pthread_mutexattr_settype(&mutex, PTHREAD_MUTEX_RECURSIVE);
	if (!strcmp(kind, "errorcheck"))
		pthread_mutexattr_settype(&mutex, PTHREAD_MUTEX_ERRORCHECK);
	if (!strcmp(kind, "robust"))
		pthread_mutexattr_setrobust(&mutex, PTHREAD_MUTEX_ROBUST);
	if (!strcmp(kind, "inherit"))
		pthread_mutexattr_setprotocol(&mutex, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&shared->locks[0], &mutex);
	pthread_mutex_init(&shared->locks[1], &mutex);
	pthread_barrierattr_init(&barrier);
	pthread_barrierattr_setpshared(&barrier, is_shared);
	pthread_barrier_init(&shared->all_hold, &barrier, nr_threads);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *kind;
		void *(*threads[6])(void *);
	} kinds[] = {
		{ "default", { forwards, backwards, bystander } },
		{ "recursive", { forwards, backwards } },
		{ "errorcheck", { forwards, backwards } },
		{ "robust", { forwards, backwards } },
		{ "shared", { forwards, backwards } },
		{ "twice", { twice } },
		{ "chain", { hoarder, bystander } },
		{ "inherit", { hoarder, bystander } },
		{ "timed", { forwards, patient } },
		{ "mimic", { mimic } },
		{ "churn", { churn, churn, churn, restless } },
		{ "states", { spinner, sleeper, vforker, deep, signalled } },
		{ "times", { sleeper, napper, mixed } },
		{ "busy", { spinner } },
		{ "orphans", { sleeper } },
		{ "sleepers" },
		{ "execs" },
	};
	const char *kind = argc > 1 ? argv[1] : "";

	number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		unsigned int count = 0;

		if (strcmp(kind, kinds[i].kind) != 0)
			continue;
		while (kinds[i].threads[count])
			count++;
		make_locks(kind, count ?: 1);
		if (!strcmp(kind, "shared") && !fork()) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			kinds[i].threads[1](NULL);
		}
		for (count -= !strcmp(kind, "shared"); count--;)
			start(kinds[i].threads[count], NULL);
		for (long more = 0; more < number; more++)
			start(sleeper, NULL);
		printf("%d\n", (int)getpid());
		fflush(stdout);
		if (!strcmp(kind, "execs") && !usleep(2000))
			execv(argv[0], argv);
		if (!strcmp(kind, "orphans"))
			syscall(SYS_exit, 0);
		for (;;)
			pause();
	}
	return 2;
}
