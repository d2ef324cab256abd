// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * oracle_step LIMIT COMMAND...: compares the walker, at each of a program's
 * first LIMIT instructions, with a shadow stack kept from its calls and returns.
 * Those are told by what they do to the registers, with no unwind data.
 *
 * With --calls first, it starts from each call instead, and derives no rules.
 * That is the test of .ARM.exidx, which holds nowhere else.
 */
#include <inttypes.h>
#include <stdio.h>

#include "support/stepper.h"
#include "util/map.h"
#include "util/vec.h"

#define MAX_X86_CALL_BYTES 9

struct call {
	uint64_t resume_pc, resume_sp, frame;
	bool to_handler;
	bool to_millicode; /* which returns with another stack pointer */
};

struct shadow {
	struct task *task;
	bool is_big_endian;
	VEC(struct call) calls;
	uint64_t steps, whole, cut, wrong;
	/* Instructions, by the last frame that was right. */
	struct map cut_at, wrong_at;
	struct map call_sites; /* those that have been checked */
};

static uint64_t sp_of(const struct ehprof_regs *regs)
{
	return regs->reg[ehprof_isa_info(regs->isa)->sp];
}

static size_t word_of(const struct ehprof_regs *regs)
{
	return ehprof_isa_info(regs->isa)->word_size;
}

static uint64_t top_of_stack(struct shadow *shadow,
			     const struct ehprof_regs *regs)
{
	uint64_t value = 0;

	task_read(shadow->task, sp_of(regs), &value, word_of(regs));
	return value;
}

static uint32_t number_at(struct shadow *shadow, uint64_t address, size_t size)
{
	uint8_t bytes[4] = { 0 };

	task_read(shadow->task, address, bytes, size);
	return (uint32_t)load_number(bytes, size, shadow->is_big_endian);
}

static uint16_t code_at(struct shadow *shadow, uint64_t pc)
{
	return (uint16_t)number_at(shadow, pc, 2);
}

/* Thumb's svc is 0xdf00; ARM's and arm64's start with 0 and 1. */
static bool is_system_call(struct shadow *shadow,
			   const struct ehprof_regs *regs)
{
	uint16_t first = code_at(shadow, regs->pc);

	if (regs->isa < EHPROF_ISA_ARM64)
		return first == 0x050f || first == 0x80cd || first == 0x340f;
	if (regs->isa == EHPROF_ISA_MIPS)
		return number_at(shadow, regs->pc, 4) == 0x0c;
	if (regs->isa == EHPROF_ISA_RISCV64)
		return first == 0x73;
	return first == 0xdf00 || first <= 1;
}

/* A branch and its delay slot are one step. */
static uint64_t mips_called_from(struct shadow *shadow,
				 const struct ehprof_regs *old,
				 const struct ehprof_regs *now)
{
	uint64_t ra = now->reg[31] & ~1ull;
	uint16_t first = code_at(shadow, old->pc);

	if (old->flags & EHPROF_REGS_ISA_MODE)
		return first >> 11 == 3 || (first & 0xf87f) == 0xe840 ? ra : 0;
	/* A bal to the next instruction only fetches the pc. */
	if (ra != old->pc + 8 ||
	    (now->pc == ra && number_at(shadow, old->pc, 4) >> 26 == 1))
		return 0;
	/* musl jumps over constants with bal, and then loads them through ra. */
	if (now->pc - ra <= 32 && number_at(shadow, now->pc, 4) >> 21 == 0x47f)
		return 0;
	/* A stub for lazy binding copies ra to t7, and is never returned to. */
	return old->reg[15] == old->reg[31] &&
			       (number_at(shadow, old->pc - 4, 4) >> 8 ==
					0x03e078 ||
				number_at(shadow, old->pc - 8, 4) >> 8 ==
					0x03e078) ?
		       0 :
		       ra;
}

/* Millicode is called through t0. */
static uint64_t riscv_called_from(struct shadow *shadow,
				  const struct ehprof_regs *old,
				  const struct ehprof_regs *now)
{
	uint64_t next = old->pc + (code_at(shadow, old->pc) % 4 == 3 ? 4 : 2);

	return now->pc != next && (now->reg[1] == next || now->reg[5] == next) ?
		       next :
		       0;
}

