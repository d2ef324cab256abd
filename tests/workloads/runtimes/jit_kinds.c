// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * jit_kinds KIND MS: a tiny JIT for x86-64, which names its code in a perf map.
 *
 *   framed     outer calls middle calls inner, each with a frame pointer, and
 *              with a dead callee's return address left in inner's frame
 *   frameless  the same, but middle leaves the frame pointer alone
 *   reuse      "first" and "second" take turns at one address, every 400 ms,
 *              and are called by call_first() and call_second()
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SLOT_BYTES 128
#define TURN_MS 400
#define ENTER "\x55\x48\x89\xe5" /* push %rbp; mov %rsp,%rbp */
#define LEAVE "\xc9\xc3"
#define SPIN "\xb9\x00\x00\x01\x00\xff\xc9\x75\xfc" /* counts %ecx down */
#define CALL_NEXT_SLOT "\xe8\x77\x00\x00\x00" /* from 4 bytes into a slot */
/* sub $32,%rsp; mov 8(%rbp),%rax; mov %rax,8(%rsp); mov %rcx,(%rsp) */
#define LITTER \
	"\x48\x83\xec\x20\x48\x8b\x45\x08\x48\x89\x44\x24\x08\x48\x89\x0c\x24"
#define EMIT(slot, name, bytes) emit(slot, name, bytes, sizeof(bytes) - 1)

static char *code;
static FILE *map;

static void emit(size_t slot, const char *name, const char *bytes, size_t size)
{
	memcpy(code + slot * SLOT_BYTES, bytes, size);
	fprintf(map, "%lx %zx %s\n", (unsigned long)code + slot * SLOT_BYTES,
		size, name);
	fflush(map);
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void run_for(long ms)
{
	for (long end = now_ms() + ms; now_ms() < end;)
		((void (*)(void))code)();
}

static __attribute__((noinline)) void call_first(void)
{
	EMIT(0, "first", ENTER SPIN LEAVE);
	run_for(TURN_MS);
}

static __attribute__((noinline)) void call_second(void)
{
	EMIT(0, "second", ENTER SPIN LEAVE);
	run_for(TURN_MS);
}

int main(int argc, char **argv)
{
	char path[32];
	long ms = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!ms || !map || code == MAP_FAILED)
		return 1;
	puts("warm");
	fflush(stdout);
	if (!strcmp(argv[1], "reuse")) {
		for (; ms > 0; ms -= 2L * TURN_MS) {
			call_first();
			call_second();
		}
		return 0;
	}
	EMIT(0, "outer", ENTER CALL_NEXT_SLOT LEAVE);
	if (!strcmp(argv[1], "framed"))
		EMIT(1, "middle", ENTER CALL_NEXT_SLOT LEAVE);
	else /* sub $24,%rsp, and add it back */
		EMIT(1, "middle",
		     "\x48\x83\xec\x18" CALL_NEXT_SLOT "\x48\x83\xc4\x18\xc3");
	EMIT(2, "inner", ENTER LITTER SPIN LEAVE);
	run_for(ms);
	return 0;
}
