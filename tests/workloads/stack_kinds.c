// SPDX-License-Identifier: GPL-2.0-or-later
/* stack_kinds MS KIND...: code and stacks that are hard to unwind, in turn. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* Some kinds do their work in other tasks. */
#define PHASE_CLOCK CLOCK_MONOTONIC
#include "phase.h"

#define STACK_BYTES (256 << 10)
#define PAGE_BYTES (64 << 10)
#define PAGE_OUT 21 /* MADV_PAGEOUT, which old headers lack */

static volatile int sink, always = 1;
static jmp_buf escape;

static FRAME __attribute__((noreturn)) void never_returns(void)
{
	spin();
	longjmp(escape, 1);
}

static FRAME void ends_in_call(void)
{
	never_returns();
}

static FRAME void last_call(void)
{
	if (!setjmp(escape))
		ends_in_call();
}

static FRAME __attribute__((cold)) void seldom(void)
{
	spin();
	STAY();
}

static FRAME void cold_part(void)
{
	volatile int room[8] = { 0 };

	spin();
	if (always) {
		for (int i = 0; i < 20000; i++)
			room[i & 7]++;
		seldom();
		seldom();
	}
	sink = room[0];
}

static FRAME void grows(volatile char *aligned)
{
	volatile char *room = alloca(100 + (size_t)always);

	room[0] = aligned[0];
	spin();
	sink = (unsigned char)room[0];
}

static FRAME void realigned(void)
{
	volatile char aligned[64] __attribute__((aligned(128))) = { 0 };
	volatile char *room = alloca(100 + (size_t)always);

	room[0] = 0;
	grows(aligned);
	sink = (unsigned char)room[0];
}

static FRAME void vforks(void)
{
	/* NOLINTBEGIN(clang-analyzer-*): the child's use of the stack is the test */
	if (!vfork()) {
		for (int i = 0; i < 20; i++)
			spin();
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-*) */
	wait(NULL);
	STAY();
}

static FRAME void vdso(void)
{
	struct timespec now;

	for (int i = 0; i < 1000; i++)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static volatile sig_atomic_t handled;

static FRAME void second_handler(int signal)
{
	for (int i = 0; i < 20; i++)
		spin();
}

static FRAME void first_handler(int signal, siginfo_t *info, void *context)
{
	for (int i = 0; i < 20; i++)
		spin();
	raise(SIGUSR1);
	handled = 1;
}

static FRAME void interrupted(void)
{
	while (!handled)
		STAY();
}

static FRAME void arm_timer(int flags)
{
	static char alternate[STACK_BYTES];
	stack_t stack = { .ss_sp = alternate, .ss_size = sizeof(alternate) };
	struct sigaction first = { .sa_sigaction = first_handler,
				   .sa_flags = SA_SIGINFO | flags };

	handled = 0;
	sigaltstack(&stack, NULL);
	signal(SIGUSR1, second_handler);
	sigaction(SIGALRM, &first, NULL);
	ualarm(500, 0);
	STAY();
}

static FRAME void signals(void)
{
	arm_timer(0);
	interrupted();
	STAY();
}

static FRAME void alt_stack(void)
{
	arm_timer(SA_ONSTACK);
	interrupted();
	STAY();
}

#ifdef __GLIBC__
static FRAME void fiber(void)
{
	for (int i = 0; i < 100; i++)
		spin();
}

static FRAME void fibers(void)
{
	static char stack[STACK_BYTES];
	static ucontext_t home, away;

	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	away.uc_link = &home;
	makecontext(&away, fiber, 0);
	swapcontext(&home, &away);
	STAY();
}
#endif

static FRAME void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	for (int i = 0; depth == 1 && i < 20; i++)
		spin();
	STAY();
}

static FRAME void deep(void)
{
	descend(1000);
	STAY();
}

static FRAME void untouched(void)
{
	volatile char room[1 << 20];

	room[0] = 1;
	spin();
	sink = (unsigned char)room[0];
}

static FRAME void huge_frames(void)
{
	volatile char room[1 << 20];

	room[sizeof(room) - 1] = 1;
	untouched();
	sink = (unsigned char)room[sizeof(room) - 1];
}

static int page_advice;

/* Its own return address lies above @room, on a page that it sends away. */
static FRAME void below_absent_page(void)
{
	volatile char room[2 * PAGE_BYTES];
	size_t above = ((size_t)room + sizeof(room)) & -(size_t)PAGE_BYTES;

	room[0] = 0;
	spin();
	madvise((void *)above, 2 * (size_t)PAGE_BYTES, page_advice);
	for (int i = 0; i < 100; i++)
		spin();
	sink = (unsigned char)room[0];
}

static FRAME void *on_own_stack(void *unused)
{
	volatile char room[2 * PAGE_BYTES];

	room[0] = 0;
	below_absent_page();
	sink = (unsigned char)room[0];
	return NULL;
}

