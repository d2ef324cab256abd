// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Spends 200 ms of CPU time under main, outer and middle, in the way that its
 * argument names. Each way leans on something that kernels do differently.
 */
#include <alloca.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone))
#define SIZE (256 * 1024)

static volatile unsigned long sink;
static int zeros;

static FRAME void leaf(void)
{
	for (int i = 0; i < 50000; i++)
		sink++;
}

static void handler(int number)
{
	leaf();
	sink++;
}

static FRAME void signals(void)
{
	raise(SIGUSR1);
	sink++;
}

static FRAME void vdso(void)
{
	struct timespec now;

	for (int i = 0; i < 2000; i++)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static FRAME void short_calls(void)
{
	for (int i = 0; i < 2000; i++)
		sink += syscall(SYS_getppid);
}

static FRAME void long_calls(void)
{
	static char buffer[SIZE];

	for (int i = 0; i < 8; i++)
		sink += read(zeros, buffer, sizeof(buffer));
}

static FRAME void faults(void)
{
	volatile char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < SIZE; i += 4096)
		pages[i] = 1;
	sink += munmap((void *)pages, SIZE);
}

static FRAME void atomics(void)
{
	for (int i = 0; i < 10000; i++)
		__sync_fetch_and_add(&sink, 1);
}

/* Both calls hold the mmap lock, and munmap() does so for writing. */
static FRAME void unmaps(void)
{
	sink += munmap(mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       SIZE);
}

/* The child stays two pages below its callers' frames, and ends the program. */
static FRAME void forked(void)
{
	volatile char pages[8192];

	pages[0] = !fork();
	while (pages[0] && clock() < CLOCKS_PER_SEC / 5)
		leaf();
	wait(NULL);
	_exit(0);
}

/* Its frame has no fixed size, so leaving it takes the frame pointer. */
static FRAME void middle(void (*work)(void))
{
	volatile char *room = alloca(16 + sink % 64);

	room[0] = 1;
	work();
	sink += room[0];
}

static FRAME void outer(void (*work)(void))
{
	clock_t end = clock() + CLOCKS_PER_SEC / 5;

	while (clock() < end)
		for (int i = 0; i < 8; i++)
			middle(work);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*work)(void);
	} ways[] = {
		{ "leaf", leaf },
		{ "signals", signals },
		{ "vdso", vdso },
		{ "short_calls", short_calls },
		{ "long_calls", long_calls },
		{ "faults", faults },
		{ "atomics", atomics },
		{ "unmaps", unmaps },
		{ "forked", forked },
	};

	signal(SIGUSR1, handler);
	zeros = open("/dev/zero", O_RDONLY);
	for (unsigned int i = 0; i < sizeof(ways) / sizeof(ways[0]); i++) {
		if (argc == 2 && !strcmp(argv[1], ways[i].name)) {
			outer(ways[i].work);
			return 0;
		}
	}
	return 2;
}
