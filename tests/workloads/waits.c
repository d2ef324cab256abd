// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * "waits": blocks on a mutex, a pipe and a sleep, and prints the milliseconds
 * spent in each. "faults": touches 3,000 fresh pages in one function and 1,000
 * in another. "reads": lives in system calls for a second.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PHASE_CLOCK CLOCK_MONOTONIC
#include "phase.h"

#define ROUNDS 5

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int channel[2];

static void *hold_then_write(void *started)
{
	pthread_mutex_lock(&mutex);
	pthread_barrier_wait(started);
	usleep(120000);
	pthread_mutex_unlock(&mutex);
	usleep(80000);
	return write(channel[1], "", 1) == 1 ? NULL : started;
}

static FRAME void wait_for_mutex(void)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	STAY();
}

static FRAME void wait_for_pipe(void)
{
	char byte;

	if (read(channel[0], &byte, 1) != 1)
		exit(1);
}

static FRAME void wait_for_time(void)
{
	usleep(160000);
	STAY();
}

/* A busy host can stall the guest while this thread is on its CPU. */
static long long off_cpu_ms(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return now_ms() - used.tv_sec * 1000LL - used.tv_nsec / 1000000;
}

static FRAME int waits(void)
{
	void (*const kinds[])(void) = { wait_for_mutex, wait_for_pipe,
					wait_for_time };
	long long spent[3] = { 0 };
	pthread_barrier_t started;
	pthread_t helper;

	if (pipe(channel) || pthread_barrier_init(&started, NULL, 2))
		return 1;
	for (int round = 0; round < ROUNDS; round++) {
		pthread_create(&helper, NULL, hold_then_write, &started);
		pthread_barrier_wait(&started);
		for (int kind = 0; kind < 3; kind++) {
			spent[kind] -= off_cpu_ms();
			kinds[kind]();
			spent[kind] += off_cpu_ms();
		}
		pthread_join(helper, NULL);
	}
	printf("%lld %lld %lld\n", spent[0], spent[1], spent[2]);
	return 0;
}

static FRAME void touch(size_t pages)
{
	size_t page = (size_t)getpagesize();
	volatile char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, pages * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		memory[i * page] = 1;
}

static FRAME void grow_much(void)
{
	touch(3000);
	STAY();
}

static FRAME void grow_little(void)
{
	touch(1000);
	STAY();
}

static FRAME void read_random(void)
{
	static char block[64 << 10];
	static int device;

	if (!device)
		device = open("/dev/urandom", O_RDONLY);
	if (read(device, block, sizeof(block)) < 0)
		exit(1);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "faults")) {
		grow_much();
		grow_little();
	} else if (argc > 1 && !strcmp(argv[1], "reads")) {
		phase("reads", read_random, 1000);
	} else if (waits()) {
		return 1;
	}
	return 0;
}
