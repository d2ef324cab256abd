// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * storm KIND MS: keeps one part of the kernel busy, under KIND as its name. The
 * kind "all" takes turns at the first five.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "phase.h"

#define NR_MIXED 5
#define FLOOD_FILES 800
#define HUGE_BYTES (2 << 20)
#define PAGES_BYTES (64 << 10)
/* A PC's video memory, which no driver of the guest's uses. */
#define DEVICE_MEMORY 0xa0000

static FRAME void forks(void)
{
	if (!fork())
		_exit(0);
	wait(NULL);
}

static FRAME void execs(void)
{
	if (!fork())
		_exit(execl("/proc/self/exe", "storm", NULL));
	wait(NULL);
}

/* Code comes and goes at one address, which is what fools a cache of mappings. */
static FRAME void mmaps(void)
{
	static int self;
	void *where;

	if (!self)
		self = open("/proc/self/exe", O_RDONLY);
	where = mmap(NULL, PAGES_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE,
		     self, 0);
	mprotect(where, PAGES_BYTES / 2, PROT_READ);
	munmap(where, PAGES_BYTES);
	STAY();
}

static void *map_a_few(void *unused)
{
	for (int i = 0; i < 4; i++)
		mmaps();
	return unused;
}

static FRAME void threads(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, map_a_few, NULL))
		return;
	map_a_few(NULL);
	pthread_join(thread, NULL);
}

static void handle(int number)
{
	spin();
	STAY();
}

static FRAME void signals(void)
{
	signal(SIGUSR1, handle);
	raise(SIGUSR1);
	STAY();
}

/* Takes memory until the kernel kills it. */
static FRAME void hog(void)
{
	int score = open("/proc/self/oom_score_adj", O_WRONLY);

	if (dprintf(score, "1000") < 0)
		abort();
	while (mmap(NULL, 16 << 20, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
		    0) != MAP_FAILED)
		spin();
	raise(SIGKILL);
}

extern char __executable_start[];

static size_t spin_offset(void)
{
	return (size_t)((char *)spin - __executable_start);
}

/* Maps @file, a copy of this program, and gives the place of spin() there. */
static void (*spin_in(int file))(void)
{
	char *base = mmap(NULL, 1 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			  file, 0);

	return (void *)(base + spin_offset());
}

/* Runs code from new files, and leaves a sign once there have been plenty. */
static FRAME void flood(void)
{
	static char *copies[FLOOD_FILES];
	static size_t count;
	char **copy = &copies[count++ % FLOOD_FILES];
	int file = (int)syscall(SYS_memfd_create, "flood", 0);

	if (write(file, __executable_start, spin_offset() + 64) < 0)
		abort();
	if (*copy)
		munmap(*copy - spin_offset(), 1 << 20);
	*copy = (char *)spin_in(file);
	close(file);
	((void (*)(void)) * copy)();
	if (count == FLOOD_FILES)
		close(creat("/tmp/flooded", 0600));
}

/* The lock lasts as long as anybody holds the file that is mapped here. */
static FRAME void locked(void)
{
	static void (*copy)(void);

	if (!copy) {
		int self = open("/proc/self/exe", O_RDONLY);

		flock(self, LOCK_EX);
		copy = spin_in(self);
	}
	copy();
	STAY();
}

static FRAME void zero(void)
{
	size_t thumb = (size_t)spin & 1;
	static char *copy;

	if (!copy) {
		copy = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE, open("/dev/zero", O_RDONLY), 0);
		memcpy(copy, (char *)spin - thumb, 64);
		__builtin___clear_cache(copy, copy + 64);
	}
	((void (*)(void))(copy + thumb))();
	STAY();
}

#ifdef __x86_64__
/* Spins with its stack pointer at @sp, and claims a return address there. */
void spin_at(void *sp);
__asm__(".text\n.type spin_at, @function\n"
	"spin_at: .cfi_startproc\n"
	"xchg %rdi, %rsp; mov $200000, %ecx; 1: dec %ecx; jnz 1b\n"
	"xchg %rdi, %rsp; ret; .cfi_endproc; .size spin_at, . - spin_at");

static FRAME void device(void)
{
	static char *memory;

	if (!memory) {
		memory = mmap(NULL, PAGES_BYTES, PROT_READ | PROT_WRITE,
			      MAP_SHARED, open("/dev/mem", O_RDWR | O_SYNC),
			      DEVICE_MEMORY);
		if (memory == MAP_FAILED)
			abort();
	}
	spin_at(memory + 4096);
	STAY();
}

static void map_many(void)
{
	for (int i = 0; i < 200; i++)
		mmaps();
}

/* Keeps the mmap lock busy from a stack in a huge page, and frees that. */
static FRAME void huge(void)
{
	ucontext_t fiber, back;

	getcontext(&fiber);
	fiber.uc_link = &back;
	fiber.uc_stack.ss_size = HUGE_BYTES;
	fiber.uc_stack.ss_sp = mmap(NULL, HUGE_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB,
				    -1, 0);
	if (fiber.uc_stack.ss_sp == MAP_FAILED)
		abort();
	makecontext(&fiber, map_many, 0);
	swapcontext(&back, &fiber);
	munmap(fiber.uc_stack.ss_sp, HUGE_BYTES);
}
#endif

/* Keeps a secret on the stack, while a busy lock has the stack copied. */
static FRAME void secret(void)
{
	volatile char text[4096];

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = "sEcReT#1"[i % 8];
	mmaps();
	spin();
	STAY();
}

static void all(void);

static const struct {
	const char *name;
	void (*work)(void);
} kinds[] = {
	{ "forks", forks },	{ "execs", execs },	{ "mmaps", mmaps },
	{ "threads", threads }, { "signals", signals }, { "all", all },
	{ "hog", hog },		{ "locked", locked },	{ "zero", zero },
	{ "secret", secret },	{ "flood", flood },
#ifdef __x86_64__
	{ "device", device },	{ "huge", huge },
#endif
};

static FRAME void all(void)
{
	for (int i = 0; i < NR_MIXED; i++)
		kinds[i].work();
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(*kinds);
	     i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			phase(argv[1], kinds[i].work,
			      strtol(argv[2], NULL, 10));
			return 0;
		}
	}
	return 2;
}
