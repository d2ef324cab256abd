// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Address spaces that are hard to read.
 *
 *   hard_mappings swap MS LIB TWIN  loads two call_chain libraries in turn at one
 *                                   address, while a thread keeps the lock busy
 *   hard_mappings keep MS LIB       the same with one library, which stays
 *   hard_mappings many MS LIB       runs it among 20,000 mappings
 *   hard_mappings cold MS           works under frames whose pages it leaves alone
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PHASE_CLOCK CLOCK_MONOTONIC
#include "phase.h"

#define TURN_MS 2
#define LEAST_TURNS 100
#define BUSY_BYTES (4 << 20)
#define MAPPINGS 20000

static long ms;

static void *keep_lock_busy(void *unused)
{
	void *area = mmap(NULL, BUSY_BYTES, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	name_thread("locker");
	while (!mprotect(area, BUSY_BYTES, PROT_READ) &&
	       !mprotect(area, BUSY_BYTES, PROT_READ | PROT_WRITE))
		spin();
	abort();
}

static FRAME void run_library(const char *path, const char *name, long run_ms)
{
	void *library = dlopen(path, RTLD_NOW);
	void *run = library ? dlsym(library, "run_chain") : NULL;

	if (!run)
		abort();
	((void (*)(const char *, long))run)(name, run_ms);
	dlclose(library);
}

/* They lie below the library, where a list in order of address meets them first. */
static void map_many(const char *library)
{
	size_t page = (size_t)getpagesize();
	char *area;

	dlopen(library, RTLD_NOW);
	area = mmap(NULL, MAPPINGS * page, PROT_READ,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < MAPPINGS; i += 2)
		if (mprotect(area + i * page, page,
			     i % 64 ? PROT_NONE : PROT_EXEC))
			abort();
}

static FRAME void *work_under_buffer(void *unused)
{
	char buffer[16384];

	memset(buffer, 1, sizeof(buffer));
	__asm__ volatile("" ::"r"(buffer) : "memory");
	phase("cold", spin, ms);
	__asm__ volatile("" ::"r"(buffer) : "memory");
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 3)
		return 2;
	ms = strtol(argv[2], NULL, 10);
	if (!strcmp(argv[1], "cold")) {
		pthread_create(&thread, NULL, work_under_buffer, NULL);
		return pthread_join(thread, NULL);
	}
	if (!strcmp(argv[1], "many"))
		map_many(argv[3]);
	else
		pthread_create(&thread, NULL, keep_lock_busy, NULL);
	if (argc == 4) {
		puts("ready");
		fflush(stdout);
		run_library(argv[3], "loaded", ms);
	}
	/* The other thread can starve dlopen(), so a time would not give enough turns. */
	for (long long end = now_ms() + ms, turns = 0;
	     argc == 5 && (now_ms() < end || turns < LEAST_TURNS); turns++) {
		run_library(argv[3], "loaded", TURN_MS);
		run_library(argv[4], "reloaded", TURN_MS);
	}
	return 0;
}
