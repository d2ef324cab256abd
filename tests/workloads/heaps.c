// SPDX-License-Identifier: GPL-2.0-or-later
/* Uses the heap in known ways: heaps SHAPE [COUNT]. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define KIB 1024
#define MIB (1024 * KIB)
/* The empty statement keeps the call from becoming a jump. */
#define SITE(name, ...)                                    \
	__attribute__((noinline, noclone)) void name(void) \
	{                                                  \
		__VA_ARGS__;                               \
		__asm__ volatile("");                      \
	}
#define CHECK(condition) \
	((condition) ? (void)0 : (fputs(#condition "\n", stderr), _exit(9)))

static __thread void *volatile block;
static long count;

/* As a function, it would be the one that is charged. */
#define anonymous(size)                                                       \
	mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, \
	     -1, 0)

SITE(borrow, block = malloc(16 * KIB); memset(block, 1, 16 * KIB); free(block))
SITE(lose, block = malloc(2 * KIB); memset(block, 1, 2 * KIB))
SITE(fill_cache, block = malloc(8 * KIB))
SITE(start_up, block = malloc(4 * MIB))

/* The cache has filled after a tenth of the requests. */
SITE(
	serve, for (long i = 0; i != count; i++) {
		borrow();
		lose();
		if (i < count / 10)
			fill_cache();
		usleep(1000);
	})

SITE(leak, for (long i = 0; i != count; i++) borrow(), lose())

/* Each leaves 1 MiB. */
SITE(by_malloc, block = malloc(MIB))
SITE(by_calloc, block = calloc(KIB, KIB))
SITE(by_realloc, block = malloc(2 * MIB); block = realloc(block, MIB))
SITE(by_failed_realloc, volatile size_t huge = -4096; block = malloc(MIB);
     CHECK(!realloc(block, huge)))
SITE(by_memalign, block = memalign(64, MIB))
SITE(by_aligned_alloc, block = aligned_alloc(64, MIB))
SITE(by_posix_memalign, void *got; CHECK(!posix_memalign(&got, 64, MIB));
     block = got)
SITE(by_valloc, block = valloc(MIB))
SITE(by_mmap, block = anonymous(MIB))
SITE(by_trimmed_mmap, char *got = anonymous(4 * MIB); munmap(got, MIB);
     munmap(got + 2 * MIB, 2 * MIB))
SITE(by_mremap,
     block = mremap(anonymous(4 * KIB), 4 * KIB, MIB, MREMAP_MAYMOVE))
/* And these nothing. */
SITE(freed, block = malloc(MIB); free(block); munmap(anonymous(MIB), MIB))
SITE(reserved,
     block = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))

SITE(forms, by_malloc(); by_calloc(); by_realloc(); by_failed_realloc();
     by_memalign(); by_aligned_alloc(); by_posix_memalign(); by_valloc();
     by_mmap(); by_trimmed_mmap(); by_mremap(); freed(); reserved())

/* They take equal bytes in turn, which a fixed distance would always split alike. */
SITE(small, for (int i = 0; i < 1024; i++) free(block = malloc(16)))
SITE(medium, for (int i = 0; i < 16; i++) free(block = malloc(KIB)))
SITE(large, free(block = malloc(16 * KIB)))
SITE(sizes, for (long i = 0; i < count; i++) small(), medium(), large())

static void *volatile mailbox[64];

/* Frees blocks that other threads took, and expects errno to be left alone. */
SITE(
	swap_blocks, for (long i = 0; i < count; i++) {
		errno = EDOM;
		free(__atomic_exchange_n(&mailbox[i % 64], malloc(KIB),
					 __ATOMIC_SEQ_CST));
		CHECK(errno == EDOM);
	})

static void *run_thread(void *unused)
{
	swap_blocks();
	by_malloc();
	return NULL;
}

/* Unlike malloc(), these are safe here, and they interrupt the library. */
static void on_signal(int number)
{
	int saved = errno;

	munmap(anonymous(64 * KIB), 64 * KIB);
	errno = saved;
}

static void threads(void)
{
	struct itimerval often = { { 0, 300 }, { 0, 300 } };
	pthread_attr_t attributes;
	pthread_t ids[8];

	signal(SIGALRM, on_signal);
	setitimer(ITIMER_REAL, &often, NULL);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 32 * KIB);
	for (int i = 0; i < 8; i++)
		CHECK(!pthread_create(&ids[i], i % 2 ? &attributes : NULL,
				      run_thread, NULL));
	for (int i = 0; i < 8; i++)
		pthread_join(ids[i], NULL);
	signal(SIGALRM, SIG_IGN);
	for (int i = 0; i < 64; i++)
		free(mailbox[i]);
}

/* Above this stack lies a page that must not be read. */
static void on_own_stack(int number)
{
	by_mmap();
}

