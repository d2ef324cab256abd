// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Times the unwinder and libunwind on this program's own 32-frame stack, and
 * prints nanoseconds a frame. libunwind is loaded if it is installed.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#include "support/task.h"
#include "unwind/unwind_internal.h"
#include "util/clock.h"

#ifdef __x86_64__
#define ROUNDS 15
#define UNWINDS 2000
#define FRAME __attribute__((noinline, noclone))
/* More than libunwind's cursor takes. */
#define CURSOR_WORDS 512

static struct ehprof_unwinder unwinder;
static struct ehprof_unwinder_ops ops;
static ucontext_t context;
static int (*unw_backtrace)(void **, int);
static int (*unw_init_local)(void *, ucontext_t *);
static int (*unw_step)(void *);
static int (*unw_set_caching_policy)(void *, int);
static void **unw_address_space;

static enum ehprof_stop_reason own_stack(struct ehprof_unwinder *unused,
					 u64 address,
					 struct ehprof_memory_range *range)
{
	*range = (struct ehprof_memory_range){ address & ~0xfffull, 1ull << 47,
					       0 };
	return EHPROF_STOP_NONE;
}

static int unwind_warm(void)
{
	unwinder.regs.pc = (u64)context.uc_mcontext.gregs[REG_RIP];
	unwinder.regs.reg[7] = (u64)context.uc_mcontext.gregs[REG_RSP];
	unwinder.regs.reg[6] = (u64)context.uc_mcontext.gregs[REG_RBP];
	unwinder.regs.valid = 0xc0;
	unwinder.regs.flags = EHPROF_REGS_CALLER;
	unwinder.nr_frames = 0;
	unwinder.budget = INT32_MAX;
	if (ehprof_unwind(&unwinder) != EHPROF_STOP_OUTERMOST)
		abort();
	return (int)unwinder.nr_frames;
}

static int unwind_uncached(void)
{
	for (u32 i = 0; i < unwinder.nr_frames; i++)
		memset(ehprof_cache_set(ehprof_cache_sets(unwinder.cache,
							  unwinder.frames[i]),
					(u32)unwinder.frames[i]),
		       0, sizeof(unwinder.cache->set[0]));
	return unwind_warm();
}

static int peer_backtrace(void)
{
	void *frames[64];

	return unw_backtrace(frames, 64);
}

static int peer_step(void)
{
	uint64_t cursor[CURSOR_WORDS];
	int count = 1;

	unw_init_local(cursor, &context);
	while (unw_step(cursor) > 0)
		count++;
	return count;
}

static void measure(const char *name, int (*run)(void), int unwinds)
{
	double best = 1e9;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		double frames = 0;

		for (int i = 0; i < unwinds; i++)
			frames += run();
		start = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start;
		best = MIN(best, (double)start / frames);
	}
	printf("%s %d %.2f\n", name, run(), best);
}

static FRAME int level_0(int seed)
{
	getcontext(&context);
	measure("warm", unwind_warm, UNWINDS);
	measure("uncached", unwind_uncached, UNWINDS);
	if (!unw_step)
		return seed;
	measure("unw_backtrace", peer_backtrace, UNWINDS);
	measure("unw_step", peer_step, UNWINDS / 20);
	unw_set_caching_policy(*unw_address_space, 0);
	measure("unw_step_uncached", peer_step, UNWINDS / 20);
	return seed;
}

/* Different functions, each with registers to save and a frame of its own. */
#define LEVEL(name, callee, bytes)                          \
	static FRAME int name(int seed)                     \
	{                                                   \
		volatile int room[bytes] = { seed };        \
		int a = room[0], b = room[1], c = room[0];  \
                                                            \
		return callee(seed + 1) * a + b * c + seed; \
	}
#define THREE(name, callee)        \
	LEVEL(name##_a, callee, 2) \
	LEVEL(name##_b, name##_a, 10) LEVEL(name, name##_b, 30)
#define NINE(name, callee) \
	THREE(name##_x, callee) THREE(name##_y, name##_x) THREE(name, name##_y)

NINE(level_9, level_0)
NINE(level_18, level_9)
NINE(level_27, level_18)

/* The task's callbacks find the task from its own unwinder. */
static struct ehprof_unwinder *slow;
static struct ehprof_exec_mapping codes[4];
static size_t nr_codes;

static enum ehprof_stop_reason own_code(struct ehprof_unwinder *unused,
					u64 address,
					struct ehprof_exec_mapping *code)
{
	for (size_t i = 0; i < nr_codes; i++) {
		*code = codes[i];
		if (address >= code->start && address < code->end)
			return EHPROF_STOP_NONE;
	}
	if (nr_codes == ARRAY_SIZE(codes) ||
	    slow->ops->find_mapping(slow, address, code))
		return EHPROF_STOP_NO_MAPPING;
	codes[nr_codes++] = *code;
	return EHPROF_STOP_NONE;
}

int main(void)
{
	struct task *task = task_open(getpid(), EHPROF_ISA_X86_64, 0);
	void *peer = dlopen("libunwind.so.8", RTLD_NOW);

	if (peer) {
		unw_backtrace = dlsym(peer, "unw_backtrace");
		unw_init_local = dlsym(peer, "_ULx86_64_init_local");
		unw_step = dlsym(peer, "_ULx86_64_step");
		unw_set_caching_policy =
			dlsym(peer, "_ULx86_64_set_caching_policy");
		unw_address_space = dlsym(peer, "_ULx86_64_local_addr_space");
	}
	slow = task_unwind(task);
	unwinder = *slow;
	ops = (struct ehprof_unwinder_ops){ own_code, slow->ops->find_table,
					    own_stack };
	unwinder.ops = &ops;
	unwinder.regs.isa = EHPROF_ISA_X86_64;
	level_27(1);
	task_close(task);
	return 0;
}
#else
int main(void)
{
	must(error_new("this benchmark needs x86-64"));
}
#endif