static void run_on_own_stack(int sharing, int advice)
{
	size_t size = 8 * (size_t)PAGE_BYTES;
	void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   sharing | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attr;
	pthread_t thread;

	page_advice = advice;
	pthread_attr_init(&attr);
	pthread_attr_setstack(&attr, stack, size);
	if (pthread_create(&thread, &attr, on_own_stack, NULL))
		abort();
	pthread_join(thread, NULL);
	munmap(stack, size);
}

static FRAME void absent_page(void)
{
	run_on_own_stack(MAP_SHARED, MADV_DONTNEED);
	STAY();
}

static FRAME void swapped_page(void)
{
	run_on_own_stack(MAP_PRIVATE, PAGE_OUT);
	STAY();
}

static FRAME void mmap_lock(void)
{
	munmap(mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
	       STACK_BYTES);
	STAY();
}

#if defined(__x86_64__) || defined(__aarch64__)
/* Each makes a frame record, counts down, and calls its argument. */
#ifdef __x86_64__
#define GENERATED                                                         \
	"push %rbp; mov %rsp, %rbp; push $0; push $0; mov $20000, %ecx\n" \
	"1: dec %ecx; jnz 1b; call *%rdi; leave; ret\n"
#else
#define GENERATED                                                \
	"stp x29, x30, [sp, -32]!; mov x29, sp; mov w1, 20000\n" \
	"1: subs w1, w1, 1; b.ne 1b; blr x0; ldp x29, x30, [sp], 32; ret\n"
#endif
__asm__(".pushsection .rodata; .balign 4; template:\n" GENERATED
	".space 64; .popsection");
extern const char template[] __attribute__((visibility("hidden")));

static FRAME void called_back(void)
{
	spin();
	STAY();
}

static FRAME void generated(void)
{
	static void *code;

#ifdef __aarch64__
	/* This makes a frame record, by which the stack pointer is found again. */
	sink = (size_t)__builtin_frame_address(0);
#endif
	if (!code) {
		code = mmap(NULL, PAGE_BYTES,
			    PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(code, template, 64);
		__builtin___clear_cache(code, (char *)code + 64);
	}
	((void (*)(void (*)(void)))code)(called_back);
	STAY();
}
#endif

#ifdef __x86_64__
#define ASSEMBLY(name, body)                                           \
	void name(void);                                               \
	__asm__(".text; .type " #name ", @function; " #name            \
		": .cfi_startproc\n" body ".cfi_endproc; .size " #name \
		", . - " #name)

/* The old stack pointer is kept on a realigned stack, as OpenSSL does. */
ASSEMBLY(cfa_expression, "mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
			 "sub $300, %rsp; and $-256, %rsp; mov %rax, 24(%rsp)\n"
			 /* CFA = *(rsp + 24) + 8 */
			 ".cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 8\n"
			 "mov $20000, %eax; 1: dec %eax; jnz 1b; call spin\n"
			 "mov 24(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret\n");

ASSEMBLY(clobbers_r12,
	 "push %r12; .cfi_adjust_cfa_offset 8; .cfi_offset %r12, -16\n"
	 "mov $20000, %r12d; 1: dec %r12d; jnz 1b; call spin\n"
	 "pop %r12; .cfi_adjust_cfa_offset -8; ret\n");

ASSEMBLY(cfa_in_r12,
	 "push %r12; .cfi_adjust_cfa_offset 8; .cfi_offset %r12, -16\n"
	 "mov %rsp, %r12; .cfi_def_cfa_register %r12\n"
	 "sub $300, %rsp; and $-256, %rsp; call clobbers_r12\n"
	 "mov %r12, %rsp; .cfi_def_cfa_register %rsp\n"
	 "pop %r12; .cfi_adjust_cfa_offset -8; ret\n");
#endif

#define KIND(name)          \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	void (*work)(void);
} kinds[] = {
	KIND(last_call),      KIND(cold_part),	  KIND(realigned),
	KIND(vforks),	      KIND(vdso),	  KIND(signals),
	KIND(alt_stack),      KIND(deep),	  KIND(huge_frames),
	KIND(absent_page),    KIND(swapped_page), KIND(mmap_lock),
#ifdef __GLIBC__
	KIND(fibers),
#endif
#if defined(__x86_64__) || defined(__aarch64__)
	KIND(generated),
#endif
#ifdef __x86_64__
	KIND(cfa_expression), KIND(cfa_in_r12),
#endif
};

int main(int argc, char **argv)
{
	for (int arg = 2; arg < argc; arg++)
		for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
			if (!strcmp(argv[arg], kinds[i].name))
				phase(argv[arg], kinds[i].work,
				      strtol(argv[1], NULL, 10));
	return 0;
}
