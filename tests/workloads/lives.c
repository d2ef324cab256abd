// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Code that is hard to find again after it has been sampled.
 *
 *   lives memfd MS PROGRAM      runs call_chain from memory
 *   lives reload MS LIB TWIN    loads two call_chain libraries at one address
 *   lives orphan MS             goes on in a thread after the main one exits
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "phase.h"

#define RELOADS 10

static long ms;

static int run_from_memory(char **argv)
{
	char *words[] = { argv[3], argv[1], argv[2], NULL };
	int memory = (int)syscall(SYS_memfd_create, "chain", 1);
	int file = open(argv[3], O_RDONLY);

	while (sendfile(memory, file, NULL, 1 << 20) > 0)
		;
	fexecve(memory, words, environ);
	return 1;
}

/* Returns the page where the library's code was. */
static FRAME size_t run_library(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW);
	void *run = library ? dlsym(library, "run_chain") : NULL;

	if (!run)
		abort();
	((void (*)(const char *, long))run)(name, ms / RELOADS);
	dlclose(library);
	return (size_t)run >> 12;
}

static FRAME void *orphan(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	phase("orphan", spin, ms);
	exit(0);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 3)
		return 2;
	ms = strtol(argv[2], NULL, 10);
	if (argc == 4)
		return run_from_memory(argv);
	if (argc == 3) {
		pthread_create(&thread, NULL, orphan, (void *)pthread_self());
		syscall(SYS_exit, 0);
	}
	for (int i = 0; i < RELOADS; i++)
		if (run_library(argv[3], "loaded") !=
		    run_library(argv[4], "reloaded"))
			return 1;
	return 0;
}