/* The return address if the instruction at @old was a call, else 0. */
static uint64_t called_from(struct shadow *shadow,
			    const struct ehprof_regs *old,
			    const struct ehprof_regs *now)
{
	unsigned int link = now->isa == EHPROF_ISA_ARM64 ? 30 : 14;
	uint64_t ra;

	if (now->isa == EHPROF_ISA_MIPS)
		return mips_called_from(shadow, old, now);
	if (now->isa == EHPROF_ISA_RISCV64)
		return riscv_called_from(shadow, old, now);
	if (now->isa >= EHPROF_ISA_ARM64) {
		ra = now->reg[link] & ~1ull;
		if (ra != old->pc + 4 && ra != old->pc + 2)
			return 0;
		/* What a switch helper left there can point just past Thumb's pop {pc}. */
		if (now->isa == EHPROF_ISA_ARM && now->reg[link] & 1 &&
		    code_at(shadow, old->pc) >> 8 == 0xbd)
			return 0;
		/* A stale link can point just past a Thumb branch's next call. */
		if (now->isa == EHPROF_ISA_ARM && ra == old->pc + 4 &&
		    now->reg[link] & 1 && code_at(shadow, old->pc) < 0xe800)
			return 0;
		return now->pc > old->pc && now->pc <= ra ? 0 : ra;
	}
	if (sp_of(now) != sp_of(old) - word_of(now))
		return 0;
	ra = top_of_stack(shadow, now);
	return ra != now->pc && ra - old->pc - 1 < MAX_X86_CALL_BYTES ? ra : 0;
}

static void push_call(struct shadow *shadow, uint64_t pc, uint64_t sp,
		      uint64_t inside, bool to_handler)
{
	vec_push(&shadow->calls,
		 (struct call){ pc, sp, task_frame(shadow->task, inside),
				to_handler });
}

static void pop_returns(struct shadow *shadow, const struct ehprof_regs *old,
			const struct ehprof_regs *now)
{
	bool jumped = now->pc - old->pc > 15, unwinding = false;

	for (; shadow->calls.count; shadow->calls.count--) {
		const struct call *top =
			&shadow->calls.items[shadow->calls.count - 1];
		/* Thumb-1's switch helpers return, by bx lr, to the case. */
		bool returned = now->pc == top->resume_pc ||
				(now->isa == EHPROF_ISA_ARM && !unwinding &&
				 now->pc + 1 == old->reg[14] &&
				 code_at(shadow, old->pc) == 0x4770);

		if (returned &&
		    (sp_of(now) == top->resume_sp || top->to_millicode)) {
			shadow->calls.count--;
			return;
		}
		/* Returns that pop arguments, longjmp, and exceptions. */
		if (!jumped || top->to_handler || sp_of(now) < top->resume_sp)
			return;
		/* On ARM a callee can have its caller's stack pointer. */
		if (sp_of(now) == top->resume_sp &&
		    now->isa >= EHPROF_ISA_ARM64 && !unwinding)
			return;
		unwinding = true;
	}
}

static void follow(struct shadow *shadow, enum step step,
		   const struct ehprof_regs *old, const struct ehprof_regs *now)
{
	uint64_t ra;

	if (step == STEP_ENTERED_HANDLER) {
		ra = top_of_stack(shadow, now);
		push_call(shadow, old->pc, sp_of(old), old->pc, true);
		push_call(shadow, ra, sp_of(now) + word_of(now), ra, false);
	} else if ((ra = called_from(shadow, old, now))) {
		push_call(shadow, ra,
			  sp_of(now->isa == EHPROF_ISA_MIPS ? now : old),
			  ra - 1, false);
		shadow->calls.items[shadow->calls.count - 1].to_millicode =
			now->isa == EHPROF_ISA_RISCV64 && now->reg[1] != ra;
	} else {
		pop_returns(shadow, old, now);
	}
}

/* ARM's, which the module steps out of before it unwinds. */
static bool in_kernel_helper(const struct ehprof_regs *regs)
{
	return regs->isa == EHPROF_ISA_ARM && regs->pc >= 0xffff0000;
}

/* QEMU may run one more instruction in the same step. Then @old is at that. */
static bool leave_kernel_helper(struct shadow *shadow, struct ehprof_regs *old,
				const struct ehprof_regs *now)
{
	old->pc = shadow->calls.items[--shadow->calls.count].resume_pc;
	return now->pc != old->pc;
}