static void own_stack(void)
{
	struct sigaction action = { .sa_handler = on_own_stack,
				    .sa_flags = SA_ONSTACK };
	char *memory = mmap(NULL, 128 * KIB, PROT_NONE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(memory, 64 * KIB, PROT_READ | PROT_WRITE);
	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = 64 * KIB }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

static void await_child(void)
{
	int status;

	CHECK(wait(&status) > 0 && !status);
}

/* The child frees its copy of the parent's block, and the second runs a program. */
static void family(char *program)
{
	by_malloc();
	if (!fork()) {
		free(block);
		by_calloc();
		_exit(0);
	}
	await_child();
	if (!fork()) {
		start_up();
		execl(program, program, "one", NULL);
	}
	await_child();
}

static void pause_at(const char *words)
{
	char byte;

	puts(words);
	fflush(stdout);
	CHECK(read(0, &byte, 1) >= 0);
}

/* Goes on as a daemon does: in a child, with no descriptor, root or privilege. */
static void daemon_life(void)
{
	start_up();
	if (fork()) {
		await_child();
		return;
	}
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	CHECK(!chroot(".") && !setgid(65534) && !setuid(65534));
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
	printf("%d\n", getpid());
	fflush(stdout);
	serve();
}

/* Strict mode kills it for any call but read, write and exit. */
static void sandbox(void)
{
	free(block = malloc(64 * KIB));
	CHECK(!prctl(PR_SET_SECCOMP, 1, 0, 0, 0));
	for (long i = 0; i < count; i++)
		borrow();
	lose();
	syscall(SYS_exit, 0);
}

/* The second plugin takes the first one's addresses. */
static void plugins(void)
{
	for (int i = 0; i < 2; i++) {
		void *handle =
			dlopen(i ? "./second.so" : "./first.so", RTLD_NOW);

		CHECK(handle);
		((void (*)(void))dlsym(handle, "run_plugin"))();
		if (!i)
			dlclose(handle);
	}
}

void __libc_free(void *block) __attribute__((weak));

/* Preloading reaches neither of these. musl has no __libc_free(). */
SITE(other_frees, void *first = malloc(MIB); void *second = malloc(MIB);
     void *libc = dlopen("libc.so.6", RTLD_NOW);
     ((void (*)(void *))dlsym(libc, "free"))(block = first);
     (__libc_free ?: free)(block = second))

/* The allocator gives the same address again. */
SITE(
	hidden_free, for (long i = 0; i < count; i++) {
		block = malloc(4 * KIB);
		((void (*)(void *))dlsym(RTLD_DEFAULT, "__libc_free"))(block);
	} free(block = malloc(4 * KIB)))

SITE(
	burst, for (long i = 0; i < count; i++) {
		borrow();
		if (i % 100 == 0)
			lose();
	})

/* Aligned blocks among others keep their bytes, and calloc() clears used ones. */
SITE(
	aligned, static unsigned char *held[64]; static size_t sizes[64];
	for (long i = 0; i < count; i++) {
		size_t at = (size_t)rand() % 64, alignment = sizeof(long)
							     << rand() % 12;

		for (size_t byte = 0; byte < sizes[at]; byte += 7)
			CHECK(held[at][byte] == at);
		free(held[at]);
		sizes[at] = (size_t)rand() % (i % 16 ? 3000 : 600000) + 1;
		if (i % 3)
			CHECK(!posix_memalign((void **)&held[at], alignment,
					      sizes[at]) &&
			      (size_t)held[at] % alignment == 0);
		else
			CHECK((held[at] = calloc(1, sizes[at])) &&
			      !((volatile unsigned char *)
					held[at])[sizes[at] / 2]);
		memset(held[at], (int)at, sizes[at]);
	} for (int at = 0; at < 64; at++) free(held[at]))

/* Its stack is too long to be packed in place, and has zeros, text and addresses. */
__attribute__((noinline, noclone)) void *run_deep(void *depth)
{
	volatile char frame[512] = "no address looks like this text";

	if (depth)
		run_deep((char *)depth - 1);
	else
		for (long i = 0; i < count; i++)
			borrow();
	frame[0]++;
	return NULL;
}

static void deep(void)
{
	pthread_t ids[4];

	for (int i = 0; i < 4; i++)
		CHECK(!pthread_create(&ids[i], NULL, run_deep,
				      (void *)(long)(20 + i)));
	for (int i = 0; i < 4; i++)
		pthread_join(ids[i], NULL);
}

SITE(pairs, for (long i = 0; i < count; i++) free(block = malloc(32)))

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		{ "serve", serve },	    { "forms", forms },
		{ "sizes", sizes },	    { "threads", threads },
		{ "own-stack", own_stack }, { "one", by_valloc },
		{ "daemon", daemon_life },  { "sandbox", sandbox },
		{ "plugins", plugins },	    { "hidden-free", hidden_free },
		{ "burst", burst },	    { "pairs", pairs },
		{ "start-up", start_up },   { "leak", leak },
		{ "aligned", aligned },	    { "other-frees", other_frees },
		{ "deep", deep },
	};

	count = argc > 2 ? atol(argv[2]) : -1;
	/* The words that follow are steps too, and "pause" waits for a byte. */
	for (int at = 1; at < argc; at++) {
		if (!strcmp(argv[at], "family"))
			family(argv[0]);
		if (!strcmp(argv[at], "pause"))
			pause_at("paused");
		if (!strcmp(argv[at], "rest"))
			sleep(7);
		if (!strcmp(argv[at], "lock"))
			CHECK(!mlockall(MCL_CURRENT | MCL_FUTURE));
		for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++)
			if (!strcmp(argv[at], shapes[i].name))
				shapes[i].run();
	}
	return 0;
}
