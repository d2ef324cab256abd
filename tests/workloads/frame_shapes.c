// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * frame_shapes [ROUNDS]: a function for each way in which compilers build and
 * leave a frame. With BARE_START it needs no C library, and runs one round.
 */
#include <alloca.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define SHAPE __attribute__((noinline))

#if defined(__x86_64__) || defined(__i386__)
#define X86
#endif

typedef long shape_fn(long);

static volatile long sink;
static volatile double real_sink;

static SHAPE long leaf(long n)
{
	return sink += n;
}

static shape_fn *volatile some_function = leaf;

static SHAPE long touch(volatile char *bytes)
{
	return *bytes = (char)sink;
}

static SHAPE __attribute__((noreturn)) void finish(long status)
{
	_exit(leaf(status) == 1);
}

static SHAPE long shrink_wrapped(long n)
{
	if (n < 2)
		return n;
	return leaf(n) * leaf(n + 1) + n;
}

static SHAPE long several_epilogues(long n)
{
	long first = leaf(n);

	if (n == 1)
		return first;
	if (n == 2)
		return shrink_wrapped(first);
	if (n == 3)
		return some_function(first);
	return first + leaf(first);
}

static SHAPE long never_fails(long n)
{
	if (leaf(n) == -1)
		finish(n);
	return leaf(n) + n;
}

static SHAPE long jump_table(long n)
{
	long first = leaf(n);

	switch (n) {
	case 0:
		return leaf(first) + 3;
	case 1:
		return first * 7;
	case 2:
		return shrink_wrapped(first);
	case 3:
		return leaf(first) ^ leaf(n + first);
	case 4:
		return some_function(first) - first;
	case 5:
		return first >> 2;
	case 7:
		finish(first);
	default:
		return 0;
	}
}

/* Only its last case returns. */
static SHAPE long interpreter(long n)
{
	static const void *const steps[] = { &&add, &&call, &&add, &&stop };
	volatile int at = 0;

	goto *steps[at];
add:
	n += sink;
	goto *steps[++at];
call:
	n ^= leaf(n);
	goto *steps[++at];
stop:
	return n;
}

static SHAPE long literals(long n)
{
	real_sink = real_sink * 1.234567 + 7.654321;
	return leaf(n ^ 0x12345678) + 0x7654321;
}

static SHAPE long with_alloca(long n)
{
	long total = 0;

	for (long i = 0; i < n; i++)
		total += touch(alloca(n * 24));
	return total;
}

static SHAPE long with_variable_array(long n)
{
	char bytes[n * 3000 + 1];

	return touch(bytes) + n;
}

static SHAPE long big_frame(long n)
{
	char bytes[70001];

	return touch(bytes + n) + n;
}

static SHAPE long probed_frame(long n)
{
	char bytes[400000];

	return n ? n : touch(bytes) + 1;
}

static SHAPE long aligned_frame(long n)
{
	char bytes[64] __attribute__((aligned(128)));

	return touch(bytes) + n;
}

static SHAPE long sum(int count, ...)
{
	long total = 0;
	va_list args;

	va_start(args, count);
	while (count--)
		total += leaf(va_arg(args, long));
	va_end(args);
	return total;
}

static SHAPE long many_arguments(long n)
{
	return sum(10, n, n + 1, n + 2, n, n, n * 3, n, n, n, n - 1) + n;
}

#ifdef X86
/* GCC keeps the caller's stack pointer in this frame. */
static SHAPE long aligned_with_alloca(long n)
{
	char bytes[64] __attribute__((aligned(128)));

	return touch(bytes) + touch(alloca(n * 24 + 1)) + n;
}
#endif

#ifdef __i386__
struct pair {
	long first, second;
};

static SHAPE struct pair make_pair(long n)
{
	return (struct pair){ n, leaf(n) };
}

static SHAPE __attribute__((stdcall)) long pops_three(long a, long b, long c)
{
	return leaf(a) + b * c;
}

static struct pair (*volatile some_pair)(long) = make_pair;
static __typeof__(pops_three) *volatile some_stdcall = pops_three;

static SHAPE long known_callees_pop(long n)
{
	return make_pair(n).second + pops_three(n, sink, sink) + leaf(n);
}

static SHAPE long unknown_callee_pops_pointer(long n)
{
	long first = leaf(n);

	return first + leaf(some_pair(first).second) + n;
}

static SHAPE long unknown_callee_pops_all(long n)
{
	if (leaf(n) & 1)
		n += leaf(some_stdcall(n, sink, sink));
	return leaf(n) + n;
}
#endif

static SHAPE void *run_shapes(void *rounds)
{
	static shape_fn *const volatile shapes[] = {
		shrink_wrapped,
		several_epilogues,
		never_fails,
		jump_table,
		interpreter,
		literals,
		with_alloca,
		with_variable_array,
		big_frame,
		probed_frame,
		aligned_frame,
		many_arguments,
#ifdef X86
		aligned_with_alloca,
#endif
#ifdef __i386__
		known_callees_pop,
		unknown_callee_pops_pointer,
		unknown_callee_pops_all,
#endif
	};

	for (long round = 0; round < (long)rounds; round++) {
		for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
			for (long n = 0; n < (shapes[i] == jump_table ? 7 : 4);
			     n++)
				shapes[i](n);
		}
	}
	return NULL;
}

#ifdef BARE_START
void bare_start(void);

#ifdef __mips__
/* MIPS16e has no system calls. */
static SHAPE __attribute__((nomips16)) void exit_in_mips32(void)
{
	__asm__ volatile("li $4, 0; li $2, 4001; syscall");
}
#endif

SHAPE void _exit(int status)
{
#if defined(__x86_64__)
	__asm__ volatile("xor %edi, %edi; mov $60, %eax; syscall");
#elif defined(__i386__)
	__asm__ volatile("xor %ebx, %ebx; mov $1, %eax; int $0x80");
#elif defined(__aarch64__)
	__asm__ volatile("mov x0, #0; mov x8, #93; svc #0");
#elif defined(__riscv)
	__asm__ volatile("li a0, 0; li a7, 93; ecall");
#elif defined(__mips__)
	exit_in_mips32();
#else
	__asm__ volatile("mov r0, #0; mov r7, #1; svc #0");
#endif
	__builtin_trap();
}

#ifdef X86
__attribute__((force_align_arg_pointer))
#endif
void bare_start(void)
{
	run_shapes((void *)1);
	_exit(0);
}
#else
int main(int argc, char **argv)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a thread's argument */
	void *rounds = (void *)(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 1 << 20);
	if (pthread_create(&thread, &attributes, run_shapes, rounds))
		return 1;
	run_shapes(rounds);
	return pthread_join(thread, NULL);
}
#endif