static void count(struct map *places, uint64_t frame)
{
	map_put_number(places, frame, map_get_number(places, frame) + 1);
}

/* The reader must know a call when it sees one. */
static void check_call_site(struct shadow *shadow, const struct call *call)
{
	if (call->to_handler ||
	    map_get_number(&shadow->call_sites, call->frame))
		return;
	count(&shadow->call_sites, call->frame);
	if (task_denies_call(shadow->task, call->frame)) {
		shadow->wrong++;
		count(&shadow->wrong_at, call->frame);
	}
}

static void compare(struct shadow *shadow, const struct ehprof_regs *regs)
{
	struct ehprof_unwinder *walk = task_unwind(shadow->task);
	size_t depth = shadow->calls.count - (regs->flags & EHPROF_REGS_CALLER);
	size_t right = 1;
	enum ehprof_stop_reason end;

	walk->regs = *regs;
	end = ehprof_unwind(walk);
	while (right < walk->nr_frames && right <= depth &&
	       walk->frames[right] == shadow->calls.items[depth - right].frame)
		right++;
	shadow->steps++;
	if (right < walk->nr_frames ||
	    (end == EHPROF_STOP_OUTERMOST && right <= depth)) {
		shadow->wrong++;
		count(&shadow->wrong_at, walk->frames[right - 1]);
	} else if (end == EHPROF_STOP_OUTERMOST) {
		shadow->whole++;
	} else {
		shadow->cut++;
		count(&shadow->cut_at, walk->frames[right - 1]);
	}
}

/* At a function's first instruction, ARM's other registers are the caller's. */
static void compare_caller(struct shadow *shadow, struct ehprof_regs regs)
{
	regs.pc = shadow->calls.items[shadow->calls.count - 1].resume_pc;
	regs.flags = EHPROF_REGS_CALLER;
	compare(shadow, &regs);
}

static void print_places(struct shadow *shadow, const char *what,
			 struct map *places)
{
	map_for_each(slot, places)
		printf("%s %s %s %" PRIuPTR "\n", what,
		       task_name(shadow->task, slot->key),
		       task_origin(shadow->task, slot->key), slot->number);
	map_free(places);
}

int main(int argc, char **argv)
{
	struct shadow shadow = { 0 };
	struct ehprof_regs old, now;
	struct stepper stepper;
	enum step step;
	uint64_t limit;
	bool calls_only = argc > 1 && !strcmp(argv[1], "--calls");

	argv += calls_only;
	if (argc - calls_only < 3)
		must(error_usage(
			"usage: oracle_step [--calls] LIMIT COMMAND..."));
	limit = strtoull(argv[1], NULL, 10);
	stepper_start(&stepper, argv + 2);
	shadow.task = task_open(stepper.pid, stepper.isa, stepper.base);
	shadow.is_big_endian = stepper.is_big_endian;
	if (stepper.is_big_endian)
		task_swap_words(shadow.task);
	stepper_registers(&stepper, &now);
	if (calls_only)
		task_use_tables_only(shadow.task);
	while (shadow.steps < limit) {
		size_t depth = shadow.calls.count;

		if (!calls_only && !in_kernel_helper(&now))
			compare(&shadow, &now);
		step = stepper_step(&stepper, shadow.task, &now);
		if (step == STEP_EXITED)
			break;
		old = now;
		stepper_registers(&stepper, &now);
		if (is_system_call(&shadow, &old))
			task_forget_mappings(shadow.task);
		if (!in_kernel_helper(&old) ||
		    leave_kernel_helper(&shadow, &old, &now))
			follow(&shadow, step, &old, &now);
		if (shadow.calls.count > depth)
			check_call_site(&shadow, &shadow.calls.items[depth]);
		if (calls_only && shadow.calls.count > depth)
			compare_caller(&shadow, now);
	}
	stepper_stop(&stepper);

	printf("steps %" PRIu64 " whole %" PRIu64 " cut %" PRIu64
	       " wrong %" PRIu64 "\n",
	       shadow.steps, shadow.whole, shadow.cut, shadow.wrong);
	print_places(&shadow, "cut", &shadow.cut_at);
	print_places(&shadow, "wrong", &shadow.wrong_at);
	map_free(&shadow.call_sites);
	vec_free(&shadow.calls);
	task_close(shadow.task);
	return 0;
}
